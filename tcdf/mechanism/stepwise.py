"""Stepwise least squares on a Gram matrix: the few terms that pay for themselves."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from tcdf.mechanism import thresholds as limits
from tcdf.mechanism.moves import Move
from tcdf.mechanism.sweep import descend
from tcdf.mechanism.terms import Kind, Term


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
        return limits.NUISANCE_PENALTY if nuisance or term.kind == Kind.HINGE else limits.TERM_PENALTY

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
            fees["curve", term.source, term.lag] = limits.TERM_PENALTY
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
    chosen, fixed = np.zeros(len(terms), bool), {place[term] for term in kept}
    chosen[[*fixed, *(place[term] for term in start)]] = True

    # Each term may leave alone, or with all the others that share one of its fees.
    numbers: dict[object, int] = {}
    fees: list[float] = []
    owed, removals = [], [[number] * (number not in fixed) for number in range(len(terms))]
    for number, term in enumerate(terms):
        own = penalties.fees(term)
        for key, amount in own.items():
            if key not in numbers:
                numbers[key] = len(fees)
                fees.append(amount)
                removals.append([])
            removals[len(terms) + numbers[key]] += [number] * (number not in fixed)
        owed.append([numbers[key] for key in own])
    swept = descend(
        gram / np.outer(scale, scale),
        chosen,
        _padded([[place[term] for term in move] for move in moves]),
        _padded(removals),
        np.array([penalties.of_term(term) for term in terms]),
        _padded(owed),
        np.array(fees, np.float64),
        float(penalties.rows),
        int(min(limits.MOST_TERMS, penalties.rows / 4)),
    )
    inside = np.flatnonzero(chosen)
    return tuple(terms[number] for number in inside.tolist()), swept[inside, -1] * scale[-1] / scale[inside]


def _padded(groups: Sequence[Sequence[int]]) -> NDArray[np.int64]:
    lengths = np.array([len(group) for group in groups], np.intp)
    padded = np.full((len(groups), lengths.max(initial=1)), -1)
    padded[np.arange(padded.shape[1]) < lengths[:, None]] = list(chain.from_iterable(groups))
    return padded
