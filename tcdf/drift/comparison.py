"""Compare one window with the baseline: the drift step of a night."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from tcdf.discovery.graph import Graph
from tcdf.discovery.knowledge import Knowledge, with_events
from tcdf.discovery.settings import DiscoverySettings
from tcdf.drift.alerts import open_alerts, ranked
from tcdf.drift.baseline import Baseline, accepted
from tcdf.drift.clock import Time, tick, time_of
from tcdf.drift.decisions import Decisions
from tcdf.drift.evidence import SHORTEST
from tcdf.drift.mechanism import Term
from tcdf.drift.membership import emptied, joined, pruned
from tcdf.drift.notices import Notice, Setup, data_notices, left_out, reshapes, worth_telling
from tcdf.drift.observation import observe
from tcdf.drift.result import Drift, State
from tcdf.drift.settings import DriftSettings
from tcdf.drift.signals import Signals, block_steps
from tcdf.drift.sweep import swept
from tcdf.panel import Panel

Edge = tuple[str, str]


@dataclass(frozen=True)
class Context:
    """Everything that bears on a night, besides its data and the night before."""

    as_of: Time | None = None
    """By default the window's end."""
    settings: DriftSettings = field(default_factory=DriftSettings)
    discovery: DiscoverySettings = field(default_factory=lambda: DiscoverySettings.of({}))
    decisions: Decisions = field(default_factory=Decisions)
    setup: Setup = field(default_factory=Setup)
    told: Collection[Edge] = ()
    """Edges whose change a later night has already told of, when a missed night is filled in."""
    zone: str = "UTC"
    """Of the settings' mutes."""


def compare(panel: Panel, graph: Graph, previous: Drift | None, context: Context) -> Drift:
    """`graph` is this window's. It seeds the baseline, and proposes curved and slow arrivals."""
    panel = with_events(panel, context.discovery.events)
    knowledge = Knowledge.resolve(context.discovery, panel.names)
    decisions = context.decisions.muting([mute.in_zone(context.zone) for mute in context.settings.mute])
    notices = context.setup.notices(previous.state.setup) if previous else []
    before = previous.state.baseline if previous and previous.state.baseline.step == graph.step else None
    reason = _outgrown(before, panel, notices) if previous else None
    healthy = panel.select(sorted(set(panel.names) - graph.set_aside.keys()))
    steps = before.block_steps if before and not reason else block_steps(panel)
    signals = Signals(healthy, steps, decisions.periods())
    as_of = signals.end if context.as_of is None else tick(context.as_of)

    baseline = fresh = Baseline(as_of, graph.step, steps, signals.blocks, graph.max_lag)
    settled: set[Edge] = set()
    if before:
        baseline, settled = _with_acceptances(before, decisions, as_of)
        baseline = pruned(baseline, signals, panel, knowledge)
    if before and not reason:
        after = swept(baseline, signals, graph, knowledge, context.settings)
        onsets = [onset for *_, onset in _changes(after) - _changes(baseline)]
        if notices and min(onsets, default=as_of) < signals.edges[signals.blocks // 2]:
            reason = "the new set-up sees the same past differently"
        else:
            baseline, reason = after, "that was asked for" * decisions.rebuilds_between(before.made, as_of)
    if reason:
        baseline = emptied(baseline, fresh, signals, knowledge)
        notices.append(Notice("baseline", "baseline", f"The baseline was made anew, because {reason}."))
    baseline = _announced(joined(baseline, signals, graph, knowledge), decisions, context.told, as_of)
    night = time_of(as_of, dated=panel.times.dtype.kind == "M")
    untested = _untested(baseline, signals, graph)
    drift = _result(previous, State(baseline, context.setup), signals, night, settled, untested, notices)
    return drift if previous else replace(drift, data=(*left_out(graph.set_aside), *drift.data))


def _outgrown(baseline: Baseline | None, panel: Panel, notices: list[Notice]) -> str | None:
    """Why the baseline no longer describes windows like this one, if it does not."""
    if baseline is None:
        return "the data's step has changed"
    if any(map(reshapes, notices)):
        return "a setting that shapes the graph has changed"
    if panel.times.nunique() >= 1.5 * baseline.blocks * baseline.block_steps:
        return "there is now much more history in the window"
    return None


def _untested(baseline: Baseline, signals: Signals, graph: Graph) -> dict[str, str]:
    if signals.blocks < 2 * SHORTEST:
        return dict.fromkeys(baseline.members, f"the window needs {2 * SHORTEST * signals.steps} steps")
    missing = (name for name in baseline.members if name not in signals.live)
    return {name: graph.set_aside.get(name, "no recent data") for name in missing}


def _changes(baseline: Baseline) -> set[tuple[str, str, int]]:
    return {(cause, effect, term.change.onset) for cause, effect, term in baseline.terms() if term.change}


def _with_acceptances(baseline: Baseline, decisions: Decisions, as_of: int) -> tuple[Baseline, set[Edge]]:
    settled = {
        (cause, effect)
        for cause, effect, term in baseline.terms()
        if term.change and decisions.accepts(cause, effect, term.change.raised or term.change.onset, as_of)
    }

    def settle(effect: str, term: Term) -> Term:
        return accepted(term, baseline.members[effect]) if (term.shape.cause, effect) in settled else term

    return baseline.with_changes(settle), settled


def _announced(baseline: Baseline, decisions: Decisions, told: Collection[Edge], as_of: int) -> Baseline:
    def announce(effect: str, term: Term) -> Term:
        assert term.change
        cause = term.shape.cause
        if (
            term.change.raised is not None
            or (cause, effect) in told
            or decisions.is_muted(cause, effect, as_of)
        ):
            return term
        return replace(term, change=replace(term.change, raised=as_of))

    return baseline.with_changes(announce)


def _result(
    previous: Drift | None,
    state: State,
    signals: Signals,
    as_of: Time,
    settled: set[Edge],
    untested: dict[str, str],
    notices: list[Notice],
) -> Drift:
    baseline = state.baseline
    still = open_alerts(baseline, not isinstance(as_of, int))
    were = {(alert.cause, alert.effect): alert for alert in previous.open} if previous else {}
    closed = were.keys() - settled - {(alert.cause, alert.effect) for alert in still}
    members = previous.state.baseline.members.keys() if previous else baseline.members.keys()
    tested = signals.live & baseline.members.keys()
    same_step = previous and previous.state.baseline.step == baseline.step
    links, trace = observe(baseline, signals, previous.trace if previous and same_step else None)
    return Drift(
        as_of=as_of,
        alerts=tuple(ranked(alert for alert in still if alert.raised == as_of)),
        open=tuple(still),
        reverted=tuple(
            were[edge]
            for edge in were
            if edge in closed and same_step and set(edge) <= tested and were[edge].raised
        ),
        accepted=tuple(were[edge] for edge in were if edge in settled),
        data=tuple(
            data_notices(previous.untested if previous else {}, untested, members - baseline.members.keys())
        ),
        config=worth_telling(notices),
        joined=tuple(name for name in baseline.members if name not in members),
        untested=untested,
        watched=int(links["baseline"].notna().sum()),
        baseline=baseline.table(tested),
        links=links,
        trace=trace,
        state=state,
    )
