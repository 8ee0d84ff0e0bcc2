"""Least squares on columns that are laid out as rows, (columns, rows)."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tcdf.preprocessing.arrays import Array

# Relative to each column's size. It only keeps a column that repeats others from making a solve fail.
RIDGE = 1e-9


class LeastSquares(NamedTuple):
    coefficients: Array
    residual: Array
    inverse: NDArray[np.floating]
    """Of the Gram matrix."""

    @property
    def squared_t(self) -> Array:
        return self.coefficients**2 / (np.diag(self.inverse) * np.mean(self.residual**2) + 1e-300)


def ridged(gram: Array) -> Array:
    """(..., columns, columns) Gram matrices, made safe to solve with."""
    sizes = np.diagonal(gram, axis1=-2, axis2=-1)
    return gram + (RIDGE * sizes + 1e-12)[..., None] * np.eye(gram.shape[-1])


def weighted(columns: Array, scale: NDArray[Any]) -> Array:
    """The columns, in place, centred and times each row's `scale`: the square root of its weight."""
    weights = scale.astype(np.float64) ** 2
    columns -= (columns @ weights / max(weights.sum(), 1e-300))[..., None]
    columns *= scale
    return columns


def regress(target: Array, columns: Array) -> LeastSquares:
    """Of a (rows,) target on centred columns."""
    inverse = np.linalg.inv(ridged(columns @ columns.T))
    coefficients = inverse @ (columns @ target)
    return LeastSquares(coefficients, target - coefficients @ columns, inverse)


def regress_within(columns: Array, gram: Array, target: int, inputs: NDArray[np.intp]) -> LeastSquares:
    """Of one of the columns on some others, where their Gram matrix is at hand."""
    inverse, weights = np.linalg.inv(ridged(gram[np.ix_(inputs, inputs)])), np.zeros(len(columns))
    coefficients = inverse @ gram[inputs, target]
    weights[inputs], weights[target] = -coefficients, 1
    return LeastSquares(coefficients, weights @ columns, inverse)


def partialled(series: Array, columns: Array) -> Array:
    """What centred columns leave of each of the (series, rows) or (rows,) series."""
    return series - np.linalg.solve(ridged(columns @ columns.T), columns @ series.T).T @ columns


def cross_fitted(target: Array, columns: Array, folds: int) -> tuple[Array, Array]:
    """(columns, rows) coefficients, fitted for each stretch of rows on the others; and those of all rows."""
    ends = np.arange(folds + 1) * len(target) // folds
    both = np.vstack([columns, target])
    parts = np.array([both[:, start:end] @ both[:, start:end].T for start, end in pairwise(ends)])
    grams = parts.sum(0) - np.concatenate([parts, 0 * parts[:1]])
    # A column that only one stretch has would otherwise get any coefficient at all.
    safe = ridged(grams[:, :-1, :-1]) + 1e-6 * np.diag(np.diag(grams[-1])[:-1])
    coefficients = np.linalg.solve(safe, grams[:, :-1, -1:])[..., 0]
    return coefficients[:-1].T.repeat(np.diff(ends), 1), coefficients[-1]


def clustered_covariance(fit: LeastSquares, columns: Array, length: int) -> Array:
    """The coefficients' covariance, where residuals may depend on each other within runs of `length` rows."""
    pulls = np.add.reduceat(columns * fit.residual, np.arange(0, columns.shape[1], length), 1)
    return fit.inverse @ pulls @ pulls.T @ fit.inverse
