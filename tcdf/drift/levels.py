"""A target and its causes, block by block, and what the causes leave of its level."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from tcdf.drift.averages import mean, median
from tcdf.drift.calibration import beyond
from tcdf.drift.thresholds import BLOCKS, LEAST_MOVE, OUTLYING, THIRD
from tcdf.drift.window import Window
from tcdf.mechanism.least_squares import regress
from tcdf.mechanism.terms import lagged
from tcdf.preprocessing.arrays import Array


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
    with_cycle: Array
    """(blocks,): the same, with its usual course within a period left in."""
    carried: Array
    """(blocks,): what the causes add, with their cycles."""
    rows: Array
    """(rows,): the target less what its causes add."""
    scales: Array
    """(names,): the size below which a series' level counts as near zero."""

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
        rows = values[0] - slopes @ values[1:]
        levels = window.levels(np.vstack([values, rows]))
        spreads = np.sqrt(mean((values - mean(values)[:, None]) ** 2)) + 1e-300
        scales = np.where(np.fmin.reduce(values, 1) < 0, 2 * spreads, spreads / 4)
        plain = without_cycle(levels)
        return cls(
            window,
            (target, *causes),
            slopes,
            plain[:-1],
            plain[-1],
            levels[-1],
            slopes @ levels[1:-1],
            rows,
            scales,
        )

    def fitted_slopes(self, first: int) -> Array:
        """The slopes by which the target has followed its causes from one period to the next, if those do
        clearly better than the mechanism's. Slow moves may pass along an edge otherwise than quick ones."""
        steps = self.series[:, first + BLOCKS :] - self.series[:, first:-BLOCKS]
        steps = steps[:, ~np.isnan(steps).any(0)]
        if steps.shape[1] < BLOCKS * (len(steps) + 1) // 2 or len(steps) == 1:
            return self.slopes
        sizes = np.abs(steps).mean(1, keepdims=True) + 1e-300
        steps = steps / sizes / np.maximum((np.abs(steps) / sizes).max(0) / OUTLYING, 1)
        fit, given = regress(steps[0], steps[1:]), self.slopes * sizes[1:, 0] / sizes[0]
        is_better = (
            np.abs(fit.residual).mean() < (1 - THIRD / 2) * np.abs(steps[0] - given @ steps[1:]).mean()
        )
        return fit.coefficients * sizes[0] / sizes[1:, 0] if is_better else self.slopes

    def relative(self, levels: Array) -> Array:
        """(names, ...) levels as logarithms where they are far from zero, and in proportion near it."""
        return np.arcsinh(levels.T / self.scales).T

    def periods_before(self, onset: int, first: int, values: Array) -> Array:
        """(..., periods) levels of (..., blocks) values, latest first, back to the block `first`."""
        count = max(onset - first, 0) // BLOCKS
        before = values[..., onset - count * BLOCKS : onset].reshape(*values.shape[:-1], count, BLOCKS)
        return median(before)[..., ::-1]

    def moves(self, onset: int, first: int) -> Array:
        """(names,): how far each series has moved, as a logarithm, once it has left its earlier range."""
        earlier = self.relative(self.periods_before(onset, first, self.series))
        now = self.relative(median(self.series[:, onset:]))
        # The last period may be past the move already.
        outside = np.abs(
            [beyond(*each) for each in zip(now, earlier[:, earlier.shape[1] > 1 :], strict=True)]
        )
        return np.where(outside > LEAST_MOVE, np.abs(now - median(earlier)), 0)

    def settled_move(self, first: int) -> int | None:
        """The block at which a cause moved to another level, once there is enough history of that level."""
        last = self.window.blocks - 2 * BLOCKS
        if len(self.names) == 1 or last <= first + BLOCKS:
            return None
        series = np.nan_to_num(self.relative(self.series)[1:, first:])
        sums = np.cumsum(series - series.mean(1, keepdims=True), 1)[:, :-1]
        counts = np.arange(1, series.shape[1])
        onset = first + 1 + int((np.abs(sums).max(0) / np.sqrt(counts * counts[::-1])).argmax())
        if not first + BLOCKS <= onset <= last:
            return None
        steps = np.abs(self.step_at(onset, self.relative(self.series)))
        return onset if (self.moves(onset, first) * (steps > LEAST_MOVE))[1:].any() else None

    def leakage(self, onset: int, first: int) -> float:
        """The share of its causes' moves that has shown in the residual, as it does where a link bends."""
        both = np.array([self.residual, self.slopes @ self.series[1:]])[:, max(first, 0) : onset]
        missed, carried = np.abs(np.nan_to_num(both[:, BLOCKS:] - both[:, :-BLOCKS]))
        return (
            float(np.maximum(missed - np.median(missed), 0) @ carried / (carried @ carried + 1e-300))
            if len(missed)
            else 0.0
        )

    def step_at(self, onset: int, values: Array) -> Array:
        """Of (..., blocks) values, from the period before an onset to the period after it."""
        return median(values[..., onset : onset + BLOCKS]) - median(
            values[..., max(onset - BLOCKS, 0) : onset]
        )
