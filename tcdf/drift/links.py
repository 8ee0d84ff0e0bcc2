"""Tests of one link: whether it is still there, whether its slope holds, and whether a weak one has grown."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tcdf.drift.baseline import Change, Figures, Watch
from tcdf.drift.calibration import Usual, beyond
from tcdf.drift.measurement import Measurement, measured
from tcdf.drift.thresholds import BENDING, BLOCKS, FEWEST_PERIODS, LASTING, PLAIN, THIRD, Thresholds
from tcdf.preprocessing.arrays import Array, Flags

TESTS = {
    "correlation": "presence",
    "gain": "slope",
    "reverse": "slope",
    "strength": "arrival",
    "level": "level",
}
"""The test that each measure belongs to."""


class Finding(NamedTuple):
    """A lasting departure that is large enough to matter. Its score decides whether it is a change."""

    cause: str
    measure: str
    onset: int
    """A block."""
    usual: float
    now: float
    score: float


@dataclass(frozen=True, eq=False)
class LinkTest:
    watch: Watch
    """With its history up to tonight."""
    measurement: Measurement
    spans: Figures
    """From each block to the window's end."""
    onsets: Flags
    """(blocks,): where a change may begin."""
    since: int
    known: int
    """The block up to which earlier nights have seen nothing change."""
    moves: Callable[[int, str], float]
    """How far the levels that bear on a measure have left their range since an onset, as a logarithm."""
    thresholds: Thresholds

    def findings(self, *, has_gain: bool) -> Iterator[Finding]:
        tests = [self._presence()] if self.is_present else []
        if has_gain and self.is_sloped:
            tests += [self._slope(measure) for measure in ("gain", "reverse")[: 1 + (self.watch.lag == 0)]]
        if abs(self.median("strength")) < self.thresholds.min_change:
            tests.append(self.arrival())
        return filter(None, tests)

    def of_column(self, key: str, measurement: Measurement) -> "LinkTest":
        """The same test of another column, whose history is the window's."""
        window = measurement.window
        periods = measurement.over(window.periods, window.periods + BLOCKS)[key]
        periods = periods[(periods["time"] >= self.since) & (periods["rows"] > 0)]
        periods["epoch"] = self.since
        spans = measurement.over(np.arange(window.blocks), window.blocks)[key]
        return replace(
            self, watch=Watch(key, "absent", history=periods), measurement=measurement, spans=spans
        )

    @cached_property
    def is_present(self) -> bool:
        """Whether the two series move together steadily enough to tell when they stop."""
        return self._is_steady("correlation")

    @cached_property
    def is_sloped(self) -> bool:
        return self._is_steady("strength")

    def _is_steady(self, measure: str) -> bool:
        usual = self.usual(measure, self.known)
        return bool(
            usual and abs(usual.centre) >= max(self.thresholds.min_change, PLAIN * usual.spread(0, np.inf))
        )

    def earlier(self, onset: int) -> Figures:
        window = self.measurement.window
        return self.watch.history[self.watch.history["time"] + window.period <= window.edges[max(onset, 0)]]

    def reference(self, onset: int) -> Figures:
        """The periods before an onset, since the target last changed."""
        earlier = self.earlier(onset)
        return earlier[earlier["epoch"] == self.since]

    def usual(self, measure: str, onset: int) -> Usual | None:
        if len(self.reference(onset)) < FEWEST_PERIODS:
            return None
        earlier = self.earlier(onset)
        return Usual.of(*measured(earlier, measure), earlier["epoch"])

    def median(self, measure: str) -> float:
        reference = self.reference(self.known)
        return float(np.median(measured(reference, measure)[0])) if len(reference) else np.nan

    def _likeliest(self, measure: str, matters: Callable[[Array, float], Flags]) -> tuple[int, Usual] | None:
        """The onset after which the measure differs most surely, of those where `matters(now, before)`."""
        (values, _), centre = measured(self.spans, measure), self.median(measure)
        scores = np.abs(values - centre) * np.sqrt(self.spans["rows"]) * self.onsets * matters(values, centre)
        usual = self.usual(measure, onset := int(scores.argmax())) if scores.max() > 0 else None
        return (onset, usual) if usual and matters(values[onset], usual.centre) else None

    def _found(self, measure: str, onset: int, usual: Usual, expected: float, error: float) -> Finding | None:
        """`expected` is the nearest to the new value that an unchanged link could have come."""
        now, blocks = measured(self.spans[onset], measure)[0], self.measurement.window.blocks
        cuts = np.linspace(onset, blocks, 4).round().astype(int)
        thirds = self.measurement.over(cuts[:-1], cuts[1:])[self.watch.cause]
        shares = (measured(thirds, measure)[0] - usual.centre) / (now - usual.centre)
        if (shares < THIRD)[thirds["rows"] > 0].any() or not thirds["rows"][-1]:
            return None
        score = abs(now - expected) / usual.spread(error, (blocks - onset) / BLOCKS)
        return Finding(self.watch.cause, measure, onset, usual.centre, float(now), float(score))

    def _growth(self, onset: int, *figures: str) -> Iterator[float]:
        """How far each spread has left its earlier range."""
        return (beyond(self.spans[onset][name], self.reference(onset)[name]) for name in figures)

    def _presence(self) -> Finding | None:
        if not (found := self._likeliest("correlation", lambda now, before: now / before < THIRD)):
            return None
        onset, usual = found
        # More noise in either series, or a quieter cause, lowers a correlation while the link holds.
        cause, effect = self._growth(onset, "cause_spread", "effect_spread")
        expected = usual.centre * np.exp(-max(effect + abs(cause), 0) - self.moves(onset, "correlation"))
        gain, before = measured(self.spans[onset], "gain")[0], self.median("gain")
        if self.spans[onset]["correlation"] / expected > THIRD or (
            self.is_sloped and gain / before > 1 - THIRD
        ):
            return None
        error = measured(self.spans[onset], "correlation")[1]
        return self._found("correlation", onset, usual, expected, error)

    def _slope(self, measure: str) -> Finding | None:
        least = self.thresholds.least_slope
        if not (found := self._likeliest(measure, lambda now, before: _differs(now / before, least))):
            return None
        onset, usual = found
        now, error = measured(self.spans[onset], measure)
        # Noise in a cause dilutes its slope by the square of its growth, and by no more than the share of
        # variance that the link leaves unexplained (Frisch's bounds).
        (growth,) = self._growth(onset, "cause_unique" if measure == "gain" else "effect_unique")
        diluted = self.spans[onset]["strength"] if now / usual.centre < 1 else self.median("strength")
        leeway = min(2 * abs(growth), -np.log(diluted**2 + 1e-12)) + BENDING * self.moves(onset, measure)
        expected = usual.centre * np.clip(now / usual.centre, np.exp(-leeway), np.exp(leeway))
        return (
            self._found(measure, onset, usual, expected, error) if _differs(now / expected, least) else None
        )

    def arrival(self) -> Finding | None:
        def matters(now: Array, before: float) -> Flags:
            return (np.abs(now) >= self.thresholds.least_strength + abs(before)) & (
                abs(before) < THIRD * np.abs(now)
            )

        if not (found := self._likeliest("strength", matters)):
            return None
        onset, usual = found[0], replace(found[1], swing=max(found[1].swing, self.thresholds.swing))
        # A weak link shows more strongly when its cause grows louder.
        louder = np.exp(max(*self._growth(onset, "cause_unique"), 0))
        now = self.spans[onset]["strength"]
        if not matters(now, expected := usual.centre * louder):
            return None
        error = measured(self.spans[onset], "strength")[1] / (1 - now**2 + 1e-12)
        return self._found("strength", onset, usual, expected, error)

    def recovery(self, change: Change) -> int | None:
        """The block since which the link is plainly back where it was before an open change."""
        window = self.measurement.window
        values, errors = measured(self.spans, change.measure)
        left = np.abs((values - change.usual) / (change.changed - change.usual))
        later = np.arange(window.blocks) > window.block_at(change.onset)
        possible = later & (np.arange(window.blocks) <= window.blocks - LASTING) & (left < THIRD)
        scores = np.abs(values - change.changed) * np.sqrt(self.spans["rows"]) * possible
        if not scores.max() > 0 or not len(history := self.earlier(onset := int(scores.argmax()))):
            return None
        usual = Usual.of(*measured(history, change.measure), history["epoch"])
        spread = usual.spread(errors[onset], (window.blocks - onset) / BLOCKS)
        return onset if abs(values[onset] - change.changed) > PLAIN * spread else None


def _differs(ratio: Array, least: float) -> Flags:
    return (ratio < 1 - least) | (ratio > 1 / (1 - least))
