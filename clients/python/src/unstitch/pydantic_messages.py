"""Which of Pydantic AI's messages belong to a turn. That is known by the id of the run that had its prompt."""

import dataclasses
from collections.abc import Sequence

from pydantic_ai.messages import ModelMessage, ModelRequest, ToolReturnPart, UserPromptPart

Marked = tuple[ModelMessage, str | None]


def with_marks(messages: Sequence[ModelMessage], order: Sequence[str] = (), run_now: str | None = None) -> list[Marked]:
    """Return each message with its turn's mark, or None. order has some marks, oldest first."""
    marked: list[Marked] = []
    # The mark of each run. One with no prompt of its own goes on with the turn before it.
    turns: dict[str | None, str | None] = {}
    for i, message in enumerate(messages):
        last = marked[-1][1] if marked else None
        prompts = [n for n, part in enumerate(message.parts) if isinstance(part, UserPromptPart)]
        if message.run_id:
            mark = turns.setdefault(message.run_id, message.run_id if prompts or not last else last)
            marked.append((message, mark))
        elif not prompts or not isinstance(message, ModelRequest):
            marked.append((message, last))
        elif len(prompts) == 1 and not any(isinstance(part, ToolReturnPart) for part in message.parts):
            marked.append((message, None))
        else:
            # The end of one run and the prompt of the next have been merged, and have lost their ids.
            run = messages[i + 1].run_id if i + 1 < len(messages) else run_now
            turns[run] = run
            cuts = [0, prompts[0], prompts[-1], len(message.parts)]
            owners = [last, unanswered(run, order) if last else None, run]
            for start, end, owner in zip(cuts, cuts[1:], owners, strict=False):
                if start < end:
                    marked.append((dataclasses.replace(message, parts=message.parts[start:end]), owner))
    return marked


def unanswered(run: str | None, order: Sequence[str]) -> str | None:
    """Return the mark of the turn before a run. If that failed at once, its prompt is all that is left of it."""
    return order[order.index(run) - 1] or None if run in order[1:] else None


def has_two_prompts(message: ModelMessage) -> bool:
    return sum(isinstance(part, UserPromptPart) for part in message.parts) > 1


def last_mark(messages: Sequence[ModelMessage]) -> str | None:
    return with_marks(messages)[-1][1] if messages else None
