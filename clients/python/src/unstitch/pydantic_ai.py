"""The adapter for Pydantic AI.

agent = Agent(model, tools=tools, capabilities=[UnstitchCapability(undo)])
agent.run_sync("Charge order A-1", conversation_id="c_42", message_history=history)
"""

import dataclasses
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic_ai import AgentRunResult, RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import CompactionPart, ModelRequest, ModelResponse, SystemPromptPart, UserPromptPart
from pydantic_ai.models import ModelRequestContext

from .client import Unstitch
from .errors import Refused, UnstitchError
from .pydantic_messages import has_two_prompts, last_mark, with_marks
from .turn import Turn

# These settings have the provider keep the conversation.
KEPT_BY_PROVIDER = ("openai_previous_response_id", "openai_conversation_id")


class UnstitchCapability(AbstractCapability[Any]):
    """Makes each run of an agent a turn, of the conversation with the run's conversation_id."""

    def __init__(self, undo: Unstitch) -> None:
        super().__init__()
        self._undo = undo
        self._turns: dict[str | None, Turn] = {}

    async def wrap_run(
        self, ctx: RunContext[Any], *, handler: Callable[[], Awaitable[AgentRunResult[Any]]]
    ) -> AgentRunResult[Any]:
        parts = [ctx.prompt] if isinstance(ctx.prompt, str) else ctx.prompt or []
        text = "\n".join(part for part in parts if isinstance(part, str))
        # A run with no prompt goes on with the last turn, as after a deferred call.
        resumed = None if ctx.prompt else last_mark(ctx.messages)
        turn = self._undo.turn(ctx.conversation_id or "", text, mark=resumed or ctx.run_id, resumes=bool(resumed))
        async with turn:
            self._turns[ctx.run_id] = turn
            try:
                result = await handler()
            finally:
                del self._turns[ctx.run_id]
            turn.reply(str(result.output))
            return result

    async def wrap_model_request(
        self,
        ctx: RunContext[Any],
        *,
        request_context: ModelRequestContext,
        handler: Callable[[ModelRequestContext], Awaitable[ModelResponse]],
    ) -> ModelResponse:
        turn = self._turns[ctx.run_id]
        if turn.undone and any((request_context.model_settings or {}).get(name) for name in KEPT_BY_PROVIDER):
            raise UnstitchError("the provider keeps this conversation, so no turn can be taken out of its prompt")
        return await handler(request_context)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        turn = self._turns[ctx.run_id]
        messages = request_context.messages
        if not turn.undone and not turn.notice:
            return request_context
        marked = with_marks(messages, turn.around, ctx.run_id)
        # A message that belongs to no turn was written by what processes the history.
        marks = [mark for _, mark in marked]
        compacted = any(isinstance(part, CompactionPart) for message in messages for part in message.parts)
        if compacted or None in marks or any(m.run_id is None and has_two_prompts(m) for m in messages):
            turn.refuse_summary([] if compacted else marks)
        live = [message for message, mark in marked if mark not in turn.undone]
        # The first turn's request carries the system prompt, which has to outlive that turn.
        gone = [message for message, mark in marked if mark in turn.undone]
        system = [part for message in gone for part in message.parts if isinstance(part, SystemPromptPart)]
        if turn.notice:
            own = sum(mark == turn.mark for mark in marks)
            live.insert(len(live) - own, ModelRequest([UserPromptPart(turn.notice)]))
        if system:
            live.insert(0, ModelRequest(system))
        return dataclasses.replace(request_context, messages=live)

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: Any, tool_def: Any, args: Any, handler: Callable[[Any], Awaitable[Any]]
    ) -> Any:
        try:
            with self._turns[ctx.run_id].active():
                return await handler(args)
        except Refused as refusal:
            raise ToolFailed(str(refusal)) from refusal
