"""Gaps bridged and outliers levelled off, so that matrix products can read a series."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tcdf.preprocessing.arrays import Array, Flags, Floats, Places, unit

# Beyond this many spreads, values level off at twice as many. Gaussian noise never gets there.
WINSOR_SPREADS = 5.0
# Innovations are what this many of a series' own last values do not predict.
INNOVATION_ORDER = 3


def winsor_limit(series: NDArray[Any]) -> float:
    """Where a centred series with no gap starts to be levelled off."""
    known = np.sort(series)
    low, high = known[[len(known) // 20, -1 - len(known) // 20]]
    # A mostly flat series is measured by its events, but no series by its few wildest values.
    trimmed = known[len(known) // 500 + 1 : -1 - len(known) // 500]
    # The middle 90% of a normal spans 3.3 spreads.
    spread = max((high - low) / 3.3, trimmed.std() / 2 if len(trimmed) else 0, known.std() / 1e5)
    return float(WINSOR_SPREADS * spread)


def winsorised(values: NDArray[Any], limits: NDArray[Any] | float) -> NDArray[Any]:
    """Values as they are up to the limits, and never past twice the limits."""
    inner = values.clip(-limits, limits)
    return inner + limits * np.tanh((values - inner) / (limits + 1e-30))


def bridged(values: NDArray[Any], memory: NDArray[Any], age: Places) -> NDArray[Any]:
    """Centred series in which a gap decays from the last value before it, so no later value leaks back."""
    gaps, rows = np.isnan(values), np.arange(values.shape[1])
    filled = np.where(gaps, 0, values)
    for place in np.flatnonzero(gaps.any(1)):
        missing = gaps[place]
        last = np.maximum.accumulate(np.where(missing & (age > 0), 0, rows))[missing]
        filled[place, missing] = filled[place, last] * memory[place] ** (rows[missing] - last)
    return filled


def interpolated(values: NDArray[Any]) -> NDArray[Any]:
    """Series with straight lines across their gaps. One with no value at all is 0."""
    gaps, rows = np.isnan(values), np.arange(values.shape[1])
    filled = np.where(gaps, 0, values)
    for place in np.flatnonzero(gaps.any(1) & ~gaps.all(1)):
        missing = gaps[place]
        filled[place, missing] = np.interp(rows[missing], rows[~missing], values[place, ~missing])
    return filled


def innovations(filled: Floats, seen: Flags, age: Places) -> Floats:
    """What each series' own last values do not predict: spread 1, outliers levelled off, 0 in a gap."""
    result = np.zeros_like(filled)
    lagged = np.arange(len(age)) - np.minimum(np.arange(INNOVATION_ORDER + 1)[:, None], age)
    for out, series, known in zip(result, filled, seen, strict=True):
        past: Array = (series[lagged] * (known & known[lagged[1]] & (age > 0))).astype(np.float64)
        gram = past @ past.T
        weights = np.linalg.solve(gram[1:, 1:] + 1e-9 * np.eye(INNOVATION_ORDER), gram[0, 1:])
        missed = past[0] - weights @ past[1:]
        limit = (WINSOR_SPREADS + 1) * missed.std()
        out[:] = unit(missed.clip(-limit, limit))
    return result
