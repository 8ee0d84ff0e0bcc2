"""Where `graph.plot()` puts each series: in columns from causes to effects, or on a ring."""

from collections.abc import Mapping
from itertools import groupby

import networkx
import numpy as np
import pandas as pd

from tcdf.discovery.labels import Label
from tcdf.preprocessing.arrays import Array

# Even the least is enough to keep two opposite arrows apart.
_BENDS = (0.08, 0.14, -0.14, 0.2, -0.2, 0.3, -0.3, 0.4, -0.4)


def columns(edges: pd.DataFrame, pairs: pd.DataFrame) -> dict[str, tuple[float, float]]:
    """(column, height from 0 to 1): causes left of their effects, and near the height of their causes."""
    forward = networkx.DiGraph()
    forward.add_nodes_from([*edges["cause"], *edges["effect"], *pairs["first"], *pairs["second"]])
    for edge in edges.sort_values("strength", ascending=False).itertuples():
        # The weakest edge of a loop is the one that points back.
        if not networkx.has_path(forward, edge.effect, edge.cause):
            forward.add_edge(edge.cause, edge.effect)
    # A pair's two series stand in different columns too, so that its line passes no third.
    for ends in pairs[["first", "second"]].to_numpy():
        first, second = sorted(ends, key=forward.degree, reverse=True)
        if not networkx.has_path(forward, second, first):
            forward.add_edge(first, second)
    places: dict[str, tuple[float, float]] = {}
    depths = {
        name: at for at, names in enumerate(networkx.topological_generations(forward)) for name in names
    }
    # A series with no cause stands just before its first effect.
    depths |= {
        name: min(map(depths.__getitem__, forward[name]), default=1) - 1
        for name in forward
        if not forward.pred[name]
    }
    for column in sorted(set(depths.values())):
        names = [name for name in depths if depths[name] == column]
        names.sort(
            key=lambda name: (np.mean([places[cause][1] for cause in forward.pred[name]] or [0.5]), name)
        )
        places |= {
            name: (column, (row + 0.3 + 0.2 * (column % 3)) / len(names)) for row, name in enumerate(names)
        }
    return places


def bend(ends: Array, others: Array, halves: Array) -> float:
    """The least bend, as a share of its length, with which an arrow clears the boxes at the other places.

    `ends` is (2, 2) and `others` (places, 2). `halves` is each of their boxes' half width and half height.
    """
    along = np.linspace(0, 1, 50)[:, None]

    def hits(share: float) -> int:
        curve = on_arc(ends, share, along)
        return int((np.abs(curve[:, None] - others) < halves).all(2).sum())

    return min(_BENDS, key=hits)


def on_arc(ends: Array, share: float, along: Array | float) -> Array:
    """The point so far along matplotlib's arc3, a quadratic curve that bends to its right."""
    first, last = ends
    return first + along * (last - first) + 2 * along * (1 - along) * share * (last - first)[::-1] * [1, -1]


def ring(edges: pd.DataFrame, labels: Mapping[str, Label]) -> dict[str, float]:
    """Each series' angle in radians. A service's series stand together, and linked ones near each other."""
    unit = {name: label.service or name for name, label in labels.items()}
    links = networkx.Graph()
    links.add_nodes_from(unit.values())
    links.add_edges_from(zip(edges["cause"].map(unit), edges["effect"].map(unit), strict=True))
    order = {name: place for place, name in enumerate(networkx.dfs_preorder_nodes(links))}
    slots: list[str | None] = []
    ordered = sorted(labels, key=lambda name: (order[unit[name]], name))
    for service, names in groupby(ordered, lambda name: labels[name].service):
        slots += [*names, *[None] * bool(service)]  # A gap follows each service.
    return {name: 2 * np.pi * place / len(slots) for place, name in enumerate(slots) if name is not None}
