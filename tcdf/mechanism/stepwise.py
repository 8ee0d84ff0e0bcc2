"""Stepwise least squares on a Gram matrix: the few terms that pay for themselves."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from tcdf.mechanism.moves import Move
from tcdf.mechanism.terms import Kind, Term

MOST_TERMS = 60
# What one term costs: a t-statistic of 2.4.
TERM = 6.0
_RIDGE = 1e-9


@dataclass(frozen=True)
class Penalties:
    """What a model pays, in units of rows · log(residual variance): about the square of a t-statistic."""

    target: int
    rows: float
    cause: float
    """For each series that the model draws on: the penalty of having looked at all of them, at every lag."""
    product: float
    free: frozenset[int] = frozenset()
    """Series that the user named, and so were not searched for."""
    surcharges: NDArray[np.floating] | None = field(default=None, compare=False)
    """(series,): what a series pays beyond `cause`, as a share of the rows."""

    def of_cause(self, cause: int) -> float:
        return self.cause + (0 if self.surcharges is None else self.rows * float(self.surcharges[cause]))

    def of_term(self, term: Term) -> float:
        nuisance = term.kind != Kind.PRODUCT and term.source == self.target
        return 4.0 if nuisance or term.kind == Kind.HINGE else TERM

    def fees(self, term: Term) -> dict[object, float]:
        """What is paid once, however many terms share it."""
        fees: dict[object, float] = {
            cause: self.of_cause(cause)
            for cause in term.causes
            if cause != self.target and cause not in self.free
        }
        if term.kind == Kind.PRODUCT:
            fees[term.signal] = self.product
        elif term.kind == Kind.HINGE:
            fees["bend", term.source, term.lag] = 6.0
        return fees


def select(
    terms: Sequence[Term],
    gram: NDArray[np.float64],
    penalties: Penalties,
    moves: Iterable[Move],
    start: Collection[Term],
    kept: Collection[Term] = (),
) -> tuple[tuple[Term, ...], NDArray[np.float64]]:
    """Add the best move and drop what no longer pays, until neither helps. `gram` has the target last.

    Returns the chosen terms and their coefficients.
    """
    place = {term: number for number, term in enumerate(terms)}
    scale = np.sqrt(np.maximum(np.diag(gram), 1e-12))
    gram = gram / np.outer(scale, scale)
    ledger = _Ledger(terms, penalties)
    offers = ledger.masks([[place[term] for term in move] for move in moves])
    removals = ledger.removals([place[term] for term in kept])
    [chosen] = ledger.masks([[place[term] for term in {*start, *kept}]])
    most = min(MOST_TERMS, penalties.rows / 4)

    for _ in range(4 * MOST_TERMS):
        inside = np.flatnonzero(chosen)
        inverse = np.linalg.inv(gram[np.ix_(inside, inside)] + _RIDGE * np.eye(len(inside)))
        fits = inverse @ gram[inside]
        left = gram - gram[:, inside] @ fits
        noise, penalty = max(left[-1, -1], 1e-8), ledger.penalty(chosen)

        entering = offers & ~chosen
        explained = _quadratic_forms(left[:-1, :-1], left[:-1, -1], entering)
        gains = -penalties.rows * np.log1p(-np.minimum(explained / noise, 1 - 1e-9))
        costs = ledger.penalty(offers | chosen) - penalty
        profits = np.where(entering.any(1) & (len(inside) + entering.sum(1) <= most), gains - costs, -1)
        if profits.max(initial=0) > 1e-6:
            chosen = chosen | offers[profits.argmax()]
            continue

        leaving = removals[:, inside][removals[:, inside].any(1)]
        losses = penalties.rows * np.log1p(_quadratic_forms(inverse, fits[:, -1], leaving) / noise)
        after = np.zeros((len(leaving), len(terms)), bool)
        after[:, inside] = ~leaving
        savings = penalty - ledger.penalty(after) - losses
        if not savings.max(initial=0) > 1e-6:
            break
        chosen = after[savings.argmax()]

    return tuple(terms[number] for number in inside.tolist()), fits[:, -1] * scale[-1] / scale[inside]


class _Ledger:
    """Penalties of models that are given as masks over the terms."""

    def __init__(self, terms: Sequence[Term], penalties: Penalties) -> None:
        fees = [penalties.fees(term) for term in terms]
        amounts = {key: amount for each in fees for key, amount in each.items()}
        self.owes = np.array([[key in each for key in amounts] for each in fees], np.float32)
        self.amounts = np.array(list(amounts.values()))
        self.of_terms = np.array([penalties.of_term(term) for term in terms])

    def penalty(self, models: NDArray[np.bool_]) -> NDArray[np.float64]:
        return models @ self.of_terms + (models @ self.owes > 0) @ self.amounts

    def masks(self, groups: Sequence[Sequence[int]]) -> NDArray[np.bool_]:
        masks = np.zeros((len(groups), len(self.of_terms)), bool)
        masks[[at for at, group in enumerate(groups) for _ in group], list(chain(*groups))] = True
        return masks

    def removals(self, kept: Sequence[int]) -> NDArray[np.bool_]:
        """Each term alone, and each set of terms that share a fee."""
        removals = np.vstack([np.eye(len(self.of_terms), dtype=bool), self.owes.T > 0])
        removals[:, kept] = False
        return removals


def _quadratic_forms(
    matrix: NDArray[np.float64], vector: NDArray[np.float64], masks: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """vector[m] · matrix[m, m]⁻¹ · vector[m] for each mask m, solved together."""
    width = masks.sum(1).max(initial=0)
    if not width:
        return np.zeros(len(masks))
    members = np.argsort(~masks, axis=1, kind="stable")[:, :width]
    real = np.take_along_axis(masks, members, 1)
    blocks = matrix[members[:, :, None], members[:, None, :]] * (real[:, :, None] & real[:, None, :])
    parts = vector[members] * real
    return (np.linalg.solve(blocks + 100 * _RIDGE * np.eye(width), parts[..., None])[..., 0] * parts).sum(1)
