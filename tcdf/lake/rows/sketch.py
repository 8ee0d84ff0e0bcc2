"""A few hashes of a file's rows, which show at almost no cost that two files are no copies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self
from zlib import crc32

import numpy as np

from tcdf.lake.cells.kernels import Hashes, Integers, frozen, hash_rows, tally
from tcdf.lake.cells.pieces import Rows
from tcdf.lake.limits import MOST_STEPS
from tcdf.lake.time.grid import Grid

_END_ROWS = 1 << 14


def row_hashes(rows: Rows) -> Hashes:
    series = {key[:2] for key in rows.keys}
    hashes = {pair: crc32(pair[1].encode()) << 32 | crc32(pair[0].encode()) for pair in series}
    names = np.array([hashes[key[:2]] ^ key.member for key in rows.keys], np.uint64)
    return hash_rows(names, *frozen(rows.groups, rows.times, rows.values))


@dataclass(frozen=True)
class Sketch:
    ticks: Integers
    counts: Integers
    least: Hashes
    """For each tick, the least hash of its rows."""
    ends: Hashes
    """The least hash of the first n rows and of the last n, for every n. A file that starts with another's
    last rows shares one, however few they are."""

    @classmethod
    def of(cls, rows: Rows, grid: Grid) -> Self:
        hashes, ticks = row_hashes(rows), grid.ticks(rows.times)
        ends = [np.minimum.accumulate(end[:_END_ROWS]) for end in (hashes, hashes[::-1])]
        records = np.concatenate([end[np.flatnonzero(np.diff(end, prepend=~end[0]))] for end in ends])
        return cls._by_tick(ticks, np.ones(1, np.int64), hashes, records)

    @classmethod
    def join(cls, many: Sequence[Self]) -> Self:
        ticks, counts, least, ends = (
            np.concatenate([getattr(each, name) for each in many])
            for name in ("ticks", "counts", "least", "ends")
        )
        return cls._by_tick(ticks, counts, least, ends)

    @classmethod
    def _by_tick(cls, ticks: Integers, counts: Integers, hashes: Hashes, ends: Hashes) -> Self:
        first, last = ticks.min(), ticks.max()
        if last - first < min(4 * len(ticks), MOST_STEPS):
            distinct, places = np.arange(first, last + 1), ticks - first
        else:
            distinct, places = np.unique(ticks, return_inverse=True)
        totals, least = np.zeros(len(distinct), np.int64), np.full(len(distinct), np.iinfo(np.uint64).max)
        tally(totals, least, places, counts, hashes)
        return cls(distinct[totals > 0], totals[totals > 0], least[totals > 0], ends)

    def could_be_in(self, other: Self, first: int, last: int) -> bool:
        """Whether `other` may hold all of these rows that lie strictly between two ticks."""
        inner = (self.ticks > first) & (self.ticks < last)
        places = np.searchsorted(other.ticks, self.ticks[inner]).clip(max=len(other.ticks) - 1)
        more, least = other.counts[places] - self.counts[inner], other.least[places]
        fits = np.where(more == 0, least == self.least[inner], (more > 0) & (least <= self.least[inner]))
        return bool((fits & (other.ticks[places] == self.ticks[inner])).all())
