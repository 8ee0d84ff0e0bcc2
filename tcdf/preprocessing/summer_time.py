"""Cycles on the clock that each series keeps. Stamps in UTC do not change for summer, and people do."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tcdf.preprocessing import thresholds as limits
from tcdf.preprocessing.arrays import Array
from tcdf.preprocessing.calendar import DAY, HOUR, Calendar
from tcdf.preprocessing.seasonality import Seasonality, clock_of, find_seasonality, fit_seasonality

# One zone for each of the usual sets of dates on which clocks change.
ZONES = ("UTC", "Europe/Berlin", "America/Chicago", "Australia/Sydney")
# A clock is judged on this much time to either side of its change.
AROUND = 14 * DAY


def on_own_clocks(
    names: tuple[str, ...], values: Array, times: pd.Index, step: float | None
) -> list[Seasonality]:
    """The series' seasonality, on the stamps' clock or on one other that fits better."""
    own = str(times.tz) if getattr(times, "tz", None) else None

    def fitted(zone: str | None) -> Seasonality:
        return replace(find_seasonality(names, values, clock_of(times, zone), step), zone=zone)

    if step is None or step > HOUR:
        return [fitted(own)]
    gains = {zone: _gain(values, clock_of(times, own), clock_of(times, zone), step) for zone in ZONES}
    if max(gains.values()) < limits.CLOCK_GAIN:
        return [fitted(own)]
    stamped, other = fitted(own), fitted(max(gains, key=gains.__getitem__))
    misfits = [_misfit(values - each.level(times), step) for each in (stamped, other)]
    # Related series are best treated alike, so only one that is clearly better off keeps the stamps' clock.
    keeping = misfits[0] < misfits[1] - 5 * limits.CLOCK_GAIN
    return [each for each in (stamped.select(keeping), other.select(~keeping)) if each.names]


def _gain(values: Array, own: Array, other: Array, step: float) -> float:
    ahead = other - own
    changed = np.flatnonzero(np.abs(ahead - ahead[0]) > 1)
    if not len(changed):
        return 0.0
    rows = np.abs(own - own[changed[0]]) <= max(AROUND, 2200 * step)
    sample, misfits = values[:: -(-len(values) // limits.CLOCK_SAMPLE), rows], []
    for clock in (own[rows], (other - ahead[0])[rows]):
        level = fit_seasonality((), sample, clock, Calendar.of(clock, step)).level(pd.Index(clock))
        misfits.append(_misfit(sample - level, step))
    return float((misfits[0] - misfits[1]).clip(0, 1).mean())


def _misfit(left: Array, step: float) -> Array:
    """(series,): the logarithm of the mean square of what is left, on its changes over three hours."""
    span = max(1, min(int(3 * HOUR // step), left.shape[1] // 2))
    return np.log(np.mean(np.nan_to_num(left[:, span:] - left[:, :-span]) ** 2, 1) + 1e-300)
