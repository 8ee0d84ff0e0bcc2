"""One target tonight: its links and its level, measured and held against their own history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from tcdf.drift.averages import mean, median
from tcdf.drift.baseline import PERIOD, Figures, Target, Watch
from tcdf.drift.levels import Levels
from tcdf.drift.links import ChangeTest, Finding
from tcdf.drift.measurement import Columns, Measurement
from tcdf.drift.steps import LevelTest
from tcdf.drift.thresholds import BLOCKS, LEVEL_REACH, MEMORY, SMOOTHING, THIRD, Thresholds
from tcdf.drift.window import Levelled, Window
from tcdf.mechanism.mechanism import Mechanism
from tcdf.mechanism.terms import lagged
from tcdf.preprocessing.arrays import Array, Flags

# The mean deviation of a normal, in standard deviations.
_MEAN_DEVIATION = 0.8


@dataclass(frozen=True, eq=False)
class Examination:
    window: Window
    target: Target
    mechanism: Mechanism
    levelled: Levelled
    columns: Columns
    """With one for each link that can be measured tonight."""
    partners: Mapping[str, tuple[int, float]]
    """For a target with no causes: the lag and slope of a series that it may as well follow as lead."""
    until: int
    """The end of the last window that was tested."""
    thresholds: Thresholds

    @cached_property
    def measurement(self) -> Measurement:
        return Measurement(self.window, self.columns)

    @cached_property
    def as_lines(self) -> "Examination":
        """With the values as they are, in straight lines. Other gains leave out bursts and the clock's moves,
        which makes them steadier, and understates a large change."""
        window, age = self.window, self.window.panel.age
        live = (watch for watch in self.target.inputs if watch.cause in window.live)
        series = {watch.cause: lagged(window.values_of(watch.cause), watch.lag, age) for watch in live}
        response = window.values_of(self.target.name)
        usable = ~np.isnan(sum(series.values(), response))
        return replace(self, columns=Columns(response, series, usable, {}, {}, SMOOTHING))

    @cached_property
    def is_intact(self) -> bool:
        """Without one of its causes, the others' figures are not those that the history holds."""
        return all(self.window.live.issuperset(watch.reads) for watch in self.target.inputs)

    @cached_property
    def first(self) -> int:
        return self.window.block_at(self.target.since)

    @cached_property
    def levels(self) -> Levels:
        causes = {
            watch.cause: (watch.lag, watch.current_level_slope)
            for watch in self.target.inputs
            if watch.cause in self.window.live and (watch.change or watch.role != "absent")
        }
        return Levels.of(self.window, self.target.name, causes or self.partners)

    def with_level_slopes(self) -> "Examination":
        """For mechanisms that were fitted tonight."""
        lags = {
            watch.cause: (watch.lag, watch.slope)
            for watch in self.target.inputs
            if watch.cause in self.window.live
        }
        slopes, target = Levels.of(self.window, self.target.name, lags).fitted_slopes(self.first), self.target
        for cause, slope in zip(lags, slopes.tolist(), strict=True):
            target = target.with_watch(replace(target.watches[cause], level_slope=slope))
        return replace(self, target=target)

    @cached_property
    def periods(self) -> dict[str, Figures]:
        """Each watch's figures in the window's whole periods."""
        starts, levels = self.window.periods, self.levels
        found = self.measurement.over(starts, starts + BLOCKS)
        found = {watch.cause: found[watch.cause] for watch in self.target.links if watch.cause in found}
        found[self.target.name] = np.zeros(len(starts), PERIOD)
        found[self.target.name]["time"] = self.window.edges[starts]
        blocks = starts[:, None] + np.arange(BLOCKS)
        rows = self.window.by_block(self.columns.usable, 0).sum(-1)
        found[self.target.name]["rows"] = rows[blocks].sum(1)
        for name, series in zip(levels.names, [levels.residual, *levels.series[1:]], strict=True):
            if name in found:
                found[name]["level"] = median(series[blocks])
        return {
            name: each[each["rows"] > THIRD * each["rows"].max(initial=0)] for name, each in found.items()
        }

    def remembered(self, watch: Watch) -> Watch:
        """With tonight's periods in its history."""
        if watch.cause not in self.periods:
            return watch
        new, old, since = self.periods[watch.cause], watch.history, self.target.since
        new = new[new["time"] >= since]
        new["epoch"] = since
        left = (old["time"] < self.window.edges[0]) & (old["epoch"] == since)
        kept = (left | (old["time"] + self.window.period <= since)) & self.is_intact
        return replace(watch, history=np.concatenate([old[kept], new])[-MEMORY:])

    def onsets(self, reach: int) -> Flags:
        """(blocks,): where a change may have begun, at most `reach` before what is new."""
        blocks, seen = np.arange(self.window.blocks), self.window.block_at(self.until)
        # The window's first rows have nothing before them, unless nights were missed and history has.
        return (blocks >= max(seen - reach, seen > 0)) & (blocks < self.window.blocks - 1)

    @cached_property
    def links(self) -> dict[str, ChangeTest]:
        window = self.window
        spans = self.measurement.over(np.arange(window.blocks), window.blocks)
        return {
            watch.cause: ChangeTest(
                self.remembered(watch),
                self.measurement,
                spans[watch.cause],
                self.onsets(window.blocks // 2),
                self.target.since,
                self._known,
                partial(self._bending, watch),
                self.thresholds,
            )
            for watch in self.target.links
            if watch.cause in spans
        }

    def trials(self, causes: Sequence[str]) -> list[ChangeTest]:
        """Tests of columns that have no history but the window's."""
        window, since = self.window, self.target.since
        starts = window.periods[window.edges[window.periods] >= since]
        found = self.measurement.over(
            np.append(starts, range(window.blocks)),
            np.append(starts + BLOCKS, [window.blocks] * window.blocks),
        )
        tests, onsets = [], self.onsets(window.blocks // 2)
        for cause in causes:
            periods, spans = np.split(found[cause], [len(starts)])
            periods["epoch"] = since
            known = self.target.watches.get(cause) or Watch(cause, "absent", sign=1)
            history = periods[periods["rows"] > THIRD * periods["rows"].max(initial=0)]
            watch = replace(known, role="absent", history=history)
            tests.append(
                ChangeTest(
                    watch, self.measurement, spans, onsets, since, self._known, lambda _: 0.0, self.thresholds
                )
            )
        return tests

    @property
    def _known(self) -> int:
        return min(self.window.blocks - BLOCKS, self.window.block_at(self.until))

    def _bending(self, watch: Watch, onset: int) -> float:
        """How far the cause of a curve that turns has moved, in spreads. It is another curve there."""
        if watch.sign:
            return 0.0
        drift = self.window.levels(self.levelled.drift[self.levelled.prepared.place(watch.cause)])
        return float(
            np.nan_to_num(abs(mean(drift[onset:]) - mean(drift[max(onset - 2 * BLOCKS, 0) : onset])))
        )

    @cached_property
    def residual(self) -> Array:
        """(rows,): what tonight's gains leave."""
        return self.measurement.residual(self.window.blocks - BLOCKS, self.window.blocks)

    @cached_property
    def level(self) -> LevelTest | None:
        """None for a series with nothing to predict it: that it moves is no news."""
        if not self.levels.slopes.any() or not self.is_intact or not self.columns.usable.any():
            return None
        noise = np.abs(self.measurement.residual(0, self.window.blocks)[self.columns.usable]).mean()
        history = self.remembered(self.target.watches[self.target.name]).history
        if any(watch.change for watch in self.target.inputs):
            # With other slopes, the level swings in another way.
            history = history[history["epoch"] == self.target.since]
        least = self.thresholds.least_level * noise / _MEAN_DEVIATION
        watches = [self.target.watches.get(cause) for cause in self.levels.names[1:]]
        doubts = np.nan_to_num([abs(each.level_slope - each.slope) if each else 0 for each in watches])
        return LevelTest(self.levels, history, self.onsets(LEVEL_REACH), self.first, doubts, least)

    def findings(self) -> list[Finding]:
        found = [
            finding
            for cause, test in self.links.items()
            for finding in test.findings(has_gain=cause in self.mechanism.causes)
        ]
        return [*found, level] if self.level and (level := self.level.finding()) else found

    def updated(self) -> Target:
        """The target with tonight's history, and with a usual gain for each link that had none."""
        if not self.is_intact:
            return self.target
        watches = {cause: self.remembered(watch) for cause, watch in self.target.watches.items()}
        for cause, test in self.links.items():
            if np.isnan(watches[cause].gain):
                watches[cause] = replace(watches[cause], gain=test.median("gain"))
        return replace(self.target, watches=watches)

    @property
    def is_revised(self) -> bool:
        """Whether a link's strength, in the periods that an earlier night measured too, is another now."""
        for watch in self.target.links:
            if self.is_intact and watch.cause in self.periods:
                new, old = self.periods[watch.cause], watch.history
                _, here, there = np.intersect1d(new["time"], old["time"], return_indices=True)
                differences = np.abs(new["strength"][here] - old["strength"][there])
                if len(here) and np.median(differences) > self.thresholds.min_change:
                    return True
        return False
