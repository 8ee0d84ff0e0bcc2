"""Tests of one link: whether it is still there, whether its slope holds, and whether a weak one has grown."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tcdf.drift.baseline import Change, Figures, Watch
from tcdf.drift.calibration import Usual, as_normal, beyond
from tcdf.drift.measurement import Measurement, measured
from tcdf.drift.thresholds import (
    BLOCKS,
    FEWEST_PERIODS,
    LASTING,
    NEARLY,
    PLAIN,
    PRODUCT_CHOICE,
    RELATED,
    THIRD,
    Thresholds,
)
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
    lag: int | None = None
    """Of a lagged link that has arrived beside the same-step one that is watched."""


@dataclass(frozen=True, eq=False)
class ChangeTest:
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
    bending: Callable[[int], float]
    """By how much the causes' new levels since an onset may have bent the slope, as a logarithm."""
    thresholds: Thresholds

    def findings(self, *, has_gain: bool) -> Iterator[Finding]:
        tests = [self._presence()] if self.is_present else []
        if has_gain and self.is_sloped:
            tests += [self._slope(measure) for measure in ("gain", "reverse")[: 1 + (self.watch.lag == 0)]]
        if self.watch.role != "related" and abs(self.median("strength")) < self.thresholds.min_change:
            tests.append(self.arrival())
        return filter(None, tests)

    @cached_property
    def is_present(self) -> bool:
        """Whether the two series move together steadily enough to tell when they stop."""
        return self._is_steady("correlation", RELATED)

    @cached_property
    def is_sloped(self) -> bool:
        return self.watch.role != "related" and self._is_steady("strength", self.thresholds.min_change)

    def _is_steady(self, measure: str, least: float) -> bool:
        usual = self.usual(measure, self.known)
        return bool(usual and abs(usual.centre) >= max(least, PLAIN * usual.spread(0, np.inf)))

    def earlier(self, onset: int) -> Figures:
        window = self.measurement.window
        return self.watch.history[self.watch.history["time"] + window.period <= window.edges[max(onset, 0)]]

    def reference(self, onset: int) -> Figures:
        """The periods before an onset, since the target last changed."""
        earlier = self.earlier(onset)
        return earlier[earlier["epoch"] == self.since]

    def usual(self, measure: str, onset: int) -> Usual | None:
        if not len(self.reference(onset)) or len(earlier := self.earlier(onset)) < FEWEST_PERIODS:
            return None
        usual = Usual.of(*measured(earlier, measure), earlier["epoch"], inward=measure == "correlation")
        if measure != "correlation" and self._is_calm(measure, usual):
            # Of many links, some seem to swing by chance, though the system's do not.
            return replace(usual, swing=0.0)
        # A link that has kept still for a few weeks may yet swing as its neighbours do.
        return replace(
            usual, swing=max(usual.swing, usual.sampling * self.thresholds.dispersions.get(measure, 0))
        )

    def _is_calm(self, measure: str, usual: Usual) -> bool:
        return usual.is_tame and not self.thresholds.dispersions.get(measure)

    def median(self, measure: str) -> float:
        reference = self.reference(self.known)
        return float(np.median(measured(reference, measure)[0])) if len(reference) else np.nan

    def _likeliest(self, measure: str, matters: Callable[[Array, float], Flags]) -> tuple[int, Usual] | None:
        """The onset after which the measure differs most surely, of those where `matters(now, before)`."""
        (values, _), centre = measured(self.spans, measure), self.median(measure)
        scores = np.abs(values - centre) * np.sqrt(self.spans["rows"]) * self.onsets * matters(values, centre)
        if not scores[onset := int(scores.argmax())] > 0:
            return None
        # Noise may date it a little too late to have lasted. Each third of the span must still show it.
        if onset > (last := len(scores) - LASTING) and scores[last] > NEARLY * scores[onset]:
            onset = last
        onset = self._dated(measure, onset, centre, values[onset])
        usual = self.usual(measure, onset) if onset <= len(scores) - LASTING else None
        return (onset, usual) if usual and matters(values[onset], usual.centre) else None

    def _dated(self, measure: str, onset: int, before: float, now: float) -> int:
        """The onset of a growth, block by block. In a span, loud blocks after it would hide those before."""
        if measure not in ("gain", "reverse") or abs(now) < abs(before):
            return onset
        blocks = np.arange(onset, len(self.spans))
        values, errors = measured(self.measurement.over(blocks, blocks + 1)[self.watch.cause], measure)
        shares, errors = (values - before) / (now - before), errors / abs(now - before)
        odds = (shares.clip(-1, 2) - 0.5) / np.maximum(errors, THIRD) ** 2
        return onset + int(odds[::-1].cumsum()[::-1].argmax())

    def _found(self, measure: str, onset: int, usual: Usual, expected: float, error: float) -> Finding | None:
        """`expected` is the nearest to the new value that an unchanged link could have come."""
        now, blocks = measured(self.spans[onset], measure)[0], self.measurement.window.blocks
        rows = self.spans["rows"]
        cuts = np.array([onset, *np.searchsorted(-rows, -rows[onset] * np.array([2, 1]) / 3 - 0.5), blocks])
        thirds = self.measurement.over(cuts[:-1], cuts[1:])[self.watch.cause]
        shares = (measured(thirds, measure)[0] - usual.centre) / (now - usual.centre)
        # Slopes that swing from day to day swing within the day too, so part of a day must agree closely.
        is_partial = (
            measure != "correlation" and self.thresholds.dispersions.get(measure) and blocks - onset < BLOCKS
        )
        if (
            (shares < (1 - THIRD if is_partial else THIRD)).any()
            or not thirds["rows"].all()
            or not rows[blocks - BLOCKS // 2]
        ):
            return None
        periods = (blocks - onset) / BLOCKS
        # A correlation is bounded, so its swings have no heavy tail.
        plain = abs(now - expected) / usual.spread(error, periods)
        score = plain if measure == "correlation" else usual.score(now - expected, error, periods)
        # A span of hourly data may have three dozen rows, of which the columns and the filter take some.
        freedom = max(rows[onset] - len(self.measurement.series) - 2, 1)
        score *= np.sqrt(freedom / rows[onset])
        # Fisher's scale makes a correlation normal, unless it is with a size or a product, which are skewed.
        score = score if measure == "strength" and self.watch.sign else as_normal(score, freedom)
        return Finding(self.watch.cause, measure, onset, usual.centre, float(now), float(score))

    def _growth(self, onset: int, *figures: str, noisier: bool = False) -> Iterator[float]:
        """How far each spread has left its earlier range. If it may be `noisier`, all of a rise counts."""
        earlier = self.reference(onset)
        # Spreads of quick moves are relative to their window's.
        shown = earlier[earlier["time"] >= self.measurement.window.edges[0]]
        for name in figures:
            now, before = self.spans[onset][name], (shown if len(shown) else earlier)[name]
            past = beyond(now, before)
            yield float(now - np.nanmedian(before)) if noisier and past > 0 else past

    def _presence(self) -> Finding | None:
        if not (found := self._likeliest("correlation", lambda now, before: now / before < 0.5)):
            return None
        onset, usual = found
        # More noise in either series, or a quieter cause, lowers a correlation while the link holds.
        cause, effect = self._growth(onset, "cause_spread", "effect_spread", noisier=True)
        expected = usual.centre * np.exp(-max(effect + abs(cause), 0))
        now, error = measured(self.spans[onset], "correlation")
        return (
            None
            if now / expected > 0.5 or self._holds(onset)
            else self._found("correlation", onset, usual, expected, error)
        )

    def _holds(self, onset: int) -> bool:
        """Whether the slope is plainly still there. Then a path through other series has changed."""
        gain, error = measured(self.spans[onset], "gain")
        return bool(
            self.is_sloped and gain / self.median("gain") > 1 - THIRD and abs(gain) > (PLAIN + 1) * error
        )

    def slope_at(self, onset: int) -> Finding | None:
        """A straight line's change of slope at an onset that something else has proven, if it is plain."""
        usual, (now, error) = self.usual("gain", onset), measured(self.spans[onset], "gain")
        if not usual or not self.is_sloped or not _differs(now / usual.centre, self.thresholds.least_slope):
            return None
        score = abs(now - usual.centre) / usual.spread(error, (len(self.spans) - onset) / BLOCKS)
        return (
            Finding(self.watch.cause, "line", onset, usual.centre, float(now), score)
            if score > PLAIN
            else None
        )

    def _slope(self, measure: str) -> Finding | None:
        least = self.thresholds.least_slope
        if not (found := self._likeliest(measure, lambda now, before: _differs(now / before, least))):
            return None
        onset, usual = found
        now, error = measured(self.spans[onset], measure)
        if measure == "reverse" and not _differs(
            measured(self.spans[onset], "gain")[0] / self.median("gain"), least
        ):
            return None
        # Noise in a cause dilutes its slope by the square of its growth, and by no more than the share of
        # variance that the link leaves unexplained (Frisch's bounds).
        (growth,) = self._growth(
            onset, "cause_unique" if measure == "gain" else "effect_unique", noisier=now / usual.centre < 1
        )
        diluted = self.spans[onset]["strength"] if now / usual.centre < 1 else self.median("strength")
        leeway = min(2 * abs(growth), -np.log(diluted**2 + 1e-12)) + self.bending(onset)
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
        onset, usual = found
        faint = max(PLAIN * usual.spread(0, np.inf), self.thresholds.min_change / 2)
        if self._is_calm("strength", usual) and abs(usual.centre) < faint:
            # The threshold allows for the many pairs that have no link, whose strength is known: it is 0.
            usual = replace(usual, centre=0.0, sampling=1e-300)
        # A weak link shows more strongly when its cause grows louder.
        louder = np.exp(max(*self._growth(onset, "cause_unique"), 0))
        now = self.spans[onset]["strength"]
        if not matters(now, expected := usual.centre * louder):
            return None
        # The error of no link at all, on Fisher's scale.
        error = (
            measured(self.spans[onset], "strength")[1] / (1 - now**2 + 1e-12) * now / np.arctanh(now * 0.999)
        )
        finding = self._found("strength", onset, usual, expected, error)
        return finding and finding._replace(score=finding.score - PRODUCT_CHOICE * bool(self.watch.partner))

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
