"""Promptise Foundry's file journal and offline rewind engine.

Usage: promptise_peer.py DIRECTORY
"""

import asyncio
import sys
import time
from collections import deque
from typing import Any
from uuid import uuid4

from promptise.runtime.journal import FileJournal, JournalEntry, RewindEngine, RewindMode
from protocol import script, serve

PROCESS = "bench"
# Its process keeps this many messages by default, and puts them in every checkpoint.
WINDOW = 100

journal = FileJournal(sys.argv[1])
state: dict[str, str] = {}
conversation: deque[dict[str, str]] = deque(maxlen=WINDOW)
# For each run, its first entry and the state before it.
targets: list[tuple[str, dict[str, str]]] = []


async def append(entry_type: str, **data: Any) -> str:
    entry = JournalEntry(process_id=PROCESS, entry_type=entry_type, data=data)
    await journal.append(entry)
    return entry.entry_id


async def write_run(message: str) -> None:
    """Write the entries that its AgentProcess writes for a run at the level "full"."""
    key, value, reply = script(message)
    run = {"invocation": len(targets) + 1, "event_id": str(uuid4())}
    first = await append(
        "trigger_event",
        trigger_id="manual",
        trigger_type="manual",
        event_id=run["event_id"],
        payload={"text": message},
    )
    targets.append((first, dict(state)))
    state[key] = value
    conversation.append({"role": "user", "content": message})
    conversation.append({"role": "assistant", "content": reply})
    await append("invocation_start", **run)
    await append("tool_call", tool="update_state", args={"key": key, "value": value})
    await append("context_update", key=key, value=value, timestamp=time.time(), source="agent")
    await append("tool_result", tool="update_state", result=f'{{"updated":"{key}"}}')
    await append("invocation_result", **run, duration_ms=1, response=reply)
    snapshot = {
        "context_state": state,
        "lifecycle_state": "running",
        "invocation_count": len(targets),
        "conversation": list(conversation),
    }
    await append("checkpoint", state=snapshot)


async def seed(*messages: str) -> None:
    for message in messages:
        await write_run(message)


async def rewind(run: int) -> None:
    target, before = targets[run - 1]
    engine = RewindEngine(journal)
    await engine.plan(process_id=PROCESS, target_entry_id=target, mode=RewindMode.BOTH)
    result = await engine.apply(process_id=PROCESS, target_entry_id=target, mode=RewindMode.BOTH)
    if result.context_state != before:
        raise RuntimeError(f"the rewind gave {result.context_state}, not {before}")


with asyncio.Runner() as runner:
    serve(
        seed=lambda *messages: runner.run(seed(*messages)),
        rewind=lambda run: runner.run(rewind(run)),
    )
