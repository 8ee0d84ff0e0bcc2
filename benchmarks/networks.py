"""What the networks decide: python -m benchmarks.networks [--seeds N] [--data FOLDER]

Each case runs with the networks and without. On planted systems, F1 is that of the edges into the targets
whose causes act together. Elsewhere it counts the edges that the networks add and drop, and where they win.
"""

import argparse
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

import tcdf
from benchmarks.suites import FORTNIGHT, Case, cases, servers, strangers
from benchmarks.systems import FAMILIES, dressed, planted
from tcdf.discovery.default import network_stage
from tcdf.lake.reading import read_panel
from tcdf.mechanism.fitting import fit_mechanism

# Each formula, and what it reads: f for a flag, and s for a series.
JOINT = {
    "a flag gates": (lambda flag, a: flag * a, "fs"),
    "a flag reverses": (lambda flag, a: (2 * flag - 1) * a, "fs"),
    "a load gates": (lambda load, a: expit(3 * load) * a, "ss"),
    "three-way": (lambda a, b, c: a * b * c, "sss"),
    "slowest of three": (lambda a, b, c: np.max([a, b, c], axis=0), "sss"),
}


def joint(kind, seed, lags=(1, 4), steps=3000):
    """10 to 50 series with linear links, of which a fifth follow `kind` instead. Odd seeds are metrics."""
    random = np.random.default_rng([seed, list(JOINT).index(kind)])
    count, (formula, reads) = int(random.integers(10, 51)), JOINT[kind]
    special = set(random.choice(np.arange(5, count), count // 5, replace=False).tolist())
    values, truth = {}, []
    for number in range(count):
        name, drive = f"s{number}", random.standard_t(6, steps) * np.sqrt(2 / 3)
        earlier = [each for each in values if each[0] == "s"]
        causes = list(random.choice(earlier, min(len(earlier), random.poisson(1)), replace=False))
        if number in special:
            causes = list(random.choice(earlier, reads.count("s"), replace=False))
            if "f" in reads:
                switches = random.random(steps) < 1 / random.uniform(2, 60)
                causes.insert(0, f"f{number}")
                values[causes[0]] = switches.cumsum() % 2.0
        delays = random.integers(lags[0], lags[1] + 1, len(causes))
        inputs = [np.roll(values[cause], lag) for cause, lag in zip(causes, delays, strict=True)]
        if number in special:
            drive += random.uniform(0.6, 1.2) * (effect := formula(*inputs)) / effect.std()
        else:
            drive += sum(random.choice([-1, 1]) * random.uniform(0.3, 0.7) * each for each in inputs)
        series = lfilter([1], [1, -random.uniform(0, 0.7)], drive)
        values[name] = (series - series.mean()) / series.std()
        truth += [(cause, name, lag, number in special) for cause, lag in zip(causes, delays, strict=True)]
    frame = pd.DataFrame(values)
    if seed % 2:
        plain, frame = frame, dressed(frame, seed)
        frame[list(plain.filter(like="f"))] = plain.filter(like="f").to_numpy()
    return Case(
        str(seed), frame, pd.DataFrame(truth, columns=["cause", "effect", "lag", "joint"]), {"max_lag": 6}
    )


def edges_of(table):
    return {
        (cause, effect)
        for cause, effect in zip(table["cause"], table["effect"], strict=True)
        if cause != effect
    }


def both_ways(case):
    started = time.process_time()
    with patch.object(network_stage, "find_leftovers", lambda *_: {}):
        without = tcdf.discover(case.data, **case.call)
    between = time.process_time()
    graph = tcdf.discover(case.data, **case.call)
    return without, graph, between - started, time.process_time() - between


def winners(graph):
    return [name for name, each in graph.mechanisms.items() if each.mixed]


def measure(case):
    without, graph, before, after = both_ways(case)
    old, new = edges_of(without.edges), edges_of(graph.edges)
    row = {"targets": len(graph.mechanisms), "wins": len(winners(graph)), "added": len(new - old)}
    row |= {"dropped": len(old - new), "closed form s": before, "with networks s": after}
    if case.truth is not None:
        true = edges_of(case.truth)
        row |= {"false added": len(new - old - true), "true dropped": len((old - new) & true)}
        if "joint" in case.truth:
            into = set(case.truth.query("joint")["effect"])
            true = {edge for edge in true if edge[1] in into}
            for label, found in (("F1 without", old), ("F1", new)):
                found = {edge for edge in found if edge[1] in into}
                row[label] = 2 * len(found & true) / (len(found) + len(true))
    return row


def later_gains(frame, rows, **call):
    """For each winner on the first rows, the share of the closed form's error that it saves on the next."""
    graph = tcdf.discover(frame[:rows], **call)
    fitted, later = (
        graph.mechanisms.read(read_panel(part, time="time"))
        for part in (frame[:rows], frame[rows:][: rows // 7])
    )
    for name in winners(graph):
        network = graph.mechanisms[name]
        causes = {cause: network.effects[cause].lag for cause in network.causes}
        closed = fit_mechanism(fitted, name, causes, graph.max_lag, network.factors)
        errors = np.array(
            [(found := each.predict(later)).actual - found.expected for each in (network, closed)]
        )
        errors = np.abs(errors[:, np.isfinite(errors).all(0)]).mean(1)
        yield 1 - errors[0] / errors[1]


def report(label, found):
    table = pd.DataFrame(map(measure, found))
    totals = {name: column.mean() if "F1" in name else column.sum() for name, column in table.items()}
    print(f"{label}:", ", ".join(f"{name} {value:.3g}" for name, value in totals.items()), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--data", help="the folder of the public suites")
    parser.add_argument(
        "--parts", nargs="+", default=["joint", "elsewhere"], choices=["joint", "elsewhere", "none"]
    )
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    both_ways(joint("three-way", 0))  # Imports are no part of the timing.
    if "joint" in given.parts:
        for kind in JOINT:
            report(kind, (joint(kind, seed) for seed in seeds))
        for kind in JOINT:
            report(f"{kind}, lags 0 to 2", (joint(kind, seed, lags=(0, 2)) for seed in seeds))
    if "elsewhere" in given.parts:
        for family in FAMILIES:
            report(family, planted(family, seeds))
    if given.data:
        for suite in ("finance", "netsim", "lorenz96", "danube", "call_graphs", "services", "shop"):
            report(suite, cases(given.data, suite))
        report("strangers", (strangers(given.data, seed) for seed in seeds))
        call, frames = {"time": "time", "max_lag": 6}, servers(given.data)
        report("servers", (Case("", frame[:FORTNIGHT], None, call) for frame in frames))
        services = sorted(Path(given.data, "services").glob("*/data.parquet"))
        for suite, own in (("servers", frames), ("services", [pd.read_parquet(path) for path in services])):
            gains = pd.Series(
                [gain for frame in own for gain in later_gains(frame, FORTNIGHT, **call)], dtype=float
            )
            print(f"{suite}, share of the mean error that each winner saves later:", gains.round(3).tolist())


if __name__ == "__main__":
    main()
