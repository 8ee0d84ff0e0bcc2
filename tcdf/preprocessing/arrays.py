"""The array types of the numerical code, and standardisation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]
Places = NDArray[np.intp]


def standardised(values: NDArray[Any]) -> Array:
    """Mean 0 and spread 1 along the last axis, for series in any units and with gaps."""
    # Dividing by the largest value first keeps the squares of any units within range.
    centred = values - np.nanmean(values, axis=-1, keepdims=True)
    centred /= np.maximum(np.nanmax(np.abs(centred), axis=-1, keepdims=True), 1e-300)
    return centred / np.maximum(np.nanstd(centred, axis=-1, keepdims=True), 1e-9)


def unit(series: NDArray[Any]) -> NDArray[Any]:
    """Mean 0 and spread 1 along the last axis, for series with no gap. A flat one stays 0."""
    centred = series - series.mean(-1, keepdims=True)
    return centred / (centred.std(-1, keepdims=True) + 1e-9)


def autocorrelation(series: NDArray[Any]) -> NDArray[Any]:
    """(series, 1): of one step with the next, for centred series with no gap."""
    following = np.einsum("ij,ij->i", series[:, 1:], series[:, :-1])
    return (following / (np.einsum("ij,ij->i", series, series) + 1e-30))[:, None]
