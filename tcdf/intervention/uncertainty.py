"""Intervals by simulation: each mechanism's coefficients are drawn from their sampling distribution."""

import zlib

import numpy as np

from tcdf.mechanism.mechanism import Mechanism
from tcdf.preprocessing.arrays import Array

# With this many, an interval's end is within about 4% of its half-width.
DRAWS = 1000


def draws(mechanism: Mechanism, count: int = DRAWS) -> Array:
    """(1 + count, terms): the fitted coefficients, then draws in opposite pairs, seeded by the target."""
    random = np.random.default_rng(zlib.crc32(mechanism.target.encode()))
    variances, axes = np.linalg.eigh(mechanism.covariance)
    errors = random.standard_normal((count // 2, len(variances))) @ (axes * np.sqrt(variances.clip(0))).T
    return mechanism.coefficients + np.vstack([np.zeros(len(variances)), errors, -errors])


def interval(cases: Array) -> Array:
    """(3, ...): the first case, which is the fitted one, and the central 95% of the cases."""
    return np.array([cases[0], *np.quantile(cases, [0.025, 0.975], axis=0, method="nearest")])
