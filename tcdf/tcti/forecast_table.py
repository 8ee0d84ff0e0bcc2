"""A system's forecasts as a table, in the series' own units."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tcdf.preprocessing.arrays import Array
from tcdf.preprocessing.scale import unscaled
from tcdf.tcti import deferral
from tcdf.tcti.forecaster import LEVELS
from tcdf.tcti.future import Future
from tcdf.tcti.system import ForecastSystem


def forecast_table(
    system: ForecastSystem, future: Future, names: Sequence[str], tails: Array, planned: bool
) -> pd.DataFrame:
    """`tails` are the levels of an interval's two ends."""
    prepared, index, ahead, given = future
    rows = np.flatnonzero((prepared.panel.age >= system.setup.max_lag) & (ahead <= 1))
    means, forecasts = system.one_step(prepared.filled, rows), {}
    for name in names:
        place, errors = prepared.place(name), system.forecasters[name].errors
        anomalies = np.full((3, len(ahead)), np.nan)
        anomalies[:, rows] = means[place] + np.r_[0, np.interp(tails, LEVELS, errors)][:, None]
        forecasts[name] = prepared.in_units(anomalies, [place] * 3)
        if prepared.transform.cumulative[place]:
            forecasts[name] += _totals_before(given[place], forecasts[name][0], prepared.panel.age)
    # The first step's interval is the measured one, unless a plan takes some of the doubt away.
    if ahead.max() > (skipped := int(not planned)):
        for start in rows[ahead[rows] == 1]:
            _follow_paths(system, future, forecasts, int(start), skipped, tails)

    beyond, tables = deferral.beyond_the_data(system, future), []
    for name in names:
        place, reasons = prepared.place(name), deferral.reasons(system, future, name, rows, beyond)
        known = ~np.isnan(given[place]) & ((ahead > 0) | (name in system.setup.events))
        middle, low, high = np.where(known, given[place], forecasts[name])
        reasons[known] = ""
        actual = (given if prepared.transform.cumulative[place] else prepared.panel.values)[place]
        columns = {"series": name, "ahead": ahead.clip(1), "forecast": middle, "low": low, "high": high}
        columns |= {"actual": np.where(ahead, np.nan, actual), "deferred": reasons != "", "reason": reasons}
        tables.append(pd.DataFrame(columns, index))
    return pd.concat(tables).reset_index()


def _follow_paths(
    system: ForecastSystem,
    future: Future,
    forecasts: dict[str, Array],
    start: int,
    skipped: int,
    tails: Array,
) -> None:
    """Write one entity's future into the (3, rows) forecasts, but for the first `skipped` steps."""
    prepared, transform = future.prepared, future.prepared.transform
    places, end = [prepared.place(name) for name in forecasts], start + int(future.ahead.max())
    counters, totals = transform.cumulative[places], np.zeros((len(places), 1))
    paths = system.paths(prepared.filled[:, start - system.setup.max_lag : end], prepared.seen[:, start:end])
    for row, found in enumerate(paths, start):
        anomalies = np.array([np.r_[found[name]] for name in forecasts])
        scaled = prepared.level[places, row, None] + transform.spread[places, None] * anomalies
        values = unscaled(scaled, transform.floor[places])
        # A counter's increases add up along each path, from the total that its first forecast stands on.
        if row == start:
            totals = np.array([each[0, row] for each in forecasts.values()])[:, None] - values[:, :1]
            totals = np.where(np.isnan(last := future.given[places, row - 1, None]), totals, last)
        planned = future.given[places, row, None]
        totals = np.where(np.isnan(planned), totals + values, planned)
        values[counters] = totals[counters]
        if row >= start + skipped:
            summary = np.vstack([values[:, 0], np.quantile(values[:, 1:], tails, axis=1)])
            for forecast, own in zip(forecasts.values(), summary.T, strict=True):
                forecast[:, row] = own


def _totals_before(totals: Array, increases: Array, age: np.ndarray) -> Array:
    """(rows,): a counter's total one step earlier. Across a gap it goes on by the forecast increases."""
    rows, added = np.arange(len(totals)), np.nancumsum(increases)
    last = np.maximum.accumulate(np.where(np.isnan(totals) & (age > 0), 0, rows))
    return np.roll(totals[last] + added - added[last], 1)
