"""The test of a level: whether a series has stepped away from what its causes predict, and stayed away."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tcdf.drift.averages import mean, median
from tcdf.drift.baseline import Change, Figures
from tcdf.drift.calibration import tamed
from tcdf.drift.levels import Levels
from tcdf.drift.links import Finding
from tcdf.drift.thresholds import BLOCKS, FEWEST_ERRORS, FEWEST_PERIODS, LASTING, PLAIN, THIRD
from tcdf.preprocessing.arrays import Array, Flags

# Three forecasts of a period's level, as weights on the periods before it, latest first: the last one; the
# last one, with the step that the same weekday took a week ago; and the mean of the week.
_FORECASTS = (np.array([1.0]), np.array([1.0, 0, 0, 0, 0, 0, 1, -1]), np.full(7, 1 / 7))


@dataclass(frozen=True, eq=False)
class LevelTest:
    levels: Levels
    history: Figures
    onsets: Flags
    first: int
    """The first block since the target last changed."""
    doubts: Array
    """(causes,): by how much the slopes of slow and of quick moves differ."""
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
        possible = self.onsets & stands & (np.abs(steps) >= self.least)
        sizes = np.abs(steps) * np.sqrt(before * after / np.maximum(before + after, 1)) * possible
        if not sizes[onset := int(sizes.argmax())] > 0:
            return None
        # Quiet hours would date a new slope too late.
        shares = self._shares(start[max(onset - BLOCKS // 2, 0)], steps[onset], onset)
        while onset > len(residual) - BLOCKS and self.onsets[onset - 1] and shares[onset - 1] > 0.5:
            onset -= 1
        return onset

    def _shares(self, usual: float, step: float, onset: int) -> Array:
        """(blocks,): how much of a step each shows. A new slope makes less of one where causes add less."""
        carried = self.levels.carried / (median(self.levels.carried[onset:]) or np.nan)
        return (self.levels.residual - usual) / step / np.nan_to_num(carried.clip(THIRD / 2, 1), nan=1)

    def finding(self) -> Finding | None:
        levels, onset = self.levels, self._onset
        if onset is None or onset < self.first + BLOCKS:
            return None
        both = np.vstack([levels.series, levels.residual])
        now, earlier = median(both[:, onset : onset + BLOCKS]), levels.periods_before(onset, self.first, both)
        history = self._history_before(onset)
        earlier[-1] += _trend(history["level"]) * np.arange(1, 1 + earlier.shape[1])
        errors, steps = {}, {}
        for number, weights in enumerate(_FORECASTS):
            if (
                len(weights) <= earlier.shape[1]
                and not np.isnan(step := now - earlier[:, : len(weights)] @ weights).any()
            ):
                steps[number], errors[number] = step, self._error(weights, history)
        if not errors or min(errors.values()) == np.inf:
            return None
        best = min(errors, key=errors.__getitem__)
        step, usual = steps[best][-1], now[-1] - steps[best][-1]
        # A return from an incident, or from a weekend, is a step by one forecast and none by another.
        others = [
            *(each[-1] for each in steps.values()),
            now[-1] - median(earlier[-1, : len(_FORECASTS[-1])]),
        ]
        agreed = all(each / step > 0.5 for each in others)
        if abs(step) < self.least or not self._lasts(onset, usual, step) or not agreed:
            return None
        carried = np.nan_to_num(now - earlier[:, 0])[1:-1]
        # Only a cause's own step, larger than any before, tells which of its two slopes holds.
        is_step = np.abs(carried) > np.fmax.reduce(np.abs(np.diff(earlier[1:-1])), 1, initial=0) * (1 + THIRD)
        leaked = (
            levels.leakage(onset, self.first) * abs(levels.slopes @ carried)
            + self.doubts @ np.abs(carried * is_step) / 2
        )
        return Finding(
            levels.names[0], "level", onset, usual, now[-1], abs(step) / np.hypot(errors[best], leaked)
        )

    def _lasts(self, onset: int, usual: float, step: float) -> bool:
        """Whether a step has held round the clock, and for longer than a period, as no holiday does."""
        levels, window = self.levels, self.levels.window
        shares = self._shares(usual, step, onset)[onset:]
        shares, blocks = shares[~np.isnan(shares)], len(shares)
        if blocks < BLOCKS or len(shares) < BLOCKS / 2 or shares[-1] < THIRD:
            return False
        if blocks == BLOCKS:
            # It may have begun in the last rows of the block before.
            before = levels.rows[window.block == onset - 1][
                np.argsort(window.times[window.block == onset - 1])
            ]
            late = median(before[-len(before) // 6 :]) - median(before[: len(before) // 2])
            return bool(
                self._shares(levels.residual[onset - 1] - late, step, onset)[onset - 1] > 0.5
                and (shares > THIRD).all()
            )
        return bool((shares < THIRD).sum() <= min(blocks - BLOCKS, blocks / 4))

    def _history_before(self, onset: int) -> Figures:
        window = self.levels.window
        return self.history[self.history["time"] + window.period <= window.edges[onset]]

    def _error(self, weights: Array, earlier: Figures) -> float:
        """By how much a forecast has missed in the earlier periods."""
        window = self.levels.window
        if len(earlier) <= (count := len(weights)):
            return np.inf
        errors = np.convolve(
            earlier["level"] - _trend(earlier["level"]) * np.arange(len(earlier)),
            np.append(1, -weights),
            "valid",
        )
        unbroken = earlier["time"][count:] - earlier["time"][:-count] == count * window.period
        errors = errors[
            unbroken & (earlier["epoch"][count:] == earlier["epoch"][:-count]) & ~np.isnan(errors)
        ]
        if len(errors) < (FEWEST_ERRORS if count > 1 else FEWEST_PERIODS):
            return np.inf
        # The variance of a Student's t, for a spread that rests on few errors.
        return float(np.sqrt(tamed(errors) @ tamed(errors) / max(len(errors) - 2, 0.5))) + 1e-300

    def recovery(self, change: Change) -> int | None:
        """The block since which the level is back where it was before an open change."""
        left = (self.levels.residual - change.usual) / (change.changed - change.usual)
        if not abs(median(left[-BLOCKS:])) < THIRD:
            return None
        first = self.levels.window.block_at(change.onset) + 1
        onset = first + int(np.nan_to_num(0.5 - left.clip(0, 1))[::-1].cumsum()[::-1][first:].argmax())
        return onset if onset <= len(left) - LASTING else None


def _trend(levels: Array) -> float:
    """The rise in a period, over whole weeks, if it is steady."""
    week = len(_FORECASTS[-1])
    rises = (levels[week:] - levels[:-week]) / week
    rise = median(rises)
    return (
        float(rise)
        if len(rises) >= FEWEST_ERRORS and abs(rise) > PLAIN * median(np.abs(rises - rise))
        else 0.0
    )
