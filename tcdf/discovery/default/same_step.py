"""The second stage, over the whole graph: which series move together within a step, and which way.

The residuals of the past are searched for a sparse acyclic graph twice. A cold search says which links
exist. A warm one weighs each link's own evidence of direction against colliders and chains.
"""

import math
from collections.abc import Iterator
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import log_expit

from tcdf.discovery.default import thresholds as limits
from tcdf.discovery.default.order_search import information, members, parent_chances
from tcdf.discovery.default.orientation import Asymmetry, asymmetry
from tcdf.discovery.default.past import Screened
from tcdf.discovery.plan import Plan
from tcdf.mechanism.least_squares import regress
from tcdf.mechanism.screening import squared_z
from tcdf.preprocessing.arrays import Array, Floats, Places, unit
from tcdf.preprocessing.pursuit import correlations, pursue

Pair = tuple[int, int]
_IMPOSSIBLE = -1e4


class SameStepLink(NamedTuple):
    """A same-step link, pointed the likelier way."""

    cause: int
    effect: int
    direction: float
    confounded: bool = False
    doubtful: bool = False
    """Other links may as well account for it."""


class Settled(NamedTuple):
    links: list[SameStepLink]
    ties: Array
    """(series,): each one's largest squared correlation with another within the step."""
    twins: list[SameStepLink]
    """Close series with no sure arrow between them. As a cause, either may only stand in for the other."""
    misfit: float
    """From 0 to 1: how far the links leave noises that depend on each other."""


class _Search(NamedTuple):
    candidates: list[Places]
    profits: list[Array]
    """For each subset of a series' candidates, the information that it gives less its charges."""
    charges: list[Array]


def settle(plan: Plan, screened: Screened) -> Settled:
    matrix = _correlations(plan, screened)
    ties = _ties(plan, matrix)
    search = _search(plan, matrix, ties)
    cooling = np.geomspace(limits.HOT, 1, limits.COLD_SWEEPS)
    cold = _chances(plan, search, np.full(len(ties), 1 / limits.RESOLUTION), {}, cooling, limits.COLD_KEPT)
    likely = {pair: chance for pair, chance in _existing(cold) if chance > limits.POSSIBLE}
    neighbours: dict[int, set[int]] = {}
    for first, second in (pair for pair, chance in likely.items() if chance > 0.5):
        neighbours.setdefault(first, set()).add(second)
        neighbours.setdefault(second, set()).add(first)

    def context(first: int, second: int) -> list[int]:
        common = neighbours.get(first, set()) & neighbours.get(second, set())
        return [
            each for each in sorted(common) if max(cold.get((each, end), 0) for end in (first, second)) > 0.5
        ]

    fixed = {frozenset((part, effect)) for effect, parts in plan.parts.items() for part in parts}
    measured = {
        pair: asymmetry(plan, screened.terms, *pair, context(*pair))
        for pair in likely
        if frozenset(pair) not in fixed
    }
    heats = np.r_[np.geomspace(4, 1, limits.WARM_SWEEPS - limits.WARM_KEPT), np.ones(limits.WARM_KEPT)]
    odds = {pair: each.odds + limits.PARENT_NATS * each.instruments for pair, each in measured.items()}
    warm = _chances(plan, search, _coldness(search, likely), odds, heats, limits.WARM_KEPT)
    # A few imagined clean links keep one poor fit from speaking for a small graph.
    misfit = sum(each.misfit for each in measured.values()) / (len(measured) + 5)
    links = [
        _pointed(pair, warm, measured[pair], misfit, matrix[pair] ** 2 > limits.TWIN)
        for pair, chance in _existing(warm)
        if pair in measured and (chance + likely[pair]) / 2 > 0.5
    ]
    twins = [link for link in links if link.direction < limits.SURE and matrix[link[:2]] ** 2 > limits.TWIN]
    return Settled(_sharing_causes(plan, links, twins), ties, twins, misfit)


def _sharing_causes(plan: Plan, links: list[SameStepLink], twins: list[SameStepLink]) -> list[SameStepLink]:
    """Which of two twins a cause reaches first is not known, so each takes it, and not the other."""
    later: dict[int, list[int]] = {}
    for twin in twins:
        later.setdefault(twin.cause, []).append(twin.effect)
    kept = {link[:2]: link for link in links if link not in twins}
    for link in [link for link in kept.values() if link.direction >= limits.SURE]:
        for effect in later.get(link.effect, ()):
            if (effect, link.cause) not in kept and plan.knowledge.allows(
                plan.names[link.cause], plan.names[effect]
            ):
                kept.setdefault((link.cause, effect), link._replace(effect=effect))
    return list(kept.values())


def _correlations(plan: Plan, screened: Screened) -> Floats:
    residuals = np.zeros(plan.prepared.level.shape, np.float32)
    for series, residual in screened.residuals.items():
        # Softly clipped at three spreads, so that no few rows make a link.
        residuals[series] = unit(residual / np.sqrt(1 + residual**2 / 9)) * plan.inputs.distinct[series]
    # An identity holds among residuals too, or a total would seem to tell less than its parts.
    for series in TopologicalSorter(plan.parts).static_order():
        if series in plan.parts:
            parts = residuals[plan.parts[series]].astype(np.float64)
            residuals[series] = regress(residuals[series].astype(np.float64), parts).coefficients @ parts
    return correlations(residuals)


def _ties(plan: Plan, matrix: Floats) -> Array:
    """An identity is exact, so it leaves no misfit behind."""
    ties = np.zeros(len(matrix))
    apart: dict[int, list[int]] = {}
    for effect, parts in plan.parts.items():
        for member in (effect, *parts):
            apart.setdefault(member, []).extend((effect, *parts))
    for series, row in enumerate(matrix):
        squares = row**2
        squares[[series, *apart.get(series, ())]] = 0
        ties[series] = squares.max()
    return ties


def _search(plan: Plan, matrix: Floats, ties: Array) -> _Search:
    count, settings, signals = len(matrix), plan.settings, plan.inputs.signals
    rows = np.maximum(signals.seen.sum(1), 1)
    chance = squared_z(settings.false_discovery_rate / count)
    weakest = (limits.SAME_STEP_FLOOR * settings.min_strength) ** 2
    # A candidate must show half of the least charge. Among thousands, chance alone would fill every list.
    least = np.maximum(chance / rows, weakest) / 2
    blankets = [pursue(matrix, each, limits.CANDIDATES - 3, least[each])[0] for each in range(count)]
    search = _Search([], [], [])
    for series in range(count):
        own = _candidates(plan, matrix, blankets, series, least[series])
        shared = np.maximum((signals.seen[own] & signals.seen[series]).sum(1), 1)
        charges = np.maximum(chance / shared, weakest) + limits.MISFIT * np.sqrt(ties[series] * ties[own])
        both = np.r_[own, series]
        profits = information(matrix[np.ix_(both, both)].astype(np.float64)) - members(len(own)) @ charges
        if series in plan.parts:
            profits = np.where(np.arange(len(profits)) == len(profits) - 1, 0, _IMPOSSIBLE)
        search.candidates.append(own)
        search.profits.append(profits)
        search.charges.append(charges)
    return search


def _candidates(plan: Plan, matrix: Floats, blankets: list[list[int]], series: int, least: float) -> Places:
    """Those that best explain the series together, those that do alone, and those that it best explains."""
    squares = matrix[series] ** 2
    if series in plan.parts:
        return np.array(sorted(plan.parts[series], key=lambda part: -squares[part])[: limits.CANDIDATES])
    near = np.flatnonzero(squares > least)
    close = [each for each in near[np.argsort(-squares[near], kind="stable")].tolist() if each != series]
    backward = [each for each in close if series in blankets[each][:3]]
    ranked = dict.fromkeys([*blankets[series][: limits.CANDIDATES - 4], *close[:3], *backward, *close])
    name, allows, required = plan.names[series], plan.knowledge.allows, plan.knowledge.required_of
    usable = (
        each
        for each in ranked
        if allows(plan.names[each], name)
        and series not in plan.parts.get(each, ())
        and (name not in required(plan.names[each]) or plan.names[each] in required(name))
    )
    return np.array([each for each, _ in zip(usable, range(limits.CANDIDATES), strict=False)], np.intp)


def _coldness(search: _Search, likely: dict[Pair, float]) -> Array:
    """(series,): nats for a unit of information, such that a parent costs PARENT_NATS.

    It is the same throughout a connected part of the graph, or arrows would point to the colder series.
    """
    count, ends = len(search.candidates), np.array(list(likely), np.intp).reshape(-1, 2).T
    parts = connected_components(
        coo_array((np.ones(len(likely)), tuple(ends)), (count, count)), directed=False
    )[1]
    charges = np.array([each[:3].mean() if len(each) else np.nan for each in search.charges])
    known = ~np.isnan(charges)
    sums, counts = (np.bincount(parts[known], each, parts.max() + 1) for each in (charges[known], None))
    return limits.PARENT_NATS * (counts / np.maximum(sums, 1e-9))[parts]


def _chances(
    plan: Plan, search: _Search, coldness: Array, odds: dict[Pair, float], heats: Array, kept: int
) -> dict[Pair, float]:
    """Each (cause, effect)'s chance. `odds` are log odds that a pair's first series is the cause."""
    scores = []
    for series, (own, profits) in enumerate(zip(search.candidates, search.profits, strict=True)):
        toward = np.array(
            [odds.get((each, series), 0) - odds.get((series, each), 0) for each in own.tolist()]
        )
        scores.append(coldness[series] * profits + members(len(own)) @ log_expit(toward))
    chances = parent_chances(search.candidates, scores, heats, kept, limits.CHAINS, plan.settings.seed)
    return {
        (cause, effect): chance
        for effect, (own, each) in enumerate(zip(search.candidates, chances, strict=True))
        for cause, chance in zip(own.tolist(), each.tolist(), strict=True)
    }


def _existing(chances: dict[Pair, float]) -> Iterator[tuple[Pair, float]]:
    """Each pair once, with the chance of a link either way."""
    for first, second in sorted({(min(pair), max(pair)) for pair in chances}):
        yield (first, second), chances.get((first, second), 0) + chances.get((second, first), 0)


def _pointed(
    pair: Pair, chances: dict[Pair, float], measured: Asymmetry, misfit: float, twins: bool
) -> SameStepLink:
    forward, backward = chances.get(pair, 0), chances.get(pair[::-1], 0)
    if pair not in chances or pair[::-1] not in chances:
        side, odds = (1 if pair in chances else -1), math.inf
    else:
        # The sampler cannot tell chances below about one in its draws.
        rare = 2 / (limits.CHAINS * limits.WARM_KEPT)
        own = min(max(measured.odds, math.log(rare)), -math.log(rare))
        structure = math.log((forward + rare) / (backward + rare)) - own
        # Of two close twins, the one that is measured better would pass for the cause in any chain.
        trust = 0 if twins and misfit > limits.CLEAN else max(1 - limits.STRUCTURE_DOUBT * misfit, 0)
        odds = own * (1 - limits.OWN_DOUBT * misfit) + structure * trust
        side = 1 if odds >= 0 else -1
        # Containment depends on the units, so it may make an arrow surer or withdraw it, but never turn it.
        odds = max(abs(odds) + side * limits.CONTAINS * measured.containment, 0)
    cause, effect = pair[::side]
    return SameStepLink(
        cause, effect, 1 / (1 + math.exp(-odds)), measured.confounded, forward + backward < limits.CERTAIN
    )
