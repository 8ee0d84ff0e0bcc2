"""Series that join and leave the baseline, and mechanisms due a refit. None of it raises an alert."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

import numpy as np

from tcdf.discovery.graph import Graph
from tcdf.discovery.plan import Plan
from tcdf.drift.baseline import Baseline, Target, Watch
from tcdf.drift.clock import ticks
from tcdf.drift.coherence import companions
from tcdf.drift.sweep import has_factors
from tcdf.drift.window import Window
from tcdf.mechanism.factors import Factors
from tcdf.mechanism.mechanism import Mechanism
from tcdf.mechanism.stored import Mechanisms
from tcdf.panel import Panel


def joined(baseline: Baseline, window: Window, plan: Plan, graph: Callable[[], Graph]) -> Baseline:
    """With the series that now have enough history, and tonight's edges to and from them."""
    early = np.asarray(
        window.prepared.seen[:, window.block <= window.blocks // 2].any(1) | (not baseline.members)
    )
    joining = {name for name in window.live - baseline.members.keys() if early[window.prepared.place(name)]}
    members = baseline.members | dict.fromkeys(sorted(joining), window.end)
    present = members.keys() & window.live
    bare = (present & set(plan.targets)) - baseline.targets.keys()
    if not joining and not bare:
        return baseline
    targets = {}
    watches = _watches(graph(), present)
    for name, other, correlation in companions(
        window, sorted((joining | bare) & watches.keys()), sorted(present)
    ):
        there = watches.get(other, {}).get(name)
        if (
            other not in watches[name]
            and not (there and there.lag == 0)
            and plan.knowledge.allows(other, name)
        ):
            watches[name][other] = Watch(other, "related", 0, int(np.sign(correlation)), abs(correlation))
    for effect, found in watches.items():
        old = baseline.targets.get(effect) or Target(effect, {}, int(window.edges[0]))
        new = {cause: watch for cause, watch in found.items() if effect in bare or cause in joining}
        if new:
            # A mechanism with an open change stays, and measures the newcomer as a straight line.
            targets[effect] = replace(
                old, watches=new | old.watches, fitted=old.fitted if old.is_changed else None
            )
    retired = tuple(
        (effect, watch) for effect, watch in baseline.retired if joining.isdisjoint((effect, watch.cause))
    )
    return replace(baseline.with_targets(targets), members=members, retired=retired)


def _watches(graph: Graph, present: Collection[str]) -> dict[str, dict[str, Watch]]:
    """For each target, what tonight's graph gives it to watch."""
    assert graph.mechanisms is not None
    found = {name: {name: Watch(name, "level")} for name in graph.mechanisms if name in present}
    for edge in graph.edges.itertuples():
        if edge.effect in found and edge.cause in present:
            role = "level" if edge.cause == edge.effect else "edge"
            found[edge.effect][edge.cause] = Watch(
                edge.cause, role, edge.lag, edge.sign, edge.strength, edge.slope
            )
    for effect, watches in found.items():
        mechanism = graph.mechanisms[effect]
        for cause in mechanism.causes:
            if cause in present and cause not in watches:
                watches[cause] = Watch(cause, "pair", *mechanism.effects[cause][:4])
    return found


def pruned(baseline: Baseline, window: Window, panel: Panel) -> Baseline:
    """With the series retired that have had no data for a whole window. Their edges stay on record."""
    order, seen = np.argsort(times := ticks(panel.times), kind="stable")[::-1], {}
    for name, known in zip(panel.names, ~np.isnan(panel.values), strict=True):
        if known.any():
            seen[name] = int(times[order[known[order].argmax()]])
    members = {name: max(last, seen.get(name, last)) for name, last in baseline.members.items()}
    gone = {name for name, last in members.items() if last < window.times.min()}
    retired = [
        (effect, replace(watch, change=None, history=watch.history[:0]))
        for effect, watch in baseline.watches()
        if not gone.isdisjoint((effect, watch.cause))
    ]
    targets = {name: each for name, each in baseline.targets.items() if name not in gone}
    for name, target in targets.items():
        if not gone.isdisjoint(target.watches):
            rest = target.without(*gone)
            targets[name] = rest if rest.is_changed else replace(rest, fitted=None)
    members = {name: last for name, last in members.items() if name not in gone}
    return replace(baseline, members=members, targets=targets, retired=(*baseline.retired, *retired))


def emptied(baseline: Baseline, fresh: Baseline, window: Window, targets: Collection[str]) -> Baseline:
    """`fresh`, with the targets that tonight's graph cannot replace: those short of data, or changed."""
    kept = {
        name: target
        for name, target in baseline.targets.items()
        if not window.live.issuperset(target.watches) or (name in targets and target.is_changed)
    }
    if fresh.period != baseline.period:
        kept = {name: forgetful(target) for name, target in kept.items()}
    return replace(
        fresh,
        targets=kept,
        mechanisms=baseline.mechanisms,
        members=baseline.members,
        rescalings=baseline.rescalings,
    )


def forgetful(target: Target) -> Target:
    watches = {cause: replace(watch, history=watch.history[:0]) for cause, watch in target.watches.items()}
    return replace(target, watches=watches)


def due(baseline: Baseline, window: Window) -> list[str]:
    """The targets to fit tonight: those with no mechanism and, once a window, all that have been quiet.

    A refit keeps the causes and brings the clock up to date, which the seasons would otherwise leave behind.
    """
    length = window.end - int(window.times.min())
    has_turned = (window.end - baseline.anchor) // length > (baseline.until - baseline.anchor) // length

    def is_stale(target: Target) -> bool:
        is_quiet = not target.is_changed and target.since <= window.edges[0]
        return has_turned and is_quiet and all(each.cause in window.live for each in target.inputs)

    return [
        name
        for name, target in baseline.targets.items()
        if name in window.live and (target.fitted is None or is_stale(target))
    ]


def with_mechanisms(
    baseline: Baseline, fitted: Mapping[str, Mechanism], window: Window, factors: Factors
) -> Baseline:
    """With tonight's fits, and of older ones only as much as is still in use."""
    fits = dict(baseline.mechanisms)
    if fitted:
        fits[window.end] = Mechanisms(
            {**fits.get(window.end, {}), **fitted}, window.prepared.transform, factors
        )
    kept = {}
    for key, each in fits.items():
        used = {
            name: each[name]
            for name in each
            if name in baseline.targets and baseline.targets[name].fitted == key
        }
        inputs = sorted({name for mechanism in used.values() for name in mechanism.inputs})
        is_whole = any(map(has_factors, used.values())) or len(inputs) == len(each.transform.names)
        if used:
            kept[key] = replace(
                each, by_target=used, transform=each.transform if is_whole else each.transform.select(inputs)
            )
    return replace(baseline, mechanisms=kept)
