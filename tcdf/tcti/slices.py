"""Slices: clusters of a target's lagged inputs, and the rows that lie outside them all."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tcdf.tcti.splits import Rows
from tcdf.tcti.thresholds import LEVEL_ERROR, NOTABLE, ROWS_PER_SLICE

Matrix = NDArray[np.float64]
OUTSIDE = -1
# Two words for each summary of a series' window: below its usual value, and above it.
_WORDS = (("low", "high"), ("calm", "volatile"))


def summarise(series: NDArray[np.floating], rows: Rows, max_lag: int) -> Matrix:
    """(2 × series, rows): the mean of each series over the `max_lag` steps before a row, then its spread.

    On the lags themselves, distance is mostly noise, and a shift in one series drowns in it.
    """
    sums = np.zeros((2, len(series), series.shape[1] + 1))
    np.cumsum([series, series**2], axis=2, dtype=np.float64, out=sums[:, :, 1:])
    means, squares = (sums.take(rows, 2) - sums.take(rows - max_lag, 2)) / max_lag
    return np.concatenate([means, np.sqrt(np.maximum(squares - means**2, 0))])


class Slices(NamedTuple):
    mean: Matrix
    """(summaries, 1)"""
    whitening: Matrix
    """(summaries, summaries). It is symmetric, so a whitened summary still belongs to its series."""
    centres: Matrix
    """(slices, summaries), whitened."""
    radius: NDArray[np.float64]
    """The squared distance from the nearest centre beyond which a row is outside."""

    @classmethod
    def fit(cls, summaries: Matrix, most: int, support: float, random: np.random.Generator) -> Self:
        from scipy.cluster.vq import kmeans

        mean, whitening, points = _whitened(summaries, random)
        count = int(np.clip(len(points) // ROWS_PER_SLICE, 1, most))
        sample = random.permutation(points)[: ROWS_PER_SLICE * count]
        centres, _ = kmeans(sample, sample[:count], thresh=1e-2, check_finite=False)
        return cls(mean, whitening, centres, _radius(points, centres, support))

    def moved_to(self, summaries: Matrix, labels: Rows, support: float, random: np.random.Generator) -> Self:
        """The same slices of the same rows, as another transform of the series shows them."""
        mean, whitening, points = _whitened(summaries, random)
        members = labels == np.arange(len(self.centres))[:, None]
        centres = members @ points / np.maximum(members.sum(1, keepdims=True), 1)
        return type(self)(mean, whitening, centres, _radius(points, centres, support))

    @classmethod
    def everywhere(cls, series: int) -> Self:
        """One slice that holds every row."""
        size = 2 * series
        return cls(np.zeros((size, 1)), np.eye(size), np.zeros((1, size)), np.array(np.inf))

    def nearest(self, summaries: Matrix) -> NDArray[np.intp]:
        """(rows,): each row's nearest slice, however far it is."""
        return _distances(self._whiten(summaries), self.centres).argmin(0)

    def assign(self, summaries: Matrix) -> NDArray[np.intp]:
        """(rows,): each row's slice, or `OUTSIDE`."""
        distances = _distances(self._whiten(summaries), self.centres)
        # Rounding must not push out rows that repeat a training row exactly.
        return np.where(distances.min(0) <= self.radius + 1e-6, distances.argmin(0), OUTSIDE)

    def strangest(self, summaries: Matrix, names: Sequence[str]) -> NDArray[np.object_]:
        """(rows,): the way in which each row departs most from the training rows, such as "cpu high"."""
        points = self._whiten(summaries)
        furthest = np.abs(points).argmax(1)
        return _phrases(names)[furthest, (points[np.arange(len(points)), furthest] > 0) * 1]

    def describe(self, names: Sequence[str]) -> list[str]:
        """Each slice by the two ways in which it stands out most."""
        phrases = _phrases(names)
        return [
            ", ".join(
                phrases[k, int(centre[k] > 0)]
                for k in np.argsort(-abs(centre))[:2]
                if abs(centre[k]) > NOTABLE
            )
            or "usual"
            for centre in self.centres
        ]

    def _whiten(self, summaries: Matrix) -> Matrix:
        return (summaries - self.mean).T @ self.whitening


def _whitened(summaries: Matrix, random: np.random.Generator) -> tuple[Matrix, Matrix, Matrix]:
    """The mean, the whitening, and the (rows, summaries) points, with the error of their levels added."""
    levels, spreads = np.split(summaries, 2)
    summaries = np.concatenate([levels + random.normal(0, LEVEL_ERROR, levels.shape), spreads])
    mean = summaries.mean(1, keepdims=True)
    variances, axes = np.linalg.eigh(np.cov(summaries))
    # The floor keeps a summary that never varied from making every later wobble an outlier.
    whitening = axes / np.sqrt(variances + 1e-3) @ axes.T
    return mean, whitening, (summaries - mean).T @ whitening


def _radius(points: Matrix, centres: Matrix, support: float) -> NDArray[np.float64]:
    # New rows lie further out than those that the whitening was fitted to.
    rows, size = points.shape
    return (rows + size) / max(rows - size, 1) * np.quantile(_distances(points, centres).min(0), support)


def _distances(points: Matrix, centres: Matrix) -> Matrix:
    """(centres, points), squared."""
    return np.einsum("ij,ij->i", points, points) - 2 * centres @ points.T + (centres**2).sum(1)[:, None]


def _phrases(names: Sequence[str]) -> NDArray[np.object_]:
    return np.array([[f"{name} {word}" for word in words] for words in _WORDS for name in names], object)
