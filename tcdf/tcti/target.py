"""Tune the links into one target, test them, and train its forecaster."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tcdf.network.weights import stream
from tcdf.preprocessing.arrays import Floats
from tcdf.tcti import models
from tcdf.tcti.covariates import Covariate, Covariates
from tcdf.tcti.forecaster import Forecaster
from tcdf.tcti.job import Job
from tcdf.tcti.links import Request
from tcdf.tcti.nested_models import HeldOut, HeldOutTest, NestedModels, TargetModels
from tcdf.tcti.records import Records
from tcdf.tcti.search import Point, Score, Trials, best, deltas_between, search
from tcdf.tcti.slices import Slices, summarise
from tcdf.tcti.splits import Rows
from tcdf.tcti.thresholds import FEWEST_ROWS


class _Optimum(NamedTuple):
    link: Request
    nested: NestedModels
    point: Point
    test: HeldOutTest


class TargetTuning:
    def __init__(self, job: Job, name: str, links: Sequence[Request], screened: Covariates) -> None:
        self.job, self.name, self.links, self.setup = job, name, links, job.setup
        self.family = models.family(self.setup.tuning.model, self.setup.device)
        known = {each.name: each for each in job.known.get(name, ()) if not job.fault(each.name)}
        found = {each.name: each for each in screened} | known
        listed = {name: Covariate(name)}
        for link in links:
            read = found.get(link.cause, Covariate(link.cause))
            first = 0 if link.same_step else min(read.first, link.lag or 1) if link.discovered else 1
            listed[link.cause] = Covariate(link.cause, first, read.curved or link.sign == 0)
        others = [found[other] for other in dict.fromkeys([*known, *found]) if other not in listed]
        self.listed = list(listed)
        """The target and its listed causes: what slices and forecasts are made of."""
        self.read = [*listed.values(), *others[: self.setup.tuning.covariates if links else 0]]
        self.certain = [link.cause for link in links if link.discovered]
        self.splits = job.rows([each.name for each in self.read])

    def tune(self, records: Records) -> None:
        if min(map(len, self.splits)) < FEWEST_ROWS:
            for link in self.links:
                records.skip(link, "gaps in the effect and its inputs leave too few rows")
            return
        optima = self._tune_links(records) if self.links else []
        records.forecasters[self.name] = self._forecaster(optima)

    @cached_property
    def slices(self) -> Slices:
        tuning, summaries = self.setup.tuning, self._summaries(self.job.values, self.splits.train)
        return Slices.fit(summaries, tuning.slices, tuning.support, stream(self.setup.seed, self.name))

    def _summaries(self, values: Floats, rows: Rows) -> np.ndarray:
        return summarise(values[[self.job.position[name] for name in self.listed]], rows, self.setup.max_lag)

    def _tune_links(self, records: Records) -> list[_Optimum]:
        shared = self._models()
        nested = {link: NestedModels(shared, self.listed.index(link.cause)) for link in self.links}
        groups = [self.links] if self.setup.tuning.per == "target" else [[link] for link in self.links]
        windows, optima = shared.inputs.widest, []
        for group in groups:
            trials = self._search({link: nested[link] for link in group})
            point = group[0].stored if group[0].stored and not trials else best(trials)
            names = {"cause": group[0].cause if len(group) == 1 else None, "effect": self.name}
            records.trials += [names | at._asdict() | score._asdict() for at, score in trials.items()]
            for link in group:
                optima.append(_Optimum(link, nested[link], point, nested[link].test(point)))
                records.links.append(self._link_record(optima[-1], len(trials)))
                records.slices += self._slice_records(optima[-1])
                windows[nested[link].cause] = nested[link].window(point.delta)
        train = self.family.trainer(shared.inputs, self.splits.untested, self.setup.tuning, self.setup.seed)
        records.read_links([each.name for each in self.read], train(windows, shared.widest))
        return optima

    def _models(self) -> TargetModels:
        inputs = self.job.inputs(self.job.values, self.read, self.certain)
        count, clock, seed = len(self.slices.centres), self.job.clock, self.setup.seed

        def held_out(rows: Rows) -> HeldOut:
            labels = self.slices.assign(self._summaries(self.job.values, rows))
            return HeldOut(self.family, inputs, rows, labels, count, clock, seed)

        parts = (held_out(self.splits.development), held_out(self.splits.test))
        return TargetModels(self.family, inputs, self.splits, parts, self.setup)

    def _search(self, nested: dict[Request, NestedModels]) -> Trials:
        """Nothing, where the links all keep one stored optimum."""
        # A window must hold the lag at which the graph's mechanism acts.
        least = max(max(each.first, link.least_delta) for link, each in nested.items())
        least, stored = min(least, self.setup.max_lag), [link.stored for link in nested]
        if len(set(stored)) == 1 and stored[0] and stored[0].delta >= least:
            return {}

        def score(point: Point) -> Score:
            scores = [each.score(point) for each in nested.values()]
            return Score(*(sum(column) / len(scores) for column in zip(*scores, strict=True)))

        tuning = self.setup.tuning
        method = tuning.search if tuning.search != "auto" else "grid" if self.family.exact else "bayes"
        random = stream(self.setup.seed, self.name, *(link.cause for link in nested))
        return search(method, score, deltas_between(least, self.setup.max_lag), tuning.budget, random)

    def _forecaster(self, optima: Sequence[_Optimum]) -> Forecaster:
        job, tuning, train = self.job, self.setup.tuning, self.splits.train
        read = [
            each._replace(first=1) if (each.name, self.name) in job.looped else each
            for each in self.read[: len(self.listed)]
        ]
        inputs = job.inputs(job.filled, read, self.certain)
        windows, trimmed = inputs.widest, np.zeros(len(self.slices.centres), np.bool_)
        for link, nested, point, test in optima:
            helps = link.discovered or nested.importance(point.delta).trim(test.kept).tcti > 0
            windows[nested.cause] = max(point.delta + 1 - inputs.first[nested.cause], 1) * helps
            if test.trimmed.p_value <= tuning.alpha:
                trimmed |= ~test.kept
        labels = self.slices.nearest(self._summaries(job.values, train))
        random = stream(self.setup.seed, self.name)
        slices = self.slices.moved_to(self._summaries(job.filled, train), labels, tuning.support, random)
        return Forecaster.train(job, self.listed, inputs, windows, self.splits, (slices, trimmed))

    def _link_record(self, optimum: _Optimum, evaluations: int) -> dict[str, Any]:
        link, _, point, test = optimum
        p_value, note = test.trimmed.p_value, ""
        ends = self.job.values[[self.job.position[name] for name in link.pair]]
        if not ends.any(1).all():
            name = link.pair[int(ends[0].any())]
            p_value, note = np.nan, f"{name}: only the clock moves it in the training rows"
        elif np.isnan(p_value):
            note = "too few test rows lie within the training data's support"
        return link.record | {
            **point._asdict(),
            "p_value": p_value,
            "significant": p_value <= self.setup.tuning.alpha,
            "deferred": test.deferred,
            "lasts": self.setup.step and self.setup.step * point.delta,
            "tcti": test.trimmed.tcti,
            "conover": test.conover,
            "evaluations": evaluations,
            "age": 0 if evaluations else link.age + 1,
            "note": note,
        }

    def _slice_records(self, optimum: _Optimum) -> list[dict[str, Any]]:
        link, nested, point, test = optimum
        columns = {
            "slice": self.slices.describe(self.listed),
            "share": test.importance.rows / len(self.splits.test),
            "importance": np.where(test.importance.rows, test.importance.means, np.nan),
            "variance": nested.importance(point.delta).variances,
            "kept": test.kept,
        }
        names = {"cause": link.cause, "effect": link.effect}
        return [names | dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
