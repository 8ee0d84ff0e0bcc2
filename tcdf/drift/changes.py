"""From findings to changes: each one's kind and size, and how the open ones go on."""

from dataclasses import replace

import numpy as np

from tcdf.drift.alerts import Estimate
from tcdf.drift.averages import mean
from tcdf.drift.baseline import Change, Target, Watch
from tcdf.drift.examination import Examination
from tcdf.drift.lags import other_lag, trial_beside
from tcdf.drift.links import TESTS, Finding
from tcdf.drift.measurement import measured
from tcdf.drift.thresholds import BLOCKS, PLAIN, THIRD
from tcdf.mechanism.fitting import fit_mechanism


def proven(examination: Examination, findings: list[Finding]) -> list[Finding]:
    """For each cause, the surest finding that passes. A slope that explains a new level replaces it."""
    scores, name = examination.thresholds.scores, examination.target.name
    passing = [each for each in findings if each.score >= scores[TESTS[each.measure]]]
    surest = {each.cause: each for each in sorted(passing, key=lambda each: each.score)}
    if level := surest.pop(name, None):
        slope = _slope_behind(examination, level)
        if slope and surest.keys() <= {slope.cause} and (slope.now / slope.usual > THIRD or not surest):
            surest = {slope.cause: slope._replace(score=level.score)}
        # A level dates a change more closely than a slope does.
        near = {cause: each for cause, each in surest.items() if abs(each.onset - level.onset) <= BLOCKS}
        surest = surest | {cause: each._replace(onset=level.onset) for cause, each in near.items()} or {
            name: level
        }
    return list(surest.values())


def _slope_behind(examination: Examination, level: Finding) -> Finding | None:
    """The surest change of slope that would move the level by a good part of its step."""
    levels, found = examination.levels, []
    for cause, slope, series in zip(levels.names[1:], levels.slopes, levels.series[1:], strict=True):
        is_known = cause in examination.mechanism.causes and examination.links[cause].usual(
            "gain", level.onset
        )
        if is_known and (each := examination.as_lines.trials([cause])[0].slope_at(level.onset)):
            moved = (each.now / each.usual - 1) * slope * mean(series[level.onset :])
            found += [each] * bool(moved / (level.now - level.usual) > THIRD)
    return max(found, key=lambda each: each.score, default=None)


def opened(examination: Examination, target: Target, finding: Finding, max_lag: int) -> Target:
    """The target with a finding as an open change."""
    window, watch, levels = examination.window, target.watches[finding.cause], examination.levels
    onset = (
        int(window.edges[finding.onset]) if finding.onset else min(examination.until, int(window.edges[0]))
    )
    excess = float(np.nan_to_num(levels.step_at(finding.onset, levels.residual)))
    if finding.measure == "level":
        now = float(mean(levels.series[0, finding.onset :]))
        before = Estimate(0, None, level=now - float(levels.step_at(finding.onset, levels.series[0])))
        kind, after, excess = "level", Estimate(0, None, level=now), float(finding.now - finding.usual)
    elif finding.lag:
        kind, excess = "appeared", 0.0
        before, after = Estimate(round(finding.usual, 3), None), Estimate(round(finding.now, 3), finding.lag)
    else:
        test = examination.links[watch.cause]
        if not watch.change:
            watch = replace(watch, gain=test.usual("gain", finding.onset).centre)  # type: ignore[union-attr]
        before = _baseline(examination, watch, test.usual("strength", finding.onset).centre)  # type: ignore[union-attr]
        kind, after = _kind(examination, watch, finding, max_lag)
        excess *= bool(examination.level and abs(excess) >= examination.level.least)
    rows = int(examination.columns.usable[window.block >= finding.onset].sum())
    change = Change(
        kind,
        onset,
        finding.measure,
        float(finding.usual),
        float(finding.now),
        before,
        after,
        float(finding.score),
        rows,
        excess,
    )
    if old := watch.change:
        usual = old.usual if old.measure == change.measure else change.usual
        change = replace(change, before=old.before, usual=usual, excess=old.excess + excess)
    return replace(target.with_watch(replace(watch, change=change)), since=max(target.since, onset))


def _orientation(examination: Examination, watch: Watch) -> int:
    """A contribution rises with its effect, whatever the link's sign."""
    effect = examination.mechanism.effects.get(watch.cause)
    return (effect.sign or 1) if effect else 1


def _slope(watch: Watch) -> float | None:
    """None where the lasting slope says nothing of the link, as of a product or a response to changes."""
    return watch.slope if watch.slope * watch.sign > 0 else None


def _baseline(examination: Examination, watch: Watch, strength: float) -> Estimate:
    strength = round(strength * _orientation(examination, watch), 3)
    return (
        Estimate(strength, None)
        if watch.role == "absent"
        else Estimate(strength, watch.lag, _slope(watch), gain=1)
    )


def estimate(examination: Examination, watch: Watch, onset: int) -> Estimate:
    """A link since an onset."""
    figures, slope = examination.links[watch.cause].spans[onset], _slope(watch)
    strength = round(float(figures["strength"]) * _orientation(examination, watch), 3)
    if watch.cause not in examination.mechanism.causes or not abs(watch.gain) > 0:
        return Estimate(strength, watch.lag)
    gain = float(measured(figures, "gain")[0] / watch.gain)
    return Estimate(strength, watch.lag, slope and slope * gain, gain=round(gain, 3))


def _kind(examination: Examination, watch: Watch, finding: Finding, max_lag: int) -> tuple[str, Estimate]:
    test, after = examination.links[watch.cause], estimate(examination, watch, finding.onset)
    if finding.measure == "line":
        gain, slope = finding.now / finding.usual, _slope(watch)
        after = replace(after, slope=slope and slope * gain, gain=round(gain, 3))
        if abs(gain) < THIRD:
            return "vanished", replace(after, lag=None, slope=slope and 0.0)
        return "strength" if gain > 0 else "sign", after
    if finding.measure == "strength":
        kind = "appeared" if watch.role == "absent" else "strength"
        slope = _fitted_slope(examination, watch, finding.onset) if watch.sign else None
        return kind, replace(after, slope=slope, gain=None)
    share = (
        finding.now / finding.usual if finding.measure == "correlation" or after.gain is None else after.gain
    )
    if watch.role == "related":
        return "vanished", replace(after, lag=None)
    if share < 1 and (lagged := other_lag(examination, test, finding.onset, max_lag)):
        return "lag", replace(
            after,
            lag=lagged[0],
            strength=round(lagged[1] * _orientation(examination, watch), 3),
            slope=_slope(watch),
            gain=None,
        )
    is_plain = abs(finding.now) > (PLAIN + 1) * measured(test.spans[finding.onset], finding.measure)[1]
    if share < -THIRD and is_plain:
        return "sign", after
    if share < THIRD or not is_plain or finding.measure == "correlation":
        return "vanished", replace(after, lag=None, slope=0.0 if after.slope is not None else None)
    return "strength", after


def _fitted_slope(examination: Examination, watch: Watch, onset: int) -> float | None:
    """The lasting slope of a link that the mechanism holds too little of to scale."""
    window, target = examination.window, examination.target
    causes = {
        each.cause: each.lag for each in target.inputs if each.cause in window.live and each.role != "absent"
    }
    fitted = fit_mechanism(
        window.prepared, target.name, causes | {watch.cause: watch.lag}, watch.lag, rows=window.block >= onset
    )
    effect = fitted.effects.get(watch.cause)
    return effect.slope if effect and effect.slope * effect.sign > 0 else None


def followed(examination: Examination, target: Target) -> tuple[Target, dict[str, int]]:
    """The target with its open changes measured again; and the tick of each cause's recovery."""
    window, recoveries = examination.window, {}
    for watch in target.watches.values():
        change, test = (
            watch.change,
            examination.level if watch.role == "level" else examination.links.get(watch.cause),
        )
        if not change or not change.measure or not test or not examination.is_intact:
            continue
        if change.kind == "appeared" and change.after.lag not in (None, watch.lag):
            test = trial_beside(examination, watch.cause, change.after.lag or 0)
        measure = change.measure
        if measure == "line":
            test, measure = examination.as_lines.trials([watch.cause])[0], "gain"
        onset = min(window.block_at(change.onset), window.blocks - 1)
        if (back := test.recovery(replace(change, measure=measure))) is not None:
            recoveries[watch.cause] = int(window.edges[back])
            target = replace(
                target.with_change(watch.cause, None), since=max(target.since, recoveries[watch.cause])
            )
            continue
        after = change.after
        if change.kind in ("strength", "sign") and after.gain is not None and change.measure != "line":
            now = estimate(examination, watch, onset)
            after = (
                now
                if now.gain is not None
                and now.gain * after.gain > 0
                and (now.gain - 1) * (after.gain - 1) > 0
                else after
            )
        rows = int(examination.columns.usable[window.block >= onset].sum())
        target = target.with_change(watch.cause, replace(change, after=after, rows=max(rows, change.rows)))
    return target, recoveries


def anchored(examination: Examination, target: Target) -> Target:
    """With each change that an older version found put in this one's terms, so that it can recover."""
    for cause, test in examination.links.items():
        if (change := target.watches[cause].change) and change.measure and np.isnan(change.changed):
            onset = min(examination.window.block_at(change.onset), examination.window.blocks - 1)
            now = float(test.spans[onset]["strength"])
            fall = change.before.strength - (0 if change.kind == "lag" else change.after.strength)
            target = target.with_change(cause, replace(change, usual=now + fall, changed=now))
    return target
