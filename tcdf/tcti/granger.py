"""The bivariate Granger test, which proposes links where none are given."""

import numpy as np
from numpy.typing import NDArray

from tcdf.mechanism.least_squares import ridged
from tcdf.tcti.splits import Rows


def granger(values: NDArray[np.float32], rows: Rows, max_lag: int) -> NDArray[np.float64]:
    """(causes, effects): the F statistic of a cause's lags, given the effect's own. The diagonal is 0."""
    count, freedom = len(values), degrees_of_freedom(len(rows), max_lag)
    bases = np.empty((count, max_lag, len(rows)), np.float32)
    for basis, series in zip(bases, values, strict=True):
        lagged = series[rows - np.arange(1, max_lag + 1)[:, None]].astype(np.float64)
        lagged -= lagged.mean(1, keepdims=True)
        root = np.linalg.cholesky(ridged(lagged @ lagged.T))
        basis[:] = np.linalg.inv(root) @ lagged

    statistics = np.zeros((count, count))
    for effect, own in enumerate(bases):
        left = values[effect, rows] - values[effect, rows].mean()
        left -= (own @ left) @ own
        products = bases.reshape(-1, len(rows)) @ np.vstack([own, left]).T
        overlap, fit = np.split(products.reshape(count, max_lag, -1).astype(np.float64), [max_lag], axis=2)
        # The Gram matrix of a cause's lags once the effect's own are projected out (Frisch–Waugh).
        unique = (1 + 1e-5) * np.eye(max_lag) - overlap @ overlap.mT
        explained = (fit * np.linalg.solve(unique, fit)).sum((1, 2))
        statistics[:, effect] = explained / max_lag / np.maximum((left @ left - explained) / freedom, 1e-12)
    np.fill_diagonal(statistics, 0)
    return statistics


def degrees_of_freedom(rows: int, max_lag: int) -> int:
    return max(rows - 2 * max_lag - 1, 1)


def propose(
    values: NDArray[np.float32], rows: Rows, max_lag: int, alpha: float, most: int
) -> NDArray[np.intp]:
    """(links, 2): the (cause, effect) pairs that pass at a false-discovery rate of α, `most` an effect."""
    from scipy.stats import f, false_discovery_control

    statistics = granger(values, rows, max_lag)
    p_values = f.sf(statistics, max_lag, degrees_of_freedom(len(rows), max_lag))
    place = np.argsort(np.argsort(-statistics, axis=0), axis=0)
    passed = false_discovery_control(p_values, axis=None).reshape(p_values.shape) <= alpha
    return np.argwhere(passed & (place < most))
