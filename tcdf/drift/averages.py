"""Averages along the last axis that pass over gaps, and are NaN where nothing is known."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tcdf.preprocessing.arrays import Array


def mean(values: NDArray[Any]) -> Array:
    known = ~np.isnan(values)
    return np.where(known, values, 0).sum(-1) / np.where(known.any(-1), known.sum(-1), np.nan)


def median(values: Array) -> Array:
    """An incident that takes less than half of a period does not move it."""
    ordered, known = np.sort(values), (~np.isnan(values)).sum(-1, keepdims=True)
    middle = np.concatenate([np.maximum(known - 1, 0) // 2, known // 2], -1)
    return np.take_along_axis(ordered, middle, -1).mean(-1) if values.shape[-1] else mean(values)
