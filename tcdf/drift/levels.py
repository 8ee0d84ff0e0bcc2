"""The test of a level: whether a series has stepped away from what its causes predict, and stayed away."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from tcdf.drift.baseline import Change, Figures
from tcdf.drift.calibration import beyond, tamed
from tcdf.drift.links import Finding
from tcdf.drift.thresholds import BENDING, BLOCKS, FEWEST_PERIODS, LASTING, THIRD
from tcdf.drift.window import Window
from tcdf.mechanism.terms import lagged
from tcdf.preprocessing.arrays import Array, Flags

# Three forecasts of a period's level, as weights on the periods before it, latest first: the last one; the
# last one, with the step that the same weekday took a week ago; and the mean of the week.
_FORECASTS = (np.array([1.0]), np.array([1.0, 0, 0, 0, 0, 0, 1, -1]), np.full(7, 1 / 7))
# A forecast is judged on at least this many earlier periods.
_FEWEST_ERRORS = 4


def mean(values: Array) -> Array:
    """Along the last axis, over what is known. NaN where nothing is."""
    known = ~np.isnan(values)
    return np.where(known, values, 0).sum(-1) / np.where(known.any(-1), known.sum(-1), np.nan)


def median(values: Array) -> Array:
    """Like `mean`. An incident that takes less than half of a period does not move it."""
    ordered, known = np.sort(values), (~np.isnan(values)).sum(-1, keepdims=True)
    middle = np.concatenate([np.maximum(known - 1, 0) // 2, known // 2], -1)
    return np.take_along_axis(ordered, middle, -1).mean(-1) if values.shape[-1] else mean(values)


def without_cycle(levels: Array) -> Array:
    """(..., blocks) levels less their usual course within a period, so that any span compares with any."""
    count = levels.shape[-1] // BLOCKS * BLOCKS
    periods = levels[..., -count:].reshape(*levels.shape[:-1], -1, BLOCKS)
    course = np.nan_to_num(median((periods - periods.mean(-1, keepdims=True)).swapaxes(-1, -2)))
    course -= course.mean(-1, keepdims=True)
    return levels - course[..., (np.arange(levels.shape[-1]) - levels.shape[-1]) % BLOCKS]


@dataclass(frozen=True, eq=False)
class Levels:
    """A target and its causes, block by block, in their own units."""

    window: Window
    names: tuple[str, ...]
    """The target, then its causes."""
    slopes: Array
    series: Array
    """(names, blocks)"""
    residual: Array
    """(blocks,): the target less what its causes add."""
    spreads: Array
    """(names,): over the window, cycles included."""

    @classmethod
    def of(cls, window: Window, target: str, causes: Mapping[str, tuple[int, float]]) -> Self:
        """`causes` holds each one's lag and slope."""
        age, slopes = window.panel.age, np.nan_to_num([slope for _, slope in causes.values()])
        values = np.array(
            [window.values_of(target), *(lagged(window.values_of(c), causes[c][0], age) for c in causes)]
        )
        if len(entities := window.panel.entities) > 1:
            # An entity that comes or goes is no step.
            overall = mean(values)[:, None]
            for rows in entities:
                values[:, rows] += overall - mean(values[:, rows])[:, None]
        levels = window.levels(np.vstack([values, values[0] - slopes @ values[1:]]))
        spreads = np.sqrt(mean((values - mean(values)[:, None]) ** 2)) + 1e-300
        levels = without_cycle(levels)
        return cls(window, (target, *causes), slopes, levels[:-1], levels[-1], spreads)

    def relative(self, levels: Array) -> Array:
        """(names, ...) levels as logarithms where they are far from zero, and in spreads near it."""
        return np.arcsinh(levels.T / (2 * self.spreads)).T

    def periods_before(self, onset: int, first: int, values: Array) -> Array:
        """(..., periods) levels of (..., blocks) values, latest first, back to the block `first`."""
        count = max(onset - first, 0) // BLOCKS
        before = values[..., onset - count * BLOCKS : onset].reshape(*values.shape[:-1], count, BLOCKS)
        return median(before)[..., ::-1]

    def moves(self, onset: int, first: int) -> Array:
        """(names,): how far each series has left the range of its earlier periods, as a logarithm."""
        earlier = self.relative(self.periods_before(onset, first, self.series))
        now = self.relative(median(self.series[:, onset:]))
        return np.abs([beyond(*each) for each in zip(now, earlier, strict=True)])

    def step_at(self, onset: int, values: Array) -> Array:
        """Of (..., blocks) values, from the period before an onset to the period after it."""
        return median(values[..., onset : onset + BLOCKS]) - median(
            values[..., max(onset - BLOCKS, 0) : onset]
        )


@dataclass(frozen=True, eq=False)
class LevelTest:
    levels: Levels
    history: Figures
    onsets: Flags
    first: int
    """The first block since the target last changed."""
    least: float
    """The smallest step that matters, in the target's units."""

    @cached_property
    def _onset(self) -> int | None:
        """The largest step that still stands at the window's end."""
        residual = self.levels.residual
        known = ~np.isnan(residual)
        sums, counts = (np.append(0, each.cumsum()) for each in (np.where(known, residual, 0), known))
        at = np.arange(len(residual))
        back, ahead = np.maximum(at - BLOCKS, 0), np.minimum(at + BLOCKS, len(residual))
        before, after = counts[at] - counts[back], counts[ahead] - counts[at]
        start = (sums[at] - sums[back]) / np.maximum(before, 1)
        steps = (sums[ahead] - sums[at]) / np.maximum(after, 1) - start
        stands = (mean(residual[-BLOCKS // 2 :]) - start) * steps > THIRD * steps**2
        possible = (self.onsets | (at > len(residual) - LASTING)) & stands & (np.abs(steps) >= self.least)
        sizes = np.abs(steps) * np.sqrt(before * after / np.maximum(before + after, 1)) * possible
        return int(sizes.argmax()) if sizes.max() > 0 else None

    def finding(self) -> Finding | None:
        levels, onset = self.levels, self._onset
        if onset is None or onset < self.first + BLOCKS:
            return None
        both = np.vstack([levels.series, levels.residual])
        now, earlier = median(both[:, onset : onset + BLOCKS]), levels.periods_before(onset, self.first, both)
        errors, steps = {}, {}
        for number, weights in enumerate(_FORECASTS):
            if (
                len(weights) <= earlier.shape[1]
                and not np.isnan(step := now - earlier[:, : len(weights)] @ weights).any()
            ):
                steps[number], errors[number] = step, self._error(weights, onset)
        if not errors or min(errors.values()) == np.inf:
            return None
        best = min(errors, key=errors.__getitem__)
        step, usual = steps[best][-1], now[-1] - steps[best][-1]
        displaced = (levels.residual[onset:] - usual) / step > THIRD
        lasts = displaced.sum() >= max(BLOCKS, 0.75 * (~np.isnan(levels.residual[onset:])).sum())
        # A return from an incident, or from a weekend, is a step by one forecast and none by another.
        others = [
            *(each[-1] for each in steps.values()),
            now[-1] - median(earlier[-1, : len(_FORECASTS[-1])]),
        ]
        agreed = all(each / step > THIRD for each in others)
        if abs(step) < self.least or not lasts or not agreed or self._follows_causes(onset, now, steps[best]):
            return None
        return Finding(levels.names[0], "level", onset, usual, now[-1], abs(step) / errors[best])

    def _follows_causes(self, onset: int, now: Array, steps: Array) -> bool:
        """Whether the causes have moved so far that a slope which is off, or bends, would do this."""
        levels, own = self.levels, steps[0]
        carried = np.abs(levels.slopes * steps[1:-1]).sum()
        moved = np.abs(levels.relative(now[:-1]) - levels.relative(now[:-1] - steps[:-1]))
        unusual = levels.moves(onset, self.first)[1:].max()
        return bool(own / steps[-1] < 0.5 or carried > abs(own) / 2 or moved[0] < BENDING * unusual)

    def _error(self, weights: Array, onset: int) -> float:
        """By how much a forecast has missed in the earlier periods."""
        window = self.levels.window
        earlier = self.history[self.history["time"] + window.period <= window.edges[onset]]
        if len(earlier) <= (count := len(weights)):
            return np.inf
        errors = np.convolve(earlier["level"], np.append(1, -weights), "valid")
        unbroken = earlier["time"][count:] - earlier["time"][:-count] == count * window.period
        errors = errors[
            unbroken & (earlier["epoch"][count:] == earlier["epoch"][:-count]) & ~np.isnan(errors)
        ]
        if len(errors) < (_FEWEST_ERRORS if count > 1 else FEWEST_PERIODS):
            return np.inf
        # The variance of a Student's t, for a spread that rests on few errors.
        return float(np.sqrt(tamed(errors) @ tamed(errors) / max(len(errors) - 2, 0.5))) + 1e-300

    def recovery(self, change: Change) -> int | None:
        """The block since which the level is back where it was before an open change."""
        left = (self.levels.residual - change.usual) / (change.changed - change.usual)
        if not abs(median(left[-BLOCKS:])) < THIRD:
            return None
        nearer = np.nan_to_num(0.5 - left.clip(0, 1))[::-1].cumsum()[::-1]
        onset = int(nearer.argmax())
        return (
            onset if onset <= len(left) - LASTING and self.levels.window.edges[onset] > change.onset else None
        )
