"""Changes carried through a whole graph of equations, loops included."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

import networkx
import numpy as np

from tcdf.mechanism.equation import Equation
from tcdf.mechanism.mechanism import Mechanism
from tcdf.preprocessing.arrays import Array, Flags

# A loop has settled once a sweep moves no series by more than this share of the largest change.
TOLERANCE = 1e-4
# A loop with a gain of 0.9 needs 110 sweeps.
MOST_SWEEPS, FEW_SWEEPS = 150, 2
# The bounds of Aitken's relaxation. It stays positive, so that it cannot settle on an unstable balance.
LEAST_RELAXATION, MOST_RELAXATION = 0.05, 5.0


class Outcome(NamedTuple):
    values: dict[str, Array]
    """(cases, rows) for each series that was reached, in its units."""
    unsettled: dict[str, Flags]
    """(cases,) for each series in a loop: the cases in which the loop found no balance."""


def links_of(mechanisms: Iterable[Mechanism], *, undirected: bool = True) -> networkx.DiGraph:
    """An edge from each cause to its target, with its `lag`, and a `length` that is short if it is strong."""
    links = networkx.DiGraph()
    for mechanism in mechanisms:
        links.add_node(mechanism.target)
        for cause in mechanism.causes:
            if (effect := mechanism.effects.get(cause)) and (undirected or cause not in mechanism.undirected):
                length = -np.log(np.clip(effect.strength, 1e-3, 0.99))
                links.add_edge(cause, mechanism.target, lag=effect.lag, length=length)
    return links


def strongest_paths(links: networkx.DiGraph, sources: Collection[str]) -> dict[str, list[str]]:
    """For each series that the sources reach, the path to it with the largest product of strengths."""
    known = sorted(source for source in sources if source in links)
    paths = networkx.multi_source_dijkstra_path(links, known, weight="length") if known else {}
    return {source: [source] for source in sources} | paths


def simulate(
    equations: Mapping[str, Equation],
    fixed: Mapping[str, Array],
    noise: Mapping[str, Array] | None = None,
    coefficients: Mapping[str, Array] | None = None,
    sweeps: int = MOST_SWEEPS,
) -> Outcome:
    """Solve the equations, causes first, with the `fixed` series held at their (cases, rows) values."""
    links = networkx.DiGraph()
    links.add_nodes_from(sorted(equations.keys() - fixed.keys()))
    links.add_edges_from([(one, name) for name in links for one in equations[name].causes if one in links])
    values, blocks = dict(fixed), networkx.condensation(links)
    unsettled: dict[str, Flags] = {}

    def solve(name: str) -> Array:
        causes = {cause: values[cause] for cause in equations[name].causes if cause in values}
        return equations[name].solve(causes, (noise or {}).get(name, 0.0), (coefficients or {}).get(name))

    for block in networkx.topological_sort(blocks):
        names = sorted(blocks.nodes[block]["members"])
        if len(names) == 1:
            values[names[0]] = solve(names[0])
        else:
            unsettled |= dict.fromkeys(
                names, _settle({name: equations[name] for name in names}, values, solve, sweeps)
            )
    return Outcome(values, unsettled)


def replay(
    equations: Mapping[str, Equation], fixed: Mapping[str, Array], noise: Mapping[str, Array]
) -> dict[str, Array]:
    """Rows that happened, under other noise. They did not run away, so a loop that does is fitted wrongly.

    A change then goes round the loops only a few times.
    """
    outcome = simulate(equations, fixed, noise)
    for name, unsettled in outcome.unsettled.items():
        stopped = np.isin(outcome.values[name], [bound for bound in equations[name].bounds if bound])
        if unsettled.any() or stopped.any():
            return simulate(equations, fixed, noise, sweeps=FEW_SWEEPS).values
    return outcome.values


def _settle(
    loop: Mapping[str, Equation], values: dict[str, Array], solve: Callable[[str], Array], sweeps: int
) -> Flags:
    """Gauss-Seidel sweeps over a loop, in place. Returns the (cases,) that did not settle."""
    baseline = np.array([each.baseline[:1] for each in loop.values()])
    widths = np.array([np.ptp(each.mechanism.ranges[:, 0]) or 1 for each in loop.values()])[:, None, None]
    most = MOST_RELAXATION if next(iter(loop.values())).lasting else 1
    state, last, relaxation = np.zeros(baseline.shape), None, np.ones((1, 1))
    for _ in range(sweeps):
        for name in loop:
            values[name] = solve(name)
        step = (np.array(np.broadcast_arrays(*(values[name] for name in loop))) - baseline) / widths - state
        unsettled = np.abs(step).max((0, 2)) > TOLERANCE * np.abs(state + step).max((0, 2))
        if not unsettled.any():
            break
        if last is not None:
            # A controller has a gain below −1, where plain sweeps would swing ever wider.
            turn = step - last
            aitken = -(last * turn).sum((0, 2)) / ((turn**2).sum((0, 2)) + 1e-300)
            relaxation = (relaxation * aitken[:, None]).clip(LEAST_RELAXATION, most)
        state, last = state + relaxation * step, step
        values.update(zip(loop, baseline + state * widths, strict=True))
    return unsettled
