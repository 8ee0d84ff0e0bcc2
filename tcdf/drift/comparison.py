"""Compare one window with the baseline: the drift step of a night."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tcdf.discovery.cores import on_cores
from tcdf.discovery.graph import Graph
from tcdf.discovery.pipeline import find_graph
from tcdf.discovery.plan import Plan
from tcdf.drift import collection, membership, tables
from tcdf.drift.alerts import Incident
from tcdf.drift.baseline import Baseline, Edge
from tcdf.drift.calibration import dispersions
from tcdf.drift.clock import Time, tick, time_of
from tcdf.drift.decisions import Decisions
from tcdf.drift.echoes import without_echoes
from tcdf.drift.incidents import Casework
from tcdf.drift.notices import Notice, Provenance, data_notices, left_out, reshapes, worth_telling
from tcdf.drift.refits import fit_targets
from tcdf.drift.result import Drift
from tcdf.drift.settings import DriftSettings
from tcdf.drift.stored import State
from tcdf.drift.sweep import Sweep, Verdict, examine_targets
from tcdf.drift.telling import announced, with_acceptances
from tcdf.drift.thresholds import FEWEST_PERIODS, MEMORY, SCREEN_REACH, SHARES, Thresholds
from tcdf.drift.window import Window, end_of, period_for, step_ticks
from tcdf.panel import Panel

Work = Callable[[Sweep, Sequence[str]], list[Verdict]]
SweepFan = Callable[[Work, Sweep, Sequence[str]], Iterable[list[Verdict]]]
"""Calls `work(sweep, batch)` for batches that cover the targets, anywhere and in any order."""


@dataclass(frozen=True)
class Context:
    """Everything that bears on a night, besides its data and the night before."""

    as_of: Time | None = None
    """By default the window's end."""
    settings: DriftSettings = field(default_factory=DriftSettings)
    decisions: Decisions = field(default_factory=Decisions)
    setup: Provenance = field(default_factory=Provenance)
    told: Collection[Edge] = ()
    """Edges whose change a later night has already told of, when a missed night is filled in."""
    zone: str = "UTC"
    """Of the settings' mutes, and of times in sentences."""
    fan: SweepFan = on_cores


def compare(panel: Panel, plan: Plan, graph: Graph | None, previous: Drift | None, context: Context) -> Drift:
    """`plan` and `graph` are this window's. Most nights need no graph, so it is found only if one does."""
    return _Night(panel, plan, graph, previous, context).result()


class _Night:
    def __init__(
        self, panel: Panel, plan: Plan, graph: Graph | None, previous: Drift | None, context: Context
    ) -> None:
        self.panel, self.plan, self.previous, self.context = panel, plan, previous, context
        self._given, end = graph, end_of(panel)
        self.as_of = end if context.as_of is None else tick(context.as_of)
        self.decisions = context.decisions.muting(
            [mute.in_zone(context.zone) for mute in context.settings.mute]
        )
        self.before = previous.state.baseline if previous and previous.step == plan.step else None
        self.fresh = Baseline(
            self.as_of, plan.step, panel.times.nunique(), end, period_for(panel), plan.max_lag, end
        )
        self.config = context.setup.notices(previous.state.setup) if previous else []
        self.data: list[Notice] = []
        self.outcomes: dict[str, Verdict] = {}
        self.recoveries: dict[Edge, int] = {}
        self.settled: set[Edge] = set()
        self.baseline = self.before or self.fresh
        if not self.baseline.period:
            # Format 1 had no periods.
            self.baseline = replace(self.baseline, anchor=end, period=self.fresh.period, until=end)
        self.window = Window.of(
            plan.prepared, self.baseline.anchor, self.baseline.period, self.decisions.periods()
        )

    @cached_property
    def graph(self) -> Graph:
        return self._given or find_graph(self.plan)

    def result(self) -> Drift:
        reason = self._outgrown() if self.previous else None
        if self.previous and self.before:
            self.baseline, self.settled = with_acceptances(
                self._casework(), self.previous.incidents, self.decisions, self.as_of
            )
            self.baseline = membership.pruned(self.baseline, self.window, self.panel)
        if self.before and not reason:
            reason = self._examine()
        if reason:
            self.window = Window.of(
                self.window.prepared, self.fresh.anchor, self.fresh.period, self.decisions.periods()
            )
            self.baseline = membership.emptied(self.baseline, self.fresh, self.window, set(self.plan.targets))
            self.config.append(
                Notice("baseline", "baseline", f"The baseline was made anew, because {reason}.")
            )
        self._fit()
        earlier = self.previous.incidents if self.previous and self.before else ()
        mutes = self.decisions.mutes_at(self.as_of)
        self.baseline, incidents = announced(self._casework(), earlier, mutes, self.context.told, self.as_of)
        return self._published(incidents)

    def _outgrown(self) -> str | None:
        """Why the baseline no longer describes windows like this one, if it does not."""
        if self.before is None:
            return "the data's step has changed"
        if any(map(reshapes, self.config)):
            return "a setting that shapes the graph has changed"
        if self.fresh.steps >= 1.5 * self.before.steps:
            return "there is now much more history in the window"
        return None

    def _swept(self, work: Work, names: Sequence[str], *, with_graph: bool) -> dict[str, Verdict]:
        if not names:
            return {}
        baseline = self.baseline
        histories = [watch.history for target in baseline.targets.values() for watch in target.inputs]
        counts = dict.fromkeys(SHARES, len(histories)) | dict.fromkeys(
            ["level", "presence"], len(baseline.targets)
        )
        counts["arrival"] = len(baseline.targets) * len(baseline.members) * (baseline.max_lag + 1)
        thresholds = Thresholds.calibrated(
            self.context.settings, counts, baseline.extremes, dispersions(histories)
        )
        tonight = self.graph.mechanisms if with_graph else None
        sweep = Sweep(self.window, baseline, tonight, self.plan.knowledge, thresholds)
        batches = self.context.fan(work, sweep, sorted(names))
        return dict(sorted((each.target.name, each) for batch in batches for each in batch))

    def _examine(self) -> str | None:
        """Test every target that can be. Returns a reason to make the baseline anew, if there is one."""
        self.baseline, self.window, self.data = collection.reviewed(
            self.baseline, self.window, self.context.zone
        )
        baseline = self.baseline
        names = [name for name in self.window.live & baseline.targets.keys() if baseline.mechanism(name)]
        missed = self.window.blocks - self.window.block_at(baseline.until) > SCREEN_REACH
        outcomes = self._swept(examine_targets, names if self._is_long_enough else [], with_graph=missed)
        # Without a link that was accepted as gone, the others' past looks different under any set-up.
        accepted = {effect for _, effect in self.settled}
        if self.config and any(outcomes[name].revised for name in outcomes.keys() - accepted):
            return "the new set-up sees the same past differently"
        extremes = {
            test: (*baseline.extremes.get(test, ()), max(each.extremes[test] for each in outcomes.values()))[
                -MEMORY:
            ]
            for test in (SHARES if outcomes else ())
        }
        baseline = replace(baseline, extremes={**baseline.extremes, **extremes})
        self.baseline = without_echoes(
            baseline.with_targets({name: each.target for name, each in outcomes.items()})
        )
        self.outcomes = outcomes
        self.recoveries = {
            (cause, name): time for name, each in outcomes.items() for cause, time in each.recoveries.items()
        }
        return "that was asked for" if self.decisions.rebuilds_between(baseline.made, self.as_of) else None

    @property
    def _is_long_enough(self) -> bool:
        return len(self.window.periods) > FEWEST_PERIODS

    def _fit(self) -> None:
        self.baseline = membership.joined(self.baseline, self.window, self.plan, lambda: self.graph)
        outcomes = self._swept(
            fit_targets,
            membership.due(self.baseline, self.window) if self._is_long_enough else [],
            with_graph=True,
        )
        self.outcomes |= outcomes
        baseline = self.baseline.with_targets({name: each.target for name, each in outcomes.items()})
        fitted = {name: each.mechanism for name, each in outcomes.items() if each.mechanism}
        self.baseline = replace(
            membership.with_mechanisms(baseline, fitted, self.window, self.plan.factors),
            until=self.window.end,
            copies=tuple(each.series for each in self.plan.copies),
        )

    def _casework(self) -> Casework:
        return Casework(self.baseline, self.window, self.plan.settings.events, self.context.zone)

    def _untested(self) -> dict[str, str]:
        if not self._is_long_enough:
            steps = (FEWEST_PERIODS + 1) * self.window.period // step_ticks(self.panel)
            return dict.fromkeys(self.baseline.members, f"the window needs {steps} steps")
        missing = (name for name in self.baseline.members if name not in self.window.live)
        return {
            name: self.plan.set_aside.get(name, "no recent data, or always the same value")
            for name in missing
        }

    def _published(self, known: dict[str, Incident]) -> Drift:
        baseline, previous, dated = self.baseline, self.previous, self.panel.times.dtype.kind == "M"
        as_of, untested = time_of(self.as_of, dated), self._untested()
        still, incidents = self._casework().published(known)
        were = {(alert.cause, alert.effect): alert for alert in previous.open} if previous else {}
        members = previous.series if previous else tuple(baseline.members)
        observations = [each.observation for name, each in self.outcomes.items() if name in baseline.targets]
        links = tables.links_table(observations)
        data = data_notices(
            previous.untested if previous else {}, untested, set(members) - baseline.members.keys()
        )
        return Drift(
            as_of=as_of,
            alerts=tuple(alert for alert in still if alert.raised == as_of),
            open=still,
            incidents=incidents,
            zone=self.context.zone,
            reverted=tuple(
                replace(alert, recovered=time_of(self.recoveries[edge], dated))
                for edge, alert in were.items()
                if edge in self.recoveries and alert.raised is not None
            ),
            accepted=tuple(alert for edge, alert in were.items() if edge in self.settled),
            data=(*(() if previous else left_out(self.plan.set_aside)), *data, *self.data),
            config=worth_telling(self.config),
            joined=tuple(sorted(baseline.members.keys() - members)),
            untested=untested,
            watched=int(np.sum(links["watched"] & (links["role"] != "level"))),
            baseline=tables.baseline_table(baseline, baseline.members.keys() - untested.keys()),
            links=links,
            trace=tables.trace_table(
                observations, links, previous.trace if previous and self.before else None
            ),
            state=State(baseline, self.context.setup),
        )
