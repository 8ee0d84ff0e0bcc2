"""Each series' scale: its logarithm where its noise grows with its level, otherwise its own units.

A scale is given by its floor. Above the floor it is the logarithm, and below it the logarithm's tangent,
so that zero and any later value have a place. A floor of NaN means the series' own units. A series that is
never positive has a negative floor, and the mirror image of that scale.
"""

import numpy as np

from tcdf.preprocessing import thresholds as limits
from tcdf.preprocessing.arrays import Array


def scaled(values: Array, floors: Array) -> Array:
    """(series, rows) values on the scales of the (series,) floors."""
    logged = ~np.isnan(floors)
    if not logged.any():
        return values
    ratios, result = values[logged] / floors[logged, None], values.copy()
    result[logged] = np.sign(floors[logged, None]) * (
        np.log(np.maximum(ratios, 1)) + np.minimum(ratios - 1, 0)
    )
    return result


def unscaled(values: Array, floors: Array) -> Array:
    """The inverse of `scaled`."""
    logged = ~np.isnan(floors)
    if not logged.any():
        return values
    own, result = np.sign(floors[logged, None]) * values[logged], values.copy()
    result[logged] = floors[logged, None] * (np.exp(own.clip(0, 200)) + np.minimum(own, 0))
    return result


def units_per_step(values: Array, floors: Array) -> Array:
    """How many of a series' units a small step on its scale is worth, at these values."""
    return np.where(np.isnan(floors), 1, np.abs(floors) * np.fmax(values / floors, 1))


def floor_of(series: Array) -> float:
    """The floor of a series' logarithmic scale, or NaN if it takes both signs or neither."""
    positive, negative = series[series > 0], series[series < 0]
    if bool(len(positive)) == bool(len(negative)):
        return np.nan
    sign, sizes = (1, positive) if len(positive) else (-1, -negative)
    place = int(limits.FLOOR_QUANTILE * len(sizes))
    return sign * float(np.partition(sizes, place)[place])


def choose_floors(values: Array) -> Array:
    """(series,): each series' scale. One of one sign that tells little goes with most of the others."""
    floors = np.array([floor_of(series) for series in values])
    growth = np.array(
        [
            -np.inf if np.isnan(floor) else _growth(series / floor)
            for series, floor in zip(values, floors, strict=True)
        ]
    )
    mostly = (growth > limits.CLEAR_GROWTH).sum() > (growth < -limits.CLEAR_GROWTH).sum()
    return np.where(growth > (-limits.CLEAR_GROWTH if mostly else limits.CLEAR_GROWTH), floors, np.nan)


def _growth(series: Array) -> float:
    """By how many standard errors the innovations grow with the expected level beyond GROWTH_POWER.

    Skew alone does not count: skewed noises may well add up, and logarithms would bend their sums.
    """
    known = series[~np.isnan(series)]
    if len(known) < 5 * limits.INNOVATION_ORDER:
        return -np.inf
    place = len(known) - 1 - len(known) // 200
    known = np.minimum(known, np.partition(known, place)[place])
    if known.max() > limits.PEAKS_OVER_MEDIAN * max(np.median(known), 1):
        return np.inf
    past = np.lib.stride_tricks.sliding_window_view(
        known - known.mean(), limits.INNOVATION_ORDER + 1
    ).T.copy()
    gram = past @ past.T
    expected = (
        np.linalg.solve(gram[:-1, :-1] + 1e-9 * np.eye(limits.INNOVATION_ORDER), gram[-1, :-1]) @ past[:-1]
    )
    # A forecast that is linear in the past may fall below any value that the series takes.
    sizes, levels = np.abs(past[-1] - expected), np.log(np.maximum(known.mean() + expected, 1))
    if not sizes.any() or not levels.std():
        return -np.inf
    sizes, levels = np.log(sizes + sizes.mean() / 10), levels - levels.mean()
    power, error = sizes @ levels / (levels @ levels), sizes.std() / np.linalg.norm(levels)
    return float((power - limits.GROWTH_POWER) / error)
