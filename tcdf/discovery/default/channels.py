"""Each input's share of a target's regression, from coefficients that did not see the row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tcdf.mechanism.least_squares import cross_fitted
from tcdf.mechanism.signals import Signals
from tcdf.mechanism.terms import Kind, Term
from tcdf.preprocessing.arrays import Array, Floats

FOLDS = 5


class Channel(NamedTuple):
    terms: tuple[Term, ...]
    output: Array
    """(rows,): its term of the prediction."""


def held_out(signals: Signals, target: int, scale: Floats, terms: Sequence[Term]) -> list[Channel]:
    rows = scale > 0
    columns = signals.columns([*terms, Term(Kind.LINE, target, 0)], scale)[:, rows]
    coefficients, _ = cross_fitted(columns[-1], columns[:-1], FOLDS)
    parts, found = coefficients * columns[:-1] / scale[rows], []
    for signal in sorted({term.signal for term in terms}):
        own, output = [at for at, term in enumerate(terms) if term.signal == signal], np.zeros(len(scale))
        output[rows] = parts[own].sum(0)
        found.append(Channel(tuple(terms[at] for at in own), output))
    return found
