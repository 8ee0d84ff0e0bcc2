"""Seconds and peak memory of every feature, through the library, the command line and the flow.

python -m benchmarks.everything [SERIESxDAYS ...] [--only library families commands flow]

The data is five-minute metrics. A library call is timed in a process of its own, after one call on a small
input. A command is timed as a whole process, with its children. Memory is the peak of all those processes.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import get_args

import pandas as pd
import psutil

import tcdf
from benchmarks.rig import write_config
from tcdf.example import write_lake
from tcdf.planted import System, as_metrics
from tcdf.tcti.settings import Family

SEED, DAY = 4000, 288


def metrics(series, days):
    return as_metrics(System.random(series, SEED).simulate(days * DAY, SEED), SEED)


def library_calls(frame, lake):
    """Each call takes the results of those before it."""
    from tcdf.panel import Panel
    from tcdf.report.page import render

    today, done = frame[DAY:], {}
    calls = {
        "read": lambda: tcdf.read(lake, time="time"),
        "discover": lambda: tcdf.discover(frame[:-DAY], max_lag=6),
        "discover, paper, 4 targets": lambda: tcdf.discover(
            today, max_lag=3, method="paper", targets=list(frame)[:4]
        ),
        "tune": lambda: tcdf.tune(today, done["discover"]),
        "forecast": lambda: tcdf.forecast(done["tune"], today),
        "drift, first night": lambda: tcdf.watch(frame[:-DAY], max_lag=6),
        "drift": lambda: tcdf.watch(today, done["drift, first night"]),
        "report": lambda: render(done["drift"], done["discover"], Panel.from_frame(today), {}),
    }
    for name, call in calls.items():
        start = time.perf_counter()
        done[name] = call()
        yield name, time.perf_counter() - start


def in_library(series, days, folder):
    list(library_calls(metrics(4, 4), folder / "lake"))
    for name, seconds in library_calls(metrics(series, days + 1), folder / "lake"):
        print(f"  library  {name}: {seconds:.2f} s", flush=True)


def in_families(series, days, folder):
    frame = metrics(series, days)
    link = System.random(series, SEED).truth[["cause", "effect"]][:1]
    for family in get_args(Family):
        start = time.perf_counter()
        tcdf.tune(frame, link, max_lag=6, model=family)
        print(f"  library  tune one link, {family}: {time.perf_counter() - start:.2f} s", flush=True)


def watched(pid, running):
    """The peak memory in GiB of a process and its children, and the seconds until it ended."""
    start, peak, process = time.perf_counter(), 0, psutil.Process(pid)
    while running(0.2):
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(True))))
    return peak / 2**30, time.perf_counter() - start


def call(work, *arguments):
    process = multiprocessing.get_context("spawn").Process(target=work, args=arguments)
    process.start()
    peak, _ = watched(process.pid, lambda wait: process.join(wait) or process.is_alive())
    print(f"  library  peak: {peak:.2f} GiB", flush=True)


def command(folder, line):
    environment = os.environ | {"PREFECT_HOME": str(folder.parent / "prefect")}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(
        [sys.executable, "-m", "tcdf", *line.split()], cwd=folder, env=environment, **quiet
    )

    def running(wait):
        with suppress(subprocess.TimeoutExpired):
            process.wait(wait)
        return process.returncode is None

    peak, seconds = watched(process.pid, running)
    failed = f", FAILED with {process.returncode}" if process.returncode else ""
    print(f"  command  tcdf {line}: {seconds:.2f} s, {peak:.2f} GiB{failed}", flush=True)


def in_commands(series, days, folder):
    for line in (
        "--help",
        "check tcdf.yaml",
        "discover lake --time time --max-lag 6 --out found",
        "tune lake --time time --links found --out tuned",
        "forecast tuned lake",
    ):
        command(folder, line)


def in_flow(series, days, folder):
    for night in (0, 1):
        command(
            folder, f"run tcdf.yaml --as-of {pd.Timestamp('2026-01-01') + pd.Timedelta(days=days + night):%F}"
        )
    latest = json.loads((folder / "graphs/latest.json").read_text())["run"]
    print(
        "  flow    ", json.loads((folder / "graphs/runs" / latest / "manifest.json").read_text())["timings"]
    )
    edge = System.random(series, SEED).links[0]
    command(folder, f"history tcdf.yaml {edge.cause} {edge.effect}")


PARTS = {
    "library": lambda *size: call(in_library, *size),
    "families": lambda *size: call(in_families, *size),
    "commands": in_commands,
    "flow": in_flow,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=["5x4", "20x14", "200x14", "20x140"])
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for size in arguments.sizes:
            series, days = map(int, size.split("x"))
            print(f"{series} series × {days * DAY} steps", flush=True)
            write_lake(metrics(series, days + 1), Path(scratch, size, "lake"))
            write_config(Path(scratch, size, "tcdf.yaml"), window=f"{days}d", max_lag=6)
            for part in arguments.only:
                PARTS[part](series, days, Path(scratch, size))
