"""A lasting change carried through the graph, as a table that says where it is in doubt."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from tcdf.intervention.changes import amounts
from tcdf.intervention.moved import Moved
from tcdf.intervention.scenario import SETTLED, Scenario
from tcdf.mechanism.simulation import links_of
from tcdf.mechanism.stored import Mechanisms
from tcdf.preprocessing.arrays import Array
from tcdf.wording import listed, number_text, path_text


def what_if(
    mechanisms: Mechanisms,
    changes: Mapping[str, str | float],
    unusable: Mapping[str, str],
    confounded: Collection[tuple[str, str]],
) -> Moved:
    """`unusable` says why some series cannot be changed. No change crosses a `confounded` pair."""
    ranges = {
        name: span
        for each in mechanisms.values()
        for name, span in zip(each.inputs, each.ranges.T, strict=True)
    }
    levels = {name: level for name, (_, level, _) in ranges.items()}
    given = amounts(changes, levels, unusable)
    links, directed = links_of(mechanisms.values()), links_of(mechanisms.values(), undirected=False)
    for each in (links, directed):
        each.remove_edges_from([*confounded, *(pair[::-1] for pair in confounded)])
        each.remove_edges_from([edge for edge in each.edges if edge[1] in given])
    scenario, sure = (Scenario(mechanisms, each, given, levels, confounded) for each in (links, directed))
    outside = [
        name
        for name in scenario.paths
        if not ranges[name][0] <= levels[name] + scenario.lasting[name][0] <= ranges[name][2]
    ]
    table = pd.DataFrame([_row(name, scenario, sure, outside, ranges) for name in scenario.paths])
    order = np.lexsort((table["series"], -table["share"].abs().fillna(0), ~table["series"].isin(list(given))))
    return Moved.of(table.iloc[order].reset_index(drop=True), scenario.course)


def _row(
    name: str,
    scenario: Scenario,
    sure: Scenario,
    outside: Collection[str],
    ranges: Mapping[str, Array],
) -> dict[str, object]:
    (change, low, high), (lowest, level, highest) = scenario.lasting[name], ranges[name]
    upstream, notes = scenario.upstream(name), []
    if loop := sorted(upstream & scenario.unstable):
        notes.append(f"never settles: an unstable loop runs through {listed(loop, 3)}")
    elif name in outside:
        notes.append(f"leaves the range of the data, {number_text(lowest)} to {number_text(highest)}")
    elif beyond := sorted(upstream.intersection(outside)):
        notes.append(f"rests on {listed(beyond, 3)} leaving the range of the data")
    if np.isinf(high):
        notes.append("may never settle: a loop on the way is close to unstable")
    doubtful = {
        " – ".join(sorted(edge))
        for edge in scenario.links.subgraph(upstream).edges
        if not sure.links.has_edge(*edge)
    }
    if doubtful:
        # The interval must also hold if no change crosses these pairs.
        without = sure.lasting.get(name, np.zeros(3))
        low, high = np.minimum(low, without[1]), np.maximum(high, without[2])
        if not abs(without[0] - change) <= SETTLED * abs(change):
            notes.append(f"rests on the undirected pair {listed(sorted(doubtful), 3)}")
    if others := sorted(scenario.uncrossed(name)):
        notes.append(f"may also move {listed(others, 3)}, across an undirected pair")
    return {
        "series": name,
        "change": change,
        "low": low,
        "high": high,
        "usual": level,
        "share": change / level if level > 0 and lowest >= 0 else np.nan,
        "settles": np.nan if loop else scenario.settles[name],
        "path": path_text(scenario.paths[name]),
        "note": ", and ".join(notes),
    }
