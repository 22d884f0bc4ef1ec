"""The adapter for the OpenAI Agents SDK.

runner = UnstitchRunner(undo)
result = await runner.run(agent, "Charge order A-1", session=SQLiteSession("c_42", "chat.db"))
"""

import asyncio
import dataclasses
from typing import Any

from agents import Agent, RunConfig, Runner, RunResult, RunResultStreaming, Session
from agents.run_config import CallModelData, ModelInputData

from .client import Unstitch
from .errors import UnstitchError
from .openai_items import find_turns, mark_for, new_items, text_of, without_undone
from .tools import settled
from .turn import Turn

# These arguments have the provider keep the conversation.
KEPT_BY_PROVIDER = ("previous_response_id", "auto_previous_response_id", "conversation_id")


class UnstitchRunner:
    """Stands in for Runner, and makes each run a turn. The conversation is the session's, or else thread."""

    def __init__(self, undo: Unstitch) -> None:
        self._undo = undo
        self._ending: set[asyncio.Task[None]] = set()

    async def run(self, agent: Agent[Any], input: Any, *, thread: str = "", **options: Any) -> RunResult:
        turn = await self._prepare(input, thread, options)
        async with turn:
            result = await Runner.run(agent, input, **options)
            turn.reply(str(result.final_output))
            return result

    def run_sync(self, agent: Agent[Any], input: Any, *, thread: str = "", **options: Any) -> RunResult:
        return asyncio.run(self.run(agent, input, thread=thread, **options))

    async def run_streamed(
        self, agent: Agent[Any], input: Any, *, thread: str = "", **options: Any
    ) -> RunResultStreaming:
        """Is Runner.run_streamed, but has to be awaited, since the turn begins first."""
        turn = await self._prepare(input, thread, options)
        with turn.active():
            result = Runner.run_streamed(agent, input, **options)
        ending = asyncio.create_task(self._end_with(turn, result))
        self._ending.add(ending)
        ending.add_done_callback(self._ending.discard)
        return result

    async def _end_with(self, turn: Turn, result: RunResultStreaming) -> None:
        task = result.run_loop_task
        error: BaseException | None = None
        try:
            with turn.active():
                if task is not None:
                    await asyncio.wait([task])
        finally:
            if result.final_output is None:
                error = UnstitchError("the stream ended with no reply")
            turn.reply(str(result.final_output))
            turn.end(error)

    async def _prepare(self, input: Any, thread: str, options: dict[str, Any]) -> Turn:
        """Begin the run's turn, and give options the filter that leaves undone turns out."""
        session: Session | None = options.get("session")
        config: RunConfig = options.get("run_config") or RunConfig()
        settings = (config.session_settings, getattr(session, "session_settings", None))
        if any(options.get(name) for name in KEPT_BY_PROVIDER):
            raise UnstitchError(
                "the provider would keep this conversation, so no turn could be undone", "Use a session."
            )
        if config.session_input_callback or any(own and own.limit is not None for own in settings):
            raise UnstitchError(
                "a session that is cut or rewritten does not show which turn a message belongs to",
                "Shorten the prompt in call_model_input_filter, which runs after undone turns are left out.",
            )
        if not isinstance(input, str | list):
            raise UnstitchError("a run cannot be resumed from a RunState here", "Use a tool's approval= in its place.")
        items = [{"role": "user", "content": input}] if isinstance(input, str) else input
        own = items if session else new_items(items)
        text = "\n".join(text_of(item) for item in own if item.get("role") == "user")
        turn = self._undo.turn(thread or (session.session_id if session else ""), text)

        async def find_mark() -> str:
            return mark_for(await session.get_items() if session else items[: len(items) - len(own)], own)

        async def leave_out(call: CallModelData[Any]) -> ModelInputData:
            data = self._prompt(turn, call.model_data)
            theirs = config.call_model_input_filter
            return await settled(theirs(dataclasses.replace(call, model_data=data))) if theirs else data

        options["run_config"] = dataclasses.replace(config, call_model_input_filter=leave_out)
        return await turn.begin_async(find_mark)

    def _prompt(self, turn: Turn, data: ModelInputData) -> ModelInputData:
        places = find_turns(data.input, [*turn.around, turn.mark])
        if any(item.get("type") == "compaction" for item in data.input):
            # A compaction keeps the user's messages, and hides all else in one item.
            turn.refuse_summary([])
        # A handoff can fold the history into one message.
        if any("<CONVERSATION HISTORY>" in text_of(item) for item in data.input if item.get("role") == "assistant"):
            turn.refuse_summary(list(places))
        live = without_undone(data.input, [places[mark] for mark in turn.undone if mark in places])
        # The SDK tells the model only that a tool failed. A reason can quote an argument, so it is no instruction.
        told: list[Any] = [{"role": "user", "content": f"[refused call] {why}"} for why in turn.refusals]
        instructions = "\n\n".join(part for part in (data.instructions, turn.notice) if part)
        return ModelInputData(input=live + told, instructions=instructions or None)
