"""Requests run on an event loop in a daemon thread.

A thread that is blocked on a socket, or asleep before a retry, can't be stopped, and holds up Ctrl-C and
the end of the process. A task can be cancelled at any point.
"""

import asyncio
import os
import threading
from collections.abc import Coroutine, Iterable, Iterator
from concurrent.futures import Future, as_completed
from functools import cache
from typing import Any, TypeVar

ResultT = TypeVar("ResultT")


@cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """One for each process, since a fork leaves the thread behind."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="llmattack-network", daemon=True).start()
    return loop


def as_finished(jobs: Iterable[Coroutine[Any, Any, ResultT]]) -> Iterator[tuple[int, Future[ResultT]]]:
    """Each job's place and outcome. However the caller leaves, the jobs that are left are cancelled."""
    places: dict[Future[ResultT], int] = {}
    try:
        for place, job in enumerate(jobs):
            places[asyncio.run_coroutine_threadsafe(job, _loop(os.getpid()))] = place
        for future in as_completed(places):
            yield places[future], future
    finally:
        for future in places:
            future.cancel()


def finish(job: Coroutine[Any, Any, ResultT]) -> ResultT:
    ((_, future),) = as_finished([job])
    return future.result()
