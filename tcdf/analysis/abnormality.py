"""How far one series lies from normal in a period, as a z-score that suits bursty and idle series too."""

from typing import NamedTuple

import numpy as np

from tcdf.analysis import thresholds as limits
from tcdf.preprocessing.arrays import Array


class Normal(NamedTuple):
    deviations: Array
    """In the normal rows, without gaps."""
    least: float
    """The least spread that is believed."""
    stored: float = np.nan
    """The spread of one row according to a stored graph."""

    def spread(self, rows: int, size: float) -> float:
        """Of the mean of so many rows, where one of this size is to be judged.

        Normal means are clipped at that size. So an earlier incident cannot hide this one, while a burst
        that fills a share p of the normal rows scores at most 1 / √p.
        """
        if len(self.deviations) < limits.FEWEST_STRETCHES and not np.isnan(self.stored):
            return float(np.hypot(self.stored, self.least))
        rows = max(min(rows, len(self.deviations) // limits.FEWEST_STRETCHES), 1)
        means = np.abs(running_means(self.deviations, rows))
        spread = np.sqrt(np.mean(np.minimum(means, max(size, 3 * np.median(means))) ** 2))
        return float(np.hypot(np.fmin(spread, limits.MOST_WIDENING * self.stored), self.least))


def z_score(deviations: Array, normal: Normal, doubt: Array | None = None, *, sustained: bool) -> float:
    """The largest mean of the period or of a stretch in it, in spreads. `doubt` adds to each row's spread.

    If the fault is taken to be `sustained`, a lone spike counts for less than a steady deviation.
    """
    deviations, best, rows = np.nan_to_num(deviations), 0.0, len(deviations)
    while True:
        sizes = np.abs(running_means(deviations, rows))
        at = sizes.argmax()
        spread = normal.spread(rows, sizes[at])
        if doubt is not None:
            spread = np.hypot(spread, np.nan_to_num(doubt[at : at + rows]).mean())
        # Among m stretches, a bursty series' largest is about √m times its usual one.
        filled = _rows_filled(deviations[at : at + rows]) if sustained else rows
        best = max(best, sizes[at] / (spread + 1e-300) * np.sqrt(filled / len(deviations)))
        if (rows := rows // limits.SCAN_FACTOR) < limits.SHORTEST_STRETCH:
            return float(best)


def _rows_filled(deviations: Array) -> float:
    """How many rows of one size these deviations amount to: Kish's effective sample size."""
    sizes = np.abs(deviations) / (np.abs(deviations).max() or 1)
    return float(sizes.sum() ** 2 / (sizes @ sizes or 1))


def least_spread(values: Array, level: float) -> float:
    """From a series' normal values, without gaps. It fades as they show how far the series moves.

    Memory use that crept by a thousandth in five minutes has shown little. An error count that stayed at
    0 for days has shown much, and a noisy series needs no help at all.
    """
    # One outage would otherwise pass for all the series' movement, and for a slow one.
    values = values.clip(*np.quantile(values, [0.05, 0.95])) / level if len(values) and level else values
    changes = np.diff(values)
    if not changes.any():
        return limits.PRIOR_SHARE * level / np.sqrt(max(len(values), 1))
    memory = np.clip(1 - np.mean(changes**2) / (2 * np.var(values)), 0, 1)
    independent = max(len(values) * (1 - memory) / (1 + memory), 1)
    return float(limits.PRIOR_SHARE * level / (np.sqrt(independent) + independent * np.mean(changes != 0)))


def running_means(values: Array, rows: int) -> Array:
    sums = np.concatenate([[0], values.cumsum()])
    return (sums[rows:] - sums[:-rows]) / rows
