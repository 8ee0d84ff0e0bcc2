"""Scoring a graph against the truth (TCDF paper, Section 5.3)."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tcdf.errors import InputError, suggestion
from tcdf.headed_csv import read_cells

if TYPE_CHECKING:
    from tcdf.discovery.graph import Graph

Pair = tuple[str, str]


def evaluate(graph: "Graph", truth: pd.DataFrame | str | Path) -> pd.DataFrame:
    """Precision, recall, F1, F1′, delay accuracy, AUROC and AUPR, without and with self-loops.

    `truth` has cause, effect and perhaps lag, or is a file that `read_truth` takes.
    """
    if not isinstance(truth, pd.DataFrame):
        truth = read_truth(Path(truth), graph.series)
    direct = _lags(truth, graph.series)
    found = {(edge.cause, edge.effect): edge.lag for edge in graph.edges.itertuples()}
    known = np.zeros(graph.scores.shape, bool)
    for cause, effect in direct:
        known[graph.scores.index.get_loc(cause), graph.scores.columns.get_loc(effect)] = True

    rows = {}
    for label, loops in (("without self-loops", False), ("with self-loops", True)):
        counted = ~np.eye(len(known), dtype=bool) | loops
        scores, labels = graph.scores.to_numpy()[counted], known[counted]
        rows[label] = _counts(found, direct, loops) | {
            "auroc": auroc(scores, labels),
            "aupr": aupr(scores, labels),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def _lags(truth: pd.DataFrame, series: Sequence[str]) -> dict[Pair, set[float]]:
    if not {"cause", "effect"} <= set(truth.columns):
        raise InputError(f"The truth needs the columns cause and effect, and has {list(truth.columns)}.")
    lags: dict[Pair, set[float]] = {}
    for cause, effect, lag in truth.reindex(columns=["cause", "effect", "lag"]).itertuples(index=False):
        for name in (str(cause), str(effect)):
            if name not in series:
                raise InputError(
                    f"The truth names {name!r}, which the graph lacks.{suggestion(name, series)}"
                )
        lags.setdefault((str(cause), str(effect)), set()).update([] if pd.isna(lag) else [lag])
    return lags


def _counts(found: dict[Pair, int], direct: dict[Pair, set[float]], loops: bool) -> dict[str, float]:
    # The full truth G_F adds each path of two edges, with the sum of their delays.
    full = {pair: set(lags) for pair, lags in direct.items()}
    onward: dict[str, list[str]] = {}
    for cause, effect in direct:
        onward.setdefault(cause, []).append(effect)
    for (cause, middle), lags in direct.items():
        for effect in onward.get(middle, []):
            if middle not in (cause, effect):
                full.setdefault((cause, effect), set()).update(
                    a + b for a in lags for b in direct[middle, effect]
                )

    learnt, true = ({pair for pair in pairs if loops or pair[0] != pair[1]} for pairs in (found, direct))
    hits, misses, near = len(learnt & true), len(true - learnt), learnt & set(full)
    timed = [found[pair] in full[pair] for pair in near if full[pair]]
    return {
        "precision": hits / len(learnt) if learnt else float(not true),
        "recall": hits / len(true) if true else 1.0,
        "f1": 2 * hits / (len(learnt) + len(true)) if learnt or true else 1.0,
        "f1_prime": 2 * len(near) / (len(near) + len(learnt) + misses) if learnt or true else 1.0,
        "delay_accuracy": float(np.mean(timed)) if timed else np.nan,
        "false_edges": len(learnt) - hits,
        "missed_edges": misses,
    }


def _curve(scores: NDArray[Any], labels: NDArray[np.bool_]) -> tuple[NDArray[Any], NDArray[Any]]:
    """True and false positives at each distinct threshold, from the highest down."""
    levels = np.unique(-scores, return_inverse=True)[1]
    return np.bincount(levels, labels).cumsum(), np.bincount(levels, ~labels).cumsum()


def auroc(scores: NDArray[Any], labels: NDArray[np.bool_]) -> float:
    if labels.all() or not labels.any():
        return np.nan
    true, false = _curve(scores, labels)
    return float(np.trapezoid(np.r_[0, true], np.r_[0, false]) / (true[-1] * false[-1]))


def aupr(scores: NDArray[Any], labels: NDArray[np.bool_]) -> float:
    """Average precision."""
    if not labels.any():
        return np.nan
    true, false = _curve(scores, labels)
    return float(np.diff(true, prepend=0) @ (true / (true + false)) / true[-1])


def read_truth(path: Path, series: Sequence[str]) -> pd.DataFrame:
    """A CSV file of cause, effect and lag: names under a header, or column numbers from 0 with no header."""
    cells = read_cells(str(path), ("cause", "effect"), "the truth")
    header = [cell.lower().replace("delay", "lag") for cell in cells.iloc[0]]
    if {"cause", "effect"} <= set(header):
        truth = cells.iloc[1:].set_axis(header, axis=1).filter(["cause", "effect", "lag"])
    else:
        truth = cells.iloc[:, :3].rename(columns=dict(enumerate(["cause", "effect", "lag"])))
    ends = truth.filter(["cause", "effect"])
    if "cause" not in header or not ends.isin(series).all(axis=None):
        numbered = ends.apply(pd.to_numeric, errors="coerce")
        if numbered.isin(range(len(series))).all(axis=None):
            truth[ends.columns] = numbered.map(lambda place: series[int(place)])
        elif numbered.notna().all(axis=None):
            raise InputError(f"{path} numbers the series, so each must be from 0 to {len(series) - 1}.")
    if "lag" in truth:
        lags = pd.to_numeric(truth["lag"], errors="coerce")
        if len(
            wrong := truth["lag"][
                lags.isna() & ~truth["lag"].str.lower().isin(["", "na", "nan", "n/a", "null"])
            ]
        ):
            raise InputError(
                f"{path} has the lag {wrong.iloc[0]!r}. Give a number of steps, or leave it empty."
            )
        truth["lag"] = lags
    return truth
