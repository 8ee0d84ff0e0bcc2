"""Tonight's findings that only repeat another, which no one target could tell by itself."""

import networkx as nx
import numpy as np

from tcdf.drift.baseline import Baseline, Change, Edge
from tcdf.drift.sweep import has_factors
from tcdf.drift.thresholds import NEIGHBOURHOOD, THIRD


def without_echoes(baseline: Baseline) -> Baseline:
    """Tonight's changes are those that have no incident yet. The surest are taken first."""
    changes = baseline.changes()
    kept = {edge: change for edge, change in changes.items() if change.incident}
    if not (fresh := changes.keys() - kept):
        return baseline
    # From each series to those that it may follow.
    follows = nx.DiGraph()
    for effect, watch in baseline.watches():
        if watch.role != "related":
            follows.add_edges_from(
                [(effect, watch.cause), (watch.cause, effect)][: 1 + (watch.role == "pair")]
            )

    def is_loose(edge: Edge) -> bool:
        """Whether it is only of what two series have in common within a step."""
        role = baseline.targets[edge[1]].watches[edge[0]].role
        return role == "related" or (changes[edge].kind, changes[edge].after.lag) == ("appeared", 0)

    def has_hidden_factors(effect: str) -> bool:
        mechanism = baseline.mechanism(effect)
        return mechanism is not None and has_factors(mechanism)

    def is_confounded(edge: Edge, change: Change, near: dict[Edge, Change]) -> bool:
        """Whether a surer change of a link has altered what stands in for a hidden driver here.

        That may be a same-step input, or hidden factors, which take in the link's cause with its effect.
        """
        proxies = {watch.cause for watch in baseline.targets[edge[1]].inputs if not watch.lag}
        proxies |= {edge[1]} if edge[0] in proxies else set()
        in_factors = has_hidden_factors(edge[1]) and change.kind != "vanished"
        return not change.excess and any(
            effect in proxies or (in_factors and cause == edge[0])
            for (cause, effect), other in near.items()
            if other.score > change.score and other.kind != "level" and not is_loose((cause, effect))
        )

    def is_echo(edge: Edge, change: Change) -> bool:
        near = {
            each: other for each, other in kept.items() if abs(other.onset - change.onset) <= baseline.period
        }
        if is_loose(edge):
            # When a series changes, so does what it has in common with others, and what hidden factors leave.
            ends = edge if change.kind == "vanished" else edge[:1]
            anywhere = change.kind == "appeared" and has_hidden_factors(edge[1])
            return edge[::-1] in near or any(
                (anywhere or each[1] in ends) and not is_loose(each) for each in near
            )
        # While one cause acts at another lag than its mechanism has, causes that move with it make up for it.
        is_delayed = any(each[1] == edge[1] and other.kind == "lag" for each, other in near.items())
        if is_confounded(edge, change, near) or (
            is_delayed and change.kind == "strength" and not change.excess
        ):
            return True
        # Past a series that has moved, slopes bend and levels follow less than exactly.
        upstream = nx.single_source_shortest_path_length(follows, edge[1], NEIGHBOURHOOD + 1).keys() - {
            edge[1]
        }
        return change.kind in ("level", "strength") and any(
            each[1] in upstream and near[each].excess for each in near
        )

    def is_carried(effect: str, change: Change) -> bool:
        """Whether a cause's own change may have bent this slope, or carried this level along."""
        moved = {
            name: other.excess
            for (_, name), other in changes.items()
            if abs(other.onset - change.onset) <= baseline.period
        }
        carried = [
            np.fmax(abs(watch.slope), abs(watch.level_slope)) * abs(moved[watch.cause])
            for watch in baseline.targets[effect].inputs
            if watch.cause in moved
            and watch.role == "edge"
            and effect not in baseline.targets[watch.cause].watches
        ]
        if change.kind == "strength":
            return bool(np.nansum(carried))
        return change.kind == "level" and abs(change.excess) < (1 + THIRD) * np.nansum(carried)

    # A series that has doubled is worth naming, wherever that began.
    kept |= {
        edge: changes[edge]
        for edge in fresh
        if abs(changes[edge].excess) > abs(changes[edge].before.level or np.inf)
    }
    fresh = {edge for edge in fresh - kept.keys() if not is_carried(edge[1], changes[edge])}
    for edge in sorted(fresh, key=lambda edge: (is_loose(edge), -changes[edge].score, edge)):
        if not is_echo(edge, changes[edge]):
            kept[edge] = changes[edge]
    return baseline.with_changes(lambda cause, effect, _: kept.get((cause, effect)))
