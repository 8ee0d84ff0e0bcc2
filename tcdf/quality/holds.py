"""Runs of one value. Most are how a series behaves, and only the rest mean that its sensor is stuck."""

import numpy as np
from numpy.typing import NDArray

from tcdf.lake.time.grid import MONDAY
from tcdf.lake.time.stamps import DAY, Times

Floats = NDArray[np.float64]

# Fewer steps, or fewer changes, than these say too little of a series' habits.
SHORTEST_BREAK = 12
_FEWEST_CHANGES = 30
# The longest of n runs of random length is about ln n times their mean, so a stuck run must be 8 times
# the series' longest usual one. The runs of a value that it rests at for much of its time vary more.
_STUCK_FACTOR, _RESTING_FACTOR = 8, 25
# A value that is held this often is one that the series comes back to by itself.
_HABITUAL_RUNS = 8
_WEEK = 7 * DAY


def longest_freeze(values: Floats, owners: NDArray[np.intp], times: Times | None) -> tuple[int, float]:
    """The length and the value of the longest run that nothing explains. `times` are on the wall clock."""
    entered = np.diff(owners, prepend=-1) != 0
    moves = np.diff(values, prepend=np.nan)
    starts = np.flatnonzero(entered | (moves != 0))
    lengths = np.diff(starts, append=len(values))
    # An entity in which a series never moves has no habit to break.
    moving = ~(entered[starts] & np.append(entered[starts[1:]], True)[: len(starts)])
    starts, lengths = starts[moving], lengths[moving]
    is_counter = (moves[~entered] < 0).sum() <= len(starts) / 20
    if len(starts) <= _FEWEST_CHANGES or is_counter:
        return 0, 0.0
    held, long, floor = values[starts], lengths >= SHORTEST_BREAK, values.min()
    # A series that moves at nearly every step has no habit of holding, however often it freezes.
    is_continuous = np.mean(lengths == 1) >= 0.95
    usual = 1 if is_continuous else np.partition(lengths, -3)[-3]
    for run in np.argsort(-lengths, kind="stable")[: long.sum()]:
        again = held == held[run]
        again[run] = False
        is_idle = held[run] == floor and (floor == 0 or (floor > 0 and again.any()))
        habit = usual
        if not is_continuous or again.sum() >= _HABITUAL_RUNS:
            habit = max(lengths[again].max(initial=0), usual)
        rests = not is_continuous and lengths[again].sum() > (lengths.sum() - lengths[run]) / 4
        if is_idle or lengths[run] < habit * (_RESTING_FACTOR if rests else _STUCK_FACTOR):
            continue
        others = long & (owners[starts] == owners[starts[run]]) & (starts != starts[run])
        if times is not None:
            firsts, lasts = times[starts], times[starts + lengths - 1]
            span = firsts[run], lasts[run]
            if _is_weekend(*span, times.min(), times.max()) or _recurs(*span, firsts[others], lasts[others]):
                continue
        return int(lengths[run]), float(held[run])
    return 0, 0.0


def _is_weekend(first: int, last: int, start: int, end: int) -> bool:
    """Whether a hold takes all that the window has of a weekend, and at most a holiday more."""
    saturday = last - (last - MONDAY - 5 * DAY) % _WEEK
    # The stamps' zone may not be the market's.
    slack = DAY // 4
    # Easter lasts from Thursday afternoon. A hold that has not ended is given only Friday afternoon.
    holiday = 3 * DAY // 2 if last < end else DAY // 2
    covers = first <= max(saturday + slack, start) and last >= min(saturday + 2 * DAY - slack, end)
    return covers and first >= saturday - holiday and last <= saturday + 2 * DAY + holiday


def _recurs(first: int, last: int, other_firsts: Times, other_lasts: Times) -> bool:
    """Whether most of a hold comes again a day or a week away."""
    shifts = [shift for period in (DAY, _WEEK) if last - first < period for shift in (period, -period)]
    shared = (
        np.minimum(last + shift, other_lasts) - np.maximum(first + shift, other_firsts) for shift in shifts
    )
    return any((each >= 0.7 * (last - first)).any() for each in shared)
