"""Orthogonal matching pursuit on a correlation matrix: the few series that best explain each one."""

import numpy as np

from tcdf.preprocessing.arrays import Floats

# A series with less than this share of its variance left adds only rounding, in single precision.
_SPENT = 1e-5


def correlations(series: Floats) -> Floats:
    """(series, series), of centred series with 0 for a gap. A flat one correlates only with itself."""
    scaled = series / (np.linalg.norm(series, axis=1, keepdims=True) + np.float32(1e-30))
    matrix = scaled @ scaled.T
    np.fill_diagonal(matrix, 1)
    return matrix


def pursue(matrix: Floats, target: int, most: int, least_gain: float) -> tuple[list[int], float]:
    """Up to `most` series, in the order chosen, and the share of the target's variance that they leave.

    Each explains at least `least_gain` of what the ones before it left.
    """
    covariances, variances = matrix[target].copy(), np.ones(len(matrix), np.float32)
    factor, chosen = np.empty((most, len(matrix)), np.float32), list[int]()
    while len(chosen) < most and variances[target] > _SPENT:
        gains = covariances**2 / np.maximum(variances, _SPENT) * (variances > _SPENT)
        gains[target] = 0
        best, done = int(gains.argmax()), factor[: len(chosen)]
        if gains[best] <= least_gain * variances[target]:
            break
        factor[len(chosen)] = fresh = (matrix[best] - done[:, best] @ done) / np.sqrt(variances[best])
        covariances -= fresh * fresh[target]
        variances -= fresh**2
        chosen.append(best)
    return chosen, float(variances[target])
