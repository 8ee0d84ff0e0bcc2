"""The rows of a panel, and where each slot's steps lie among them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tcdf.errors import InputError
from tcdf.lake.cells.kernels import COUNT, SUM, WIDTH, Integers
from tcdf.lake.cells.slots import SlotTable
from tcdf.lake.limits import STRAY, check_density, check_size
from tcdf.lake.time.grid import Grid


def natural(name: str) -> list[str | int]:
    """Sorts host2 before host10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]+)", name))]


@dataclass(frozen=True)
class Axis:
    """A panel's rows: entities one after another, each from its first tick to its last."""

    grid: Grid
    entities: list[str]
    first: Integers
    lengths: Integers

    @classmethod
    def of(cls, sources: Sequence[SlotTable]) -> Self:
        owners = [key.entity for slots in sources for key in slots.keys]
        entities = sorted(set(owners), key=lambda entity: (natural(entity), entity))
        places = pd.Index(entities, object).get_indexer(owners)
        first, last = np.full(len(entities), 2**62), np.full(len(entities), -(2**62))
        np.minimum.at(first, places, np.concatenate([slots.first for slots in sources]))
        np.maximum.at(last, places, np.concatenate([slots.last for slots in sources]))
        axis = cls(sources[0].grid, entities, first, last - first + 1)
        series = sum(len({key.name for key in slots.keys}) for slots in sources)
        check_size(axis.rows, axis.rows * series, axis.grid.span(first.min(), last.max()))
        return axis

    @property
    def rows(self) -> int:
        return int(self.lengths.sum())

    @property
    def ticks(self) -> Integers:
        return np.arange(self.rows) - self._offsets.repeat(self.lengths)

    @property
    def _offsets(self) -> Integers:
        return self.lengths.cumsum() - self.lengths - self.first

    def offsets(self, slots: SlotTable) -> Integers:
        """For each slot, its row at a tick less that tick."""
        return self._offsets[pd.Index(self.entities, object).get_indexer([key.entity for key in slots.keys])]

    def index(self, time: str, entity: str | None, zoned: bool) -> pd.Index:
        times = self.grid.labels(self.ticks)
        if isinstance(times, pd.DatetimeIndex):
            times = times if zoned else times.tz_localize(None)
            times = times if entity else pd.DatetimeIndex(times, freq="infer")
        if entity is None:
            return times.rename(time)
        whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in self.entities)
        owners = pd.Index([int(name) for name in self.entities] if whole else self.entities)
        return pd.MultiIndex.from_arrays([owners.repeat(self.lengths), times], names=[entity, time])

    def check_filled(self, slots: SlotTable, strays: bool) -> None:
        """Refuse a panel that is nearly all gaps, which a stray stamp or an id among the names makes."""
        series = len({key.name for key in slots.keys})
        if self.rows * series < 10_000_000 and not (strays and self.rows > 1000):
            return
        counts = slots.fold(np.zeros((self.rows, WIDTH)), self.offsets(slots), np.full(len(slots.keys), SUM))
        filled = np.flatnonzero(counts[:, COUNT])
        if strays and len(filled) > 4:
            before = int(np.diff(filled).argmax())
            gap, fewer = filled[before + 1] - filled[before], min(before + 1, len(filled) - before - 1)
            if gap > max(1000, 10 * (self.rows - gap)) and fewer <= max(2, len(filled) // 100):
                span = self.grid.span(*self.ticks[filled[before : before + 2]])
                raise InputError(f"A few stamps lie far from all others: there is no row {span}. {STRAY}")
        check_density(self.rows * series, int(counts[filled, COUNT].sum()), series)
