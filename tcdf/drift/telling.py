"""Which open changes people have accepted, and which they are told of tonight."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from tcdf.drift.alerts import Incident
from tcdf.drift.baseline import Baseline, Change, Edge, accepted
from tcdf.drift.clock import tick
from tcdf.drift.decisions import Decisions
from tcdf.drift.incidents import Casework
from tcdf.drift.settings import Mute


def with_acceptances(
    casework: Casework, incidents: Sequence[Incident], decisions: Decisions, as_of: int
) -> tuple[Baseline, set[Edge]]:
    """The baseline with accepted changes as its new normal, and their edges."""
    edges = {
        edge
        for edge, change in casework.baseline.changes().items()
        if decisions.accepts(*edge, change.raised or change.onset, as_of)
    }
    baseline = _accepting(casework.baseline, edges)
    still = {change.incident for change in baseline.changes().values()}
    closed = (*baseline.settled, *(each for each in incidents if each.id not in still))
    settled = tuple(each for each in closed if tick(each.onset) >= casework.window.edges[0])
    return replace(baseline, settled=settled), edges


def announced(
    casework: Casework, earlier: Sequence[Incident], mutes: Sequence[Mute], told: Collection[Edge], as_of: int
) -> tuple[Baseline, dict[str, Incident]]:
    """The baseline with an incident for each change and a mark on those that are news; and the incidents."""
    ids, incidents = casework.gathered([*earlier, *casework.baseline.settled])
    baseline = _accepting(
        casework.baseline, {edge for edge in ids if incidents[ids[edge]] in casework.baseline.settled}
    )

    def announce(cause: str, effect: str, change: Change) -> Change:
        incident, raised = incidents[change.incident or ids[cause, effect]], change.raised
        directed = baseline.targets[effect].watches[cause].is_directed
        is_muted = any(mute.covers(cause, effect, incident.id, directed=directed) for mute in mutes)
        if raised is None and not is_muted and (cause, effect) not in told:
            # Later evidence of an incident is no news.
            raised = as_of if change.incident or incident.raised is None else tick(incident.raised)
        return replace(change, raised=raised, incident=incident.id)

    return baseline.with_changes(announce), incidents


def _accepting(baseline: Baseline, edges: Collection[Edge]) -> Baseline:
    for cause, effect in sorted(edges):
        baseline = baseline.with_targets({effect: accepted(baseline.targets[effect], cause)})
    return baseline
