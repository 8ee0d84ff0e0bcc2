"""Seconds for a night of drift.

python -m benchmarks.drift_speed [SERIES ... | FILE ...]

A night of `tcdf backfill`; or the drift step alone, on so many series; or a night of `tcdf.replay` on a file.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import tcdf
from benchmarks.drift_systems import MAX_LAG, plant, random_plan, simulate
from tcdf.discovery.pipeline import find_graph, prepare
from tcdf.discovery.settings import DiscoverySettings
from tcdf.drift.comparison import Context, compare
from tcdf.drift.result import Drift
from tcdf.example import write_lake
from tcdf.panel import Panel

DAY, WINDOW, NIGHTS = 288, 14, 8


def backfill(folder):
    plan = random_plan(12, seed=3000)
    print("planted: vanished", *plant(plan, "vanished", [int((WINDOW + 3.4) * DAY)], 0.4)[0])
    write_lake(simulate(plan, WINDOW + NIGHTS), folder / "lake")
    config = {
        "source": {"uri": "lake", "time": "time"},
        "window": "14d",
        "max_lag": MAX_LAG,
        "store": "graphs",
    }
    (folder / "tcdf.yaml").write_text(json.dumps(config))
    command = [
        sys.executable,
        "-m",
        "tcdf",
        "backfill",
        "tcdf.yaml",
        "--from",
        "2026-01-19",
        "--to",
        "2026-01-27",
    ]
    started = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True)
    whole = time.perf_counter() - started
    manifests = sorted(folder.glob("graphs/runs/*/manifest.json"))
    night = np.median(np.diff([path.stat().st_mtime for path in manifests]))
    print(f"{night:.2f} s a night; {whole:.1f} s for {len(manifests)} nights with start and stop")
    print("the last night's stages:", json.loads(manifests[-1].read_text())["timings"])


def step(series):
    frame = simulate(random_plan(series, seed=3000), WINDOW + 1)
    first, second = (Panel.from_frame(part) for part in (frame[:-DAY], frame[DAY:]))
    settings = DiscoverySettings.of({"max_lag": MAX_LAG})
    plans = [prepare(panel, settings, {}) for panel in (first, second)]
    graphs = [find_graph(plan) for plan in plans]
    marks = [time.process_time()]
    drift = compare(first, plans[0], graphs[0], None, Context())
    marks.append(time.process_time())
    drift = compare(second, plans[1], graphs[1], drift, Context())
    marks.append(time.process_time())
    files = drift.files()
    Drift.from_files(files)
    marks.append(time.process_time())
    size = sum(map(len, files.values())) / 1e6
    print(
        series, *(f"{seconds:.2f} s" for seconds in np.diff(marks)), f"{size:.2f} MB", sep=" | ", flush=True
    )


def replayed(path):
    nights = tcdf.replay(path, "14d", max_lag=MAX_LAG)
    next(nights)
    started, count = time.process_time(), sum(1 for _ in nights)
    print(
        f"{Path(path).parent.name}: {(time.process_time() - started) / count:.2f} s of CPU a night",
        flush=True,
    )


def main(sizes):
    if sizes and Path(sizes[0]).exists():
        for path in sizes:
            replayed(path)
        return
    if not sizes:
        with tempfile.TemporaryDirectory() as folder:
            backfill(Path(folder))
        return
    print("series | CPU for the first baseline | for a night | to store and load it | stored")
    for series in sizes:
        step(int(series))


if __name__ == "__main__":
    main(sys.argv[1:])
