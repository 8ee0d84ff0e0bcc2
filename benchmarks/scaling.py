"""What the flow costs beside the library, and what a second worker gains.

python -m benchmarks.scaling overhead
python -m benchmarks.scaling workers [--method paper]
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.rig import server, write_config
from tcdf.config import load_config
from tcdf.example import write_lake
from tcdf.planted import System, as_metrics
from tcdf.store.runs import Store
from tests.services import own_dask_cluster

WINDOW = timedelta(days=14)
AS_OF = datetime(2026, 1, 1, tzinfo=UTC) + WINDOW
FANNED_OUT = ("train", "tune", "drift")


def by_library(path: str) -> None:
    """The flow's stages as plain calls, on two cores where the flow has two workers."""
    from tcdf.discovery.pipeline import find_graph, prepare
    from tcdf.drift.comparison import Context, compare
    from tcdf.lake.window import read_window
    from tcdf.quality.validation import validate
    from tcdf.report.page import render
    from tcdf.tcti.nightly import flow_job
    from tcdf.tcti.pipeline import tune_here

    config = load_config(path)
    reading = read_window(config.source, AS_OF, config.window)
    validation = validate(reading, config.quality, None).require()
    plan = prepare(reading.panel, config.discovery, validation.quarantined)
    graph = find_graph(plan)
    job = flow_job(plan.prepared, graph, graph.set_aside, graph.max_lag, config.tuning, config)
    tuned = tune_here(job)
    graph = replace(graph, edges=tuned.annotate(graph.edges))
    files = validation.files() | graph.files() | tuned.files()
    drift = compare(reading.panel, plan, graph, None, Context(AS_OF, config.drift))
    files |= drift.files() | {"report.html": render(drift, graph, reading.panel, files).encode()}
    Store(config.store).publish(files, AS_OF, reading.panel.fingerprint())


def by_flow(path: str) -> None:
    from tcdf.flows.nightly import nightly

    nightly(path, AS_OF)


def timed(night: Callable[[str], None], folder: Path, name: str, **keys: object) -> tuple[float, dict]:
    """A first night's seconds and its stages', after a small night has loaded the code on every side."""
    for lake in ("small", "lake"):
        source = {"uri": lake, "time": "time"}
        path = write_config(folder / "tcdf.yaml", source=source, store=f"{name}-{lake}", **keys)
        started = time.perf_counter()
        night(path)
    seconds = time.perf_counter() - started
    timings = Store(folder / f"{name}-lake").latest().manifest.get("timings", {})
    print(f"{name}: {seconds:.1f} s", {stage: round(took, 1) for stage, took in timings.items()} or "")
    return seconds, timings


def on_workers(count: int, folder: Path, **keys: object) -> tuple[float, dict]:
    with own_dask_cluster(folder, count) as address:
        return timed(by_flow, folder, f"flow-{count}", dask={"address": address}, **keys)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["overhead", "workers"])
    parser.add_argument("--series", type=int, default=500)
    parser.add_argument("--method", default="default")
    options = parser.parse_args()
    keys = {"window": f"{WINDOW.days}d", "max_lag": 6, "method": options.method}
    with server() as folder:
        for lake, series in (("small", 8), ("lake", options.series)):
            frame = System.random(series, seed=0).simulate(WINDOW // timedelta(minutes=5), seed=0)
            write_lake(as_metrics(frame, seed=0), folder / lake)
        two, two_stages = on_workers(2, folder, **keys)
        if options.what == "overhead":
            library, _ = timed(by_library, folder, "library", **keys)
            print(f"The flow takes {two - library:+.1f} s. The target allows {0.15 * library + 3:+.1f} s.")
        else:
            one, one_stages = on_workers(1, folder, **keys)
            fanned = [sum(stages[stage] for stage in FANNED_OUT) for stages in (one_stages, two_stages)]
            print(
                f"Two workers against one: {one / two:.2f}× in all, {fanned[0] / fanned[1]:.2f}× fanned out."
            )


if __name__ == "__main__":
    main()
