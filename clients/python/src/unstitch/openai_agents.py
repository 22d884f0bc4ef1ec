"""The adapter for the OpenAI Agents SDK.

runner = UnstitchRunner(undo)
result = await runner.run(agent, "Charge order A-1", session=SQLiteSession("c_42", "chat.db"))
"""

import asyncio
import dataclasses
import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from agents import Agent, RunConfig, Runner, RunResult, RunResultStreaming, Session
from agents.run_config import CallModelData, ModelInputData

from .client import Unstitch
from .errors import UnstitchError
from .tools import settled
from .turn import Turn

# These arguments have the provider keep the conversation.
KEPT_BY_PROVIDER = ("previous_response_id", "auto_previous_response_id", "conversation_id")


def text_of(item: Any) -> str:
    content = item.get("content", "")
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def marks_of(items: Sequence[Any]) -> list[str | None]:
    """Return a mark for each user's message. Items have no ids, so it is a digest, and a count of its like."""
    seen: Counter[str] = Counter()
    marks: list[str | None] = []
    for item in items:
        if item.get("role") != "user":
            marks.append(None)
            continue
        digest = hashlib.sha256(json.dumps(text_of(item)).encode()).hexdigest()[:32]
        seen[digest] += 1
        marks.append(f"{digest}-{seen[digest]}")
    return marks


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
        await asyncio.to_thread(turn.begin)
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
        """Return the run's turn, and give options the filter that leaves undone turns out."""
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
        history = [*(await session.get_items() if session else []), *items]
        prompts = [(item, mark) for item, mark in zip(history, marks_of(history), strict=True) if mark]
        prompt, mark = prompts[-1] if prompts else ({}, None)
        turn = self._undo.turn(thread or (session.session_id if session else ""), text_of(prompt), mark=mark)

        async def leave_out(call: CallModelData[Any]) -> ModelInputData:
            data = self._prompt(turn, call.model_data)
            theirs = config.call_model_input_filter
            return await settled(theirs(dataclasses.replace(call, model_data=data))) if theirs else data

        options["run_config"] = dataclasses.replace(config, call_model_input_filter=leave_out)
        return turn

    def _prompt(self, turn: Turn, data: ModelInputData) -> ModelInputData:
        marks = marks_of(data.input)
        if any(item.get("type") == "compaction" for item in data.input):
            # A compaction keeps the user's messages, and hides all else in one item.
            turn.refuse_summary([])
        # A handoff can fold the history into one message.
        if any("<CONVERSATION HISTORY>" in text_of(item) for item in data.input if item.get("role") == "assistant"):
            turn.refuse_summary(marks)
        marked = turn.without_undone(list(zip(data.input, marks, strict=True)), lambda pair: pair[1])
        # The SDK tells the model only that a tool failed. A reason can quote an argument, so it is no instruction.
        told: list[Any] = [{"role": "user", "content": f"[refused call] {why}"} for why in turn.refusals]
        instructions = "\n\n".join(part for part in (data.instructions, turn.notice) if part)
        return ModelInputData(input=[item for item, _ in marked] + told, instructions=instructions or None)
