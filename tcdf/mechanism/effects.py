"""What a mechanism says of each cause: its lag, sign, strength and slope."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tcdf.mechanism import thresholds as limits
from tcdf.mechanism.equation import NOISE
from tcdf.mechanism.forms import has_cyclic_cause
from tcdf.mechanism.least_squares import partialled, weighted
from tcdf.mechanism.mechanism import Effect, Inputs, Mechanism
from tcdf.mechanism.terms import Kind, Term, design, lagged
from tcdf.preprocessing.arrays import Array
from tcdf.preprocessing.scale import units_per_step
from tcdf.preprocessing.transform import Prepared

_BANDS = np.array([0.1, 0.25, 0.5, 0.75, 0.9])


def effects_of(
    mechanism: Mechanism, prepared: Prepared, inputs: Inputs, columns: Array, target: Array, scale: Array
) -> dict[str, Effect]:
    """From the mechanism's design matrix and target, and the square root of each row's weight."""
    values, usual, _ = inputs
    standard, rows = mechanism.form.standard(values, usual), scale > 0
    if not rows.any():
        return {}
    # Strength is of the departures from the usual. With the cycles in, every edge would seem strong.
    both = np.vstack([columns, target])
    if not has_cyclic_cause(prepared, mechanism.inputs):
        both[:-1] -= mechanism.columns(prepared, usual, usual, hidden=False)
        both[-1] -= mechanism.form.standard(usual, usual)[0]
    centred = weighted(both, scale)
    parts, effects = mechanism.coefficients[:, None] * centred[:-1], {}
    acting = np.array([term.kind not in NOISE for term in mechanism.terms], bool)
    for cause, name in enumerate(mechanism.inputs):
        own = np.array([cause in term.causes for term in mechanism.terms], bool)
        if not own.any():
            continue
        left, unique = partialled(np.array([centred[-1], parts[own].sum(0)]), centred[:-1][~own])
        strength = max(left @ unique, 0) / np.sqrt((left @ left) * (unique @ unique) + 1e-300)
        lag, at_lag = strong_lag(mechanism.terms, own & acting if (own & acting).any() else own, parts)
        response = mechanism.coefficients[at_lag] @ columns[at_lag]
        direction = sign(lagged(standard[cause], lag, prepared.panel.age)[rows], response[rows])
        effects[name] = Effect(lag, direction, float(strength), *_slope(mechanism, cause, acting))
    return effects


def sign(cause: NDArray[Any], response: NDArray[Any]) -> int:
    """Whether the response rises (1) or falls (-1) with the cause, or 0 where it does both."""
    edges = np.unique(np.sort(cause)[(_BANDS * len(cause)).astype(np.intp)])[:, None]
    # A value that lies on an edge has a band of its own, so that a binary cause has two.
    bands = (cause > edges).sum(0, np.uint8) + (cause >= edges).sum(0, np.uint8)
    counts = np.bincount(bands)
    filled = counts >= min(5, counts.max())
    return sign_of(np.diff(np.bincount(bands, response)[filled] / counts[filled]))


def sign_of(rises: NDArray[Any]) -> int:
    """1 or -1 if most of the rises go that way, and otherwise 0."""
    return int(np.sign(rises.sum())) if abs(rises.sum()) > limits.ONE_WAY * np.abs(rises).sum() else 0


def strong_lag(terms: Sequence[Term], own: NDArray[np.bool_], parts: Array) -> tuple[int, NDArray[np.bool_]]:
    """The earliest lag with nearly the largest weight, and its terms. A change has two, of equal size."""
    lags = np.array([term.lag for term in terms])
    products = own & np.array([term.kind == Kind.PRODUCT for term in terms])
    # A product's same-step term refines its lagged one, and the lag is what showed the direction.
    counted = own & (lags > 0) if (products & (lags > 0)).any() else own
    sizes = {lag: parts[counted & (lags == lag)].sum(0).std() for lag in np.unique(lags[counted]).tolist()}
    lag = min(lag for lag, size in sizes.items() if size >= limits.STRONG_LAG * max(sizes.values()))
    return lag, own & (lags == lag)


def spreads_in_units(mechanism: Mechanism) -> Array:
    """(inputs,): what one of the form's spreads amounts to, at each input's usual level."""
    form = mechanism.form
    return form.spreads * units_per_step(mechanism.levels, form.floors)


def _slope(mechanism: Mechanism, cause: int, acting: NDArray[np.bool_]) -> tuple[float, float, float]:
    """The lasting change for a lasting unit of the cause at its usual level, and its 95% interval."""
    if not cause:
        return np.nan, np.nan, np.nan
    form, level = mechanism.form, mechanism.levels[:, None]
    nudged = form.standard(level, level) + np.outer(
        np.arange(len(level)) == cause, [-limits.NUDGE, limits.NUDGE]
    )
    hidden = np.zeros((len(mechanism.factors.weights), 2))
    below, above = design(mechanism.terms, nudged, np.zeros(2, np.intp), hidden).T
    direct, own = acting * (above - below) / (2 * limits.NUDGE), mechanism.persistence
    damping = max(1 - float(own @ mechanism.coefficients), 1e-3)
    gain = direct @ mechanism.coefficients / damping
    derivative = (direct + gain * own) / damping
    error = 1.96 * np.sqrt(max(derivative @ mechanism.covariance @ derivative, 0))
    units = spreads_in_units(mechanism)
    return tuple((np.array([gain, gain - error, gain + error]) * units[0] / units[cause]).tolist())
