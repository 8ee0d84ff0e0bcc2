"""Rows, and the cells that they shrink to. Pieces merge to the same panel in any order and grouping."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tcdf.lake.cells import kernels
from tcdf.lake.cells.kernels import FIRST, LAST, SKIP, SUM, WIDTH, Floats, Groups, Integers, frozen
from tcdf.lake.limits import check_labels, check_size
from tcdf.lake.settings import Source
from tcdf.lake.time.grid import Grid

_NEVER = 2**62


class Key(NamedTuple):
    """Names a slot, which holds one member of one series of one entity."""

    entity: str
    name: str
    """Empty for a series that is left out."""
    mark: float | None = None
    """A value that may stand for a missing one waits in a slot of its own, until all has been seen."""
    member: int = 0
    """A hash of the labels that tell the series' members apart."""


@dataclass(frozen=True)
class Rows:
    keys: Sequence[Key]
    """For each group of rows, a slot for each column."""
    groups: Groups
    times: Integers
    values: Floats
    """(columns, rows)."""
    weight: float = 1.0
    """-1 takes rows away again."""
    raw: bool = False
    """Whether the samples themselves are needed, so that these rows never shrink to cells."""

    @property
    def size(self) -> int:
        return self.groups.nbytes + self.times.nbytes + self.values.nbytes

    def take(self, rows: NDArray[np.bool_]) -> Self:
        return self if rows.all() else self.at(np.flatnonzero(rows))

    def at(self, rows: NDArray[np.intp]) -> Self:
        return replace(
            self, groups=self.groups[rows], times=self.times[rows], values=self.values.take(rows, 1)
        )

    def split_slots(self, chosen: NDArray[np.bool_]) -> tuple[Self, list[Self]]:
        """These rows without the chosen slots, and those slots as raw rows, a column at a time."""
        by_column = chosen.reshape(-1, len(self.values)).T
        apart = [
            replace(
                self, keys=self.keys[column :: len(by_column)], values=self.values[[column]], raw=True
            ).take(own[self.groups])
            for column, own in enumerate(by_column)
            if own.any()
        ]
        rest = self.take(~by_column.all(axis=0)[self.groups])
        if len(by_column) > 1:
            keys = [
                Key("", "") if gone else key for key, gone in zip(self.keys, chosen.tolist(), strict=True)
            ]
            rest = replace(rest, keys=keys)
        return rest, apart

    def split_marks(self, chosen: NDArray[np.bool_]) -> tuple[Self, Self]:
        """These rows with gaps for the chosen values (columns, rows), and those values in marked slots."""
        columns, rows = np.nonzero(chosen)
        values = self.values[columns, rows]
        marks, which = np.unique(values, return_inverse=True)
        slots = self.groups[rows].astype(np.int64) * len(self.values) + columns
        pairs, groups = np.unique(slots * len(marks) + which, return_inverse=True)
        keys = [
            self.keys[slot]._replace(mark=float(marks[mark]))
            for slot, mark in zip(*np.divmod(pairs, len(marks)), strict=True)
        ]
        apart = replace(
            self, keys=keys, groups=groups.astype(np.int32), times=self.times[rows], values=values[None]
        )
        return replace(self, values=np.where(chosen, np.nan, self.values)), apart

    def ranges(self, grid: Grid) -> tuple[Integers, Integers]:
        """Each slot's first and last tick. A slot with no rows ends before it starts."""
        count = len(self.keys) // len(self.values)
        first, last = np.full(count, _NEVER), np.full(count, -_NEVER)
        kernels.widen(first, last, *frozen(self.groups, self.times))
        used = first <= last
        first[used], last[used] = grid.ticks(first[used]), grid.ticks(last[used])
        return first.repeat(len(self.values)), last.repeat(len(self.values))

    def since(self, start: int) -> Self:
        return self.take(self.times >= start)

    def within(self, grid: Grid, ticks: range) -> Self:
        own = grid.ticks(self.times)
        return self.take((own >= ticks.start) & (own < ticks.stop))

    def add_to(self, cells: Floats, offsets: Integers, modes: Integers, grid: Grid, stride: int = 1) -> None:
        ticks = grid.ticks(self.times)
        arrays = frozen(self.groups, ticks, self.times, self.values)
        kernels.add_rows(cells, offsets, modes, stride, *arrays, self.weight)


@dataclass(frozen=True)
class Cells:
    keys: Sequence[Key]
    first: Integers
    last: Integers
    offsets: Integers
    state: Floats
    """A slot's cell at a tick is `state[offsets[slot] + tick]`."""
    raw: bool = False

    @property
    def size(self) -> int:
        return self.state.nbytes

    def ranges(self, grid: Grid) -> tuple[Integers, Integers]:
        return self.first, self.last

    def since(self, start: int) -> Self:
        """Cells are cut by their ticks."""
        return self

    def within(self, grid: Grid, ticks: range) -> Self:
        return replace(
            self, first=np.maximum(self.first, ticks.start), last=np.minimum(self.last, ticks.stop - 1)
        )

    def add_to(self, cells: Floats, offsets: Integers, modes: Integers, grid: Grid, stride: int = 1) -> None:
        kernels.add_cells(cells, offsets, modes, stride, self.state, self.offsets, self.first, self.last)


Piece = Rows | Cells


@dataclass
class Slots:
    """Every slot of some pieces that holds rows, and its range of ticks."""

    keys: list[Key]
    first: Integers
    last: Integers
    pieces: list[tuple[Piece, Integers]]
    """Each piece, and the place among `keys` of each of its slots: -1 for an empty one."""
    grid: Grid

    @classmethod
    def of(cls, pieces: Iterable[Piece], grid: Grid) -> Self:
        known: dict[Key, int] = {}
        placed, ranges = [], []
        for piece in pieces:
            first, last = piece.ranges(grid)
            used = (first <= last).tolist()
            places = [
                known.setdefault(key, len(known)) if use and key.name else -1
                for key, use in zip(piece.keys, used, strict=True)
            ]
            placed.append((piece, np.array(places, np.int64)))
            ranges.append((first, last))
        first, last = np.full(len(known) + 1, _NEVER), np.full(len(known) + 1, -_NEVER)
        for (_, slots), (own_first, own_last) in zip(placed, ranges, strict=True):
            np.minimum.at(first, slots, own_first)
            np.maximum.at(last, slots, own_last)
        check_labels(len({key.name for key in known}), len({key.entity for key in known}))
        return cls(list(known), first[:-1], last[:-1], placed, grid)

    def members(self) -> tuple[list[Key], Integers]:
        """The members in a fixed order, and each slot's place among them. Marked slots join their member."""
        own = [key if key.mark is None else key._replace(mark=None) for key in self.keys]
        places = {
            key: place for place, key in enumerate(sorted(set(own), key=lambda key: (*key[:2], key.member)))
        }
        return list(places), np.array([places[key] for key in own], np.int64)

    def spans(self, owners: Integers, count: int) -> tuple[Integers, Integers]:
        """The first and last tick of each of the slots' owners."""
        first, last = np.full(count, _NEVER), np.full(count, -_NEVER)
        np.minimum.at(first, owners, self.first)
        np.maximum.at(last, owners, self.last)
        return first, last

    def modes(self, source: Source) -> Integers:
        names = {key.name for key in self.keys}
        ends = {name: {"first": FIRST, "last": LAST}.get(source.rule(name), SUM) for name in names}
        return np.array([ends[key.name] for key in self.keys], np.int64)

    def fold(self, cells: Floats, offsets: Integers, modes: Integers, stride: int = 1) -> Floats:
        """Merge each slot into `cells[offsets[slot] + stride * tick]`."""
        offsets, modes = np.append(offsets, 0), np.append(modes, SKIP)
        for piece, slots in self.pieces:
            piece.add_to(cells, offsets[slots], modes[slots], self.grid, stride)
        return cells


@dataclass
class Accumulator:
    """Pieces as they come, merged into cells whenever that saves memory."""

    grid: Grid
    source: Source
    pieces: list[Piece] = field(default_factory=list)
    _size: int = 0
    _limit: int = 1 << 22

    def add(self, pieces: Iterable[Piece]) -> None:
        for piece in pieces:
            self.pieces.append(piece)
            self._size += piece.size
        if self._size > self._limit:
            self.shrink()

    def shrink(self) -> list[Piece]:
        raw = [piece for piece in self.pieces if piece.raw]
        slots = Slots.of((piece for piece in self.pieces if not piece.raw), self.grid)
        lengths = slots.last - slots.first + 1
        if slots.keys:
            held = sum(piece.size for piece in raw) // 20
            span = self.grid.span(slots.first.min(), slots.last.max())
            check_size(int(lengths.max()), int(lengths.sum()) + held, span)
        if lengths.sum() * WIDTH * 8 < 0.75 * sum(piece.size for piece, _ in slots.pieces):
            offsets = lengths.cumsum() - lengths - slots.first
            state = slots.fold(np.zeros((lengths.sum(), WIDTH)), offsets, slots.modes(self.source))
            self.pieces = [*raw, Cells(slots.keys, slots.first, slots.last, offsets, state)]
        self._size = sum(piece.size for piece in self.pieces)
        self._limit = max(2 * self._size, Accumulator._limit)
        return self.pieces
