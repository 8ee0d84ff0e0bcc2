"""Many pieces under one list of slots, and their merging into cells."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from tcdf.lake.cells.kernels import FIRST, LAST, SKIP, SUM, WIDTH, Floats, Integers
from tcdf.lake.cells.pieces import NEVER, Cells, Key, Piece
from tcdf.lake.limits import check_labels, check_size
from tcdf.lake.settings import Source
from tcdf.lake.time.grid import Grid


@dataclass
class SlotTable:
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
        first, last = np.full(len(known) + 1, NEVER), np.full(len(known) + 1, -NEVER)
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
        first, last = np.full(count, NEVER), np.full(count, -NEVER)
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
        slots = SlotTable.of((piece for piece in self.pieces if not piece.raw), self.grid)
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
