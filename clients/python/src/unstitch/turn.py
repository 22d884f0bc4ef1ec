"""One turn of one conversation."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from types import TracebackType
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote

from .errors import UnstitchError
from .threads import off_loop
from .values import MAX_TEXT, failure

if TYPE_CHECKING:
    from .client import Unstitch

Message = TypeVar("Message")

BUSY_PAUSE = 0.1

current: ContextVar["Turn | None"] = ContextVar("unstitch_turn", default=None)


class Turn:
    """A turn, for `with` or `async with`. The tools that are called inside belong to it."""

    def __init__(self, client: "Unstitch", thread: str, text: str, mark: str | None, options: Mapping[str, Any]):
        if not thread:
            raise UnstitchError("a turn needs the key of its conversation", "Give one, such as a customer's id.")
        self._client = client
        self._thread = f"{client.name}/threads/{quote(thread, safe='')}/turns"
        self._request = {"text": text[:MAX_TEXT], "turn_id": uuid.uuid4().hex, **options}
        self._deadline = 0.0
        self._reply = ""
        self._lease = 0.0
        self._renewed = 0.0
        self.mark = mark or str(self._request["turn_id"])
        """What the conversation knows this turn by. Store it with the turn's messages."""
        self.run = 0
        """The turn's number, as in `unstitch revert NAME/KEY run:N`."""
        self.undone: frozenset[str] = frozenset()
        """The marks of the turns to leave out of the prompt."""
        self.around: list[str] = []
        """Those marks in order, with that of the turn on each side of them, or "" where that is not known."""
        self.notice = ""
        """What the model should be told of what was taken back, if anything."""
        self.refusals: list[str] = []
        """Why each of its calls was refused, for a framework that keeps errors from the model."""
        self.ended = False

    def begin(self) -> "Turn":
        """Open the turn. It waits for another turn or a rewind of the same conversation to end."""
        while not self._try_to_begin():
            time.sleep(BUSY_PAUSE)
        return self

    async def begin_async(self, find_mark: Callable[[], Awaitable[str]] | None = None) -> "Turn":
        """Is begin. find_mark is for a mark that depends on what the turns before this one have stored."""
        while True:
            if find_mark:
                self.mark = await find_mark()
            if await off_loop(self._try_to_begin, self._withdraw):
                return self
            await asyncio.sleep(BUSY_PAUSE)

    def _try_to_begin(self) -> bool:
        self._deadline = self._deadline or time.monotonic() + self._client.wait
        try:
            begun = self._client.post_as_replica(self._thread, self._request | {"mark": self.mark})
        except UnstitchError as error:
            if error.code != "REWIND_BUSY" or time.monotonic() > self._deadline:
                raise
            return False
        self.run = begun["run"]
        self.undone = frozenset(begun["undone"])
        self.around = begun.get("around", [])
        self.notice = begun.get("notice", "")
        self._lease = begun["lease"]
        self._renewed = time.monotonic()
        return True

    def _withdraw(self, begun: bool) -> None:
        if begun:
            self.end(asyncio.CancelledError("it was cancelled as it began"))

    def reply(self, text: str) -> None:
        """Give the turn its reply, which is recorded when it ends."""
        self._reply = text[:MAX_TEXT]

    def end(self, error: BaseException | None = None) -> None:
        """Close the turn, unless it has ended. If the host is away, it closes the turn by itself later."""
        if self.ended:
            return
        self.ended = True
        body = {"reply": self._reply} if error is None else {"error": failure(error)["error"]}
        self._client.report(self.path("end"), body)

    def path(self, rest: str) -> str:
        return f"{self._thread}/{self.run}/{rest}"

    def renew_if_due(self) -> None:
        if not self.ended and time.monotonic() - self._renewed > self._lease / 3:
            self._client.post(self.path("renew"), {})
            self._renewed = time.monotonic()

    def has_lapsed(self) -> bool:
        """Report a turn that has ended, or that the host may have closed for want of a renewal."""
        return self.ended or time.monotonic() - self._renewed > self._lease * 0.9

    @contextmanager
    def active(self) -> Iterator["Turn"]:
        """Make this the turn that tools belong to, and keep it open meanwhile."""
        earlier = current.get()
        current.set(self)
        try:
            with self._client.keeping_open(self):
                yield self
        finally:
            # A generator may be closed in another context, which could not take a token back.
            current.set(earlier)

    def without_undone(self, messages: Sequence[Message], mark_of: Callable[[Message], str | None]) -> list[Message]:
        """Leave out the undone turns. mark_of gives None for a message that goes with the one before it."""
        live = []
        dropping = False
        for message in messages:
            if (mark := mark_of(message)) is not None:
                dropping = mark in self.undone
            if not dropping:
                live.append(message)
        return live

    def after(self, mark: str) -> str:
        """Return the mark of the turn after an undone one, or "" if that is not known."""
        return dict(pairwise(self.around)).get(mark, "")

    def refuse_summary(self, marks: Sequence[str | None]) -> None:
        """Raise if an undone turn is no longer in a history that has a summary, which may then hold it."""
        if not self.undone <= set(marks):
            raise UnstitchError(
                "a turn was undone that the conversation's summary may hold, so it cannot be taken out of the prompt",
                "Begin a new conversation, or bring the turn back with: unstitch redo NAME/KEY",
            )

    def __enter__(self) -> "Turn":
        self._active = self.begin().active()
        return self._active.__enter__()

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._active.__exit__(None, None, None)
        self.end(error)

    async def __aenter__(self) -> "Turn":
        if not self.run:
            await self.begin_async()
        self._active = self.active()
        return self._active.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self._active.__exit__(None, None, None)
        await asyncio.to_thread(self.end, error)
