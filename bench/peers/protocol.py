"""The peers' side of the benchmark: one JSON request a line in, one answer out."""

import json
import sys
import time
from collections.abc import Callable

REPLIES: list[str] = []


def serve(**operations: Callable[..., object]) -> None:
    """Answer each request with the seconds that it took, so the pipe is not timed."""
    operations["learn"] = lambda *replies: REPLIES.extend(replies)
    for line in sys.stdin:
        request = json.loads(line)
        operation = operations[request["op"]]
        started = time.perf_counter()
        operation(*request["args"] or [])
        print(time.perf_counter() - started, flush=True)


def script(message: str) -> tuple[str, str, str]:
    """Return the key and value that the model writes for a message, and its reply."""
    key, value, reply, _ = message.split(" ", 3)
    return key, value, REPLIES[int(reply.removeprefix("r"))]
