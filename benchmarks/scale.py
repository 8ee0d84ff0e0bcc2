"""Time, peak memory and F1 of the default method as series and steps grow. Each size has its own process.

python -m benchmarks.scale [SERIESxSTEPS ...]
"""

import sys
import time

import tcdf
from benchmarks.everything import call
from benchmarks.scoring import f1, found_by, links
from tcdf.planted import System, as_metrics


def measure(size):
    series, steps = map(int, size.split("x"))
    system = System.random(series, 1000)
    metrics = as_metrics(system.simulate(steps, 1000), 1000)
    tcdf.discover(metrics.iloc[:300, :3], max_lag=6)
    start = time.perf_counter()
    graph = tcdf.discover(metrics, max_lag=6)
    seconds = time.perf_counter() - start
    found, _ = found_by(graph)
    accuracy = f1(found, links(system.truth["cause"], system.truth["effect"]))
    print(f"{series} series × {steps} steps: {seconds:.2f} s, F1 {accuracy:.3f}", flush=True)


if __name__ == "__main__":
    for size in sys.argv[1:] or ["20x3000", "20x30000", "100x10000", "1000x10000"]:
        call(measure, size)
