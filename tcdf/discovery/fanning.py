"""How a stage's work is shared out by target: on the cores here, and on Dask workers in the flow."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Protocol, Self, TypeVar

from tcdf.discovery.cores import on_processes, one_blas_thread, split, thread_pool, worth_processes
from tcdf.network.devices import has_driver, resolve, usable_cores

Progress = Callable[[int, int], None]
# On the CPU a larger batch is no faster, and progress shows only between batches.
CPU_BATCH = 32
# Seconds on all cores from which auto tries a card. Importing torch and starting CUDA take about five.
WORTH_A_TRIAL = 30.0
# A trial takes one core's targets over this, so it costs about a tenth of the stage where the card loses.
TRIAL_SHARE = 20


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
    interpreted: bool = False
    """Whether much of its work is Python's, and not a kernel's. Many targets then go to processes, and with
    a card every thread goes on, and they share it."""

    def batches(self, job: Any, targets: Sequence[str], device: str, threads: int = 1) -> list[list[str]]:
        size = self.largest(job, device) if self.largest else len(targets)
        size = max(1, min(size, CPU_BATCH) if device == "cpu" or self.interpreted else size)
        return split(targets, threads * math.ceil(len(targets) / (threads * size)))

    def faster_device(self, job: Any, targets: Sequence[str], cores: int, feeding: int) -> str:
        """Time a few targets on one core, and on the card, which `feeding` threads will use."""
        count = len(targets) // (TRIAL_SHARE * cores)
        if not (count and has_driver()):
            return "cpu"

        def seconds(device: str, some: Sequence[str]) -> float:
            started = time.perf_counter()
            for batch in self.batches(job, some, device):
                self.work(job, batch, device)
            return (time.perf_counter() - started) * len(targets) / len(some)

        with one_blas_thread():
            on_cores = seconds("cpu", targets[:count]) / cores
            if on_cores < WORTH_A_TRIAL or (card := resolve("auto")) == "cpu":
                return "cpu"
            seconds(card, targets[:1])  # The first call loads kernels, and sends the series.
            return card if seconds(card, targets[:count]) / feeding < on_cores else "cpu"


class Fan(Protocol):
    def __call__(self, stage: Stage[Stored], job: Any, targets: Sequence[str], /) -> list[Stored]:
        """The results of batches that cover the targets, in any order."""


def counting(progress: Progress | None, total: int) -> Callable[[float], None] | None:
    """Report a share of the work as so many targets."""
    return None if progress is None else lambda share: progress(round(share * total), total)


@dataclass(frozen=True)
class Cores:
    """A `Fan` over this machine's cores."""

    device: str = "auto"
    count: int | None = None
    progress: Callable[[float], None] | None = None
    """Called with the share of discovery that is done."""

    def __call__(self, stage: Stage[Result], job: Any, targets: Sequence[str]) -> list[Result]:
        cores, device = self.count or usable_cores(), self.device if stage.on_card else "cpu"
        feeding = cores if stage.interpreted else 1
        device = stage.faster_device(job, targets, cores, feeding) if device == "auto" else resolve(device)
        threads = cores if device == "cpu" else feeding
        batches, results, (before, after) = stage.batches(job, targets, device, threads), [], stage.progress
        work = partial(_work, stage, job, device)
        apart = stage.interpreted and device == "cpu" and worth_processes(targets, cores)
        with thread_pool(threads) as pool:
            for result in on_processes(work, batches, cores) if apart else pool.map(work, batches):
                results.append(result)
                if self.progress:
                    self.progress(before + (after - before) * len(results) / len(batches))
        return results


def _work(stage: Stage[Result], job: Any, device: str, targets: Sequence[str]) -> Result:
    return stage.work(job, targets, device)
