"""A card against the CPU: python -m benchmarks.gpu [--device cuda] [--night]. `make gpu` runs it.

It checks that both give the same graphs and tunings, and exits with 1 if not. Then it times and profiles
them at sizes that double, for as long as its time allows. `--device torch` runs the card's code on the CPU.
Only `--night` needs Prefect and Dask.
"""

import argparse
import cProfile
import pstats
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import get_args

import numpy as np
import torch

import tcdf
from benchmarks.engine import EPOCHS, plain_seconds, timed
from benchmarks.networks import joint, winners
from tcdf.discovery.pipeline import find_graph, prepare
from tcdf.discovery.settings import DiscoverySettings
from tcdf.network.devices import resolve, usable_cores
from tcdf.panel import Panel
from tcdf.planted import Link, System, as_metrics
from tcdf.tcti.settings import Family

# Sums round differently on each device, and training carries that on.
STRENGTH, ERROR = 0.03, 0.05
SIZES = {"default": (10_000, 10_000), "paper": (1000, 10_000)}
OPTIONS = {"default": {"max_lag": 6}, "paper": {"method": "paper", "kernel_size": 4, "epochs": EPOCHS}}


def same_graph(frame, device, **options):
    graphs = [tcdf.discover(frame, device=each, **options) for each in ("cpu", device)]
    cpu, card = (graph.edges.set_index(["cause", "effect", "lag"])["strength"] for graph in graphs)
    apart, alike = (cpu - card).abs().max(), len(cpu.index.intersection(card.index))
    said = f"{alike} of {len(cpu.index.union(card.index))} edges alike, strengths within {apart:.4f}"
    return alike == len(cpu) == len(card) and apart < STRENGTH, f"{said}, {len(winners(graphs[1]))} networks"


def same_tuning(model, device):
    system = System({"a": 0.5, "b": 0.3, "c": 0.3}, [Link("a", "b", 2, 1.0)])
    frame, found, errors = system.simulate(1500, 0), [], []
    for each in ("cpu", device):
        tuned = tcdf.tune(frame, [("a", "b"), ("c", "b")], max_lag=2, model=model, search="grid", device=each)
        table = tcdf.forecast(tuned, frame, targets=["b"], device=each)
        found.append(tuned.links["significant"].tolist())
        errors.append((table["actual"] - table["forecast"]).std())
    said = f"significant {found[0]} and {found[1]}, errors {errors[0]:.3f} and {errors[1]:.3f}"
    return found[0] == found[1] and abs(errors[1] / errors[0] - 1) < ERROR, said


def agreement(device):
    planted = System.random(12, 0, lags=(1, 3)).simulate(2000, 0)
    checks = {
        "default method": lambda: same_graph(as_metrics(planted, 0), device, max_lag=3),
        "default method, three-way links": lambda: same_graph(joint("three-way", 2).data, device, max_lag=6),
        "paper's method": lambda: same_graph(planted, device, method="paper", epochs=300),
        **{f"tuning, {model}": lambda model=model: same_tuning(model, device) for model in get_args(Family)},
    }
    agreed = []
    for name, check in checks.items():
        (agrees, said), seconds = timed(check)
        print(f"{'agree' if agrees else 'DIFFER':6} {name}: {said} ({seconds:.1f} s)", flush=True)
        agreed.append(agrees)
    return all(agreed)


def frame_of(method, series, rows):
    return System.random(series, 0, lags=(1, 3 if method == "paper" else 6)).simulate(rows, 0)


def race(method, device, seconds):
    """Both devices and auto, from 1/64 of the full size up. Twice the series take up to 4× as long."""
    deadline, (most, rows) = time.monotonic() + seconds, SIZES[method]
    devices = ["cpu", device, *["auto"] * (device != "torch")]
    for series in (most >> halvings for halvings in range(6, -1, -1)):
        frame, taken = frame_of(method, series, rows), {}
        for each in devices:
            taken[each] = timed(tcdf.discover, frame, device=each, **OPTIONS[method])[1]
        line = ", ".join(f"{each} {value:.1f} s" for each, value in taken.items())
        if method == "paper":
            plain = plain_seconds(Panel.from_frame(frame), 0, 1, "cpu" if device == "torch" else device)
            line += f"; {plain / taken[device]:.1f}× one plain network a target on {device}"
        print(f"{method}, {series:,} × {rows:,}: {line}", flush=True)
        if time.monotonic() + 4 * sum(taken.values()) > deadline:
            devices = [device]
        if time.monotonic() + 4 * taken[device] > deadline:
            break


def profile(method, device):
    """torch's operators, and the functions on the host. One thread does all, so that both are seen."""
    frame = frame_of(method, SIZES[method][0] >> 6, 4000)
    options = OPTIONS[method] | ({"epochs": 100} if method == "paper" else {})
    with torch.profiler.profile() as operators, cProfile.Profile() as host:
        plan = prepare(Panel.from_frame(frame), DiscoverySettings(device=device, **options), {})
        find_graph(plan, fan=lambda stage, job, targets: on_this_thread(stage, job, targets, device))
    key = "self_cpu_time_total" if device == "torch" else "self_device_time_total"
    print(f"\nProfile of the {method} method")
    print(operators.key_averages().table(sort_by=key, row_limit=6, max_name_column_width=30))
    pstats.Stats(host, stream=sys.stdout).strip_dirs().sort_stats("tottime").print_stats(8)


def on_this_thread(stage, job, targets, device):
    device = device if stage.on_card else "cpu"
    return [stage.work(job, batch, device) for batch in stage.batches(job, targets, device)]


def night(device):
    """One night on a local Dask cluster, which has a worker for each card."""
    import yaml

    from tcdf.example import write_lake

    frame = as_metrics(joint("three-way", 2, steps=2016).data, 0)
    with tempfile.TemporaryDirectory() as folder:
        write_lake(frame, Path(folder, "lake"))
        config = {"source": {"uri": "lake", "time": "time"}, "store": "graphs", "window": "7d"}
        path = Path(folder, "tcdf.yaml")
        path.write_text(yaml.safe_dump(config | {"max_lag": 6, "device": device}))
        command = [sys.executable, "-m", "tcdf", "run", str(path), "--as-of", "2026-01-08"]
        _, seconds = timed(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
        graph = tcdf.load(path)
    expected = tcdf.discover(frame, device="cpu", max_lag=6)
    agrees = np.array_equal(*(each.edges[["cause", "effect", "lag"]] for each in (graph, expected)))
    print(f"{'agree' if agrees else 'DIFFER':6} a night with device: {device} ({seconds:.0f} s)")
    return agrees


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seconds", type=float, default=240, help="for the timings")
    parser.add_argument("--night", action="store_true", help="also run a night on a local Dask cluster")
    given = parser.parse_args()
    try:
        device = resolve(given.device)
    except tcdf.InputError as error:
        raise SystemExit(f"{error} `make gpu DEVICE=torch` runs the card's code on the CPU.") from None
    name = "no card" if device == "torch" else torch.cuda.get_device_name(device)
    print(f"{name}, {usable_cores()} cores, torch {torch.__version__}")
    agreed = agreement(device) & (not given.night or night(device))
    race("default", device, 0.7 * given.seconds)
    race("paper", device, 0.3 * given.seconds)
    for method in OPTIONS:
        profile(method, device)
    raise SystemExit(not agreed)


if __name__ == "__main__":
    main()
