"""The agent, as its host knows it."""

import asyncio
import logging
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, cast

from .errors import Unreachable, UnstitchError
from .host import Host
from .tools import Tool, reversing, running_key, settled
from .turn import Turn
from .values import failure, kept, record, revived

log = logging.getLogger("unstitch")

Function = TypeVar("Function", bound=Callable[..., Any])

# A report holds the only word on how a call ended, so it outlasts a restart of the host.
REPORT_PATIENCE = 30.0


class Unstitch:
    """An agent with a name. It finds its host by UNSTITCH_URL and UNSTITCH_TOKEN, or else the local one.

    patience is the seconds for which it tries to reach the host before a turn or a call, and wait those
    for which a turn waits for another of the same conversation. notify is as in a manifest.
    """

    def __init__(
        self,
        name: str,
        *,
        url: str | None = None,
        token: str | None = None,
        patience: float = 3.0,
        wait: float = 60.0,
        notify: Sequence[Mapping[str, Any]] = (),
    ) -> None:
        if not re.fullmatch(r"[a-zA-Z0-9][a-zA-Z0-9_-]{0,63}", name):
            raise UnstitchError(f"{name!r} cannot be an agent's name", 'Use up to 64 letters, digits, "_" and "-".')
        self.name = name
        self.wait = wait
        self._host = Host(url, token)
        self._patience = patience
        self._notify = list(notify)
        self._tools: dict[str, Tool] = {}
        self._lock = threading.Lock()
        # The number under which the host has this replica's tools, or 0.
        self._deployment = 0
        # The process in which the background threads run. A fork has to start its own.
        self._started_in = 0
        self._closing = threading.Event()
        self._threads: list[threading.Thread] = []
        self._active: list[Turn] = []
        self._loop: asyncio.AbstractEventLoop | None = None

    def tool(
        self,
        *,
        name: str | None = None,
        reverse: Callable[..., Any] | None = None,
        before: Callable[[dict[str, Any]], Any] | None = None,
        read_only: bool = False,
        hold: str | None = None,
        approval: bool | Mapping[str, Any] = False,
        once_per: str | None = None,
        max_per_day: int | None = None,
        max_total_per_day: Mapping[str, float] | None = None,
        alarm: Mapping[str, Any] | None = None,
        timeout: str | None = None,
    ) -> Callable[[Function], Function]:
        """Make a function a tool. The rules are those of a manifest's tool.

        reverse gets the call's arguments and its result, as JSON holds them, and with before also what that
        gave. before gets the arguments, and returns the record that the call changes, or None if there is none.
        """
        rules = {
            "read_only": read_only or None,
            "hold": hold,
            "approval": approval or None,
            "once_per": f"{{{{args.{once_per}}}}}" if once_per and once_per.isidentifier() else once_per,
            "max_per_day": max_per_day,
            "max_total_per_day": max_total_per_day,
            "alarm": alarm,
            "timeout": timeout,
        }

        def decorate(function: Function) -> Function:
            given = {key: value for key, value in rules.items() if value is not None}
            tool = Tool(self, name or function.__name__, function, reverse, before, given)
            with self._lock:
                if tool.name in self._tools:
                    raise UnstitchError(f"there are two tools named {tool.name}", "Give one of them a name=.")
                self._tools[tool.name] = tool
                self._deployment = 0
            return cast(Function, tool.wrapped())

        return decorate

    def turn(
        self,
        thread: str,
        text: str,
        *,
        mark: str | None = None,
        resumes: bool = False,
        metadata: Mapping[str, Any] | None = None,
    ) -> Turn:
        """Return a turn of the conversation with the key thread, whose prompt is text.

        resumes says that it goes on with the turn that has this mark, as after an interrupt.
        """
        self.note_loop()
        return Turn(self, thread, text, mark, {"resumes": resumes, "metadata": dict(metadata or {})})

    def start(self) -> None:
        """Register the tools, and run reverses and held calls in the background. The first turn does this too."""
        self.note_loop()
        with self._lock:
            if not self._deployment:
                tools = {name: tool.registration() for name, tool in self._tools.items()}
                registered = self.post(f"{self.name}/register", {"tools": tools, "notify": self._notify})
                self._deployment = registered["deployment"]
            if self._started_in != os.getpid():
                self._started_in = os.getpid()
                self._closing = threading.Event()
                self._spawn(self._take_work, self._closing)
                self._spawn(self._renew_turns, self._closing)

    def close(self) -> None:
        """Take no more work, and wait for what has been taken."""
        with self._lock:
            self._started_in = 0
            self._closing.set()
        while self._threads:
            self._threads.pop(0).join()

    def post(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        return self._host.post(path, body, self._patience)

    def post_as_replica(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        """Post under this replica's own rules. If the agent has been deleted, it registers again."""
        self.start()
        try:
            return self.post(path, body | {"deployment": self._deployment})
        except UnstitchError as error:
            if error.code not in ("PROCESS_NOT_FOUND", "NOT_FOUND"):
                raise
        self._deployment = 0
        self.start()
        return self.post(path, body | {"deployment": self._deployment})

    def report(self, path: str, body: dict[str, Any]) -> None:
        """Tell the host of something that has happened, and so cannot fail for want of the telling."""
        try:
            self._host.post(path, body, REPORT_PATIENCE)
        except UnstitchError as error:
            log.warning("the host was not told how a step ended, so it may be in doubt there: %s", error)

    @contextmanager
    def keeping_open(self, turn: Turn) -> Iterator[None]:
        self._active.append(turn)
        try:
            yield
        finally:
            self._active.remove(turn)

    def note_loop(self) -> None:
        """Take the event loop that runs, if one does, as the one for async reverses."""
        with suppress(RuntimeError):
            self._loop = asyncio.get_running_loop()

    def _spawn(self, target: Callable[..., None], *args: Any) -> None:
        thread = threading.Thread(target=target, args=args, name="unstitch", daemon=True)
        thread.start()
        self._threads.append(thread)

    def _renew_turns(self, closing: threading.Event) -> None:
        while not closing.wait(1):
            for turn in list(self._active):
                # The turn's next call reports one that has ended.
                with suppress(UnstitchError):
                    turn.renew_if_due()

    def _take_work(self, closing: threading.Event) -> None:
        while not closing.is_set():
            jobs = {name: job for tool in list(self._tools.values()) for name, job in tool.work().items()}
            try:
                taken = self.post(f"{self.name}/work", {"functions": list(jobs)})["work"]
            except UnstitchError as error:
                log.log(logging.DEBUG if isinstance(error, Unreachable) else logging.WARNING, "no work: %s", error)
                closing.wait(1)
                continue
            for thread in [thread for thread in self._threads if not thread.is_alive()]:
                with suppress(ValueError):
                    self._threads.remove(thread)
            for work in taken:
                self._spawn(self._do, work, jobs.get(work["tool"], lambda _: None))

    def _do(self, work: dict[str, Any], job: Callable[[dict[str, Any]], Any]) -> None:
        running_key.set(work.get("key") or work["id"])
        reversing.set(work["tool"].endswith(".reverse"))
        try:
            keep = record if work["tool"].endswith(".before") else kept
            answer = {"result": keep(self._value_of(job(revived(work["args"]))))}
        except BaseException as error:
            log.warning("%s failed", work["tool"], exc_info=True)
            answer = failure(error)
        self.report(f"{self.name}/work/{work['id']}/answer", answer)

    def _value_of(self, value: Any) -> Any:
        """Await a value in the program's own loop if that runs, since its connections belong to that loop."""
        if not asyncio.iscoroutine(value):
            return value
        if self._loop is not None and self._loop.is_running():
            return asyncio.run_coroutine_threadsafe(settled(value), self._loop).result()
        return asyncio.run(value)
