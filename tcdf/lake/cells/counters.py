"""Counters as rates. Each member counts on its own, and a fall is a reset to zero."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tcdf.lake.cells.kernels import Floats, Groups, Integers, frozen
from tcdf.lake.cells.pieces import Rows
from tcdf.lake.time.grid import Grid
from tcdf.lake.time.stamps import SECOND

# A series that falls more often keeps every sample, since other files' samples may lie between its own.
_RISES_A_RESET = 10


@dataclass(frozen=True)
class Samples:
    """Every value of some members, in the order of member and time."""

    members: Groups
    times: Integers
    values: Floats
    weights: NDArray[np.int8]


def thinned(rows: Rows, grid: Grid) -> Rows:
    """Of a step in which a counter does not fall, only the first and the last sample matter."""
    for _ in range(2):
        arrays = frozen(rows.groups, grid.ticks(rows.times), rows.times, rows.values[0])
        is_ordered, needed = _needed(len(rows.keys), *arrays)
        if is_ordered:
            break
        rows = rows.at(np.argsort(rows.times, kind="stable"))
    return rows.take(needed)


@njit(nogil=True, cache=True)
def _needed(count: int, groups: Groups, ticks: Integers, times: Integers, values: Floats) -> tuple:
    """Whether each group's rows are in the order of time, and if so, which of them to keep."""
    needed, falls = np.zeros(len(groups), np.bool_), np.zeros(len(groups), np.bool_)
    # For each group: its last row with a value, the first row of that row's step, and its last row of all.
    before, start, last = np.full(count, -1), np.zeros(count, np.int64), np.full(count, -1)
    starts, rises = np.empty(len(groups), np.int64), np.zeros(count, np.int64)
    for row, group in enumerate(groups):
        if last[group] >= 0 and times[row] < times[last[group]]:
            return False, needed
        needed[row], starts[row] = last[group] < 0, row
        last[group], earlier = row, before[group]
        if not np.isnan(values[row]):
            if earlier < 0 or ticks[earlier] != ticks[row]:
                needed[row], start[group] = True, row
                needed[earlier] |= earlier >= 0
            elif values[row] < values[earlier] or times[row] == times[earlier]:
                falls[start[group]] = True
                rises[group] -= _RISES_A_RESET
            else:
                rises[group] += 1
            before[group], starts[row] = row, start[group]
    for ends in (before, last):
        needed[ends[ends >= 0]] = True
    return True, needed | falls[starts] | (rises[groups] < 0)


def disorder(samples: Samples) -> tuple[Groups, Groups]:
    """The member of each sample that differs from another at the same time, and of each that falls."""
    members, rises = samples.members, np.diff(samples.values)
    same = members[1:] == members[:-1]
    return members[1:][same & (np.diff(samples.times) == 0) & (rises != 0)], members[1:][same & (rises < 0)]


def rates(samples: Samples, series: Integers, grid: Grid) -> tuple[Groups, Integers, Floats]:
    """Members, ticks and the rise a second up to each step's last sample. `series` numbers each member's.

    Members come and go and miss scrapes, and their sum must not dip or jump where they do.
    """
    members, times, values = samples.members, samples.times, samples.values
    ticks, is_first = grid.ticks(times), np.diff(members, prepend=-1) != 0
    starts = np.flatnonzero(is_first | (np.diff(ticks, prepend=0) != 0))
    ends = np.append(starts[1:], len(times))[: len(starts)] - 1
    member, tick, is_new = members[starts], ticks[starts], is_first[starts]
    since = starts - ~is_new
    falls = np.flatnonzero((values[1:] < values[:-1]) & ~is_first[1:])
    lost = np.bincount(np.searchsorted(starts, falls + 1, "right") - 1, values[falls], len(starts))
    rise, wait, skipped = (
        values[ends] - values[since] + lost,
        times[ends] - times[since],
        tick - ticks[since] - 1,
    )

    own, count = series[member], series.max(initial=0) + 1
    has_others = (np.bincount(own[is_new], minlength=count) > 1)[own]
    first, last, largest = np.full(count, 2**62), np.full(count, -(2**62)), np.zeros(count)
    np.minimum.at(first, own, tick)
    np.maximum.at(last, own, tick)
    np.maximum.at(largest, own[skipped <= 0], rise[skipped <= 0])
    # A count that one step could have reached was counted from zero. A larger one has an unseen history.
    from_zero = has_others & (values[starts] <= largest[own])
    joins, restarts = is_new & (tick > first[own]), (skipped > 0) & (values[starts] < values[since])
    leaves = np.append(is_new[1:], True)[: len(tick)] & (tick < last[own])
    rise += np.where(joins & from_zero, values[starts], 0)
    # A member that ran for part of a step adds its rise to the whole step.
    is_part = has_others & (joins | leaves) & ((wait > 0) | (joins & from_zero))
    wait = np.where(restarts & from_zero, grid.step, np.where(is_part, np.maximum(wait, grid.step), wait))
    known = wait > 0
    # A member that missed only the first scrape has no rate at the second, so their sum is not known.
    known &= ~((tick == first[own] + 1) & np.isin(own, own[joins & ~known & (tick == first[own] + 1)]))
    rate = rise / (np.where(known, wait, 1) / SECOND)

    # The rise across a missed scrape is known, so its rate stands in the steps that other members report.
    spans = np.flatnonzero(has_others & (skipped > 0) & ~restarts)
    source = spans.repeat(skipped[spans])
    missed = tick[source] - (np.arange(len(source)) - np.searchsorted(source, source) + 1)
    if len(source):
        width = tick.max() - tick.min() + 1
        seen = np.isin(own[source] * width + missed, (own * width + tick)[known])
        source, missed = source[seen], missed[seen]
    chosen = np.append(np.flatnonzero(known), source)
    return member[chosen], np.append(tick[known], missed), rate[chosen]


def counts_up(rises: Any, falls: Any) -> Any:
    """Whether so many rises and falls are a counter's. A gauge falls about as often as it rises."""
    return (rises >= 30) & (falls <= rises / 50)
