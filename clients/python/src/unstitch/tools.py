"""A function as a tool: journaled before it runs, and reported afterwards."""

import asyncio
import functools
import inspect
import logging
import time
import uuid
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .arguments import check_can_wait, own_arguments
from .errors import Refused, Unreachable, UnstitchError
from .threads import off_loop
from .turn import current
from .values import failure, kept, record, revived

if TYPE_CHECKING:
    from .client import Unstitch

log = logging.getLogger("unstitch")

APPROVAL_POLL = 0.5

running_key: ContextVar[str] = ContextVar("unstitch_key", default="")
reversing: ContextVar[bool] = ContextVar("unstitch_reversing", default=False)


def idempotency_key() -> str:
    """Return a key for the call or the reverse that is running, to pass on to a service that takes one."""
    return running_key.get()


async def settled(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def finished(value: Any) -> Any:
    """Return the value of a function that may be async, from code that is not."""
    if not inspect.isawaitable(value):
        return value
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, settled(value)).result()


@dataclass(frozen=True)
class Tool:
    client: "Unstitch"
    name: str
    function: Callable[..., Any]
    reverse: Callable[..., Any] | None
    before: Callable[[dict[str, Any]], Any] | None
    rules: dict[str, Any]

    def __post_init__(self) -> None:
        if inspect.isgeneratorfunction(self.function) or inspect.isasyncgenfunction(self.function):
            raise UnstitchError(f"{self.name} is a generator, so its call would end before its work", "Return a list.")
        if "hold" in self.rules:
            check_can_wait(self.name, self.function)

    def is_guarded(self) -> bool:
        return self.reverse is not None or bool(self.rules.keys() - {"read_only", "timeout"})

    def registration(self) -> dict[str, Any]:
        description = (inspect.getdoc(self.function) or "")[:1000]
        return self.rules | {"description": description, "reverse": bool(self.reverse), "before": bool(self.before)}

    def work(self) -> dict[str, Callable[[dict[str, Any]], Any]]:
        """Return what the host can ask this program to run, by the names that it asks for."""
        jobs: dict[str, Callable[[dict[str, Any]], Any]] = {self.name: lambda args: self.function(**args)}
        if before := self.before:
            jobs[self.name + ".before"] = lambda given: before(given["args"])
        if reverse := self.reverse:
            parts = ("args", "result", "before")
            jobs[self.name + ".reverse"] = lambda given: reverse(*(given[part] for part in parts if part in given))
        return jobs

    def wrapped(self) -> Callable[..., Any]:
        async def asynchronous(*args: Any, **kwargs: Any) -> Any:
            return await Call(self, args, kwargs).make_async()

        def synchronous(*args: Any, **kwargs: Any) -> Any:
            return Call(self, args, kwargs).make()

        return functools.wraps(self.function)(
            asynchronous if inspect.iscoroutinefunction(self.function) else synchronous
        )


class Call:
    """One call of a tool. Its two ways to be made take the same steps."""

    def __init__(self, tool: Tool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.tool = tool
        self.run: Callable[[], Any] = functools.partial(tool.function, *args, **kwargs)
        self.turn = current.get()
        self.id = uuid.uuid4().hex
        self.report: dict[str, Any] = {"not_run": True}
        self.args = own_arguments(tool.function, args, kwargs, held="hold" in tool.rules)

    def _ask(self) -> dict[str, Any]:
        """Journal the call, and return what the host says to do."""
        read_only = self.tool.rules.get("read_only")
        # Outside a turn it is the program's own call, or a part of a reverse or of a held call.
        in_held_call = running_key.get() and not reversing.get()
        if self.turn is None and in_held_call and self.tool.is_guarded():
            raise UnstitchError(
                f"{self.tool.name} has rules or a reverse, which would not hold within a held call",
                "Give them to the held tool, and have that call the bare function.",
            )
        if self.turn is None and (read_only or running_key.get()):
            return {"action": "run", "key": running_key.get()}
        if self.turn is None:
            raise UnstitchError(
                f"{self.tool.name} was called outside a turn, so it could not be journaled",
                "Call it inside `with undo.turn(…)`, or add the framework's adapter.",
            )
        try:
            answer = self.tool.client.post(
                self.turn.path("calls"), {"call_id": self.id, "tool": self.tool.name, "args": self.args}
            )
        except Unreachable:
            if self.tool.rules != {"read_only": True}:
                raise
            self.turn = None
            return {"action": "run"}
        if answer["action"] == "refused":
            self.turn.refusals.append(f"{self.tool.name}: {answer['reason']}")
            raise Refused(answer["reason"])
        return answer

    def _tell(self) -> None:
        if self.turn is not None:
            self.tool.client.report(self.turn.path(f"calls/{self.id}"), self.report)

    def _withdraw(self, answer: dict[str, Any]) -> None:
        if answer["action"] == "run":
            self._tell()

    def make(self) -> Any:
        while (answer := self._ask())["action"] == "wait":
            time.sleep(APPROVAL_POLL)
        if answer["action"] == "held":
            return answer["result"]

        async def at_once(value: Any) -> Any:
            return finished(value)

        # Nothing in it suspends, so one step takes it to its end.
        steps = self._steps(answer, at_once)
        try:
            steps.send(None)
        except StopIteration as done:
            return done.value
        finally:
            self._tell()

    async def make_async(self) -> Any:
        while (answer := await off_loop(self._ask, self._withdraw))["action"] == "wait":
            await asyncio.sleep(APPROVAL_POLL)
        if answer["action"] == "held":
            return answer["result"]
        try:
            return await self._steps(answer, settled)
        finally:
            await asyncio.to_thread(self._tell)

    async def _steps(self, answer: dict[str, Any], value_of: Callable[[Any], Coroutine[Any, Any, Any]]) -> Any:
        """Read the record, run the function, and read again. The report says how far that got."""
        before = self.tool.before if self.turn else None
        token = running_key.set(answer.get("key", ""))
        try:
            if before:
                self.report["before"] = record(await value_of(before(revived(self.args))))
            self.report["not_run"] = False
            result = await value_of(self.run())
        except BaseException as error:
            self.report |= failure(error)
            raise
        finally:
            running_key.reset(token)
        self.report["result"] = kept(result)
        try:
            if before:
                self.report["after"] = record(await value_of(before(revived(self.args))))
        except Exception:
            log.warning("the read after %s failed, so its reverse will not be checked", self.tool.name, exc_info=True)
        return result
