"""Each series' scale: its logarithm where its noise grows with its level, otherwise its own units.

A scale is given by its floor. Above the floor it is the logarithm, and below it the logarithm's tangent,
so that zero and any later value have a place. A floor of NaN means the series' own units.
"""

import numpy as np

from tcdf.preprocessing.arrays import Array

# The floor is this quantile of the positive values, so that a few tiny ones do not become outliers.
FLOOR_QUANTILE = 0.02
# The log-likelihood by which noise in proportion to the level must beat constant noise: odds of 150 to 1.
CLEAR_GAIN = 5.0


def scaled(values: Array, floors: Array) -> Array:
    """(series, rows) values on the scales of the (series,) floors."""
    logged = ~np.isnan(floors)
    if not logged.any():
        return values
    ratios, result = values[logged] / floors[logged, None], values.copy()
    result[logged] = np.log(np.maximum(ratios, 1)) + np.minimum(ratios - 1, 0)
    return result


def unscaled(values: Array, floors: Array) -> Array:
    """The inverse of `scaled`."""
    logged = ~np.isnan(floors)
    if not logged.any():
        return values
    own, result = values[logged], values.copy()
    result[logged] = floors[logged, None] * (np.exp(own.clip(0, 200)) + np.minimum(own, 0))
    return result


def floor_of(series: Array) -> float:
    """The floor of a series' logarithmic scale, or NaN if it has negative values or no positive ones."""
    positive = series[series > 0]
    if not len(positive) or (series < 0).any():
        return np.nan
    place = int(FLOOR_QUANTILE * len(positive))
    return float(np.partition(positive, place)[place])


def choose_floors(values: Array) -> Array:
    """(series,): each series' scale."""
    floors = np.array([floor_of(series) for series in values])
    for place in np.flatnonzero(~np.isnan(floors)):
        if not _heteroscedasticity(values[place] / floors[place]) > CLEAR_GAIN:
            floors[place] = np.nan
    return floors


def _heteroscedasticity(series: Array) -> float:
    """The Laplace log-likelihood that is gained if innovations grow with the level that was expected.

    Skew alone gains nothing: skewed noises may well add up, and logarithms would bend their sums.
    """
    known = series[~np.isnan(series)]
    place = len(known) - 1 - len(known) // 200
    known = np.minimum(known, np.partition(known, place)[place])
    mean = known.mean()
    before, now = known[:-1] - mean, known[1:] - mean
    expected = before * (before @ now) / (before @ before + 1e-300)
    sizes, levels = np.abs(now - expected), np.maximum(mean + expected, 1)
    if not sizes.any():
        return 0.0
    return float(len(sizes) * (np.log(sizes.mean() / (sizes / levels).mean()) - np.log(levels).mean()))
