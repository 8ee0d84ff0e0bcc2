"""A cause's importance slice by slice, its bootstrap variance, and trimming by ρ (Eq. 1, 5 and 6)."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from tcdf.network.weights import stream
from tcdf.tcti.ranks import Vector, squared_ranks
from tcdf.tcti.thresholds import BLOCKS, FEWEST_ROWS, LEAST_GAIN, RESAMPLES, SHORTEST_BLOCK


def blocks(clock: NDArray[np.intp]) -> NDArray[np.intp]:
    """Number the rows' blocks: equal stretches of the clock, each long enough to hold the dependence."""
    ticks, position = np.unique(clock, return_inverse=True)
    return position * min(BLOCKS, len(ticks), len(clock) // SHORTEST_BLOCK) // max(len(ticks), 1)


@functools.cache
def _resamples(count: int, seed: int) -> NDArray[np.float64]:
    """(resamples, blocks): how often each resample draws each block."""
    return stream(seed).multinomial(count, np.full(count, 1 / count), RESAMPLES).astype(np.float64)


class Trimmed(NamedTuple):
    tcti: float
    """Eq. 1: the mean importance of the rows that are kept."""
    rows: int
    p_value: float
    """One-sided: the full model's errors are the smaller. NaN where too few rows are kept."""


class Importance:
    """How much smaller a full model's errors are than a reduced one's, on held-out rows.

    A row's importance is the reduced model's squared rank less the full model's, within its slice.
    Its sum over a slice is the numerator of Conover's statistic there.
    """

    def __init__(
        self, full: Vector, reduced: Vector, cells: NDArray[np.intp], slices: int, seed: int
    ) -> None:
        """`cells` is each row's block × `slices` + its slice."""
        size = (cells.max(initial=0) // slices + 1) * slices
        scores = squared_ranks(np.concatenate([reduced, full]), np.tile(cells % slices, 2))
        gains = scores[: len(cells)] - scores[len(cells) :]
        self._sums = np.bincount(cells, gains, size).reshape(-1, slices)
        self._counts = np.bincount(cells, minlength=size).reshape(-1, slices)
        self._squares_saved = np.bincount(cells % slices, (1 - LEAST_GAIN) * reduced**2 - full**2, slices)
        resamples = _resamples(len(self._sums), seed)
        self._resampled_sums, self._resampled_counts = resamples @ self._sums, resamples @ self._counts
        self._trimmed: dict[bytes, Trimmed] = {}

    @property
    def rows(self) -> NDArray[np.intp]:
        """(slices,)"""
        return self._counts.sum(0)

    @property
    def means(self) -> Vector:
        """(slices,): Eq. 5."""
        return self._sums.sum(0) / np.maximum(self.rows, 1)

    @functools.cached_property
    def variances(self) -> Vector:
        """(slices,): Eq. 6, as a share of the largest. A slice seen too little to measure counts as 1."""
        # A ratio's resampled error, linearised, so that a resample which misses a slice still counts.
        errors = (self._resampled_sums - self.means * self._resampled_counts) / np.maximum(self.rows, 1)
        measured = ((self._counts > 0).sum(0) > 2) & (self.rows >= FEWEST_ROWS)
        variances = errors.var(0)
        largest = variances[measured].max(initial=0)
        return np.where(measured, variances / (largest or 1), 1.0)

    def kept(self, rho: float) -> NDArray[np.bool_]:
        """(slices,): those whose variance is at most ρ. At ρ = 1 that is all of them."""
        return self.variances <= rho

    def trim(self, kept: NDArray[np.bool_]) -> Trimmed:
        """Many values of ρ keep the same slices, so each choice is worked out once."""
        if (key := kept.tobytes()) not in self._trimmed:
            self._trimmed[key] = self._trim(kept)
        return self._trimmed[key]

    def _trim(self, kept: NDArray[np.bool_]) -> Trimmed:
        counts = self._counts @ kept
        rows, seen = int(counts.sum()), np.count_nonzero(counts)
        if rows < FEWEST_ROWS or seen < 3:
            return Trimmed(np.nan, rows, np.nan)
        tcti = float(self._sums.sum(0) @ kept / rows)
        errors = (self._resampled_sums @ kept - tcti * (self._resampled_counts @ kept)) / rows
        spread = np.sqrt(errors @ errors / RESAMPLES * seen / (seen - 1))
        # Student's t, because the spread rests on few blocks.
        p_value = float(stdtr(seen - 1, -tcti / spread)) if spread else float(tcti <= 0)
        # Where a series is mostly one value, ranks reward any tiny step towards it, whatever that costs.
        return Trimmed(tcti, rows, p_value if self._squares_saved @ kept > 0 else max(p_value, 0.5))
