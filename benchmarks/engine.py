"""The paper's method on our engine against plain PyTorch, and on two cores against one.

python -m benchmarks.engine DATA_FOLDER [--device cuda]
"""

import argparse
import time

import numpy as np
import pandas as pd
import torch

from benchmarks import plain
from benchmarks.suites import cases
from tcdf.discovery.fanning import Cores
from tcdf.discovery.pipeline import find_graph, prepare
from tcdf.discovery.settings import DiscoverySettings
from tcdf.panel import Panel
from tcdf.planted import System
from tcdf.preprocessing.arrays import standardised

EPOCHS = 1000


def timed(work, *arguments, **options):
    start = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - start


def discover(panel, threads, **options):
    plan = prepare(panel, DiscoverySettings(method="paper", kernel_size=4, **options), {})
    return find_graph(plan, fan=Cores(plan.settings.device, threads))


def plain_seconds(panel, layers, targets, device="cpu"):
    """Every target costs the same, so `targets` of them are timed and the rest counted."""
    values = standardised(panel.values)
    plain.causes_of(values, 0, 20, layers, device)
    _, seconds = timed(lambda: [plain.causes_of(values, at, EPOCHS, layers, device) for at in range(targets)])
    return seconds * len(values) / targets


def on_cpu(folder, targets):
    torch.set_num_threads(1)
    panel, rows = Panel.from_frame(next(cases(folder, "finance")).data), []
    for layers in (0, 1, 2):
        options = {"hidden_layers": layers, "device": "cpu"}
        discover(panel, 1, epochs=2, **options)
        one, two = np.median(
            [[timed(discover, panel, n, epochs=EPOCHS, **options)[1] for n in (1, 2)] for _ in range(5)],
            axis=0,
        )
        yardstick = plain_seconds(panel, layers, targets)
        rows.append((layers, yardstick, one, yardstick / one, two, one / two))
    columns = ["hidden layers", "plain PyTorch, s", "one core, s", "ratio", "two cores, s", "two against one"]
    print(pd.DataFrame(rows, columns=columns).round(2).to_string(index=False))


def on_gpu(device, targets):
    panel = Panel.from_frame(System.random(1000, 0, lags=(1, 3)).simulate(10_000, 0))
    graph, seconds = timed(discover, panel, None, epochs=EPOCHS, device=device)
    yardstick = plain_seconds(panel, 0, targets, device)
    some = graph.series[:16]
    found = [
        set(map(tuple, edges.loc[edges["effect"].isin(some), ["cause", "effect", "lag"]].to_numpy()))
        for edges in (graph.edges, discover(panel, None, epochs=EPOCHS, device="cpu", targets=some).edges)
    ]
    print(f"{seconds:.1f} s, {yardstick / seconds:.1f} times faster than plain PyTorch")
    print(f"On {len(some)} targets, both find {len(found[0] & found[1])} of {len(found[0] | found[1])} edges")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--plain-targets", type=int, default=25, help="how many plain networks to time")
    arguments = parser.parse_args()
    if arguments.device == "cpu":
        on_cpu(arguments.folder, arguments.plain_targets)
    else:
        on_gpu(arguments.device, arguments.plain_targets)
