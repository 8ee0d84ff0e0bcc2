"""The loops that merge values into cells. A cell is one step of one series."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Groups = NDArray[np.int32]
Hashes = NDArray[np.uint64]

# A cell's state. A sum is VALUE + REST, kept to about 106 bits, so that it rounds to the same float
# whatever the order of the rows. For the first or last value, REST is its time.
COUNT, VALUE, REST, LOW, HIGH = range(5)
WIDTH = 5
SUM, FIRST, LAST, SKIP = range(4)
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def frozen(*arrays: NDArray) -> list[Any]:
    """Read-only views, as Arrow's arrays are, so that each loop is compiled once and nothing is copied."""
    views = [np.ascontiguousarray(array).view() for array in arrays]
    for view in views:
        view.flags.writeable = False
    return views


@njit(inline="always")
def _merge(
    cells: Floats, at: int, mode: int, count: float, value: float, rest: float, low: float, high: float
) -> None:
    empty = cells[at, COUNT] == 0
    cells[at, COUNT] += count
    cells[at, LOW] = low if empty else min(low, cells[at, LOW])
    cells[at, HIGH] = high if empty else max(high, cells[at, HIGH])
    held, held_rest = cells[at, VALUE], cells[at, REST]
    if mode == SUM:
        # Knuth's two-sum: what the addition rounds away goes to the rest.
        total = held + value
        taken = total - held
        cells[at, VALUE] = total
        cells[at, REST] = held_rest + ((held - (total - taken)) + (value - taken)) + rest
    elif empty or ((rest > held_rest) == (mode == LAST) if rest != held_rest else value > held):
        cells[at, VALUE], cells[at, REST] = value, rest


# Without reference counts on `cells`, which these loops do not need, they are three times as fast.
@njit(nogil=True, cache=True, _nrt=False)
def add_rows(
    cells: Floats,
    offsets: Integers,
    modes: Integers,
    stride: int,
    groups: Groups,
    ticks: Integers,
    times: Integers,
    values: Floats,
    weight: float,
) -> None:
    """Merge values (columns, rows) into `cells[offsets[slot] + stride * tick]`."""
    columns, rows = values.shape
    for column in range(columns):
        for row in range(rows):
            slot, value = groups[row] * columns + column, values[column, row]
            mode = modes[slot]
            if mode != SKIP and not np.isnan(value):
                at = offsets[slot] + stride * ticks[row]
                if mode == SUM:
                    _merge(cells, at, mode, weight, weight * value, 0.0, value, value)
                else:
                    _merge(cells, at, mode, weight, value, float(times[row]), value, value)


@njit(nogil=True, cache=True, _nrt=False)
def add_cells(
    cells: Floats,
    offsets: Integers,
    modes: Integers,
    stride: int,
    others: Floats,
    other_offsets: Integers,
    first: Integers,
    last: Integers,
) -> None:
    for slot in range(len(modes)):
        if modes[slot] != SKIP:
            for tick in range(first[slot], last[slot] + 1):
                count, value, rest, low, high = others[other_offsets[slot] + tick]
                if count:
                    _merge(cells, offsets[slot] + stride * tick, modes[slot], count, value, rest, low, high)


@njit(nogil=True, cache=True)
def widen(first: Integers, last: Integers, groups: Groups, ticks: Integers) -> None:
    """Stretch each group's range of ticks over its rows."""
    for row in range(len(groups)):
        first[groups[row]] = min(first[groups[row]], ticks[row])
        last[groups[row]] = max(last[groups[row]], ticks[row])


@njit(nogil=True, cache=True)
def tally(totals: Integers, least: Hashes, places: Integers, counts: Integers, hashes: Hashes) -> None:
    """Add up each place's counts, and keep its least hash. One count stands for all rows."""
    for row in range(len(places)):
        totals[places[row]] += counts[row if len(counts) > 1 else 0]
        least[places[row]] = min(least[places[row]], hashes[row])


@njit(nogil=True, cache=True)
def hash_rows(slots: Hashes, groups: Groups, times: Integers, values: Floats) -> Hashes:
    """A hash of each row's time, names and values, whatever the order of its columns."""
    columns, rows = values.shape
    bits, hashes = values.view(np.uint64), np.zeros(rows, np.uint64)
    for column in range(columns):
        for row in range(rows):
            mixed = slots[groups[row] * columns + column] + np.uint64(times[row]) * GOLDEN
            if not np.isnan(values[column, row]):
                mixed ^= bits[column, row]
            mixed = (mixed ^ (mixed >> np.uint64(32))) * GOLDEN
            hashes[row] += (mixed ^ (mixed >> np.uint64(29))) * GOLDEN
    return hashes
