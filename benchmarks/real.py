"""The default method on real systems, beside the two yardsticks.

python -m benchmarks.real DATA_FOLDER
"""

import argparse
import logging

import numpy as np
import pandas as pd

import tcdf
from benchmarks.scoring import found_by, links, score
from benchmarks.suites import FORTNIGHT, cases, servers, strangers
from benchmarks.yardsticks import YARDSTICKS

SUITES = ("danube", "call_graphs", "services", "shop", "it_monitoring")


def graphs(folder):
    """Prints each suite's scores. Returns each arrow on a true link, its confidence, and if it is right."""
    rows, arrows = [], []
    for suite in SUITES:
        for case in cases(folder, suite):
            graph = tcdf.discover(case.data, **case.call)
            auroc = tcdf.evaluate(graph, case.truth)["auroc"].iloc[0]
            rows.append(
                {"suite": suite, "method": "tcdf", **score(*found_by(graph), case.truth), "auroc": auroc}
            )
            for name, method in YARDSTICKS.items():
                rows.append({"suite": suite, "method": name, **score(method(case.data), set(), case.truth)})
            arrows += leanings(graph, links(case.truth["cause"], case.truth["effect"]))
    table = pd.DataFrame(rows).groupby(["suite", "method"], sort=False).mean()
    print(table.round(3).to_string())
    print(table["arrows right"].groupby("method", sort=False).mean().round(3).to_string())
    return pd.DataFrame(arrows, columns=["lagged", "direction", "right"])


def leanings(graph, true):
    tested = graph.evidence[
        graph.evidence["stage"].isin(["edge", "identity", "undirected", "confounded", "twin"])
    ]
    return [
        (row.lag > 0, row.direction, link in true)
        for row in tested.itertuples()
        for link in links([row.cause], [row.effect])
        if (link in true) != (link[::-1] in true)
    ]


def calibration(arrows):
    bands = pd.cut(arrows["direction"], [0, 0.65, 0.8, 0.95, 1], include_lowest=True)
    table = arrows.groupby(["lagged", bands], observed=True).agg(
        links=("right", "size"), stated=("direction", "mean"), right=("right", "mean")
    )
    print(table.round(2).to_string())


def repeats(folder):
    """The share of the first fortnight's edges that the second has too, over all servers."""
    methods = {"tcdf": lambda rows: found_by(tcdf.discover(rows, time="time", max_lag=6))[0], **YARDSTICKS}
    for name, method in methods.items():
        found = [[method(frame[start:][:FORTNIGHT]) for start in (0, FORTNIGHT)] for frame in servers(folder)]
        counts = [len(first) for first, _ in found]
        share = sum(len(first & second) for first, second in found) / sum(counts)
        print(f"{name}: {share:.0%} of the edges repeat; edges on each server {counts}")


def false_edges(folder, seeds=range(100, 130)):
    found = [
        found_by(tcdf.discover(case.data, **case.call))[0]
        for case in (strangers(folder, seed) for seed in seeds)
    ]
    print(f"False edges among 12 unrelated real series: {np.mean([len(edges) for edges in found]):.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    folder = parser.parse_args().folder
    logging.getLogger("tcdf").setLevel(logging.ERROR)
    calibration(graphs(folder))
    repeats(folder)
    false_edges(folder)
