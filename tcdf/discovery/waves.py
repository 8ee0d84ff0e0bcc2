"""The waves that cycles are made of: the calendar's harmonics, and any others that the data shows."""

import math

import numpy as np
from numpy.typing import NDArray

from tcdf.discovery.spectra import Array, peaks
from tcdf.network.weights import Floats
from tcdf.preprocessing.arrays import unit

Waves = NDArray[np.float64]
"""(waves, 3), in units of the clock: a frequency; and for a wave that is there at weekends only, the
length of a day and the start of some Monday."""

HOUR, DAY, WEEK, YEAR = 3600.0, 86400.0, 7 * 86400.0, 365.2425 * 86400
MONDAY = 4 * DAY
# Each period of the calendar, with the most harmonics that may shape it.
CALENDAR = {HOUR: 12, DAY: 144, WEEK: 20, YEAR: 6}


def waves_at(frequencies: Array, day: float = 0, monday: float = 0) -> Waves:
    return np.column_stack([frequencies, np.full((len(frequencies), 2), (day, monday))])


def _at_weekend(clock: Array, day: float, monday: float) -> NDArray[np.bool_]:
    return (clock - monday) // day % 7 >= 5


def sinusoids(waves: Waves, clock: Array, origin: float) -> Floats:
    """(2 · waves, rows): each wave's cosine and sine."""
    turns = waves[:, :1] * (clock - origin)
    angles = (turns - np.rint(turns)).astype(np.float32) * np.float32(2 * np.pi)
    both = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    for week in np.unique(waves[waves[:, 1] > 0, 1:], axis=0):
        both[(waves[:, 1:] == week).all(1)] *= _at_weekend(clock, *week)
    return both.reshape(-1, len(clock))


def calendar(clock: Array, step: float) -> tuple[Waves, float]:
    """The harmonics of every period that repeats within these times, and the longest such period."""
    length = clock[-1] - clock[0] + step
    periods = [period for period in CALENDAR if 2 * step < period <= length / 1.85]
    frequencies = np.sort(
        np.concatenate([[], *(np.arange(1, CALENDAR[each] + 1) / each for each in periods)])
    )
    waves = waves_at(frequencies[np.diff(frequencies, prepend=0) * length > 0.5])
    weekend_days = _at_weekend(clock, DAY, MONDAY).sum() * step / DAY
    if DAY in periods and weekend_days >= 1 and length / DAY - weekend_days >= 3:
        waves = np.vstack([waves, waves_at(np.arange(CALENDAR[DAY] + 1) / DAY, DAY, MONDAY)])
    return waves[waves[:, 0] * step <= 0.5 + 1e-9], max(periods, default=0)


def further(left: Floats, clock: Array, spacing: float) -> Waves:
    """Waves for the spectral lines of what is `left`. A line with overtones brings all its harmonics."""
    rows, lines = len(clock), peaks(left)
    period = _fundamental(lines, rows)
    if period is None:
        return waves_at(lines / spacing)
    changes = unit(np.diff(left[:: -(-len(left) // 64)]))
    period = _sharpened(period, changes)
    harmonics = np.arange(min(rows // 8, 400, period // 2) + 1) / period
    apart = lines[np.abs(lines[:, None] - harmonics).min(1) * rows > 0.5]
    waves = waves_at(np.r_[harmonics[1:], apart] / spacing)
    if (monday := _monday(changes, period)) is None:
        return waves
    return np.vstack([waves, waves_at(harmonics / spacing, period * spacing, clock[0] + monday * spacing)])


def _fundamental(lines: Array, rows: int) -> float | None:
    """The longest period, in rows, of which at least three lines are harmonics."""
    for line in np.sort(lines[lines * rows >= 4]):
        multiples = np.rint(lines / line)
        overtones = (multiples <= 12) & (np.abs(lines - multiples * line) * rows < 0.15 * (1 + multiples))
        if overtones.sum() >= 3:
            return multiples[overtones] @ multiples[overtones] / (multiples[overtones] @ lines[overtones])
    return None


def _sharpened(period: float, changes: Floats) -> float:
    """The period, or a whole number of rows near it, that lines up the series' sharpest changes best."""
    rows = np.arange(changes.shape[1])

    def alignment(candidate: float) -> float:
        return float(np.mean(_folded(changes, (rows % candidate).astype(int)) ** 2) * candidate)

    reach = min(0.15 * period**2 / len(rows), 10)
    return max([*range(math.ceil(period - reach), math.floor(period + reach) + 1), period], key=alignment)


def _folded(changes: Floats, places: NDArray[np.intp]) -> Array:
    return np.array([np.bincount(places, series) for series in changes])


def _monday(changes: Floats, period: float) -> float | None:
    """Without time stamps, the start of a week in which two cycles of seven differ most from the rest."""
    rows = 1 + np.arange(changes.shape[1])
    if period % 1 or len(rows) < 8 * period:
        return None
    # Sums over each row of the week, so that trying a start costs a week and not the window.
    places = rows % int(7 * period)
    sums = _folded(changes, places).reshape(len(changes), 7, -1)
    counts, week = np.bincount(places).reshape(7, -1), np.arange(7 * period)

    def contrast(monday: float) -> float:
        weekend = _at_weekend(week, period, monday).reshape(7, -1)
        sizes = [(counts * days).sum(0) for days in (weekend, ~weekend)]
        gap = (sums * weekend).sum(1) / sizes[0] - (sums * ~weekend).sum(1) / sizes[1]
        return float(np.sum(np.mean(gap**2 / (1 / sizes[0] + 1 / sizes[1]), 0) ** 2))

    return max(np.arange(56) * period // 8, key=contrast)
