"""The adapter for LangChain's agents, which are LangGraph graphs.

agent = create_agent(model, tools, checkpointer=saver, middleware=[UnstitchMiddleware(undo)])
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from typing import Any
from weakref import WeakValueDictionary

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import Command

from .client import Unstitch
from .errors import Refused, UnstitchError
from .turn import Turn, current

ToolResult = ToolMessage | Command[Any]


def is_summary(message: AnyMessage) -> bool:
    return message.additional_kwargs.get("lc_source") == "summarization"


def is_input(message: AnyMessage) -> bool:
    return isinstance(message, HumanMessage | SystemMessage) and not is_summary(message)


def is_reply(message: AnyMessage) -> bool:
    return isinstance(message, AIMessage) and not message.tool_calls


def live_messages(turn: Turn, messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """Leave out the undone turns. Each is known by its last prompt, and has the inputs just before that."""
    known = {*turn.around, turn.mark}
    # Instructions at the very start outlive the turn that brought them.
    start = len(list(takewhile(lambda message: isinstance(message, SystemMessage), messages)))
    owners: list[str | None] = [None] * len(messages)
    for i in reversed(range(start, len(messages))):
        if messages[i].id in known:
            owners[i] = messages[i].id
        elif is_input(messages[i]) and i + 1 < len(messages) and is_input(messages[i + 1]):
            owners[i] = owners[i + 1]
    ids = {message.id for message in messages}
    # An input may be one that a tool added, but only an undone turn whose successor is there can claim it.
    claims = False
    for i in range(start, len(messages)):
        if owners[i] is None and is_input(messages[i]) and (not claims or is_reply(messages[i - 1])):
            owners[i] = "a live turn"
        if (owner := owners[i]) is not None:
            claims = turn.after(owner) in ids
    first = next((owner for owner in owners if owner), None)
    for trimmed in turn.undone - ids:
        if turn.after(trimmed) == first and owners[start] is None:
            # The history begins with the rest of a turn whose prompt has been trimmed away.
            owners[start] = trimmed
    marked = turn.without_undone(list(zip(messages, owners, strict=True)), lambda pair: pair[1])
    return [message for message, _ in marked]


def prompt_of(state: Any) -> HumanMessage:
    prompts = (m for m in reversed(state["messages"]) if isinstance(m, HumanMessage) and not is_summary(m))
    return next(prompts, HumanMessage(""))


def thread_id() -> str:
    thread = get_config().get("configurable", {}).get("thread_id")
    if thread is None:
        raise UnstitchError("the agent was run with no thread_id", 'Pass {"configurable": {"thread_id": …}}.')
    return str(thread)


def is_nested() -> bool:
    """Report an agent that runs within a tool of another's. It is a part of that one's turn."""
    return current.get() is not None and "|" in get_config().get("configurable", {}).get("checkpoint_ns", "")


class UnstitchMiddleware(AgentMiddleware):
    """Makes each run of an agent a turn. List it first, so that it stands around the other middleware."""

    def __init__(self, undo: Unstitch) -> None:
        super().__init__()
        self._undo = undo
        # Each thread's turn, with an object that only its own run of the graph has.
        self._turns: dict[str, tuple[Turn, object]] = {}
        self._beginning: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()

    def _open(self) -> Turn | None:
        """Return the run's turn. A run that is new, or resumed after an interrupt or a restart, has none."""
        if is_nested():
            return current.get()
        turn, run = self._turns.get(thread_id(), (None, None))
        return turn if turn and run is get_runtime().control and not turn.has_lapsed() else None

    def _turn(self, state: Any) -> Turn:
        """Return the run's turn, and begin it at its first use. A before_agent hook would cost a checkpoint."""
        if turn := self._open():
            return turn
        # Calls that are resumed side by side must not each begin one.
        with self._beginning.setdefault(thread_id(), threading.Lock()):
            return self._open() or self._begin(state)

    def _begin(self, state: Any) -> Turn:
        thread, run, prompt = thread_id(), get_runtime().control, prompt_of(state)
        earlier, earlier_run = self._turns.pop(thread, (None, None))
        mark = earlier.mark if earlier and earlier_run is run else prompt.id
        if earlier and earlier.mark != mark:
            earlier.end(UnstitchError("the next run began before this one had ended"))
        resumes = bool(earlier and earlier.mark == mark) or not all(map(is_input, state["messages"][-1:]))
        turn = self._undo.turn(thread, prompt.text, mark=mark, resumes=resumes).begin()
        self._turns[thread] = (turn, run)
        return turn

    async def _aturn(self, state: Any) -> Turn:
        self._undo.note_loop()
        return self._open() or await asyncio.to_thread(self._turn, state)

    @contextmanager
    def _within(self, turn: Turn) -> Iterator[None]:
        """End the turn with an error that ends the run, since no hook hears of that."""
        try:
            with turn.active():
                yield
        except (GraphBubbleUp, Refused):
            raise
        except BaseException as error:
            if not is_nested():
                turn.end(error)
            raise

    def _end(self, state: AgentState[Any]) -> None:
        if is_nested():
            return
        # A run that other middleware has answered by itself is a turn too.
        turn = self._turn(state)
        turn.reply(next((m.text for m in reversed(state["messages"]) if isinstance(m, AIMessage)), ""))
        turn.end()
        self._turns.pop(thread_id(), None)

    def _prompt(self, turn: Turn, request: ModelRequest) -> ModelRequest:
        if not turn.undone and not turn.notice or is_nested():
            return request
        if turn.undone and getattr(request.model, "use_previous_response_id", False):
            raise UnstitchError("the provider keeps this conversation, so no turn can be taken out of its prompt")
        if any(is_summary(message) for message in request.messages):
            turn.refuse_summary([message.id for message in request.messages])
        messages = live_messages(turn, request.messages)
        system = request.system_message
        if turn.notice:
            blocks = list(system.content_blocks) if system else []
            system = SystemMessage(content_blocks=[*blocks, {"type": "text", "text": "\n\n" + turn.notice}])
        return request.override(messages=messages, system_message=system)

    def after_agent(self, state: AgentState[Any], runtime: Runtime) -> None:
        self._end(state)

    async def aafter_agent(self, state: AgentState[Any], runtime: Runtime) -> None:
        await asyncio.to_thread(self._end, state)

    def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]) -> ModelResponse:
        turn = self._turn(request.state)
        with self._within(turn):
            return handler(self._prompt(turn, request))

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        turn = await self._aturn(request.state)
        with self._within(turn):
            return await handler(self._prompt(turn, request))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]) -> ToolResult:
        try:
            with self._within(self._turn(request.state)):
                return handler(request)
        except Refused as refusal:
            return ToolMessage(str(refusal), tool_call_id=request.tool_call["id"], status="error")

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        try:
            with self._within(await self._aturn(request.state)):
                return await handler(request)
        except Refused as refusal:
            return ToolMessage(str(refusal), tool_call_id=request.tool_call["id"], status="error")
