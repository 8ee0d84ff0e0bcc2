"""Seconds and peak memory of every feature, through the library, the command line and the flow.

python -m benchmarks.everything [SERIESxDAYS | FILE ...] [--only library families commands flow]

The data is planted five-minute metrics, or a fortnight and a day of a real Parquet FILE. A library call is
timed in a process of its own, after one call on a small input. A command is timed as a whole process, with
its children. Memory is the peak of all those processes, with what they share counted once.
"""

import argparse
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
from tcdf.parquet import read_frame
from tcdf.planted import System, as_metrics
from tcdf.store.runs import Store
from tcdf.tcti.settings import Family

SEED, DAY, ONE_DAY = 4000, 288, pd.Timedelta(days=1)


def metrics(series, days):
    return as_metrics(System.random(series, SEED).simulate(days * DAY, SEED), SEED)


def frame_of(size):
    """A window, and one day more."""
    if Path(size).exists():
        frame = tcdf.read(size)
        start = frame.index[0].ceil("D")
        frame = frame[(frame.index >= start) & (frame.index < start + 15 * ONE_DAY)]
        return frame if frame.index.tz else frame.tz_localize("UTC")
    series, days = map(int, size.split("x"))
    return metrics(series, days + 1)


def strongest(edges):
    return edges.query("cause != effect").nlargest(1, "strength").iloc[0]


def incident(frame):
    """Two hours of the last day, to ask `why` of."""
    return [f"{frame.index[-1] - pd.Timedelta(hours=hours):%FT%R}" for hours in (8, 6)]


def library_calls(frame, lake):
    """Each call takes the results of those before it."""
    from tcdf.panel import Panel
    from tcdf.report.page import render

    rows, done = ONE_DAY // (frame.index[1] - frame.index[0]), {}
    yesterday, today = frame[:-rows], frame[rows:]
    calls = {
        "read": lambda: tcdf.read(lake, time="time"),
        "discover": lambda: tcdf.discover(yesterday, max_lag=6),
        "discover, paper, 4 targets": lambda: tcdf.discover(
            today, max_lag=3, method="paper", targets=list(frame)[:4]
        ),
        "tune": lambda: tcdf.tune(today, done["discover"]),
        "forecast": lambda: tcdf.forecast(done["tune"], today),
        "what_if": lambda: done["discover"].what_if({strongest(done["discover"].edges).cause: "+10%"}),
        "why, given the graph": lambda: tcdf.why(today, *incident(frame), reference=done["discover"]),
        "why": lambda: tcdf.why(today, *incident(frame), max_lag=6),
        "drift, first night": lambda: tcdf.watch(yesterday, max_lag=6),
        "drift": lambda: tcdf.watch(today, done["drift, first night"]),
        "report": lambda: render(done["drift"], done["discover"], Panel.from_frame(today), {}),
    }
    for name, call in calls.items():
        start = time.perf_counter()
        done[name] = call()
        yield name, time.perf_counter() - start


def in_library(size, folder):
    list(library_calls(metrics(4, 4), folder / "lake"))
    for name, seconds in library_calls(frame_of(size), folder / "lake"):
        print(f"  library  {name}: {seconds:.2f} s", flush=True)


def in_families(size, folder):
    frame = frame_of(size)
    link = [tuple(strongest(tcdf.discover(frame, max_lag=6).edges)[["cause", "effect"]])]
    for family in get_args(Family):
        start = time.perf_counter()
        tcdf.tune(frame, link, max_lag=6, model=family)
        print(f"  library  tune one link, {family}: {time.perf_counter() - start:.2f} s", flush=True)


def watched(pid, running):
    """The peak memory in GiB of a process and its children, and the seconds until it ended."""
    start, peak, process = time.perf_counter(), 0, psutil.Process(pid)
    while running(0.5):
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_full_info().pss for each in (process, *process.children(True))))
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


def in_commands(size, folder):
    for line in (
        "--help",
        "check tcdf.yaml",
        "discover lake --time time --max-lag 6 --out found",
        "tune lake --time time --links found --out tuned",
        "forecast tuned lake",
        "why lake --time time --max-lag 6 --from {} --to {}".format(*incident(frame_of(size))),
    ):
        command(folder, line)
    command(folder, f"what-if found {strongest(tcdf.load(folder / 'found').edges).cause}=+10%")


def in_flow(size, folder):
    frame = frame_of(size)
    end, period = frame.index[-1].ceil("D"), incident(frame)
    del frame
    for as_of in (end - ONE_DAY, end):
        command(folder, f"run tcdf.yaml --as-of {as_of:%F}")
        run = Store(folder / "graphs").latest()
        print("  flow    ", run.manifest["timings"], flush=True)
    edge = strongest(read_frame(run["edges.parquet"]))
    command(folder, f"history tcdf.yaml {edge.cause} {edge.effect}")
    command(folder, "why tcdf.yaml --from {} --to {}".format(*period))
    command(folder, f"what-if tcdf.yaml {edge.cause}=+10%")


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
        for number, size in enumerate(arguments.sizes):
            frame, folder = frame_of(size), Path(scratch, str(number))
            days = (frame.index[-1] - frame.index[0]).days
            print(f"{size}: {frame.shape[1]} series × {len(frame) * days // (days + 1)} steps", flush=True)
            write_lake(frame, folder / "lake")
            del frame
            write_config(folder / "tcdf.yaml", window=f"{days}d", max_lag=6)
            for part in arguments.only:
                PARTS[part](size, folder)
