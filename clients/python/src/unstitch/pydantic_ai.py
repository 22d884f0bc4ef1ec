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
        async with self._undo.turn(ctx.conversation_id or "", text, mark=ctx.run_id) as turn:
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
        marks = [message.run_id for message in messages]
        # A message that belongs to no run was written by what processes the history.
        compacted = any(isinstance(part, CompactionPart) for message in messages for part in message.parts)
        if compacted or None in marks[:-1]:
            turn.refuse_summary([] if compacted else marks)
        live = turn.without_undone(messages, lambda message: message.run_id)
        # The first turn's request carries the system prompt, which has to outlive that turn.
        gone = [message for message in messages if message.run_id in turn.undone]
        system = [part for message in gone for part in message.parts if isinstance(part, SystemPromptPart)]
        if system:
            live.insert(0, ModelRequest(system))
        if turn.notice:
            first = next(i for i, message in enumerate(live) if message.run_id == ctx.run_id)
            live.insert(first, ModelRequest([UserPromptPart(turn.notice)]))
        return dataclasses.replace(request_context, messages=live)

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: Any, tool_def: Any, args: Any, handler: Callable[[Any], Awaitable[Any]]
    ) -> Any:
        try:
            with self._turns[ctx.run_id].active():
                return await handler(args)
        except Refused as refusal:
            raise ToolFailed(str(refusal)) from refusal
