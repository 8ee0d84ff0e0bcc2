"""A target's deviation, split among the series whose own noise gave rise to it."""

from collections.abc import Collection

import networkx
import numpy as np

from tcdf.analysis import thresholds as limits
from tcdf.analysis.origins import Origins
from tcdf.mechanism.simulation import replay
from tcdf.preprocessing.arrays import Array


def attribute(
    origins: Origins, links: networkx.DiGraph, paths: dict[str, list[str]], target: str
) -> dict[str, Array]:
    """(rows,) for each origin, in the target's units. Together they are the target's deviation.

    Each gets the mean of what its noise does alone, and what it adds to all the others'. That is its Shapley
    value where origins interact in pairs. What higher interactions leave is shared out in proportion.
    """
    mechanisms, deviation = origins.question.by_target, origins.now[target]
    if target not in mechanisms:
        return {target: deviation}
    names = _chosen(origins, links, paths)
    alone = np.eye(len(names), dtype=bool)
    present = np.vstack([alone, ~alone])
    equations, noise, fixed = {}, {}, {}
    for name, cases in zip(names, present.T[:, :, None], strict=True):
        if name in mechanisms:
            held = origins.held(mechanisms[name]) | (set(mechanisms[name].causes) - set(names))
            equations[name], own = origins.now.equation(mechanisms[name], held)
            noise[name] = cases * own
        else:
            fixed[name] = origins.now.usual[name] + cases * np.nan_to_num(origins.now[name])
    only, without = np.split(replay(equations, fixed, noise)[target] - origins.now.usual[target], 2)
    parts = (only + deviation - without) / 2
    sizes = np.abs(parts) + 1e-300
    return dict(zip(names, parts + (deviation - parts.sum(0)) * sizes / sizes.sum(0), strict=True))


def _chosen(origins: Origins, links: networkx.DiGraph, paths: dict[str, list[str]]) -> Collection[str]:
    """The ancestors that are abnormal and strongly linked, with the series on their way to the target."""

    def promise(name: str) -> float:
        return np.log1p(origins.scores.get(name, 0)) - networkx.path_weight(links, paths[name], "length")

    chosen: set[str] = set()
    for name in sorted(sorted(paths), key=promise, reverse=True):
        if len(chosen) < limits.MOST_ORIGINS:
            chosen.update(paths[name])
    return sorted(chosen)
