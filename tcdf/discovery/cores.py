"""Batches of work shared among this machine's cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from itertools import pairwise
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from tcdf.network.devices import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")
_libraries = cache(ThreadpoolController)
# Work on one target is many small array operations, and threads queue for Python's lock between them: two
# are 1.0 to 1.4 times as fast as one. Processes take a second to start, which this many targets repay.
WORTH_PROCESSES = 300
# Each process takes this many shares, which evens out slow ones. Each share maps the job's arrays anew.
_ROUNDS = 4


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _libraries().limit(limits=1, user_api="blas"):
        yield


@contextmanager
def thread_pool(threads: int | None = None) -> Iterator[ThreadPoolExecutor]:
    """Threads take whole batches, so the linear algebra inside each keeps to one core."""
    with one_blas_thread(), ThreadPoolExecutor(threads or usable_cores()) as pool:
        yield pool


def split(items: Sequence[Item], count: int) -> list[list[Item]]:
    """At most `count` equal runs of the items."""
    count = min(count, len(items))
    ends = [len(items) * at // max(count, 1) for at in range(count + 1)]
    return [list(items[start:end]) for start, end in pairwise(ends)]


def worth_processes(targets: Sequence[str], cores: int) -> bool:
    return cores > 1 and len(targets) >= WORTH_PROCESSES


def on_processes(work: Callable[[Item], Result], batches: Sequence[Item], cores: int) -> Iterator[Result]:
    """Each batch's result, in order. The processes share the large arrays that `work` holds."""
    from joblib import Parallel, delayed

    _stop_at_exit()
    # Copied on writing, since Numba would compile each kernel again for arrays that are read-only.
    parallel = Parallel(cores, "loky", return_as="generator", mmap_mode="c", batch_size=1)
    for results in parallel(delayed(_each)(work, share) for share in split(batches, _ROUNDS * cores)):
        yield from results


def on_cores(
    work: Callable[[Any, Sequence[str]], Result], job: Any, targets: Sequence[str]
) -> Iterator[Result]:
    """`work(job, batch)` for batches that cover the targets, in order. A few are one batch, done here."""
    if worth_processes(targets, cores := usable_cores()):
        return on_processes(partial(work, job), split(targets, _ROUNDS * cores), cores)
    return iter(_each(partial(work, job), [targets]))


@cache
def _stop_at_exit() -> None:
    """A caller that `multiprocessing` started would otherwise wait five minutes for the idle processes."""
    from multiprocessing.util import Finalize

    from joblib.externals.loky import get_reusable_executor

    Finalize(None, lambda: get_reusable_executor(reuse=True).shutdown(), exitpriority=100)


def _each(work: Callable[[Item], Result], batches: Sequence[Item]) -> list[Result]:
    with one_blas_thread():
        return [work(batch) for batch in batches]
