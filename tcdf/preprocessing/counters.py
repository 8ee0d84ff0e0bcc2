"""Cumulative series, which are read as their increase in each step."""

import numpy as np

from tcdf.preprocessing import thresholds as limits
from tcdf.preprocessing.arrays import Array, Flags, Places


def is_cumulative(values: Array, age: Places) -> Flags:
    """(series,): those that only rise, apart from restarts."""
    changes = np.diff(values)[:, age[1:] > 0]
    rises, falls = (changes > 0).sum(1), (changes < 0).sum(1)
    found = (rises >= limits.FEWEST_RISES) & (falls <= limits.MOST_FALLS * rises) & ~(values < 0).any(1)
    for place in np.flatnonzero(found & (falls > 0)):
        own = changes[place]
        found[place] = -np.median(own[own < 0]) > limits.SMALLEST_RESET * np.median(own[own > 0])
    return found


def as_rates(values: Array, cumulative: Flags, age: Places) -> Array:
    """The values, with each cumulative series' increase in its place. A restart is a gap."""
    if not cumulative.any():
        return values
    increases = np.diff(values[cumulative], prepend=np.nan)
    rates = values.copy()
    rates[cumulative] = np.where((increases >= 0) & (age > 0), increases, np.nan)
    return rates
