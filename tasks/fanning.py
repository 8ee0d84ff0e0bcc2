"""Fan work out over the cluster in batches, and keep each finished batch for a rerun."""

import math
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing
from itertools import cycle
from queue import Empty, SimpleQueue
from typing import Any, TypeVar
from urllib.parse import urlsplit
from uuid import uuid4

import cloudpickle
import dask.config
from distributed import Client, Future, KilledWorker
from prefect import Task, get_run_logger
from prefect.settings import get_current_settings

from tcdf.discovery.cores import split
from tcdf.errors import TcdfError, TransientError
from tcdf.store.checkpoints import finished_batches, save_batch
from tcdf.tasks.cluster import lost_connection
from tcdf.tasks.local_cluster import LOOPBACK
from tcdf.tasks.night import Night
from tcdf.tasks.parcel import Parcel, packed
from tcdf.tasks.stage import UNCACHED, report_progress
from tcdf.versions import versions

Job = TypeVar("Job")
Result = TypeVar("Result")

# A task costs more than a small target does, and a GPU is only busy with many targets at once.
_LARGEST_BATCH = {False: 128, True: 2048}
_MOST_ROUNDS = {False: 4, True: 1}
_WATCH_SECONDS = 1


def fan_out(
    night: Night,
    work: Callable[[Job, Sequence[str]], Result],
    job: Job,
    items: Sequence[str],
    *,
    label: str,
    key: str | None = None,
    gpu: bool = False,
) -> list[Result]:
    """The results of `work(job, batch)` for batches that cover `items`, in any order.

    `job` goes to each worker once. `key` must stand for all the data and settings in it. With a key, results
    are files by name, and batches that an earlier attempt finished on the same code are not done again.
    `gpu` asks for GPU workers where the night uses them. Other work stays off them.
    """
    results: list[Any] = []
    done: set[str] = set()
    if key is not None:
        night.checkpoint_keys.add(key)
        for batch, files in finished_batches(night.store, key, items):
            results.append(files)
            done.update(batch)
    if done:
        night.reused[label] = len(done)
        get_run_logger().info("%s: reusing %d of %d from an earlier attempt.", label, len(done), len(items))
    left = [item for item in items if item not in done]
    report_progress(label, len(done), len(items))
    with closing(_computed(night, work, job, left, label, gpu and night.cluster.uses_gpu)) as computed:
        for batch, result in computed:
            if key is not None:
                save_batch(night.store, key, batch, result)
            results.append(result)
            done.update(batch)
            report_progress(label, len(done), len(items))
    return results


def batches(items: Sequence[str], slots: int, gpu: bool) -> list[list[str]]:
    """Equal batches, a whole number of rounds of the workers' slots. Several rounds even out slow batches."""
    rounds = min(max(len(items) // (4 * slots), 1), _MOST_ROUNDS[gpu])
    rounds = max(rounds, math.ceil(len(items) / (slots * _LARGEST_BATCH[gpu])))
    return split(items, rounds * slots)


def _computed(
    night: Night, work: Callable[..., Any], job: Any, items: Sequence[str], label: str, gpu: bool
) -> Generator[tuple[list[str], Any], None, None]:
    if not items:
        return
    workers = night.cluster.workers(gpu=gpu)
    client, placement = night.cluster.client, night.cluster.placement(gpu=gpu)
    pending: dict[Future, list[str]] = {}
    finished: SimpleQueue[Future] = SimpleQueue()
    runner = Task(_run_batch, name=label.lower(), **UNCACHED) if _reach_prefect(workers) else _run_batch
    code = versions()["code"] if night.config.dask.address else None
    with packed((work, job, code), same_machine=not night.config.dask.address) as parcel:
        try:
            with lost_connection():
                shared, receipts = _send(client, parcel, workers)
                for batch, receipt in zip(batches(items, len(receipts), gpu), cycle(receipts)):
                    options = {"key": _key(label.lower()), **placement}
                    future = night.flow_context.run(client.submit, runner, shared, batch, receipt, **options)
                    future.add_done_callback(finished.put)
                    pending[future] = batch
            while pending:
                future = _next_finished(finished, night.cluster.watchdog(workers, gpu=gpu))
                yield pending.pop(future), _result(future)
        finally:
            for future in pending:
                future.release()


def _next_finished(finished: SimpleQueue[Future], watch: Callable[[], None]) -> Future:
    while True:
        try:
            return finished.get(timeout=_WATCH_SECONDS)
        except Empty:
            watch()


def _send(client: Client, parcel: Parcel, workers: dict[str, int]) -> tuple[Future, list[Future]]:
    """The parcel, and for each slot a task that fetches it there. A batch goes where its receipt is.

    As a task's result, the parcel is made again if its holders die. Scattered data would be lost, and a
    broadcast never returns if a worker dies during it.
    """
    anywhere: dict[str, Any] = {"workers": list(workers), "allow_other_workers": True}
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        shared = client.submit(cloudpickle.loads, cloudpickle.dumps(parcel), key=_key("parcel"), **anywhere)
    receipts = {
        address: client.submit(bool, shared, key=_key("receipt"), workers=[address], allow_other_workers=True)
        for address in workers
    }
    return shared, [receipts[address] for address, slots in workers.items() for _ in range(slots)]


def _key(name: str) -> str:
    return f"{name}-{uuid4().hex}"


def _result(future: Future) -> Any:
    try:
        return future.result()
    except CancelledError:
        raise TransientError("The Dask scheduler went away.") from None
    except KilledWorker:
        raise TcdfError(
            "One batch killed each Dask worker that tried it, most likely for lack of memory. "
            "Give the workers more, or shorten the window."
        ) from None


def _reach_prefect(workers: dict[str, int]) -> bool:
    """A worker on another machine cannot report its tasks to a Prefect server on this one's loopback."""
    local = (LOOPBACK, "localhost", "::1", None)
    return urlsplit(get_current_settings().api.url or "").hostname not in local or all(
        urlsplit(address).hostname in local for address in workers
    )


def _run_batch(parcel: Parcel, batch: list[str], receipt: bool) -> Any:
    work, job, code = parcel.contents
    if code not in (None, versions()["code"]):
        raise TcdfError("A Dask worker that joined during the run has another build of tcdf. Replace it.")
    return work(job, batch)
