"""A Dask cluster on this machine, which only the process that started it can use."""

import logging
import os
from contextlib import ExitStack, suppress
from importlib import import_module
from typing import Any

import dask.config
import dask.system
from distributed import Nanny, Scheduler, Security, SpecCluster, fire_and_forget
from prefect_dask.client import PrefectDaskClient

from tcdf.config import Config
from tcdf.network.devices import resolve
from tcdf.tasks.environment import restoring

CPU, GPU = "CPU", "GPU"
"""The Dask resources that keep each kind of batch to its kind of worker."""
LOOPBACK = "127.0.0.1"
# The processes share the panel, and each takes about 0.3 GiB more. Further cores become threads.
_MOST_CPU_WORKERS = 8
_WORKER_VARIABLES = "distributed.nanny.pre-spawn-environ"
_DASK_SETTINGS: dict[str, Any] = {
    # Dask's web pages ask for no certificate.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # With this set, glibc hands each large array back to the system, which slows a batch by a third.
    f"{_WORKER_VARIABLES}.MALLOC_TRIM_THRESHOLD_": None,
}


def start_cluster(config: Config, stack: ExitStack) -> PrefectDaskClient:
    """It stops with the stack. Every connection needs a certificate that is made for this cluster alone."""
    # `silence_logs` does not reach Prefect's handlers, which would show a traceback at every clean stop.
    log = logging.getLogger("distributed")
    stack.callback(log.setLevel, log.level)
    log.setLevel(log.level if os.environ.get("TCDF_DEBUG") else logging.ERROR)
    security = Security.temporary()
    shared = {"host": LOOPBACK, "protocol": "tls", "security": security, "dashboard_address": f"{LOOPBACK}:0"}
    # Dask's memory limit would kill a worker for holding a panel that the machine has room for.
    nanny = shared | {"memory_limit": 0, "silence_logs": logging.CRITICAL}
    workers = {
        number: {"cls": _PromptNanny, "options": nanny | options}
        for number, options in enumerate(local_workers(config))
    }
    scheduler = {"cls": Scheduler, "options": shared | {"port": 0, "dashboard": False}}
    # Dask sets its workers' variables in this process too, where they would hold the flow to one thread.
    with (
        dask.config.set(_DASK_SETTINGS),
        restoring("PYTHONHASHSEED", *dask.config.get(_WORKER_VARIABLES)),
    ):
        cluster = SpecCluster(workers, scheduler, security=security, silence_logs=logging.CRITICAL)
    stack.enter_context(cluster)
    client = PrefectDaskClient(cluster, set_as_default=False)
    stack.callback(client.close)
    client.forward_logging("tcdf", logging.WARNING)
    for address in client.nthreads():
        fire_and_forget(client.submit(_load_code, workers=[address], allow_other_workers=True, pure=False))
    return client


def local_workers(config: Config) -> list[dict[str, Any]]:
    """All the cores, shared among a few workers that see no card, and one more worker for each card."""
    cores = config.dask.workers or dask.system.CPU_COUNT
    count = config.dask.workers or min(cores, _MOST_CPU_WORKERS)
    shares = [len(range(number, cores, count)) for number in range(count)]
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    workers = [{"nthreads": share, "resources": {CPU: share}, "env": hidden} for share in shares]
    if not resolve(config.device).startswith("cuda"):
        return workers
    on_card = {"nthreads": 1, "resources": {GPU: 1}}
    if config.device.startswith("cuda:"):
        return [*workers, on_card]
    cards = _cards()[: config.dask.workers]
    return [*workers, *(on_card | {"env": {"CUDA_VISIBLE_DEVICES": card}} for card in cards)]


def _cards() -> list[str]:
    import torch

    count = torch.cuda.device_count()
    return (os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(count)))).split(",")[:count]


def _load_code() -> None:
    """Workers import while the lake is still being read."""
    import_module("tcdf.flows.nightly")


class _PromptNanny(Nanny):
    """A worker has nothing to save, so one that is in the middle of a batch is not waited for."""

    async def close(self, timeout: float = 1, reason: str = "nanny-close") -> Any:  # type: ignore[override]
        with suppress(TimeoutError):  # It has been killed by then, and a busy machine is slow to say so.
            return await super().close(timeout, reason)
