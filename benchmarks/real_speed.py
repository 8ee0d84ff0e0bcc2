"""Discovery on real series against planted ones of the same shape, in one run.

python -m benchmarks.real_speed DATA_FOLDER
"""

import logging
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import tcdf
from tcdf.planted import System, as_metrics

# Each case, and the rows of its first fortnight.
CASES = {
    "servers/omi-1": 4032,
    "servers/omi-5": 4032,
    "services/seed0": 4032,
    "it_monitoring/web1": None,
    "machines/machine-1-6": 20160,
    "spark/1_0_100000_15": None,
}


def cpu_seconds():
    """With those of the processes that many targets go to."""
    return time.process_time() + sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children())


def timed(frame):
    wall, cpu = time.perf_counter(), cpu_seconds()
    tcdf.discover(frame, max_lag=6)
    return time.perf_counter() - wall, cpu_seconds() - cpu


if __name__ == "__main__":
    logging.getLogger("tcdf").setLevel(logging.ERROR)
    timed(System.random(5, 0, lags=(0, 1)).simulate(500, 0))
    # A process's first network takes a second to load torch.
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, 1000))
    timed(pd.DataFrame({"a": a, "b": b, "c": c, "y": np.roll(a * b * c, 1) + noise}))
    for case, rows in CASES.items():
        real = pd.read_parquet(Path(sys.argv[1], case, "data.parquet"))[:rows].set_index("time")
        plain = System.random(real.shape[1], 1000).simulate(len(real), 1000)
        (wall, cpu), (_, planted) = (
            timed(real),
            timed(as_metrics(plain, 1000, step=real.index[1] - real.index[0])),
        )
        print(
            f"{case}, {real.shape[1]} × {len(real)}: {wall:.2f} s, {cpu / planted:.1f} times planted CPU",
            flush=True,
        )
