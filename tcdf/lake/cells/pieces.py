"""Rows, and the cells that they shrink to. Pieces merge to the same panel in any order and grouping."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tcdf.lake.cells import kernels
from tcdf.lake.cells.kernels import Floats, Groups, Integers, frozen
from tcdf.lake.time.grid import Grid

NEVER = 2**62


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
        rest = self.take((~by_column).sum(axis=0)[self.groups] > 0)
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
        first, last = np.full(count, NEVER), np.full(count, -NEVER)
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
