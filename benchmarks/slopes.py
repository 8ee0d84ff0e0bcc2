"""Slopes and `what_if` against planted truth, and the two questions about `shop`.

python -m benchmarks.slopes [DATA_FOLDER] [--seeds 5]

An error is relative to the true lasting change. Slopes are scored on the true edges that discovery found, and
`what_if` on every series that a unit of each system's first series truly moves by a fifth of its spread.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import tcdf
from tcdf.planted import System

# Development used lower seeds.
FIRST_SEED = 3000
SERIES, STEPS, WARM_UP = 12, 3000, 300
FAMILIES = (
    "lagged",
    "same-step",
    "cycles, trends and gaps",
    "correlated noise",
    "wandering noise",
    "products",
)


def planted(family, seed):
    """The frame, and the (causes, effects) true lasting slopes."""
    system = System.random(SERIES, seed, lags=(0, 1) if family == "same-step" else (1, 6))
    random, names = np.random.default_rng(seed), list(system.memory)
    values, slopes = {}, pd.DataFrame(0.0, names, names)
    for name, memory in system.memory.items():
        noise = random.standard_t(5, WARM_UP + STEPS) * np.sqrt(0.6)
        if family == "correlated noise":
            noise, memory = lfilter([1], [1, -memory - 0.2], noise), 0.0
        elif family == "wandering noise":
            noise += lfilter([0.15], [1, -0.99], random.standard_normal(len(noise)))
        links = [link for link in system.links if link.effect == name]
        drive = noise + sum(link.weight * np.roll(values[link.cause], link.lag) for link in links)
        series = lfilter([1], [1, -memory], drive)
        values[name] = series / series.std()
        for link in links:
            slopes.loc[link.cause, name] = link.weight / (1 - memory) / series.std()
    frame = pd.DataFrame(values)[WARM_UP:].set_axis(pd.date_range("2026-01-01", periods=STEPS, freq="5min"))
    if family == "cycles, trends and gaps":
        days = np.arange(STEPS)[:, None] / 288
        frame += 2 * np.sin(2 * np.pi * days + random.normal(0, 1, SERIES)) + days * random.normal(
            0, 0.2, SERIES
        )
        frame = frame.mask(random.random(frame.shape) < 0.02)
    if family == "products":
        frame = np.exp(0.3 * frame)
        slopes = slopes.mul(frame.median(), axis=1).div(frame.median(), axis=0)
    return frame, slopes


def scores(family, seed):
    frame, slopes = planted(family, seed)
    graph = tcdf.discover(frame, max_lag=6)
    edges = graph.edges.join(slopes.stack().rename("truth"), on=["cause", "effect"]).query("truth != 0")
    found = edges.rename(columns={"slope": "change", "slope_low": "low", "slope_high": "high"})
    first, unit = slopes.index[0], 0.1 * frame.iloc[:, 0].std()
    totals = pd.Series(np.linalg.inv(np.eye(SERIES) - slopes)[0], slopes.index).drop(first)
    totals = totals[totals.abs() * frame[first].std() > 0.2 * frame.std().drop(first)]
    moved = graph.what_if({first: unit}).set_index("series")[["change", "low", "high"]] / unit
    carried = moved.reindex(totals.index, fill_value=0).assign(truth=totals)
    return (
        pd.concat({"slopes": found, "what_if": carried}, names=["of"]).reset_index("of").assign(family=family)
    )


def summary(rows):
    errors = (rows["change"] / rows["truth"] - 1).abs()
    holds = rows["truth"].between(rows["low"], rows["high"]).mean()
    return pd.Series(
        {"cases": len(rows), "median error": errors.median(), "mean": errors.mean(), "hold": holds}
    )


def shop(path):
    data = pd.read_parquet(path)
    moved = tcdf.discover(data, max_lag=10).what_if({"*_spend": "+10%"}).set_index("series")
    revenue = moved.reindex(["revenue"]).iloc[0]
    change, low, high = revenue[["change", "low", "high"]].fillna(0) / data["revenue"].mean()
    print(f"A tenth more spend lifts revenue by {change:.1%} ({low:.1%} to {high:.1%}). The truth is 2.8%.")
    print(tcdf.why(data, "2026-06-23", target="revenue", max_lag=10))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    arguments = parser.parse_args()
    logging.getLogger("tcdf").setLevel(logging.ERROR)
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    table = pd.concat([scores(family, seed) for family in FAMILIES for seed in seeds], ignore_index=True)
    for rows in (table, table.assign(family="all")):
        print(rows.groupby(["of", "family"], sort=False).apply(summary).sort_index().round(3).to_string())
    for path in sorted(Path(arguments.folder).glob("shop/*/data.parquet")) if arguments.folder else ():
        shop(path)
