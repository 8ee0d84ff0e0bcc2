"""A piece of reading that a thread or a Dask worker can do."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from tcdf.buckets import is_remote
from tcdf.lake.files.parts import Part
from tcdf.lake.time.stamps import NO_TIME

# Reading footers in a bucket takes no CPU, and tens of milliseconds of waiting for each.
_REQUESTS_AT_ONCE = 32


@dataclass(frozen=True)
class ReadJob:
    run: Callable[[], Any]
    """A plain function and its arguments, which can be sent to a worker."""
    parts: Sequence[Part]
    facts: tuple[object, ...]
    """All else that the result depends on."""
    since: int = NO_TIME
    """The time from which it takes rows."""
    size: int = 0
    """About how many bytes it reads. 0 for a footer."""


Spread = Callable[[Sequence[ReadJob]], Iterable[tuple[int, Any]]]
"""Runs jobs, and gives each one's place and result in any order."""


def on_threads(jobs: Sequence[ReadJob]) -> Iterator[tuple[int, Any]]:
    if len(jobs) < 2:
        yield from enumerate(job.run() for job in jobs)
        return
    only_waits = all(not job.size and is_remote(job.parts[0].uri) and not job.parts[0].load for job in jobs)
    threads = _REQUESTS_AT_ONCE if only_waits else min(os.cpu_count() or 1, 16)
    # Only a few results wait at a time, so that memory does not grow with the lake.
    waiting: deque[Future] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for place in range(len(jobs)):
            waiting.extend(pool.submit(job.run) for job in jobs[place + len(waiting) : place + threads + 1])
            yield place, waiting.popleft().result()
