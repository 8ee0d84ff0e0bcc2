"""`tcdf why` and `tcdf what-if` as whole processes, on a stored run of many series.

python -m benchmarks.why_speed [--series 300]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import networkx
import pandas as pd

import tcdf
from tcdf.example import write_lake
from tcdf.planted import System, as_metrics
from tcdf.store.runs import Store

AS_OF = pd.Timestamp("2026-01-15", tz="UTC")


def timed(*words):
    """The best of three runs."""
    runs = []
    for _ in range(3):
        start, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(
            [sys.executable, "-m", "tcdf", *map(str, words)], check=True, stdout=subprocess.DEVNULL
        )
        runs.append(
            (time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
        )
    wall, cpu = map(min, zip(*runs, strict=True))
    print(f"tcdf {words[0]} {' '.join(words[2:])}: {wall:.2f} s, {cpu:.2f} s of CPU time", flush=True)


def measure(folder, series):
    system = System.random(series, 3000, links_per_series=2)
    frame = as_metrics(system.simulate(15 * 288, 3000), 3000)
    write_lake(frame, folder / "lake")
    config = folder / "tcdf.yaml"
    config.write_text("source: {uri: lake, time: time}\nwindow: 14d\nstore: graphs\n")
    Store(folder / "graphs").publish(tcdf.discover(frame[frame.index < AS_OF], max_lag=6).files(), AS_OF, "")
    links = networkx.DiGraph((link.cause, link.effect) for link in system.links)
    last = max(links, key=lambda name: len(networkx.ancestors(links, name)))
    first = max(links, key=lambda name: len(networkx.descendants(links, name)))
    period = ["--from", "2026-01-15T14:00", "--to", "2026-01-15T15:00"]
    timed("why", config, *period)
    timed("why", config, *period, "--target", last)
    timed("why", config, "--from", "2026-01-15", "--target", last)
    timed("what-if", config, f"{first}=+10%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=300)
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), parser.parse_args().series)
