"""A night's tuning against its discovery, on one core: python -m benchmarks.tcti_cost [--series N]

Both do what their stage of the nightly flow does, without the orchestrator.
"""

import argparse
import time

from threadpoolctl import threadpool_limits

from tcdf.discovery import pipeline
from tcdf.discovery.fanning import Cores
from tcdf.discovery.settings import DiscoverySettings
from tcdf.panel import Panel
from tcdf.planted import System, as_metrics
from tcdf.tcti.nightly import flow_job
from tcdf.tcti.pipeline import merge, tune_targets
from tcdf.tcti.settings import NightlyTuning

DAY, SETTINGS = 288, DiscoverySettings(max_lag=6)


def discover(panel):
    plan = pipeline.prepare(panel, SETTINGS, {})
    return plan, pipeline.find_graph(plan, fan=Cores(count=1))


def tune(plan, graph, earlier):
    job = flow_job(plan.prepared, graph, graph.set_aside, graph.max_lag, NightlyTuning(), SETTINGS, earlier)
    tuned = merge(job, [tune_targets(job, job.targets)])
    return tuned.links, tuned.files()


def nights(series, steps, count, seed):
    frame, files = as_metrics(System.random(series, seed).simulate(steps + count * DAY, seed), seed), {}
    for night in range(count):
        panel, started = Panel.from_frame(frame[night * DAY :][:steps]), time.process_time()
        (plan, graph), between = discover(panel), time.process_time()
        links, files = tune(plan, graph, [files])
        discovery, tuning = between - started, time.process_time() - between
        yield (
            f"night {night + 1}: discovery {discovery:.2f} s, tuning {tuning:.2f} s "
            f"({tuning / discovery:.2f}×); searched {(links['evaluations'] > 0).sum()} of {len(links)} edges"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=100)
    parser.add_argument("--steps", type=int, default=4032)
    parser.add_argument("--nights", type=int, default=4)
    given = parser.parse_args()
    with threadpool_limits(1):
        list(nights(5, 1000, 1, 0))  # Imports and kernels are no part of the timing.
        for line in nights(given.series, given.steps, given.nights, 1000):
            print(line, flush=True)


if __name__ == "__main__":
    main()
