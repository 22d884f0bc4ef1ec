"""Which of the OpenAI Agents SDK's items belong to a turn. A prompt has no id, so it is known by its place."""

import hashlib
import json
import uuid
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

INSTRUCTIONS = ("system", "developer")


class Mark(NamedTuple):
    """What a turn is known by. It counts only messages, since a handoff can take tool calls out."""

    # The digests of the message before the turn, and of the turn's first.
    before: str
    first: str
    # How many such pairs the history had already, and how many messages the run was given.
    earlier: int
    length: int

    @staticmethod
    def parse(text: str) -> "Mark":
        _, before, first, earlier, length = text.split(":")
        return Mark(before, first, int(earlier), int(length))


def text_of(item: Any) -> str:
    content = item.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def is_input(item: Any) -> bool:
    return item.get("role") in ("user", *INSTRUCTIONS)


def new_items(items: Sequence[Any]) -> list[Any]:
    """Return a run's own input, from a list that has the history too."""
    return list(takewhile(is_input, reversed(items)))[::-1]


def digest(item: Any) -> str:
    # Only the Responses API gives a reply a real id.
    reply_id = item.get("id") if str(item.get("id")).startswith("msg_") else None
    return hashlib.sha256(json.dumps([item["role"], text_of(item), reply_id]).encode()).hexdigest()[:20]


def messages_in(items: Sequence[Any]) -> list[int]:
    """Return where the messages are. Instructions at the very start outlive the turn that brought them."""
    start = len(list(takewhile(lambda item: item.get("role") in INSTRUCTIONS, items)))
    return [i for i in range(start, len(items)) if items[i].get("role")]


def pairs_in(items: Sequence[Any]) -> list[tuple[str, str]]:
    """Return for each message the digests of the one before it, and of itself."""
    digests = [digest(items[i]) for i in messages_in(items)]
    return list(zip(["", *digests], digests, strict=False))


def mark_for(history: Sequence[Any], own: Sequence[Any]) -> str:
    pairs, count = pairs_in([*history, *own]), len(messages_in(history))
    pair = pairs[count] if count < len(pairs) else ("", "")
    return ":".join([uuid.uuid4().hex[:12], *pair, str(pairs[:count].count(pair)), str(len(pairs) - count)])


def find_turns(items: Sequence[Any], marks: Sequence[str]) -> dict[str, range]:
    """Return where the items of each turn are. Marks are oldest first, and a newer one may have replaced an older."""
    at, pairs = messages_in(items), pairs_in(items)

    def extent(n: int, mark: Mark) -> range:
        return range(at[n], next((i for i in at[n + mark.length :] if is_input(items[i])), len(items)))

    found: dict[str, range] = {}
    for text, following in reversed(list(zip(marks, [*marks[1:], ""], strict=True))):
        if text in found or text.count(":") != len(Mark._fields):
            continue
        mark = Mark.parse(text)
        alike = [extent(n, mark) for n, pair in enumerate(pairs) if pair == (mark.before, mark.first)]
        if not alike:
            # What came before it has been trimmed or rewritten, so it is known by what comes after it.
            alike = [extent(n, mark) for n, pair in enumerate(pairs) if pair[1] == mark.first and (following or n == 0)]
            alike = [
                turn for turn in alike if not following or following in found and turn.stop == found[following].start
            ]
        turn = alike[min(mark.earlier, len(alike) - 1)] if alike else None
        if turn and all(turn.start != other.start for other in found.values()):
            found[text] = turn
    return found


def without_undone(items: Sequence[Any], undone: Sequence[range]) -> list[Any]:
    return [item for i, item in enumerate(items) if not any(i in turn for turn in undone)]
