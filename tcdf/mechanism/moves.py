"""The moves that stepwise selection is offered: small sets of terms that may enter a model together."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, ParamSpec

from tcdf.mechanism import thresholds as limits
from tcdf.mechanism.terms import KNOTS, SPANS, Kind, Term

Move = tuple[Term, ...]
Arguments = ParamSpec("Arguments")


def _remembered(offers: Callable[Arguments, set[Move]]) -> Callable[Arguments, set[Move]]:
    """The screen asks for the same moves in each of its rounds. Each caller gets a set of its own."""
    cached: Any = lru_cache(maxsize=4096)(offers)
    return wraps(offers)(lambda *arguments, **keywords: set(cached(*arguments, **keywords)))


@_remembered
def nuisance(target: int, factors: int) -> set[Move]:
    """The target's own recent past, and the hidden factors."""
    own = [Term(Kind.LINE, target, lag) for lag in (1, 2, 3)]
    means = [Term(Kind.MEAN, target, 1, span) for span in range(len(SPANS))]
    hidden = [
        Term(Kind.FACTOR, target, lag, at) for at in range(factors) for lag in range(limits.FACTOR_LAGS + 1)
    ]
    return {(term,) for term in (*own, *means, *hidden)}


@_remembered
def nearby(term: Term, max_lag: int) -> set[Move]:
    """The term at its lag and the ones beside it: alone, and in adjacent pairs, which can act as a change."""
    lags = range(max(term.lag - 1, min(term.lag, 1)), min(term.lag + 1, max_lag) + 1)
    singles = {(term._replace(lag=lag),) for lag in lags}
    return singles | {(term._replace(lag=lag), term._replace(lag=lag + 1)) for lag in lags if lag <= term.lag}


@_remembered
def curves(line: Term) -> set[Move]:
    """The line with one kink, with an S in it, or with any shape."""
    hinges = [Term(Kind.HINGE, line.source, line.lag, knot) for knot in range(len(KNOTS))]
    kinks, esses = (
        {(line, hinge) for hinge in hinges},
        {(line, *pair) for pair in zip(hinges, hinges[2:], strict=False)},
    )
    return kinks | esses | {(line, *hinges)}


def same_step(line: Term) -> set[Move]:
    """What may go with a same-step cause: a curve, and its last values, which undo the target's own."""
    return curves(line) | {(line._replace(lag=lag),) for lag in (1, 2, 3)}


def with_parts(product: Term, max_lag: int) -> set[Move]:
    """A product, also together with the two series that it multiplies."""
    return nearby(product, max_lag) | {
        (product, *(Term(Kind.LINE, cause, product.lag) for cause in product.causes))
    }


@_remembered
def refinements(term: Term, target: int, max_lag: int) -> set[Move]:
    """What may sharpen a term that is already in the model."""
    if term.kind == Kind.LINE:
        return nearby(term, max_lag) | (curves(term) if 0 < term.lag <= max_lag else set())
    if term.kind != Kind.PRODUCT:
        return set()
    parts = [term, *(Term(Kind.LINE, cause, term.lag) for cause in term.causes)]
    moves = {move for part in parts for move in nearby(part, max_lag)}
    # In a sampled flow, what acts from the last step goes on acting until this one.
    if term.lag == 1 and target not in term.causes:
        moves |= {(part._replace(lag=0),) for part in parts}
    return moves
