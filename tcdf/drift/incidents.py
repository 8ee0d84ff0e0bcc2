"""Open changes gathered into incidents, and turned into ranked alerts."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import networkx as nx
import numpy as np

from tcdf.drift.alerts import Alert, Evidence, Incident, incident_id, summarised
from tcdf.drift.baseline import Baseline, Change, Edge
from tcdf.drift.clock import Time, spoken, tick, time_of
from tcdf.drift.costs import costs_of
from tcdf.drift.sentences import clause
from tcdf.drift.thresholds import BLOCKS, LASTING, NEIGHBOURHOOD, THIRD
from tcdf.drift.window import Window


@dataclass(frozen=True, eq=False)
class Casework:
    baseline: Baseline
    window: Window
    events: Collection[str]
    zone: str

    @cached_property
    def _drives(self) -> nx.DiGraph:
        graph = nx.DiGraph(
            (watch.cause, effect) for effect, watch in self.baseline.watches() if watch.role == "edge"
        )
        graph.add_nodes_from([*self.baseline.members, *self.baseline.targets])
        return graph

    @cached_property
    def _related(self) -> nx.Graph:
        return nx.Graph((watch.cause, effect) for effect, watch in self.baseline.watches())

    def _time(self, count: int) -> Time:
        return time_of(count, self.baseline.step is not None)

    def _is_near(
        self, edge: Edge, onset: int, series: Iterable[str], other: int, *, told: bool = False
    ) -> bool:
        """A common onset, to within what the tests can date, and a common place.

        What joins an incident that was `told` on an earlier night is never sent, so it must be surer.
        """
        if abs(onset - other) > self.baseline.period * LASTING // BLOCKS:
            return False
        watch = self.baseline.targets[edge[1]].watches[edge[0]]
        assert watch.change
        # Slopes and levels give way around a change. A link that comes, goes or turns is a change itself.
        gives_way = watch.change.kind in ("level", "strength")
        is_together = abs(onset - other) <= self.baseline.period // BLOCKS
        if told and not gives_way and (watch.lag or watch.change.after.lag):
            return not set(edge).isdisjoint(series)
        reach = NEIGHBOURHOOD * (is_together + gives_way)
        near = nx.multi_source_dijkstra_path_length(self._related, set(edge), reach)
        return not near.keys().isdisjoint(series)

    def gathered(self, known: Sequence[Incident]) -> tuple[dict[Edge, str], dict[str, Incident]]:
        """The incident of each change that had none, and every incident by its id."""
        changes, incidents = self.baseline.changes(), {each.id: each for each in known}
        fresh, groups, ids = (
            [edge for edge in changes if not changes[edge].incident],
            nx.utils.UnionFind(),
            dict[Edge, str](),
        )
        surest = {each.incident: each.score for each in sorted(changes.values(), key=lambda each: each.score)}
        for edge in fresh:
            for old in known:
                # A change that is several times as sure as all of an incident is no aftershock of it.
                is_lesser = surest.get(old.id, math.inf) > THIRD * changes[edge].score
                if is_lesser and self._is_near(
                    edge, changes[edge].onset, old.series, tick(old.onset), told=True
                ):
                    ids.setdefault(edge, old.id)
        fresh = [edge for edge in fresh if edge not in ids]
        for at, edge in enumerate(fresh):
            near = (
                other
                for other in fresh[:at]
                if self._is_near(edge, changes[edge].onset, other, changes[other].onset)
            )
            groups.union(edge, *near)
        for edges in map(sorted, groups.to_sets()):
            incident = self._opened({edge: changes[edge] for edge in edges})
            incidents[incident.id] = incident
            ids |= dict.fromkeys(edges, incident.id)
        return ids, incidents

    def _opened(self, changes: Mapping[Edge, Change]) -> Incident:
        def suspicion(name: str) -> tuple[int, bool, int, float]:
            """The series that most changes name; of equals an effect, and the one furthest upstream."""
            own = [change.score for edge, change in changes.items() if name in edge]
            below = len(nx.descendants(self._drives, name) & {effect for _, effect in changes})
            return len(own), any(effect == name for _, effect in changes), below, max(own)

        origin = max(sorted({name for edge in changes for name in edge}), key=suspicion)
        onset = max(
            (change for edge, change in changes.items() if origin in edge), key=lambda each: each.score
        ).onset
        time = self._time(onset)
        return Incident(
            incident_id(origin, time),
            origin,
            time,
            None,
            "",
            (origin,),
            self._events(onset),
            costs_of(self.baseline, self.window, changes),
        )

    def _events(self, onset: int) -> tuple[str, ...]:
        """Those that begin within two blocks of an onset, which is as closely as it is dated."""
        near = np.abs(self.window.times - onset) <= 2 * self.baseline.period // BLOCKS
        known = [name for name in self.events if name in self.window.prepared.names]
        return tuple(
            name
            for name in known
            if (np.diff(np.nan_to_num(self.window.values_of(name)), prepend=0)[near] > 0).any()
        )

    def published(self, incidents: Mapping[str, Incident]) -> tuple[tuple[Alert, ...], tuple[Incident, ...]]:
        """The open alerts and incidents, in order of rank."""
        members: dict[str, list[Alert]] = {}
        for (cause, effect), change in self.baseline.changes().items():
            members.setdefault(change.incident, []).append(self._alert(cause, effect, change))
        alerts: list[Alert] = []
        found = []
        for key in sorted(members, key=lambda key: (-sum(map(_weight, members[key])), key)):
            incident = incidents[key]
            own = sorted(
                members[key],
                key=lambda each: (
                    incident.origin not in (each.cause, each.effect),
                    -_weight(each),
                    each.cause,
                    each.effect,
                ),
            )
            group = len(alerts) + 1
            alerts += [replace(each, rank=rank, group=group) for rank, each in enumerate(own, group)]
            found.append(summarised(incident, own, self.zone))
        return tuple(alerts), tuple(found)

    def _alert(self, cause: str, effect: str, change: Change) -> Alert:
        directed, onset = self.baseline.targets[effect].watches[cause].is_directed, self._time(change.onset)
        words = clause(change, cause, effect, self.baseline.step, directed=directed)
        return Alert(
            change.kind,
            cause,
            effect,
            change.before,
            change.after,
            onset,
            Evidence(
                round(change.score, 1), float(f"{math.erfc(change.score / math.sqrt(2)):.2g}"), change.rows
            ),
            f"{words}, since about {spoken(onset, self.zone)}.",
            tuple(nx.single_source_shortest_path_length(self._drives, effect))[1:],
            None if change.raised is None else self._time(change.raised),
            incident=change.incident,
            directed=directed,
        )


def _weight(alert: Alert) -> float:
    """Surer changes with more downstream come first."""
    return math.log2(2 + alert.evidence.score) * math.log2(2 + len(alert.downstream))
