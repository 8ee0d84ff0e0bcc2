"""The third stage, by target: the regression with its same-step causes, and held-out PIVM on each."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from tcdf.discovery.default import thresholds as limits
from tcdf.discovery.default.past import unscreened
from tcdf.discovery.default.permutation import Rotation, rotate
from tcdf.discovery.default.same_step import SameStepLink
from tcdf.discovery.plan import Plan
from tcdf.mechanism import moves, screening
from tcdf.mechanism.effects import strong_lag
from tcdf.mechanism.least_squares import cross_fitted
from tcdf.mechanism.screening import Regression
from tcdf.mechanism.signals import Signals, counted
from tcdf.mechanism.terms import Kind, Term, complete, lagged
from tcdf.mechanism.thresholds import FEWEST_SHARED_ROWS
from tcdf.preprocessing.arrays import Array

Verdict = dict[str, Any]
"""A row of the evidence table."""


@dataclass(frozen=True, eq=False)
class Structure:
    """What the first two stages settled. Series are places among the plan's names."""

    plan: Plan
    terms: dict[int, tuple[Term, ...]]
    parents: dict[int, dict[int, SameStepLink]]
    ties: Array
    proxies: frozenset[int]


def regression_of(structure: Structure, target: int) -> Regression:
    """With the same-step and required causes in, and the lagged terms that they explain away out."""
    plan, parents = structure.plan, structure.parents.get(target, {})
    signals, regression = plan.inputs.signals, unscreened(plan, target)
    kept = [Term(Kind.LINE, parent, 0) for parent in parents]
    offers = {move for line in kept for move in moves.same_step(line)}
    offers |= {(Term(Kind.PRODUCT, one, 0, other),) for one, other in combinations(sorted(parents), 2)}
    theirs = (term for parent in parents for term in structure.terms[parent])
    offers |= {
        (term,) for term in theirs if term.kind == Kind.LINE and term.lag and regression.allowed[term.source]
    }
    past = structure.terms[target]
    present = {*parents, *(cause for term in past for cause in term.causes)}
    for cause in np.flatnonzero(plan.among(plan.knowledge.required_of(plan.names[target]))).tolist():
        if cause not in present:
            ties = _cross_correlations(signals, cause, target, plan.max_lag)
            kept.append(Term(Kind.LINE, cause, int(ties[1:].argmax()) + 1))
        else:
            kept += [term for term in past if cause in term.causes and cause not in parents][:1]
    surcharges = limits.LAG_MISFIT * np.sqrt(structure.ties[target] * structure.ties)
    penalties = replace(
        regression.penalties, surcharges=surcharges, free=regression.penalties.free | set(parents)
    )
    regression = replace(regression, penalties=penalties, kept=(*regression.kept, *kept), terms=past)
    regression.terms, regression.residual = screening.refit(signals, regression, offers)
    return regression


class _HeldOut:
    """A regression's terms, with coefficients from other stretches of time, on rows that read no gap."""

    def __init__(self, signals: Signals, regression: Regression, max_lag: int) -> None:
        self.terms, self.max_lag = regression.terms, max_lag
        # An entity's first rows have no past. The screen makes one up, which a test would take for evidence.
        reach = min(max(term.lag for term in self.terms), max_lag)
        rows = counted(
            regression.rows, complete(self.terms, signals.seen, signals.age) & (signals.age >= reach)
        )
        columns = signals.columns(
            [*self.terms, Term(Kind.LINE, regression.target, 0)], regression.scale * rows
        )
        self.columns, self.target = columns[:-1].compress(rows, 1), columns[-1].compress(rows)
        by_row, overall = cross_fitted(self.target, self.columns, limits.FOLDS)
        self.held_out, self.fitted = by_row * self.columns, overall[:, None] * self.columns

    def of(self, cause: int) -> np.ndarray:
        return np.array([cause in term.causes for term in self.terms])

    def test(self, cause: int, ignored: Collection[int] = ()) -> Rotation:
        """Test a cause's contribution, given every other term that draws on no `ignored` series."""
        own = self.of(cause)
        given = ~own & [set(ignored).isdisjoint(term.causes) for term in self.terms]
        # One term has nothing to overfit but its size, which the test does not use.
        output = (self.fitted if own.sum() == 1 else self.held_out)[own].sum(0)
        return rotate(self.target, output, self.columns[given], self.max_lag)


def validate(structure: Structure, regression: Regression) -> list[Verdict]:
    """How far each cause gets. False discoveries are controlled later, over all targets."""
    plan, target = structure.plan, regression.target
    if regression.rows.sum() < 2 * FEWEST_SHARED_ROWS:
        return []
    parents, weakest = structure.parents.get(target, {}), plan.settings.min_strength
    bench = _HeldOut(plan.inputs.signals, regression, plan.max_lag)
    others = {cause for term in regression.terms for cause in term.causes} - {target}
    # Terms that came in only beside a same-step cause are there to correct for it, and claim nothing.
    claimed = {cause for term in structure.terms[target] for cause in term.causes} | regression.penalties.free
    outcomes = {cause: bench.test(cause) for cause in sorted(claimed & (others | {target}))}
    hidden = regression.has_factors
    floor = weakest * (limits.FACTOR_FLOOR if hidden else 1)
    correcting = _correcting(bench, others, outcomes, floor * hidden) | _shadows(
        bench, parents, outcomes, target
    )
    required = plan.among(plan.knowledge.required_of(plan.names[target]))

    verdicts = []
    for cause, outcome in outcomes.items():
        if correcting and cause not in correcting:
            outcome = bench.test(cause, correcting)
        lag, _ = strong_lag(bench.terms, bench.of(cause), bench.fitted)
        stage, direction = _arrow(structure, cause, target, lag, outcome.strength, parents.get(cause), hidden)
        margin = outcome.strength, max(floor, weakest * limits.SAME_STEP_FLOOR * (lag == 0))
        if required[cause]:
            stage, direction = "required", 1.0
        elif lag > plan.max_lag:
            stage, margin = "lag", (lag, plan.max_lag)
        elif cause in correcting:
            stage, margin = "marginal", correcting[cause]
        elif margin[0] < margin[1]:
            stage = "strength"
        looks = _looks([term for term in bench.terms if cause in term.causes], len(plan.names), plan.max_lag)
        verdicts.append(
            {
                "cause": cause,
                "effect": target,
                "stage": stage,
                "measured": margin[0],
                "needed": margin[1],
                "lag": lag,
            }
            | {
                "strength": outcome.strength,
                "p_value": min(1, outcome.p_value * looks),
                "direction": direction,
            }
            | {
                "stability": outcome.stability,
                "score": outcome.z**2 * direction * (0.1 if cause in correcting else 1),
            }
        )
    return verdicts


def _arrow(
    structure: Structure,
    cause: int,
    target: int,
    lag: int,
    strength: float,
    link: SameStepLink | None,
    hidden: bool,
) -> tuple[str, float]:
    """Whether the link is an edge or a pair, and the confidence that it points at the target."""
    plan = structure.plan
    if cause == target or not plan.knowledge.allows(plan.names[target], plan.names[cause]):
        return "edge", 1.0
    direction = link.direction if link else 0.0
    if lag:
        # A tie within the step or the other way, seen through noise, shows faintly at this way's lags too.
        echo = _cross_correlations(plan.inputs.signals, target, cause, plan.max_lag).max()
        direction = max(direction, strength**2 / (strength**2 + limits.ECHO * echo + 1e-12))
    # Estimated factors leave some of a hidden driver in both, which no direction can be told from.
    leftover = bool(link and not lag and hidden and not plan.factors.span and strength < limits.STRONG)
    leftover |= bool(link and not lag and link.doubtful) or (
        cause in structure.proxies and target not in structure.proxies and strength**2 < limits.TWIN
    )
    if direction >= limits.SURE and not leftover:
        return "edge", direction
    return "confounded" if leftover or (link and link.confounded) else "undirected", direction


def _cross_correlations(signals: Signals, cause: int, effect: int, max_lag: int) -> Array:
    """(lags from 0,): the squared correlation of the cause's innovations with the effect's later ones."""
    earlier = np.array([lagged(signals.innovations[cause], lag, signals.age) for lag in range(max_lag + 1)])
    return (earlier @ signals.innovations[effect] / len(signals.age)).astype(np.float64) ** 2


def _correcting(
    bench: _HeldOut, others: set[int], outcomes: dict[int, Rotation], floor: float
) -> dict[int, tuple[float, float]]:
    """Weak causes that only correct others: the share of its effect that each keeps alone, and needed to."""
    found = {}
    for cause, outcome in outcomes.items():
        if (
            cause in others
            and len(others) > 1
            and outcome.slope
            and (floor or outcome.strength < limits.STRONG)
        ):
            alone = bench.test(cause, others)
            share = alone.slope / outcome.slope
            needed = max(limits.LEAST_ALONE, share * floor / max(alone.strength, 1e-9))
            if share < needed:
                found[cause] = (share, needed)
    return found


def _shadows(
    bench: _HeldOut, parents: Collection[int], outcomes: dict[int, Rotation], target: int
) -> dict[int, tuple[float, float]]:
    """Lagged causes whose evidence mostly goes once the same-step ones are given: what stays, and must."""
    found = {}
    for cause in outcomes.keys() - {target, *parents} if parents else ():
        share = (outcomes[cause].strength / max(bench.test(cause, parents).strength, 1e-9)) ** 2
        if share < limits.UNSHADOWED:
            found[cause] = (share, limits.UNSHADOWED)
    return found


def _looks(terms: Sequence[Term], series: int, max_lag: int) -> float:
    """How many lags, shapes and partners the screen tried before it chose these terms."""
    shapes = {Kind.PRODUCT: series, Kind.HINGE: 4}
    # Each lag was tried as a level and as a change, and each further term was the best of several.
    plainest = min(shapes.get(term.kind, 1) * (2 * max_lag if term.lag else 1) for term in terms)
    return plainest * len(terms) ** 2
