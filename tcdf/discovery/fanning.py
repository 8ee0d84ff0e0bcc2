"""How a stage's work is shared out by target: on threads here, and on Dask workers in the flow."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import repeat
from typing import Any, Generic, Protocol, Self, TypeVar

from threadpoolctl import ThreadpoolController

from tcdf.network.devices import resolve, usable_cores

Progress = Callable[[int, int], None]
_libraries = cache(ThreadpoolController)
# On the CPU a larger batch is no faster, and progress shows only between batches.
CPU_BATCH = 32


class Storable(Protocol):
    def files(self) -> dict[str, bytes]: ...

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self: ...

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self: ...


Result = TypeVar("Result")
Stored = TypeVar("Stored", bound=Storable)


@dataclass(frozen=True)
class Stage(Generic[Result]):
    label: str
    work: Callable[[Any, Sequence[str], str], Result]
    """(job, some targets, device). Its result does not depend on which targets go together."""
    result: type[Result]
    on_card: bool = False
    """Whether a GPU is of use to it."""
    largest: Callable[[Any, str], int] | None = None
    """(job, device): how many targets fit in memory at once."""
    progress: tuple[float, float] = (0, 1)
    """The share of discovery that is done before it, and after."""

    def batches(self, job: Any, targets: Sequence[str], device: str, threads: int = 1) -> list[list[str]]:
        size = self.largest(job, device) if self.largest else len(targets)
        size = max(1, min(size, CPU_BATCH) if device == "cpu" else size)
        count = min(threads * math.ceil(len(targets) / (threads * size)), len(targets))
        return [
            list(targets[len(targets) * at // count : len(targets) * (at + 1) // count])
            for at in range(count)
        ]


class Fan(Protocol):
    def __call__(self, stage: Stage[Stored], job: Any, targets: Sequence[str], /) -> list[Stored]:
        """The results of batches that cover the targets, in any order."""


def counting(progress: Progress | None, total: int) -> Callable[[float], None] | None:
    """Report a share of the work as so many targets."""
    return None if progress is None else lambda share: progress(round(share * total), total)


@contextmanager
def thread_pool(threads: int | None = None) -> Iterator[ThreadPoolExecutor]:
    """Threads take whole batches, so the linear algebra inside each keeps to one core."""
    with _libraries().limit(limits=1, user_api="blas"), ThreadPoolExecutor(threads or usable_cores()) as pool:
        yield pool


@dataclass(frozen=True)
class Threads:
    """A `Fan` over this machine's cores."""

    device: str = "auto"
    threads: int | None = None
    progress: Callable[[float], None] | None = None
    """Called with the share of discovery that is done."""

    def __call__(self, stage: Stage[Result], job: Any, targets: Sequence[str]) -> list[Result]:
        device = resolve(self.device) if stage.on_card else "cpu"
        threads = (self.threads or usable_cores()) if device == "cpu" else 1
        batches, results, (before, after) = stage.batches(job, targets, device, threads), [], stage.progress
        with thread_pool(threads) as pool:
            for result in pool.map(stage.work, repeat(job), batches, repeat(device)):
                results.append(result)
                if self.progress:
                    self.progress(before + (after - before) * len(results) / len(batches))
        return results
