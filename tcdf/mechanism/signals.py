"""The prepared series as the screen reads them, and the weight of each row in a target's fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from tcdf.mechanism import thresholds as limits
from tcdf.mechanism.factors import Factors
from tcdf.mechanism.terms import Kind, Term, design, lagged
from tcdf.preprocessing.arrays import Array, Flags, Floats, Places, unit
from tcdf.preprocessing.gaps import innovations
from tcdf.preprocessing.transform import Prepared


@dataclass(frozen=True, eq=False)
class Signals:
    views: Floats
    """(3, series, rows): the values with gaps bridged, their innovations, and their sizes."""
    seen: Flags
    """(series, rows)"""
    informative: Flags
    age: Places
    slots: Places
    factors: Factors

    @classmethod
    def of(cls, prepared: Prepared, factors: Factors | None = None) -> Self:
        filled, seen, age = prepared.filled, prepared.seen, prepared.panel.age
        views = np.array([filled, innovations(filled, seen, age), unit(np.minimum(np.abs(filled), 2))])
        return cls(
            views, seen, prepared.informative, age, prepared.slots, factors or Factors.none(len(filled))
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_scales"}

    @property
    def values(self) -> Floats:
        return self.views[0]

    @property
    def innovations(self) -> Floats:
        return self.views[1]

    def columns(self, terms: Sequence[Term], scale: Floats) -> Array:
        """(terms, rows): the design matrix, centred, times each row's `scale`."""
        left_out = sorted({term.source for term in terms if term.kind == Kind.FACTOR})
        factors = self.factors.scores(self.values, self.age, left_out) if left_out else None
        return design(terms, self.values, self.age, factors, scale)

    def scale_of(self, target: int) -> Floats:
        if target not in self._scales:
            self._scales[target] = row_scale(
                self.innovations[target], self.informative[target], self.age, self.slots
            )
        return self._scales[target]

    @cached_property
    def _scales(self) -> dict[int, Floats]:
        return {}

    @cached_property
    def sample(self) -> tuple[Places, Floats]:
        """Some rows, at random so that no period lines up with them, and the (views × series, rows) views."""
        rows = np.sort(np.random.default_rng(0).permutation(len(self.age))[: limits.SAMPLED_ROWS])
        return rows, self.views.take(rows, 2).reshape(-1, len(rows))

    def shared_rows(self, target: int, enough: int = limits.FEWEST_SHARED_ROWS) -> Places:
        """(series,): in how many rows each series and the target are both known, up to `enough`."""
        counts = np.minimum(self._counts + self._counts[target] - len(self.age), enough)
        doubtful = np.flatnonzero(counts < enough)
        counts[doubtful] = np.minimum((self.seen[doubtful] & self.seen[target]).sum(1), enough)
        return counts

    @cached_property
    def _counts(self) -> Places:
        return self.seen.sum(1)


def counted(rows: Flags, complete: Flags) -> Flags:
    """The rows that are complete, or all of them if that would leave few."""
    return rows & complete if (rows & complete).sum() >= limits.COMPLETE * rows.sum() else rows


def row_scale(innovations: Floats, seen: Flags, age: Places, slots: Places | None = None) -> Floats:
    """(rows,): the square root of each row's weight in a target's fits.

    It is 0 where the target is missing, or its last value is (unless that would leave few rows). It is
    below 1 in volatile stretches, or a few bursts would count for more than all the other rows.
    """
    following = seen & lagged(seen, 1, age) & (age > 0)
    rows = following if following.sum() >= limits.FOLLOWING * seen.sum() else seen
    around = np.r_[np.ones(limits.VOLATILITY_ROWS), 0, np.ones(limits.VOLATILITY_ROWS)]
    squares, counts = (
        np.convolve(part, around)[limits.VOLATILITY_ROWS : -limits.VOLATILITY_ROWS]
        for part in (innovations**2 * rows, rows)
    )
    variance = squares / counts.clip(1)
    usual = max(limits.VOLATILE * np.median(variance[rows]), 0.1) if rows.any() else 1
    if slots is not None:
        # A nightly job is volatile at the same time each day. A geometric mean keeps one burst from seeming
        # so. For Gaussian noise it is 1.7, and the row itself is left out, as above.
        own = np.log1p(innovations**2 / np.maximum(variance, usual / limits.VOLATILE)) * rows
        others = np.maximum(np.bincount(slots, rows)[slots] - rows, limits.VOLATILITY_ROWS)
        habit = np.exp((np.bincount(slots, own)[slots] - own) / others) / 1.7
        variance = np.maximum(variance, usual) * np.maximum(habit / limits.VOLATILE, 1)
    return (rows * np.sqrt(usual / np.maximum(variance, usual))).astype(np.float32)
