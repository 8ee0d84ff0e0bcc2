"""Numbers such as -9999 that a collector writes where it has no value.

Such a number can also be a refund, a time-out or a price. So it is a gap only where several series show it
at the same steps, which a collector causes and measurements do not.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from numpy.typing import NDArray

from tcdf.lake.cells.axis import Axis
from tcdf.lake.cells.kernels import COUNT, GOLDEN, HIGH, LOW, SKIP, SUM, WIDTH, Floats
from tcdf.lake.cells.slots import SlotTable
from tcdf.lake.settings import Source

Counts = dict[tuple[str, float], int]

_NINES = [999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99_999, 999_999, 9_999_999, 99_999_999, 999_999_999]
_TYPE_LIMITS = [2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31, 2**32 - 1, 2**63, 2**64]
# netCDF's fill value, and the greatest 32-bit float. They, and infinity, are never measurements.
_FILLS = [9.969209968386869e36, 3.4028234663852886e38]
_NEGATIVE = [1, 99, 99.9, 99.99, 200, 777, 888, 999.25, 6999, 7777, 8888]
_EITHER_SIGN = [*_NINES, *_TYPE_LIMITS, 1e20, 1e30, *_FILLS]
_USUAL = (*_EITHER_SIGN, *(-number for number in _EITHER_SIGN + _NEGATIVE))
# Two columns of one row, such as an amount and its net, may share a refund.
_FEWEST_SERIES = 3
# Series that share half of their marked steps, or more, reach this correlation.
_TOGETHER = 0.7
# The cells of the series that are compared, which bounds the time and memory.
_MOST_COMPARED, _MOST_CELLS = 500, 1 << 22


@dataclass(frozen=True)
class Sentinels:
    dropped: Counts = field(default_factory=dict)
    """The series and numbers that are no data, each with its count."""
    outages: dict[tuple[str, float], NDArray[np.intp]] = field(default_factory=dict)
    """Where the number is also among a series' own values, the rows in which it is no data."""
    doubtful: Counts = field(default_factory=dict)
    """Those that were kept, though they lie far from their series."""


def _hashed(values: Floats) -> NDArray[np.int64]:
    hashes = values.view(np.uint64) * GOLDEN
    hashes >>= np.uint64(48)
    return hashes.view(np.int64)


@cache
def _lookup(numbers: tuple[float, ...]) -> tuple[Floats, NDArray[np.bool_]]:
    marks = np.array([*numbers, np.inf, -np.inf], float)
    with np.errstate(over="ignore"):
        marks = np.unique([marks, marks.astype(np.float32)])
    sieve = np.zeros(1 << 16, bool)
    sieve[_hashed(marks)] = True
    return marks, sieve


def suspects(values: Floats, source: Source) -> NDArray[np.bool_]:
    """Where values are infinite or could stand for a missing one."""
    given = tuple(number for number in source.missing or () if isinstance(number, float))
    marks, sieve = _lookup(_USUAL if source.missing is None else given)
    found = sieve.take(_hashed(values))
    found[found] = np.isin(values[found], marks)
    return found


def find_sentinels(slots: SlotTable, axis: Axis, source: Source) -> Sentinels:
    if all(key.mark is None for key in slots.keys):
        return Sentinels()
    pairs: dict[tuple[str, float | None], int] = {}
    places = np.array([pairs.setdefault((key.name, key.mark), len(pairs)) for key in slots.keys])
    totals = slots.fold(np.zeros((len(pairs), WIDTH)), places, np.full(len(places), SUM), stride=0)
    counts: Counts = {}
    ranges: dict[str, tuple[float, float]] = defaultdict(lambda: (np.inf, -np.inf))
    for (name, mark), total in zip(pairs, totals, strict=True):
        if total[COUNT] and mark is None:
            ranges[name] = total[LOW], total[HIGH]
        elif total[COUNT] and mark is not None:
            counts[name, mark] = int(total[COUNT])
    if source.missing is not None:
        return Sentinels(counts)
    found = Sentinels({pair: count for pair, count in counts.items() if abs(pair[1]) >= min(_FILLS)})
    fewest = max(min(_FEWEST_SERIES, len({name for name, _ in pairs})), 2)
    for mark in {mark for _, mark in counts if -min(_FILLS) < mark < 0}:
        own = {name: ranges[name] for name, other in sorted(counts) if other == mark}
        below = [name for name, (low, high) in own.items() if _lies_below(mark, low, high)]
        if len(below) >= fewest:
            _add_shared(found, mark, own, below, counts, fewest, slots, axis)
    for (name, mark), count in counts.items():
        if (name, mark) not in found.dropped and _lies_far(mark, count, *ranges[name]):
            found.doubtful[name, mark] = count
    return found


def _lies_below(mark: float, low: float, high: float) -> bool:
    """Below zero in a series that is otherwise not, or further below its values than they range."""
    return low >= 0 or low - mark > high - low


def _lies_far(mark: float, count: int, low: float, high: float) -> bool:
    if not high > low:
        return mark <= -999
    distance, spread = max(low - mark, mark - high), high - low
    return distance > spread * (1 if count > 1 or mark < 0 else 10) or (mark < 0 <= low and high > 1)


def _add_shared(
    found: Sentinels,
    mark: float,
    ranges: dict[str, tuple[float, float]],
    below: list[str],
    counts: Counts,
    fewest: int,
    slots: SlotTable,
    axis: Axis,
) -> None:
    """Take a number as missing if series that it lies below show it together."""
    most = max(min(_MOST_COMPARED, _MOST_CELLS // axis.rows), fewest)
    compared = below[:: -(-len(below) // most)]
    marked, alone = _marked_steps(compared, mark, slots, axis)
    # An outage that is shorter than a step leaves each series the same count in every step.
    patterns = np.array([hash(each.tobytes()) for each in marked])
    together = (_correlations(alone, alone) >= _TOGETHER) | (
        (patterns == patterns[:, None]) & (marked.sum(axis=1) >= 3) & (np.ptp(marked, axis=1) > 0)
    )
    # Copies of one series, and signals of -1, 0 and 1, have one range between them.
    kinds = np.array([hash(ranges[name]) for name in compared])
    agree = (together.sum(axis=1) >= fewest) & (together & (kinds != kinds[:, None])).any(axis=1)
    if not agree.any():
        return
    sure = {name for name, agrees in zip(compared, agree, strict=True) if agrees}
    outage = alone[agree].mean(axis=0) > 0.5
    # Between -1 and 1, the mark may be a signal's own value. Such a series must show it with the others.
    sure |= {name for name in below if mark != -1 or not 0 <= ranges[name][1] <= 1}
    others = [name for name in ranges if name not in sure]
    for some in (others[start : start + most] for start in range(0, len(others), most)):
        steps = _marked_steps(some, mark, slots, axis)[1]
        for name, own, shared in zip(
            some, steps, _correlations(steps, alone[agree]).max(axis=1), strict=True
        ):
            if shared >= _TOGETHER and _lies_below(mark, *ranges[name]):
                sure.add(name)
            elif outage.any() and own[outage].mean() > 0.9:
                found.outages[name, mark] = np.flatnonzero(own & outage)
    found.dropped.update({(name, mark): counts[name, mark] for name in sure})


def _correlations(some: NDArray[np.bool_], others: NDArray[np.bool_]) -> NDArray[np.float32]:
    centred = [(each - each.mean(axis=1, keepdims=True)).astype(np.float32) for each in (some, others)]
    first, second = (each / np.maximum(np.linalg.norm(each, axis=1, keepdims=True), 1e-9) for each in centred)
    return first @ second.T


def _marked_steps(
    names: list[str], mark: float, slots: SlotTable, axis: Axis
) -> tuple[Floats, NDArray[np.bool_]]:
    """(series, rows): how often each step holds the mark, and whether it holds nothing else."""
    position = {name: place for place, name in enumerate(names)}
    series = np.array([position.get(key.name, -1) for key in slots.keys])
    marks = np.array([np.nan if key.mark is None else key.mark for key in slots.keys])
    offsets, counts = axis.offsets(slots) + series * axis.rows, []
    for chosen in (marks == mark, marks != mark):
        cells = np.zeros((len(names) * axis.rows, WIDTH))
        slots.fold(cells, offsets, np.where(chosen & (series >= 0), SUM, SKIP))
        counts.append(cells[:, COUNT].reshape(len(names), -1).copy())
    return counts[0], (counts[0] > 0) & (counts[1] == 0)
