"""Which origins matter to a target, allowing for edges that the graph lacks."""

from collections.abc import Mapping

import numpy as np

from tcdf.analysis.origins import Origins
from tcdf.preprocessing.arrays import Array, Flags

# A score that one series in some thousands reaches by chance.
CLEAR = 4.0
# The odds for a cause that is twice as abnormal or more, moved in step, and is correlated in normal times.
BEST_ODDS = 4.0
# What is left of them without that correlation, as saturation can still link the two. With BEST_ODDS it must
# stay below 1, or the wildest series would always be blamed.
UNCORRELATED = 0.1
# Of the cosine between two series' deviations. One that was off before the period too keeps a ninth.
POWER = 4
# The work grows with the square of this.
MOST_SUSPECTS = 50


def relevance(origins: Origins, parts: Mapping[str, Array], target: str) -> dict[str, float]:
    """Each series' share of the blame for the target's deviation, from its (rows,) parts by origin.

    An origin's own part may have come along an edge that was never found: it may act only in an incident, or
    be too weak to show in normal times. So its share is split between itself and the series that were more
    abnormal in the same rows. A small anomaly seldom causes a larger one.
    """
    period = origins.question.period & ~np.isnan(origins.now[target])
    direction = np.sign(origins.now[target][period].sum()) or 1
    suspects = sorted(origins.scores, key=origins.scores.__getitem__, reverse=True)[:MOST_SUSPECTS]
    names = sorted({*suspects, *parts} & origins.scores.keys())
    sizes = np.array(
        [max(direction * parts[name][period].mean(), 0) if name in parts else 0 for name in names]
    )
    odds = _odds(origins, names, _with_margins(period))
    # Blame is handed on until it is kept, as in an absorbing Markov chain.
    kept = 1 / (1 + odds.sum(1))
    blame = kept * np.linalg.solve(np.eye(len(names)) - (kept[:, None] * odds).T, sizes)
    return dict(zip(names, (blame / (blame.sum() or 1)).tolist(), strict=True))


def _odds(origins: Origins, names: list[str], rows: Flags) -> Array:
    """(effects, causes): that one series' own part came from the other, against its being its own."""
    scores, z = (
        np.array([each[name] for name in names]) + 1e-9 for each in (origins.scores, origins.marginal)
    )
    now = _unit(np.array([origins.now[name][rows] for name in names]))
    normal = np.array([origins.normally[name] for name in names])
    counts = np.maximum((~np.isnan(normal)).sum(1), 1)
    normal = _unit(normal - np.nansum(normal, 1, keepdims=True) / counts[:, None])
    idle = np.count_nonzero(normal, axis=1) == 0
    # A cause with the z-score a, which moves its effect to b, is correlated with it by about b / a.
    shown = np.maximum(np.abs(normal @ normal.T) - 2 / np.sqrt(counts), 0)
    related = np.where(idle | idle[:, None], 1, (shown * z / z[:, None]).clip(UNCORRELATED, 1))
    larger = np.minimum((scores / np.maximum(scores[:, None], CLEAR)) ** 2, BEST_ODDS)
    odds = related * larger * (now @ now.T) ** POWER / (1 + (CLEAR / scores) ** 4)
    np.fill_diagonal(odds, 0)
    return odds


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
