"""Tonight's window as the tests of change read it: cut into blocks and periods, with slow moves taken out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter, uniform_filter1d

from tcdf.drift.clock import ticks
from tcdf.drift.thresholds import BLOCKS, LASTING, LIVE_SHARE, PERIOD_ROWS, PLAIN, SMOOTHING, THIRD
from tcdf.panel import Panel
from tcdf.preprocessing.arrays import Array, Flags, Places
from tcdf.preprocessing.gaps import bridged, interpolated, winsorised
from tcdf.preprocessing.scale import units_per_step
from tcdf.preprocessing.transform import Prepared, Transform

_TICK = timedelta(microseconds=1)
_DAY = timedelta(days=1) // _TICK


def step_ticks(panel: Panel) -> int:
    if panel.step:
        return int(panel.step // _TICK)
    return int(np.diff(np.unique(ticks(panel.times))).min())


def end_of(panel: Panel) -> int:
    return int(ticks(panel.times).max()) + step_ticks(panel)


def period_for(panel: Panel) -> int:
    """In ticks: a day, or the fewest days or weeks that hold enough rows. A short window has eight."""
    step, length = step_ticks(panel), end_of(panel) - int(ticks(panel.times).min())
    least = PERIOD_ROWS * step
    if panel.step and length >= 5 * (days := math.ceil(least / _DAY)) * _DAY:
        return (days if days < 7 else 7 * math.ceil(days / 7)) * _DAY
    return max(least, length // (14 if panel.step is None else 8) // (BLOCKS * step) * BLOCKS * step)


def is_stuck(panel: Panel, lately: Flags) -> Flags:
    """(series,): those that change in nearly every step, and have lately not changed at all."""
    recent = panel.values[:, lately]
    stuck = (np.fmax.reduce(recent, 1) == np.fmin.reduce(recent, 1)) & ((~np.isnan(recent)).mean(1) > 0.5)
    stuck[stuck] = (np.diff(panel.values[stuck][:, : panel.rows // 2]) != 0).mean(1) > 1 - THIRD / 2
    return stuck


@dataclass(frozen=True, eq=False)
class Window:
    prepared: Prepared
    """Tonight's, with muted periods as gaps."""
    anchor: int
    """The tick from which periods are counted, so that every night cuts the same ones."""
    period: int
    live: frozenset[str]
    """The series with enough data of late to take part."""

    @classmethod
    def of(cls, prepared: Prepared, anchor: int, period: int, muted: Sequence[tuple[int, int]] = ()) -> Self:
        times = ticks(prepared.panel.times)
        recent = prepared.seen[:, times > times.max() - 2 * period].mean(1) > LIVE_SHARE
        recent &= ~is_stuck(prepared.panel, times > times.max() - period * (LASTING - 2) // BLOCKS)
        live = frozenset(name for name, kept in zip(prepared.names, recent, strict=True) if kept)
        if np.any(left_out := sum((times >= start) & (times < end) for start, end in muted)):
            values = np.where(left_out, np.nan, prepared.panel.values)
            prepared = replace(prepared, panel=replace(prepared.panel, values=values))
        return cls(prepared, anchor, period, live)

    @property
    def panel(self) -> Panel:
        return self.prepared.panel

    @cached_property
    def times(self) -> NDArray[np.int64]:
        return ticks(self.panel.times)

    @cached_property
    def block(self) -> Places:
        """(rows,): each row's block."""
        numbers = (self.times - self.anchor) // (self.period // BLOCKS)
        return numbers - numbers.min()

    @cached_property
    def edges(self) -> NDArray[np.int64]:
        """(blocks + 1,): the tick at which each block begins, and at which the last ends."""
        length = self.period // BLOCKS
        first = self.times.min() - (self.times.min() - self.anchor) % length
        return first + length * np.arange(self.block.max() + 2)

    @cached_property
    def end(self) -> int:
        return end_of(self.panel)

    @property
    def blocks(self) -> int:
        return len(self.edges) - 1

    @cached_property
    def periods(self) -> Places:
        """The first block of each whole period."""
        return np.flatnonzero((self.edges[: -BLOCKS or None] - self.anchor) % self.period == 0)

    @cached_property
    def _cells(self) -> Places:
        """(blocks, width): each block's rows, padded with -1."""
        order, counts = np.argsort(self.block, kind="stable"), np.bincount(self.block)
        cells = np.full((self.blocks, counts.max()), -1)
        cells[np.arange(counts.max()) < counts[:, None]] = order
        return cells

    def block_at(self, tick: int) -> int:
        """The first block that lies wholly after a tick."""
        return int(np.searchsorted(self.edges, tick))

    def by_block(self, values: NDArray[Any], padding: float = np.nan) -> NDArray[Any]:
        """(..., rows) values as (..., blocks, width)."""
        return np.where(self._cells < 0, padding, values[..., self._cells])

    def levels(self, values: Array) -> Array:
        """(..., blocks): the mean of each block's middle half, which no spike moves; or NaN."""
        ordered = np.sort(self.by_block(values))
        counts = (~np.isnan(ordered)).sum(-1, keepdims=True)
        place = np.arange(ordered.shape[-1])
        middle = (place >= counts // 4) & (place < counts - counts // 4)
        means = np.where(middle, ordered, 0).sum(-1) / np.maximum(middle.sum(-1), 1)
        return np.where(3 * counts[..., 0] >= np.maximum(np.median(counts, axis=-2), 1), means, np.nan)

    def values_of(self, name: str) -> Array:
        return self.panel.values[self.prepared.place(name)]

    def read(self, transform: Transform) -> Prepared:
        """The window as older mechanisms read it. Its counters are rates already, and its outages gaps."""
        as_rates = replace(transform, cumulative=np.zeros(len(transform.names), bool))
        return as_rates.apply(self.panel, mask_breaks=False)

    def levelled(self, transform: Transform) -> "Levelled":
        """The same, with each series moved back to the level that those mechanisms know."""
        read = self.read(transform)
        # A fitted cycle holds some of its window's noise, which related series share. Left in, that would
        # keep a link alive after it is cut. Only the sharp features that stand out from it are the clock's.
        sharp = high_passed(read.level, np.ones(self.panel.rows, bool))
        errors = transform.spread * np.sqrt([transform.freedom[name] for name in transform.names])
        read = replace(read, level=read.level - sharp * (np.abs(sharp) < PLAIN * errors[:, None]))
        width = 2 * (self.period // BLOCKS // step_ticks(self.panel)) + 1
        drift = np.array([median_filter(series, width) for series in interpolated(read.anomalies)])
        tamed = winsorised(read.anomalies - drift, transform.limit[:, None])
        values = read.in_units(bridged(tamed, transform.memory, self.panel.age))
        floors = transform.floor[:, None]
        growth = units_per_step(read.in_units(drift), floors) / units_per_step(read.usual, floors)
        return Levelled(replace(read, panel=replace(read.panel, values=values)), read.seen, growth, drift)


@dataclass(frozen=True, eq=False)
class Levelled:
    """Each array is (series, rows)."""

    prepared: Prepared
    """With no gaps."""
    seen: Flags
    growth: Array
    """By how much the true swings are larger than these, where a series on a log scale has changed level."""
    drift: Array
    """What was taken out, in spreads."""


def high_passed(values: NDArray[Any], usable: Flags, width: int = SMOOTHING) -> NDArray[Any]:
    """(..., rows) values less their moving mean over the usable rows, and 0 in the others."""
    kept = np.where(usable, values, 0)
    share = uniform_filter1d(usable.astype(values.dtype), width)
    return (kept - uniform_filter1d(kept, width) / np.maximum(share, 0.5 / width)) * usable
