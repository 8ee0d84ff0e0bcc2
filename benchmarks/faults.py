"""Seeded faults at every stage of a night. After each, the store must be whole and a rerun must be right.

python -m benchmarks.faults [--faults 100]
"""

import argparse
import io
import json
import logging
import multiprocessing
import os
import random
import resource
import signal
import threading
from collections import Counter
from itertools import count
from pathlib import Path

import httpx
import pandas as pd

from benchmarks.rig import server, write_config
from tcdf.errors import TcdfError
from tcdf.example import write_lake
from tcdf.planted import System, as_metrics
from tcdf.store.folder import Folder
from tcdf.store.run import Run
from tcdf.store.runs import Store
from tests.flaky import flaky_proxy
from tests.services import own_dask_cluster

BEFORE, AS_OF = "2026-01-06", "2026-01-07"
KINDS = [
    "flow killed",
    "flow killed at a request",
    "worker killed",
    "bucket errors",
    "time-outs",
    "disk full",
]
# Each attempt is forked from a process that has these loaded.
PRELOADED = ["tcdf.flows.nightly", "tcdf.quality.validation", "great_expectations", "tcdf.report.page"]
PRELOADED += [
    "tcdf.lake.window",
    "tcdf.drift.comparison",
    "tcdf.alerts.outbox",
    "scipy.stats",
    "scipy.signal",
]


def attempt(config: str, kind: str | None, moment: int, delay: float, workers: list[int]) -> None:
    """One night, in a process of its own. The fault comes `delay` seconds after its `moment`-th progress."""
    from tcdf.flows.nightly import nightly
    from tcdf.tasks.stage import watched_by

    moments = count()

    def watch(label: str, done: int, total: int) -> None:
        if kind == "worker killed" and label == "Train" and done == 0 and total > 1 and workers:
            threading.Timer(delay, os.kill, [workers.pop(moment % len(workers)), signal.SIGKILL]).start()
            workers.clear()
        elif kind == "flow killed" and next(moments) == moment:
            threading.Timer(delay, os.kill, [os.getpid(), signal.SIGKILL]).start()
        elif kind == "disk full" and next(moments) == moment:
            # From here on, the system fails any write part of the way through its file.
            resource.setrlimit(resource.RLIMIT_FSIZE, (int(delay * 200_000),) * 2)

    try:
        with watched_by(watch):
            nightly(config, AS_OF)
    except TcdfError:
        raise SystemExit(3) from None


def damage(store: Store, earlier: dict[str, bytes]) -> list[str]:
    """What a reader would find wrong. Reading a run checks each of its files against its hash."""
    runs = [dict(run) for run in store.runs()]
    pointed = Run(store.folder(json.loads(store.root["latest.json"])["run"]))
    history = pd.concat(pd.read_parquet(io.BytesIO(content)) for content in store.history.values())
    checks = {
        "the earlier run changed": runs[-1] == earlier,
        "latest.json names no whole run": dict(pointed) in runs,
        "the history names no run": set(history["run"]) <= {run.id for run in store.runs()},
    }
    return [fault for fault, holds in checks.items() if not holds]


def differences(store: Store, clean: Run) -> list[str]:
    run = store.latest()
    checks = {
        "a run is lost or doubled": len(store.history) == len(list(store.runs())) == 2,
        "latest.json is behind": json.loads(store.root["latest.json"])["run"] == run.id,
        "other edges": run["edges.parquet"] == clean["edges.parquet"],
        "other alerts": run["drift.json"] == clean["drift.json"],
    }
    return [fault for fault, holds in checks.items() if not holds]


def request_faults(kind: str, first: int, draw: random.Random, process: multiprocessing.Process):
    """What the proxy does to each request: nothing, but for a burst that begins at the `first`."""
    requests, burst = count(), draw.choice([1, 2] if kind == "time-outs" else [1, 4, 7, 12, 40])
    answer = "hang" if kind == "time-outs" else draw.choice([500, 503, "drop", "lose answer"])
    arrives = draw.choice(["drop", "lose answer"])

    def fault(method: str, path: str) -> int | str | None:
        if not first <= next(requests) < first + burst:
            return None
        if kind == "flow killed at a request":
            process.kill()
            return arrives
        return answer if kind in ("bucket errors", "time-outs") else None

    return fault


def trials(faults: int, folder: Path, address: str, proxy) -> Counter:
    from distributed import Client

    from tcdf.flows.nightly import nightly
    from tcdf.tasks.stage import watched_by

    def configure(store: str, like: Store | None = None) -> tuple[str, Store]:
        Folder(store).update(like.root if like else {})
        keys = {"window": "5d", "max_lag": 3, "dask": {"address": address}, "retries": ["10ms", "10ms"]}
        source = {"uri": "s3://bucket/lake", "time": "time"}
        return write_config(folder / "tcdf.yaml", source=source, store=store, **keys), Store(store)

    config, base = configure(f"{folder}/base")
    nightly(config, BEFORE)
    config, clean = configure("s3://bucket/clean", like=base)
    requests, moments = [], []
    proxy.fault = lambda method, path: requests.append(path)
    with watched_by(lambda *progress: moments.append(progress)):
        nightly(config, AS_OF)
    reach = len(requests)
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(PRELOADED)
    outcomes: Counter = Counter()
    for seed in range(faults):
        draw, kind = random.Random(seed), KINDS[seed % len(KINDS)]
        local = kind == "disk full" or (kind == "flow killed" and draw.random() < 0.5)
        config, store = configure(f"{folder if local else 's3://bucket'}/store-{seed}", like=base)
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2)
            workers = sorted(client.run(os.getpid).values())
        plan = (config, kind, draw.randrange(len(moments) - 4), draw.uniform(0, 0.1), workers)
        process = forks.Process(target=attempt, args=plan)
        proxy.fault = request_faults(kind, draw.randrange(reach), draw, process)
        process.start()
        process.join(600)
        proxy.fault = lambda method, path: None
        ending = {0: "finished", 3: "stopped with a message", -9: "killed"}.get(
            process.exitcode, "HUNG OR CRASHED"
        )
        process.kill()
        wrong = damage(store, dict(base.latest()))
        if ending == "finished":
            wrong += differences(store, clean.latest())
        else:
            nightly(config, AS_OF)
            wrong += damage(store, dict(base.latest())) + differences(store, clean.latest())
        outcomes[kind, ending, "; ".join(wrong) or "right"] += 1
        print(seed, kind, ending, *wrong, sep=" | ", flush=True)
        store.root.clear()
    return outcomes


def main() -> None:
    from moto.server import ThreadedMotoServer

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    faults = parser.parse_args().faults
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    s3 = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    s3.start()
    with flaky_proxy(f"http://127.0.0.1:{s3.get_host_and_port()[1]}") as proxy:
        keys = {"AWS_ACCESS_KEY_ID": "benchmark", "AWS_SECRET_ACCESS_KEY": "benchmark-secret"}
        os.environ.update(keys, AWS_ENDPOINT_URL=proxy.url, AWS_REGION="us-east-1", AWS_TIMEOUT="2s")
        httpx.put(f"{proxy.url}/bucket", trust_env=False).raise_for_status()
        with server() as folder, own_dask_cluster(folder) as address:
            frame = System.random(16, seed=0, lags=(1, 3)).simulate(6 * 288, seed=0)
            write_lake(as_metrics(frame, seed=0), folder / "lake")
            Folder("s3://bucket/lake").update(Folder(folder / "lake"))
            outcomes = trials(faults, folder, address, proxy)
    print(
        pd.Series(outcomes).sort_index().rename_axis(["fault", "the attempt", "store and rerun"]).to_string()
    )


if __name__ == "__main__":
    main()
