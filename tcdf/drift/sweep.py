"""A night's work on a batch of targets. Batches are independent, so they can go to any worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np

from tcdf.discovery.knowledge import Knowledge
from tcdf.drift import changes
from tcdf.drift.arrivals import ArrivalScreen, is_scheduled
from tcdf.drift.baseline import Baseline, Target, Watch
from tcdf.drift.examination import Examination
from tcdf.drift.links import TESTS, Finding
from tcdf.drift.measurement import Columns, probe
from tcdf.drift.tables import Observation, observe
from tcdf.drift.thresholds import LEVEL_REACH, STRONG_PAIR, Thresholds
from tcdf.drift.window import Levelled, Window
from tcdf.mechanism.fitting import fit_mechanism
from tcdf.mechanism.mechanism import Mechanism
from tcdf.mechanism.stored import Mechanisms
from tcdf.mechanism.terms import Kind
from tcdf.preprocessing.transform import Transform

# Targets that are screened for new causes in one matrix product.
_TOGETHER = 64


@dataclass(frozen=True, eq=False)
class Outcome:
    target: Target
    observation: Observation
    recoveries: Mapping[str, int] = field(default_factory=dict)
    """For each cause whose change has closed, the tick at which it recovered."""
    extremes: Mapping[str, float] = field(default_factory=dict)
    """For each test, its highest score."""
    mechanism: Mechanism | None = None
    """If it was fitted tonight."""
    revised: bool = False
    """Whether periods that an earlier night measured now look different."""


@dataclass(frozen=True, eq=False)
class Sweep:
    """All that the work on any target needs."""

    window: Window
    baseline: Baseline
    tonight: Mechanisms
    """Those of tonight's graph."""
    knowledge: Knowledge
    thresholds: Thresholds
    _whole: dict[int, Levelled] = field(default_factory=dict, init=False)

    @cached_property
    def _screen(self) -> ArrivalScreen:
        return ArrivalScreen(
            self.window, sorted(self.window.live & self.baseline.members.keys()), self.baseline.max_lag
        )

    @cached_property
    def _followers(self) -> dict[str, list[tuple[str, Watch]]]:
        """For each series, the effects and links of those that move with it in the same step."""
        found: dict[str, list[tuple[str, Watch]]] = {}
        for effect, watch in self.baseline.watches():
            if watch.role != "level" and watch.lag == 0 and effect in self.window.live:
                found.setdefault(watch.cause, []).append((effect, watch))
        return found

    def levelled(self, key: int, transform: Transform, mechanisms: Sequence[Mechanism]) -> Levelled:
        """As much of the window as these mechanisms read. Hidden factors read all of it."""
        if not any(map(has_factors, mechanisms)):
            return self.window.levelled(
                transform.select(sorted({name for each in mechanisms for name in each.inputs}))
            )
        if key not in self._whole:
            self._whole[key] = self.window.levelled(transform)
        return self._whole[key]

    def examination(self, target: Target, mechanism: Mechanism, levelled: Levelled) -> Examination:
        columns = Columns.of(self.window, levelled, mechanism, target)
        pairs = [
            (watch.strength, effect, watch.strength**2 / watch.slope)
            for effect, watch in self._followers.get(target.name, ())
            if watch.role == "pair" and watch.strength >= STRONG_PAIR and watch.slope * watch.sign > 0
        ]
        partners = {effect: (0, slope) for _, effect, slope in sorted(pairs)[-1:]}
        found = Examination(
            self.window, target, mechanism, levelled, columns, partners, self.baseline.until, self.thresholds
        )
        return self._probing(found, [watch for watch in target.links if watch.cause not in mechanism.causes])

    def _probing(self, examination: Examination, watches: Sequence[Watch]) -> Examination:
        """With links that the mechanism does not hold. A curved one is what tonight's graph makes of it."""
        target, more = examination.target, {}
        for watch in (watch for watch in watches if watch.cause in self.window.live):
            target, tonight = target.with_watch(watch), self.tonight.get(target.name)
            if watch.sign:
                more[watch.cause] = probe(self.window, watch.cause, watch.lag)
            elif tonight and watch.cause in tonight.causes:
                more[watch.cause] = np.nan_to_num(
                    tonight.predict(self.window.prepared).contributions[watch.cause]
                )
        return replace(examination, target=target, columns=examination.columns.plus(more))

    def candidates(self, examinations: Sequence[Examination]) -> list[list[Watch]]:
        """For each target, the series to try as new causes."""
        barred = [
            {
                *each.target.watches,
                *compress(self._screen.names, ~self.knowledge.allowed_of(name, self._screen.names)),
                *(effect for effect, _ in self._followers.get(name, ())),
            }
            for each in examinations
            for name in [each.target.name]
        ]
        found = self._screen.candidates(examinations, barred)
        # The screen sees straight links that began late in the window. Tonight's graph proposes the others.
        missed = self.window.block_at(self.baseline.until) < self.window.blocks - LEVEL_REACH
        for each, out, watches in zip(examinations, barred, found, strict=True):
            effects = self.tonight[each.target.name].effects if each.target.name in self.tonight else {}
            watches += [
                Watch(cause, "absent", effect.lag, abs(effect.sign))
                for cause, effect in effects.items()
                if (effect.sign == 0 or missed)
                and cause in self.baseline.members
                and cause not in out | {new.cause for new in watches}
            ]
        return found

    def tested(self, examination: Examination, candidates: Sequence[Watch]) -> Outcome:
        target, recoveries = changes.followed(examination, examination.updated())
        findings: list[tuple[Examination, list[Finding]]] = []
        if not recoveries:
            findings.append(
                (examination, changes.with_lags(examination, examination.findings(), self.baseline.max_lag))
            )
        if candidates and not recoveries and examination.is_intact:
            wider = self._probing(examination, candidates)
            tests = [wider.links[watch.cause] for watch in candidates if watch.cause in wider.links]
            findings.append(
                (
                    wider,
                    [
                        each
                        for test in tests
                        for each in test.findings(has_gain=False)
                        if each.measure == "strength"
                    ],
                )
            )
        extremes = dict.fromkeys(self.thresholds.scores, 0.0)
        for source, every in findings:
            found = [
                each
                for each in every
                if each.measure != "strength"
                or not is_scheduled(
                    source, source.target.watches[each.cause], each.onset, self.baseline.max_lag
                )
            ]
            for each in found:
                extremes[TESTS[each.measure]] = max(extremes[TESTS[each.measure]], each.score)
            for each in changes.proven(source, found):
                if each.cause not in target.watches:
                    target, examination = target.with_watch(source.target.watches[each.cause]), source
                target = changes.opened(source, target, each, self.baseline.max_lag)
        return Outcome(
            target, observe(examination, target), recoveries, extremes, revised=examination.is_revised
        )


def has_factors(mechanism: Mechanism) -> bool:
    return any(term.kind == Kind.FACTOR for term in mechanism.terms)


def examine_targets(sweep: Sweep, names: Sequence[str]) -> list[Outcome]:
    """Hold these targets, which have mechanisms, against their history."""
    baseline, outcomes = sweep.baseline, []
    for key, mechanisms in baseline.mechanisms.items():
        own = [name for name in names if baseline.targets[name].fitted == key]
        for batch in (own[at : at + _TOGETHER] for at in range(0, len(own), _TOGETHER)):
            levelled = sweep.levelled(key, mechanisms.transform, [mechanisms[name] for name in batch])
            examinations = [
                sweep.examination(baseline.targets[name], mechanisms[name], levelled) for name in batch
            ]
            outcomes += map(sweep.tested, examinations, sweep.candidates(examinations))
    return outcomes


def fit_targets(sweep: Sweep, names: Sequence[str]) -> list[Outcome]:
    """Give these targets mechanisms and a history from tonight's window. It raises no alert."""
    window, outcomes = sweep.window, []
    for batch in (names[at : at + _TOGETHER] for at in range(0, len(names), _TOGETHER)):
        mechanisms = [_mechanism(sweep, sweep.baseline.targets[name]) for name in batch]
        levelled = sweep.levelled(window.end, window.prepared.transform, mechanisms)
        for mechanism in mechanisms:
            old = sweep.baseline.targets[mechanism.target]
            watches = {cause: _refitted(watch, mechanism) for cause, watch in old.watches.items()}
            target = Target(old.name, watches, max(old.since, int(window.edges[0])), window.end)
            examination = sweep.examination(target, mechanism, levelled)
            is_new = not any(len(watch.history) for watch in old.watches.values())
            # What changed before there was a baseline is no news, now or on the next night.
            if is_new and (found := changes.proven(examination, examination.findings())):
                since = int(window.edges[max(each.onset for each in found)])
                examination = replace(examination, target=replace(target, since=since))
            target = changes.anchored(examination, examination.updated())
            outcomes.append(Outcome(target, observe(examination, target), mechanism=mechanism))
    return outcomes


def _mechanism(sweep: Sweep, target: Target) -> Mechanism:
    """Tonight's graph's, if that has the same causes."""
    causes = {
        watch.cause: watch.lag
        for watch in target.links
        if watch.cause in sweep.window.live and not watch.change
    }
    found, rescaled = sweep.tonight.get(target.name), {each.series for each in sweep.baseline.rescalings}
    if (
        found
        and {cause: found.effects[cause].lag for cause in found.causes} == causes
        and rescaled.isdisjoint(found.inputs)
    ):
        return found
    fitted = fit_mechanism(
        sweep.window.prepared, target.name, causes, sweep.baseline.max_lag, sweep.tonight.factors
    )
    return replace(
        fitted, undirected=frozenset(cause for cause in causes if target.watches[cause].role == "pair")
    )


def _refitted(watch: Watch, mechanism: Mechanism) -> Watch:
    if watch.role == "level" or not (effect := mechanism.effects.get(watch.cause)):
        return watch
    figures = {"sign": effect.sign, "strength": effect.strength} if np.isnan(watch.strength) else {}
    return replace(watch, slope=effect.slope, gain=np.nan, shift=0, **figures)  # type: ignore[arg-type]
