"""Requests to the host, from async code."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Answer = TypeVar("Answer")


async def off_loop(request: Callable[[], Answer], withdraw: Callable[[Answer], None]) -> Answer:
    """Make a request in a thread. Cancelling cannot stop that, so withdraw then gets its answer when it comes."""
    answer: Future[Answer] = Future()

    def make() -> None:
        try:
            answer.set_result(request())
        except Exception as error:
            answer.set_exception(error)

    def give_up(_: object) -> None:
        if answer.exception() is None:
            threading.Thread(target=withdraw, args=[answer.result()], name="unstitch").start()

    try:
        await asyncio.to_thread(make)
    except asyncio.CancelledError:
        answer.add_done_callback(give_up)
        raise
    return answer.result()
