"""The Dask cluster: the user's own, or one started on loopback for as long as it is needed."""

import logging
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from prefect_dask.client import PrefectDaskClient

from tcdf.config import Config
from tcdf.errors import InputError, TcdfError, TransientError
from tcdf.tasks.local_cluster import CPU, GPU, local_workers, start_cluster
from tcdf.versions import versions

_CONNECT_SECONDS = 15
# A scheduler that is passing a large panel on is slow to answer. One that is frozen never does.
_ANSWER_SECONDS = 120
# Tasks travel as pickles of these libraries' objects, and results must not depend on the worker.
_MUST_MATCH = ("tcdf", "code", "prefect")

Workers = dict[str, dict[str, Any]]
"""What the scheduler knows of each worker, by its address."""
_shared: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)


@contextmanager
def connect(config: Config) -> Iterator["Cluster"]:
    """The config's cluster. A call inside another shares its cluster, as a backfill's nights do."""
    if outer := _shared.get():
        yield outer
        return
    with ExitStack() as stack:
        cluster = Cluster(config, stack)
        stack.callback(_shared.reset, _shared.set(cluster))
        yield cluster


def probe(config: Config) -> str:
    """A sentence on the cluster that a run would use. Raises what the run would raise."""
    if config.dask.address is None:
        return f"A local cluster of {len(local_workers(config))} workers is started for each run."
    with connect(config) as cluster:
        cluster.check()
        workers = cluster.workers(gpu=cluster.uses_gpu)
        return f"{config.dask.address} answers, with {len(workers)} {'GPU ' * cluster.uses_gpu}workers."


class Cluster:
    """Connects when it is first used, and again if the connection was lost."""

    def __init__(self, config: Config, stack: ExitStack) -> None:
        self._config = config
        self._stack = stack
        self._client: PrefectDaskClient | None = None
        self.uses_gpu = False

    @property
    def client(self) -> PrefectDaskClient:
        if self._client is None or self._client.status != "running":
            address = self._config.dask.address
            self._client = self._join(address) if address else start_cluster(self._config, self._stack)
        return self._client

    def start_early(self) -> None:
        """Start a local cluster while the server is still starting, unless it must inherit its secrets."""
        if not (self._config.dask.address or self._config.secrets):
            with suppress(TcdfError):  # The flow meets the same fault, and reports it.
                self._client = start_cluster(self._config, self._stack)

    def _join(self, address: str) -> PrefectDaskClient:
        try:
            client = PrefectDaskClient(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            fault = TcdfError if self._client is None else TransientError
            raise fault(
                f"No Dask scheduler answers at {address}. Start it, or correct dask.address."
            ) from None
        self._stack.callback(client.close)
        return client

    def workers(self, *, gpu: bool = False) -> dict[str, int]:
        """Each running worker for this kind of work, and how many tasks it runs at once. Waits for one."""
        deadline = time.monotonic() + self._config.dask.wait.total_seconds()
        while not (found := _slots(known := self._known(), gpu)):
            if time.monotonic() > deadline:
                raise self._no_workers(known, gpu)
            time.sleep(0.2)
        return found

    def placement(self, *, gpu: bool) -> dict[str, Any]:
        """Options for `Client.submit` that keep a task to the workers for its kind of work."""
        if gpu:
            return {"resources": {GPU: 1}}
        if not self._config.dask.address:
            return {"resources": {CPU: 1}}
        known = self._known()
        others = [address for address, worker in known.items() if not _cards(worker)]
        # A restarted worker has a new address, so this can be no more than a preference.
        return {"workers": others, "allow_other_workers": True} if 0 < len(others) < len(known) else {}

    def watchdog(self, workers: Collection[str], *, gpu: bool) -> Callable[[], None]:
        """A function to call while these workers hold batches. It raises where Dask would wait for ever."""
        settings = self._config.dask
        began = alive = time.monotonic()

        def watch() -> None:
            nonlocal alive
            known, now = self._known(), time.monotonic()
            # A paused worker finishes what it has begun, and may then go on.
            is_busy = any(worker["metrics"]["task_counts"].get("executing") for worker in known.values())
            if is_busy or (_slots(known, gpu) and not any(address in workers for address in _paused(known))):
                alive = now
            if now - alive > settings.wait.total_seconds():
                raise self._no_workers(known, gpu)
            if now - began > settings.stall.total_seconds():
                raise TcdfError(
                    f"No batch has finished for {settings.stall}. See the Dask workers' logs. "
                    "If a batch does take that long, raise dask.stall."
                )

        return watch

    def _known(self) -> Workers:
        with lost_connection():
            asked = self.client.scheduler.identity
            return self.client.sync(asked, n_workers=-1, callback_timeout=_ANSWER_SECONDS)["workers"]

    def _no_workers(self, known: Workers, gpu: bool) -> TcdfError:
        if paused := _paused(known):
            # Dask leaves a paused worker its batches. Another try gives them to the running ones.
            return (TransientError if _slots(known, gpu) else TcdfError)(
                f"The Dask worker at {paused[0]} is paused at its memory limit of "
                f"{(known[paused[0]]['memory_limit'] or 0) / 2**20:,.0f} MiB. "
                "Start the workers with a higher --memory-limit, or 0 for none."
            )
        return TcdfError(
            f"The Dask cluster has had no {'GPU ' * gpu}workers for {self._config.dask.wait}. "
            "Start some, or raise dask.wait."
        )

    def check(self) -> None:
        """Refuse a cluster that runs other code, or lacks the GPU that tasks would wait for."""
        device = self._config.device
        if device.startswith("cuda") and not any(map(_cards, self._known().values())):
            raise InputError(
                f"device is {device}, and no worker of the Dask cluster has a GPU. "
                "Start one for each card with `dask worker --resources GPU=1`, or set device: cpu."
            )
        self.workers()
        self.uses_gpu = device not in ("cpu", "torch") and bool(_slots(self._known(), gpu=True))
        if self._config.dask.address:
            with lost_connection():
                self._check_code(list(self._known()))

    def _check_code(self, workers: list[str]) -> None:
        try:
            self.client.run_on_scheduler(versions)  # It unpickles each task too.
            answers = self.client.run(versions, workers=workers)
        except ImportError as error:
            raise TcdfError(
                f"The Dask scheduler or a worker cannot load tcdf ({error}). Install it on each."
            ) from None
        for address, theirs in answers.items():
            _compare_versions(address, theirs)


def _slots(known: Workers, gpu: bool) -> dict[str, int]:
    """Work that needs no card goes to a worker that has one only where there is no other."""
    running = {address: worker for address, worker in known.items() if worker["status"] == "running"}
    cards = {address: min(_cards(worker), worker["nthreads"]) for address, worker in running.items()}
    if gpu:
        return {address: count for address, count in cards.items() if count}
    chosen = [address for address in running if not cards[address]] or running
    return {address: running[address]["nthreads"] for address in chosen}


def _cards(worker: dict[str, Any]) -> int:
    return int(worker["resources"].get(GPU, 0))


def _paused(known: Workers) -> list[str]:
    return [address for address, worker in known.items() if worker["status"] == "paused"]


@contextmanager
def lost_connection() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TransientError(f"The connection to the Dask cluster was lost ({error}).") from None


def _compare_versions(address: str, theirs: dict[str, str]) -> None:
    # A CUDA build and a CPU build of one release differ only after the plus sign.
    differing = {
        name: f"{name} {theirs.get(name)} (here {ours})"
        for name, ours in versions().items()
        if theirs.get(name, "").partition("+")[0] != ours.partition("+")[0]
    }
    message = f"The Dask worker at {address} has {', '.join(differing.values())}."
    if any(name in differing for name in _MUST_MATCH):
        raise TcdfError(f"{message} Install the same versions on both sides.")
    if differing:
        logging.getLogger("tcdf").warning("%s Results may differ in their last digits.", message)
