"""The terms that a target's model is built from, and their design matrix."""

from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tcdf.preprocessing.arrays import Array, Flags, Places

# Where a curve may change slope, in spreads of the cause: about its 12th, 27th, 50th, ... percentiles.
KNOTS = (-1.2, -0.6, 0.0, 0.6, 1.2)
# A target's running means over these many steps stand in for its distant past and wandering level.
SPANS = (6, 24, 96)


class Kind(IntEnum):
    LINE = 0
    HINGE = 1
    """max(source - KNOTS[detail], 0)"""
    PRODUCT = 2
    """The source times the series `detail`."""
    MEAN = 3
    """The source's mean over the last SPANS[detail] steps."""
    FACTOR = 4
    """The hidden factor `detail`. The source is the target, which is left out of the factor."""
    NETWORK = 5
    """A `NetworkTerm`, which holds its network."""


class Term(NamedTuple):
    kind: Kind
    source: int
    lag: int
    detail: int = 0

    @property
    def causes(self) -> tuple[int, ...]:
        """The series that this term is evidence for."""
        if self.kind == Kind.FACTOR:
            return ()
        return (self.source, self.detail) if self.kind == Kind.PRODUCT else (self.source,)

    @property
    def signal(self) -> "Term":
        """The series that the term is a lag, or a hinge, of."""
        kind, source, _, detail = self
        return Term(Kind.LINE, source, 0) if kind == Kind.HINGE else Term(kind, source, 0, detail)

    def renumbered(self, places: Any) -> "Term":
        """With each series at `places[series]`."""
        detail = places[self.detail] if self.kind == Kind.PRODUCT else self.detail
        return Term(self.kind, places[self.source], self.lag, detail)


def design(
    terms: Sequence[Term],
    values: NDArray[Any],
    age: Places,
    factors: Any = None,
    scale: NDArray[Any] | None = None,
) -> Array:
    """(terms, rows), from (series, rows) values and (factors, rows) factors.

    A lag that would reach before an entity's first row reads that row. With each row's `scale`, the columns
    come as `least_squares.weighted` would leave them.
    """
    places: dict[Term, int] = {}
    sources = np.array([places.setdefault(_signal_of(term), len(places)) for term in terms], np.int64)
    signals, columns = np.empty((len(places), len(age))), np.empty((len(terms), len(age)))
    for signal, place in places.items():
        signals[place] = _signal(signal, values, age, factors)
    lags = np.array([term.lag for term in terms], np.int64)
    knots = np.array(
        [KNOTS[term.detail] if term.kind == Kind.HINGE else -np.inf for term in terms], np.float64
    )
    _fill(
        columns,
        signals,
        sources,
        lags,
        knots,
        age.astype(np.int64, copy=False),
        np.array([] if scale is None else scale, np.float64),
    )
    return columns


def _signal_of(term: Term) -> Term:
    return _plain_signal(term) if type(term) is Term else term.signal


@lru_cache(maxsize=2**14)
def _plain_signal(term: Term) -> Term:
    return term.signal


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz"})
def _fill(
    columns: Array, signals: Array, sources: Places, lags: Places, knots: Array, age: Places, scale: Array
) -> None:
    """One column at a time, so that it stays in the processor's cache from its first step to its last."""
    rows, total = len(age), 1e-300
    for row in range(len(scale)):
        total += scale[row] * scale[row]
    for term in range(len(columns)):
        column, signal, lag, knot = columns[term], signals[sources[term]], lags[term], knots[term]
        for row in range(rows):
            column[row] = signal[np.uint64(row - min(age[row], lag))]
        if knot > -np.inf:
            for row in range(rows):
                column[row] = 0 if column[row] < knot else column[row] - knot
        mean = 0.0
        for row in range(len(scale)):
            mean += column[row] * scale[row] * scale[row]
        for row in range(len(scale)):
            column[row] = (column[row] - mean / total) * scale[row]


def complete(terms: Sequence[Term], seen: Flags, age: Places) -> Flags:
    """(rows,): those in which none of these terms reads a gap."""
    rows = np.ones(len(age), bool)
    for cause, lag in {(cause, term.lag) for term in terms for cause in term.causes}:
        rows &= lagged(seen[cause], lag, age)
    return rows


def lagged(series: NDArray[Any], lag: int, age: Places) -> NDArray[Any]:
    """A (rows,) series `lag` rows earlier in the same entity."""
    if not lag:
        return series
    if lag < len(age) == age[-1] + 1:
        return np.concatenate([series[:1].repeat(lag), series[:-lag]])
    return series[np.arange(len(age)) - np.minimum(age, lag)]


def _signal(term: Term, values: NDArray[Any], age: Places, factors: Any) -> NDArray[Any]:
    if term.kind == Kind.FACTOR:
        return factors[term.detail]
    if term.kind == Kind.NETWORK:
        return cast(Any, term).output(values, age)
    source = values[term.source]
    if term.kind == Kind.PRODUCT:
        return source * values[term.detail]
    if term.kind == Kind.MEAN:
        sums = np.concatenate([[0], source.cumsum(dtype=np.float64)])
        length = np.minimum(age + 1, SPANS[term.detail])
        return (sums[1:] - sums.take(np.arange(1, len(sums)) - length)) / length
    return source
