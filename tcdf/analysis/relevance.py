"""Which origins matter to a target, allowing for edges that the graph lacks."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tcdf.analysis import thresholds as limits
from tcdf.analysis.origins import Origins
from tcdf.preprocessing.arrays import Array, Flags


def scores_for(origins: Origins, parts: Mapping[str, Array], target: str) -> dict[str, float]:
    """Each series' score as an origin, times its bearing on the target. `parts` are its contributions.

    The bearing is its share of the target's deviation. But many edges act only in an incident, and no graph
    of normal times has them. So a clear anomaly also bears on the target as far as it rose and fell with it.
    """
    names, period = list(origins.scores), origins.question.period & ~np.isnan(origins.now[target])
    scores, at = np.array([origins.scores[name] for name in names]), names.index(target)
    shares = _shares(np.array([parts[name][period].mean() if name in parts else 0 for name in names]))
    known = (1 + scores) * shares

    suspected = (
        scores
        * (_in_step(origins, names, target, period) * np.minimum(scores / limits.CLEAR, 1)) ** limits.POWER
    )
    # A series that is unrelated in normal times does not displace an origin that the graph knows. The limit
    # lifts as the graph leaves the target's deviation unexplained.
    limit = known.max() / 2 * max(shares[at] / (1 - shares[at] + 1e-9), 1) + 1e-300
    related = _related(origins, names, names[known.argmax()])
    suspected = np.where(related, suspected, suspected / (1 + suspected / limit))
    suspected[at] = 0
    return dict(zip(names, np.maximum(known, suspected).tolist(), strict=True))


def _shares(contributions: Array) -> Array:
    """One that pushed against the deviation counts only as far as the contributions cancel each other."""
    sizes, net = np.abs(contributions), contributions.sum()
    sizes *= np.where(contributions * net >= 0, 1, 1 - abs(net) / (sizes.sum() or 1))
    return sizes / (sizes.sum() or 1)


def _in_step(origins: Origins, names: list[str], target: str, period: Flags) -> Array:
    """(names,): the cosine of each one's deviations with the target's, at the lead that fits best."""
    around, graph = _with_margins(period), origins.question.graph
    courses = _unit(np.array([origins.now[name][around] for name in names]))
    effect = courses[names.index(target)]
    leads = range(min(graph.max_lag if graph else 0, len(effect) // 2) + 1)
    cosines = np.array([np.abs(courses[:, : len(effect) - lead] @ effect[lead:]) for lead in leads])
    # Among few rows, some lead fits anything. One counts for less as it leaves fewer rows to compare.
    return (cosines.T * np.sqrt(1 - np.array(leads) / len(effect))).max(1)


def _related(origins: Origins, names: list[str], origin: str) -> Flags:
    """(names,): those that move with the origin in normal times, or that do not move then at all."""
    values = pd.DataFrame({name: origins.normally[name] for name in names})
    ranks = values.diff().rank()
    centred = _unit((ranks - ranks.mean()).to_numpy().T)
    needed = np.maximum(3 / np.sqrt(ranks.count().clip(1)), limits.RELATED)
    return (
        (np.abs(centred @ centred[names.index(origin)]) >= needed) | (values.max() == values.min())
    ).to_numpy()


def _with_margins(period: Flags) -> Flags:
    """The period, and as many rows again on either side, which show when each series began and ceased."""
    reach, counts = max(period.sum(), 3), np.concatenate([[0], period.cumsum()])
    rows = np.arange(len(period))
    return counts[np.minimum(rows + reach + 1, len(period))] > counts[np.maximum(rows - reach, 0)]


def _unit(series: Array) -> Array:
    """(series, rows) of length 1, with 0 for a gap."""
    series = np.nan_to_num(series)
    series = series / (np.abs(series).max(1, keepdims=True, initial=0) + 1e-300)
    return series / (np.linalg.norm(series, axis=1, keepdims=True) + 1e-300)
