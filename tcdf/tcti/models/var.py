"""The group-lasso VAR (TCTI paper, Eq. 7), solved on one Gram matrix for every window.

The lasso picks the series, and least squares then refits them. Left shrunk, a true cause would
leave part of its effect for any series that resembles it, and that false link would pass.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tcdf.mechanism.least_squares import ridged
from tcdf.preprocessing.arrays import Array
from tcdf.tcti.inputs import LaggedInputs, Windows
from tcdf.tcti.models import ModelFit, Predictor, Trainer
from tcdf.tcti.settings import TuningSettings
from tcdf.tcti.splits import Rows
from tcdf.tcti.thresholds import KNOTS


class Var:
    exact = True

    def trainer(self, inputs: LaggedInputs, rows: Rows, settings: TuningSettings, seed: int) -> Trainer:
        return _Regression(inputs, rows).fit

    def predictor(self, inputs: LaggedInputs, rows: Rows) -> Predictor:
        features = _features(inputs, rows)
        return lambda fit: fit.weights["coefficients"] @ features + fit.weights["intercept"]


def _per_lag(inputs: LaggedInputs) -> NDArray[np.intp]:
    return 1 + len(KNOTS) * inputs.curved


def _features(inputs: LaggedInputs, rows: Rows) -> Array:
    """(features, rows), input by input and within one lag by lag, so that a window is a prefix."""
    blocks = []
    for lagged, width, curved in zip(inputs.lagged(rows), inputs.widest, inputs.curved, strict=True):
        block = lagged[:width, None]
        if curved:
            block = np.concatenate([block, np.maximum(block - np.array(KNOTS)[:, None], 0)], axis=1)
        blocks.append(block.reshape(-1, len(rows)))
    return np.concatenate(blocks, dtype=np.float64)


class _Regression:
    def __init__(self, inputs: LaggedInputs, rows: Rows) -> None:
        features, target = _features(inputs, rows), inputs.series[0, rows].astype(np.float64)
        self.rows, self.per_lag, self.certain = len(rows), _per_lag(inputs), inputs.certain
        self.means, self.level, self.variance = features.mean(1), target.mean(), target.var()
        features -= self.means[:, None]
        gram = features @ features.T / len(rows)
        sizes = inputs.widest * self.per_lag
        self.starts = sizes.cumsum() - sizes
        # A Cholesky factor whitens every prefix of its block too, so one serves all windows.
        self.root, self.whitening = np.zeros_like(gram), np.zeros_like(gram)
        for start, size in zip(self.starts, sizes, strict=True):
            block = np.s_[start : start + size, start : start + size]
            self.root[block] = np.linalg.cholesky(ridged(gram[block]))
            self.whitening[block] = np.linalg.inv(self.root[block])
        self.gram = self.whitening @ gram @ self.whitening.T
        self.products = self.whitening @ (features @ target) / len(rows)
        self.owner = np.repeat(np.arange(len(sizes)), sizes)
        self.place = np.arange(len(gram)) - self.starts[self.owner]

    def fit(self, windows: Windows, start: ModelFit | None) -> ModelFit:
        sizes = windows * self.per_lag
        is_open = self.place < sizes[self.owner]
        whitened = np.zeros(len(is_open)) if start is None else start.weights["coefficients"] @ self.root
        whitened *= is_open
        # What a group of pure noise exceeds about one time in a hundred (Laurent and Massart's bound).
        penalties = np.sqrt((sizes + 2 * np.sqrt(2 * sizes) + 4) / self.rows) * ~self.certain
        group_lasso(self.gram, self.products, self.variance, self.starts, sizes, penalties, whitened)

        kept = np.flatnonzero(is_open & (np.bincount(self.owner, whitened**2) > 0)[self.owner])
        whitened[kept] = np.linalg.solve(ridged(self.gram[kept][:, kept]), self.products[kept])
        coefficients = whitened @ self.whitening
        weights = {"coefficients": coefficients, "intercept": self.level - coefficients @ self.means}
        return ModelFit(weights, windows, np.sqrt(np.bincount(self.owner, whitened**2)), int(sizes.sum()) + 1)


@njit(cache=True)
def group_lasso(
    gram: Array,
    products: Array,
    variance: float,
    starts: NDArray[np.intp],
    sizes: NDArray[np.intp],
    penalties: Array,
    coefficients: Array,
) -> None:
    """Minimise the root mean squared error plus Σ penalty × ‖group‖, in place, for whitened groups.

    The root makes the penalty scale with the noise, so that it needs no tuning.
    """
    count = len(products)
    slopes = np.empty(count)
    for i in range(count):
        slopes[i] = products[i]
        for j in range(count):
            slopes[i] -= gram[i, j] * coefficients[j]
    for _ in range(1000):
        error, moved = variance, 0.0
        for i in range(count):
            error -= coefficients[i] * (products[i] + slopes[i])
        noise = max(error, 1e-12) ** 0.5
        for group in range(len(starts)):
            first, last = starts[group], starts[group] + sizes[group]
            steps, norm = np.empty(last - first), 1e-300
            for i in range(first, last):
                steps[i - first] = coefficients[i] + slopes[i]
                norm += steps[i - first] ** 2
            shrink = max(0.0, 1 - noise * penalties[group] / norm**0.5)
            for i in range(first, last):
                change = shrink * steps[i - first] - coefficients[i]
                if change != 0:
                    coefficients[i] = shrink * steps[i - first]
                    moved = max(moved, abs(change))
                    for j in range(count):
                        slopes[j] -= gram[i, j] * change
        if moved < 1e-5 * noise:
            return
