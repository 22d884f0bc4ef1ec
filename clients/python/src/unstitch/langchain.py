"""The adapter for LangChain's agents, which are LangGraph graphs.

agent = create_agent(model, tools, checkpointer=saver, middleware=[UnstitchMiddleware(undo)])
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.runtime import Runtime
from langgraph.types import Command

from .client import Unstitch
from .errors import Refused, UnstitchError
from .turn import Turn

ToolResult = ToolMessage | Command[Any]


def is_summary(message: AnyMessage) -> bool:
    return message.additional_kwargs.get("lc_source") == "summarization"


def marks_of(messages: Sequence[AnyMessage]) -> list[str | None]:
    """Return each message's id if it begins a turn, and otherwise None."""
    return [m.id if isinstance(m, HumanMessage) and not is_summary(m) else None for m in messages]


def prompt_of(state: Any) -> HumanMessage:
    prompts = (m for m in reversed(state["messages"]) if isinstance(m, HumanMessage) and not is_summary(m))
    return next(prompts, HumanMessage(""))


def thread_id() -> str:
    thread = get_config().get("configurable", {}).get("thread_id")
    if thread is None:
        raise UnstitchError("the agent was run with no thread_id", 'Pass {"configurable": {"thread_id": …}}.')
    return str(thread)


class UnstitchMiddleware(AgentMiddleware):
    """Makes each run of an agent a turn. List it first, so that it stands around the other middleware."""

    def __init__(self, undo: Unstitch) -> None:
        super().__init__()
        self._undo = undo
        self._turns: dict[str, Turn] = {}
        self._beginning: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()

    def _open(self, thread: str, prompt: HumanMessage) -> Turn | None:
        """Return a prompt's turn. A run that is new, or resumed after an interrupt or a restart, has none."""
        turn = self._turns.get(thread)
        return turn if turn and prompt.id in (turn.mark, None) and not turn.has_lapsed() else None

    def _turn(self, state: Any) -> Turn:
        """Return the run's turn, and begin it at its first use. A before_agent hook would cost a checkpoint."""
        thread, prompt = thread_id(), prompt_of(state)
        if turn := self._open(thread, prompt):
            return turn
        # Calls that are resumed side by side must not each begin one.
        with self._beginning.setdefault(thread, threading.Lock()):
            return self._open(thread, prompt) or self._begin(thread, prompt)

    def _begin(self, thread: str, prompt: HumanMessage) -> Turn:
        if earlier := self._turns.pop(thread, None):
            earlier.end(UnstitchError("the next run began before this one had ended"))
        turn = self._undo.turn(thread, prompt.text, mark=prompt.id).begin()
        self._turns[thread] = turn
        return turn

    async def _aturn(self, state: Any) -> Turn:
        self._undo.note_loop()
        return self._open(thread_id(), prompt_of(state)) or await asyncio.to_thread(self._turn, state)

    @contextmanager
    def _within(self, turn: Turn) -> Iterator[None]:
        """End the turn with an error that ends the run, since no hook hears of that."""
        try:
            with turn.active():
                yield
        except (GraphBubbleUp, Refused):
            raise
        except BaseException as error:
            turn.end(error)
            raise

    def _end(self, state: AgentState[Any]) -> None:
        # A run that other middleware has answered by itself is a turn too.
        turn = self._turn(state)
        turn.reply(next((m.text for m in reversed(state["messages"]) if isinstance(m, AIMessage)), ""))
        turn.end()
        self._turns.pop(thread_id(), None)

    def _prompt(self, turn: Turn, request: ModelRequest) -> ModelRequest:
        if not turn.undone and not turn.notice:
            return request
        if turn.undone and getattr(request.model, "use_previous_response_id", False):
            raise UnstitchError("the provider keeps this conversation, so no turn can be taken out of its prompt")
        marked = list(zip(request.messages, marks_of(request.messages), strict=True))
        if any(is_summary(message) for message in request.messages):
            turn.refuse_summary([mark for _, mark in marked])
        messages = [message for message, _ in turn.without_undone(marked, lambda pair: pair[1])]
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
