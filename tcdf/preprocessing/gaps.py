"""Gaps bridged and outliers levelled off, so that matrix products can read a series."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tcdf.preprocessing import thresholds as limits
from tcdf.preprocessing.arrays import Array, Flags, Floats, Places, unit


def winsor_limit(series: NDArray[Any]) -> float:
    """Where a centred series with no gap starts to be levelled off."""
    known = np.sort(series)
    low, high = known[[len(known) // 20, -1 - len(known) // 20]]
    # A mostly flat series is measured by its events, but no series by its few wildest values.
    trimmed = known[len(known) // 500 + 1 : -1 - len(known) // 500]
    # The middle 90% of a normal spans 3.3 spreads.
    spread = max((high - low) / 3.3, trimmed.std() / 2 if len(trimmed) else 0, known.std() / 1e5)
    return float(limits.WINSOR_SPREADS * spread)


def winsorised(values: NDArray[Any], bounds: NDArray[Any] | float) -> NDArray[Any]:
    """Values as they are up to the bounds, and never past twice the bounds."""
    inner = values.clip(-bounds, bounds)
    return inner + bounds * np.tanh((values - inner) / (bounds + 1e-30))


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
    lagged = np.arange(len(age)) - np.minimum(np.arange(limits.INNOVATION_ORDER + 1)[:, None], age)
    for out, series, known in zip(result, filled, seen, strict=True):
        past: Array = (series[lagged] * (known & known[lagged[1]] & (age > 0))).astype(np.float64)
        gram = past @ past.T
        weights = np.linalg.solve(gram[1:, 1:] + 1e-9 * np.eye(limits.INNOVATION_ORDER), gram[0, 1:])
        missed = past[0] - weights @ past[1:]
        limit = (limits.WINSOR_SPREADS + 1) * missed.std()
        out[:] = unit(missed.clip(-limit, limit))
    return result
