"""A night's work on a batch of targets. Batches are independent, so they can go to any worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tcdf.discovery.knowledge import Knowledge
from tcdf.drift import changes
from tcdf.drift.arrivals import ArrivalScreen
from tcdf.drift.baseline import Baseline, Target, Watch
from tcdf.drift.examination import Examination
from tcdf.drift.lags import at_another_lag, elsewhere, is_spill, other_lags
from tcdf.drift.links import TESTS, Finding
from tcdf.drift.measurement import Columns, probe
from tcdf.drift.surroundings import Surroundings
from tcdf.drift.tables import Observation, observe
from tcdf.drift.thresholds import PLAIN, Thresholds
from tcdf.drift.window import Levelled, Window
from tcdf.mechanism.mechanism import Mechanism
from tcdf.mechanism.stored import Mechanisms
from tcdf.mechanism.terms import Kind
from tcdf.preprocessing.transform import Transform

# Targets that are screened for new causes in one matrix product.
TOGETHER = 64


@dataclass(frozen=True, eq=False)
class Verdict:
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
    tonight: Mechanisms | None
    """Those of tonight's graph, for a refit or after missed nights."""
    knowledge: Knowledge
    thresholds: Thresholds
    _whole: dict[int, Levelled] = field(default_factory=dict, init=False)

    @cached_property
    def _screen(self) -> ArrivalScreen:
        return ArrivalScreen(
            self.window, sorted(self.window.live & self.baseline.members.keys()), self.baseline.max_lag
        )

    @cached_property
    def _around(self) -> Surroundings:
        return Surroundings(self.window, self.baseline)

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
        live = (watch for watch in target.links if watch.cause in self.window.live)
        coherences = {watch.cause: self._around.coherence(watch, target.name) for watch in live}
        columns = Columns.of(self.window, levelled, mechanism, target, coherences)
        partners = self._around.partners(target.name)
        found = Examination(
            self.window, target, mechanism, levelled, columns, partners, self.baseline.until, self.thresholds
        )
        if block := found.levels.settled_move(found.first):
            # Links that bend have other slopes at the new level, and are held against those from now on.
            found = replace(found, target=replace(target, since=int(self.window.edges[block])))
        return self._probing(found, [watch for watch in target.inputs if watch.cause not in mechanism.causes])

    def _probing(self, examination: Examination, watches: Sequence[Watch]) -> Examination:
        """With links that the mechanism does not hold."""
        target, more = examination.target, {}
        for watch in (watch for watch in watches if self.window.live.issuperset(watch.reads)):
            target, more[watch.cause] = target.with_watch(watch), probe(self.window, watch)
        return replace(examination, target=target, columns=examination.columns.plus(more))

    def candidates(self, examinations: Sequence[Examination]) -> list[list[Watch]]:
        """For each target, the series to try as new causes."""
        names, barred, tied = self._screen.names, [], []
        for target in (each.target for each in examinations):
            forbidden = np.flatnonzero(~self.knowledge.allowed_of(target.name, names)).tolist()
            watched = (watch.cause for watch in target.inputs if watch.lag or watch.change)
            barred.append({target.name, *watched, *(names[at] for at in forbidden)})
            followers = self._around.followers.get(target.name, ())
            tied.append(
                {watch.cause for watch in target.inputs if not watch.lag}
                | {effect for effect, watch in followers if watch.role != "related"}
            )
        found = self._screen.candidates(examinations, barred, tied)
        if self.tonight is None:
            return found
        # The screen sees only the window's end. Tonight's graph proposes what arrived before that.
        for each, out, watches in zip(examinations, map(set.union, barred, tied), found, strict=True):
            effects = self.tonight[each.target.name].effects if each.target.name in self.tonight else {}
            watches += [
                Watch(cause, "absent", effect.lag, abs(effect.sign))
                for cause, effect in effects.items()
                if cause in self.baseline.members and cause not in out | {new.cause for new in watches}
            ]
        return found

    def findings(
        self, examination: Examination, candidates: Sequence[Watch] = ()
    ) -> tuple[Examination, list[Finding]]:
        """With the candidates that look like new causes in the examination, and none of the others."""
        max_lag, inputs = self.baseline.max_lag, {watch.cause for watch in examination.target.inputs}
        candidates = [each for each in candidates if each.cause in self.window.live and examination.is_intact]
        new = [each for each in candidates if each.cause not in inputs]
        beside = {each.cause: each for each in candidates if each.cause in inputs}
        columns = other_lags(examination, max_lag)
        columns |= {cause: probe(self.window, watch) for cause, watch in beside.items()}
        lagged = []
        if new or columns:
            # Candidates that move together are tried together, so that none passes for another.
            wider = self._probing(examination, new)
            wider = replace(
                wider, columns=wider.columns.plus({elsewhere(key): columns[key] for key in columns})
            )
            tests = wider.trials([*map(elsewhere, columns), *(watch.cause for watch in new)])
            arrivals = [test.arrival() for test in tests]
            lagged = [
                at_another_lag(
                    examination, cause, each, beside[cause].lag if cause in beside else None, max_lag
                )
                for cause, each in zip(columns, arrivals, strict=False)
                if each
            ]
            # A new cause that is left out would pass for a change in the slopes of those that it moves with.
            if likely := [
                wider.target.watches[each.cause]
                for each in arrivals[len(columns) :]
                if each and each.score > PLAIN and self._around.standing(wider, each)
            ]:
                examination = self._probing(examination, likely)
        found = [each for each in examination.findings() if not is_spill(examination, each, max_lag)]
        shares = ((each, self._around.standing(examination, each)) for each in found)
        found = [each._replace(score=each.score * share) for each, share in shares if share]
        # Load bends a slope, but makes no steady link arrive at another lag.
        return examination, [*found, *filter(None, lagged)]

    def tested(self, examination: Examination, candidates: Sequence[Watch]) -> Verdict:
        target, recoveries = changes.followed(examination, examination.updated())
        source, findings = (examination, []) if recoveries else self.findings(examination, candidates)
        extremes = dict.fromkeys(self.thresholds.scores, 0.0)
        for each in findings:
            # An alert may be a real change, so it counts as no more than the score that it passed.
            test = TESTS[each.measure]
            extremes[test] = max(extremes[test], min(each.score, self.thresholds.scores[test]))
        for each in changes.proven(source, findings):
            if source.target.watches[each.cause].role == "absent" and each.cause not in {
                watch.cause for watch in target.inputs
            }:
                target, examination = target.with_watch(source.target.watches[each.cause]), source
            target = changes.opened(source, target, each, self.baseline.max_lag)
        return Verdict(
            target, observe(examination, target), recoveries, extremes, revised=examination.is_revised
        )


def has_factors(mechanism: Mechanism) -> bool:
    return any(term.kind == Kind.FACTOR for term in mechanism.terms)


def examine_targets(sweep: Sweep, names: Sequence[str]) -> list[Verdict]:
    """Hold these targets, which have mechanisms, against their history."""
    baseline, outcomes = sweep.baseline, list[Verdict]()
    for key, mechanisms in baseline.mechanisms.items():
        own = [name for name in names if baseline.targets[name].fitted == key]
        for batch in (own[at : at + TOGETHER] for at in range(0, len(own), TOGETHER)):
            levelled = sweep.levelled(key, mechanisms.transform, [mechanisms[name] for name in batch])
            examinations = [
                sweep.examination(baseline.targets[name], mechanisms[name], levelled) for name in batch
            ]
            outcomes += map(sweep.tested, examinations, sweep.candidates(examinations))
    return outcomes
