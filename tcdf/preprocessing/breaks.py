"""The few moments at which several series change level at once: a deploy, an outage, a migration.

Series that share one would look related, and the cycles would echo it on other days.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from tcdf.panel import Panel
from tcdf.preprocessing import thresholds as limits
from tcdf.preprocessing.arrays import Array, Flags, Floats


class Breaks(NamedTuple):
    steps: Flags
    """(rows,): the first row after each moment at which levels change."""
    gaps: Flags
    """(series, rows): values that an outage wrote, and the unsettled rows around a break."""


def find_breaks(panel: Panel, anomalies: Floats, drivers: Flags) -> Breaks:
    """What a known driver moves with is left to the driver."""
    moves = np.abs(np.diff(panel.values, prepend=np.nan)) > 0
    steps, gaps = np.zeros(panel.rows, bool), np.zeros(anomalies.shape, bool)
    for rows in panel.entities:
        lively = np.flatnonzero(~drivers & (moves[:, rows].mean(1) > limits.LIVELY))
        if len(lively) < 2 or rows.stop - rows.start < limits.LONG_LEVEL:
            continue
        driven, left = moves[drivers, rows].sum(0) > 0, np.nan_to_num(anomalies[lively, rows])
        zeros = _shared_zeros(panel.values[lively, rows], left)
        gaps[lively, rows] = zeros
        if rows.stop - rows.start >= 6 * limits.LONG_LEVEL:
            steps[rows] = _steps(np.where(zeros, 0, left), driven)
            gaps[:, rows] |= _unsettled(steps[rows]) & ~drivers[:, None]
    return Breaks(steps, gaps)


def _shared_zeros(values: Array, anomalies: Floats) -> Flags:
    """(series, rows): zeros in the rows in which two series or more, and most that could, fall to zero."""
    zeros = values == 0
    having = np.flatnonzero(zeros.any(1))
    usual = np.median(np.abs(anomalies[having]), axis=1, keepdims=True)
    odd = zeros[having] & (np.abs(anomalies[having]) > limits.ZERO_DEVIATIONS * usual)
    # A count that is often zero by chance says nothing of the collector.
    telling = odd.sum(1) > 0.5 * zeros[having].sum(1)
    together = odd[telling].sum(0)
    return zeros & (together >= max(2, together.max(initial=0) / 2))


def _steps(left: Floats, driven: Flags) -> Flags:
    short, long = _peaks(left, limits.SHORT_LEVEL), _peaks(left, limits.LONG_LEVEL)
    found = (short | (long & ~_near(short, limits.LONG_LEVEL))) & ~_near(driven, limits.SHORT_LEVEL)
    return found & (found.sum() <= limits.FEW_BREAKS + len(found) // limits.ROWS_PER_BREAK)


def _peaks(left: Floats, span: int) -> Flags:
    levels = uniform_filter1d(left, span)[:, span // 2 : 1 - span // 2]
    changes = np.abs(levels[:, span:] - levels[:, :-span])
    # The 80th percentile of a normal's size is 1.28 spreads.
    sizes = changes / np.maximum(np.quantile(changes[:, :: span // 4], 0.8, 1, keepdims=True) / 1.28, 1e-4)
    clear = sizes > limits.CLEAR_BREAK
    total = np.pad((sizes * clear).sum(0) * (clear.sum(0) > 1), (span, span - 1))
    return (total > 0) & (total == maximum_filter1d(total, 2 * span + 1))


def _unsettled(steps: Flags) -> Flags:
    """(rows,): those next to a break, and those between two that are too close to hold a level."""
    rows = _near(steps, limits.SHORT_LEVEL // 2)
    for start, end in pairwise(np.flatnonzero(steps)):
        rows[start:end] |= end - start <= 2 * limits.LONG_LEVEL
    return rows


def _near(flags: Flags, reach: int) -> Flags:
    return maximum_filter1d(flags, 2 * reach + 1)
