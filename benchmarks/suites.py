"""The public suites: `<folder>/<suite>/<case>/data.parquet`, with `truth.csv` beside it."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

CALLS = {
    "finance": {"max_lag": 3},
    "netsim": {"max_lag": 3},
    "dream3": {"time": "step", "entity": "run", "max_lag": 3},
    "lorenz96": {"max_lag": 3},
    "it_monitoring": {"time": "time", "max_lag": 15},
    "danube": {"time": "time", "max_lag": 3},
    "call_graphs": {"time": "time", "max_lag": 3},
    "services": {"time": "time", "max_lag": 6},
    "shop": {"time": "time", "max_lag": 10},
}
FORTNIGHT = 14 * 288


class Case(NamedTuple):
    name: str
    data: pd.DataFrame
    truth: pd.DataFrame
    call: dict


def cases(folder, suite) -> Iterator[Case]:
    paths = sorted(Path(folder, suite).glob("*/truth.csv"))
    if not paths:
        raise SystemExit(f"There are no cases in {Path(folder, suite)}.")
    for path in paths:
        # The services' truth holds for the first fortnight.
        data = pd.read_parquet(path.with_name("data.parquet"))[: FORTNIGHT if suite == "services" else None]
        yield Case(path.parent.name, data, pd.read_csv(path), CALLS[suite])


def servers(folder) -> list[pd.DataFrame]:
    return [pd.read_parquet(path) for path in sorted(Path(folder, "servers").glob("*/data.parquet"))]


def strangers(folder, seed) -> Case:
    """Twelve real series, each from a fortnight that starts on another day. Servers share their traffic."""
    random, frames = np.random.default_rng(seed), servers(folder)
    columns = {"time": frames[0]["time"][:FORTNIGHT].to_numpy()}
    for number, day in enumerate(random.permutation(30)[:12]):
        rows = frames[number % len(frames)].drop(columns="time")[day * 288 :][:FORTNIGHT]
        columns[f"s{number}"] = rows[random.choice(rows.columns[rows.nunique() > 1])].to_numpy()
    truth = pd.DataFrame(columns=["cause", "effect", "lag"])
    return Case(str(seed), pd.DataFrame(columns), truth, {"time": "time", "max_lag": 6})
