"""Each series' cycles and trend. Series that merely share a clock would otherwise look related."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from tcdf.preprocessing import thresholds as limits
from tcdf.preprocessing.arrays import Array, Flags, Floats, autocorrelation
from tcdf.preprocessing.calendar import Calendar
from tcdf.preprocessing.gaps import interpolated
from tcdf.preprocessing.profiles import Slots, fit_profile, robust_slots
from tcdf.preprocessing.spectra import noise_near, present


@dataclass(frozen=True, eq=False)
class Seasonality:
    """The usual levels of some series of one entity."""

    names: tuple[str, ...]
    calendar: Calendar
    coefficients: Array
    """(series, terms) of the calendar's design."""
    profiles: Array
    """(series, slots) of the calendar's periods, one after the other."""
    freedom: Array
    """(series,): the share of the rows' degrees of freedom that the fit took."""
    entity: str | None = None
    """None stands for every entity."""
    zone: str | None = None
    """The zone whose wall time is the clock."""

    def level(self, times: pd.Index) -> Array:
        """(series, rows) at any times."""
        clock = clock_of(times, self.zone)
        level = self.coefficients @ self.calendar.design(clock)
        starts = np.cumsum([0, *self.calendar.sizes])
        for start, slots in zip(starts, self.calendar.slots(clock), strict=False):
            level += self.profiles.take(start + slots, 1)
        return level

    def select(self, kept: Flags) -> Self:
        return replace(
            self,
            names=tuple(name for name, keep in zip(self.names, kept, strict=True) if keep),
            coefficients=self.coefficients[kept],
            profiles=self.profiles[kept],
            freedom=self.freedom[kept],
        )


def clock_of(times: pd.Index, zone: str | None) -> Array:
    """Seconds of wall time in the zone, or steps. Stamps with no zone of their own are taken as UTC."""
    if not isinstance(times, pd.DatetimeIndex):
        return times.to_numpy(np.float64)
    if zone:
        times = (times if times.tz else times.tz_localize("UTC")).tz_convert(zone)
    return ((times.tz_localize(None) - pd.Timestamp(0)) / pd.Timedelta(seconds=1)).to_numpy()


def find_seasonality(names: tuple[str, ...], values: Array, clock: Array, step: float | None) -> Seasonality:
    """Fit the calendar's periods, and any others that the spectrum of what they leave shows."""
    calendar, normal = Calendar.of(clock, step), _normalised(values)
    if len(clock) < limits.FEWEST_CYCLE_ROWS:
        return _fit(names, normal, clock, calendar)[0]
    smooth = interpolated(normal.series)
    calendar = calendar.with_likeliest_weekend(smooth, clock, dated=bool(step))
    fitted, left = _fit(names, normal, clock, calendar)
    # Without time stamps the first look only finds the day.
    for _ in range(1 if step else 2):
        if (extended := calendar.extended(left, clock, dated=bool(step))) == calendar:
            break
        calendar = (
            extended.with_likeliest_weekend(smooth, clock, dated=bool(step))
            if calendar.monday is None
            else extended
        )
        fitted, left = _fit(names, normal, clock, calendar)
    return fitted


def fit_seasonality(names: tuple[str, ...], values: Array, clock: Array, calendar: Calendar) -> Seasonality:
    """Fit (series, rows) values, with gaps, to a calendar that is known."""
    return _fit(names, _normalised(values), clock, calendar)[0]


class _Normalised(NamedTuple):
    series: Floats
    centre: Array
    scale: Array


def _normalised(values: Array) -> _Normalised:
    """Series around zero in single precision, with their wildest values clipped."""
    ordered, counts = np.sort(values), (~np.isnan(values)).sum(1, keepdims=True)
    places = np.hstack([counts // 2, counts // 1000 + 1, counts - 2 - counts // 1000])
    centre, low, high = np.nan_to_num(np.take_along_axis(ordered, places.clip(0, len(ordered.T) - 1), 1)).T
    scale = np.where(high > low, high - low, np.maximum(np.abs(centre), 1e-300))[:, None]
    series = ((values - centre[:, None]) / scale).clip(-2, 2) * (high > low)[:, None]
    return _Normalised(series.astype(np.float32), centre[:, None], scale)


def _fit(
    names: tuple[str, ...], normal: _Normalised, clock: Array, calendar: Calendar
) -> tuple[Seasonality, Floats]:
    """The fit, and what it leaves of the series once their bursts are clipped."""
    design, (count, rows) = calendar.design(clock), normal.series.shape
    shapes = list(zip(calendar.slots(clock), calendar.periods, calendar.sizes, strict=True))
    smooth = design[: calendar.trend + len(calendar.span) - 2]
    robust = [robust_slots(*shape) for shape in shapes]
    if calendar.monday is not None and np.median(robust[0].counts[len(robust[0].counts) // 2 :]) < 3:
        # A lone weekend's medians are then of what all days' leave.
        robust.insert(1, robust_slots(shapes[0][0] % shapes[0][1], shapes[0][1], shapes[0][1]))
    series, level, memory = _cleaned(normal.series, smooth, robust)
    # The step into a weekend or out of it belongs to the weekend's level, and not to its profile.
    within = ~np.diff(calendar.weekend(clock))
    folds = [Slots.of(slots[1:], size, within) for slots, _, size in shapes]
    profiles = [np.zeros((count, size), np.float32) for size in calendar.sizes]
    left, spent = series - level, np.zeros((len(shapes) + 1, count))
    # Profiles and waves are nearly orthogonal, so two rounds of backfitting are enough.
    for _ in range(2):
        for at, (slots, period, _) in enumerate(shapes):
            left += profiles[at].take(slots, 1)
            profiles[at], spent[at] = fit_profile(left, memory, folds[at], period)
            left -= profiles[at].take(slots, 1)
        left += level
        coefficients, spent[-1] = _generalised_fit(left, memory, design, calendar)
        level = coefficients.astype(np.float32) @ design.astype(np.float32)
        left -= level
        memory = autocorrelation(left).clip(0, limits.MOST_MEMORY) * (rows >= limits.FEWEST_CYCLE_ROWS)
    coefficients *= normal.scale
    # B-splines add up to 1.
    coefficients[:, : calendar.trend if calendar.trend >= 4 else 1] += normal.centre
    joined = np.hstack([np.zeros((count, 0)), *profiles]) * normal.scale
    return Seasonality(names, calendar, coefficients, joined, spent.sum(0) / rows), left


def _cleaned(series: Floats, smooth: Array, slots: list[Slots]) -> tuple[Floats, Floats, Floats]:
    """The series with bursts clipped and gaps filled around a rough fit; its trend; and their memory."""
    gram = smooth @ smooth.T
    fitting = np.linalg.solve(gram + 1e-6 * np.eye(len(gram)), smooth).astype(np.float32)
    # The profiles come first. A trend that saw the weekends would follow them.
    trend = np.zeros_like(series)
    for _ in range(2 if slots else 1):
        rough = trend
        for each in reversed(slots):
            rough = rough + each.medians(series - rough).take(each.of_rows, 1)
        change = interpolated(series - rough) @ fitting.T @ smooth.astype(np.float32)
        trend, rough = trend + change, rough + change
    left, gaps = series - rough, np.isnan(series)
    sizes = np.where(gaps, 0, np.abs(left))
    usual = sizes.sum(1, keepdims=True) / np.maximum((~gaps).sum(1, keepdims=True), 1).astype(np.float32)
    if slots:
        # Noise that is large at the same time every day is no burst.
        usual = np.maximum(usual, slots[0].medians(sizes)).take(slots[0].of_rows, 1)
    left = interpolated(left.clip(-limits.BURST * usual, limits.BURST * usual))
    memory = autocorrelation(left).clip(0, limits.MOST_MEMORY) * (series.shape[1] >= limits.FEWEST_CYCLE_ROWS)
    return rough + left, trend, memory


def _generalised_fit(
    series: Floats, memory: Floats, design: Array, calendar: Calendar
) -> tuple[Array, Array]:
    """Prais and Winsten's least squares, with only the waves that each series has; and how many terms."""
    count, waves, weight = len(series), len(calendar.frequencies), memory.astype(np.float64)[..., None]
    across, inner = design[:, 1:] @ design[:, :-1].T, design[:, 1:-1] @ design[:, 1:-1].T
    gram = design @ design.T - weight * (across + across.T) + weight**2 * inner
    gram += 1e-7 * series.shape[1] * (1 - weight) ** 2 * np.eye(len(design))
    whitened = series[:, 1:] - memory * series[:, :-1]
    pull = np.hstack([(1 - memory**2) * series[:, :1], whitened])
    pull[:, :-1] -= memory * whitened
    moments = (pull @ design.T)[..., None]
    kept = np.ones((count, len(design)), bool)
    if waves:
        # Each wave is judged by what it adds to the terms before it, so that two alike hide neither.
        added = np.linalg.solve(np.linalg.cholesky(gram), moments)[:, -2 * waves :, 0]
        left = series - (np.linalg.solve(gram, moments)[..., 0] @ design).astype(np.float32)
        frequencies = np.array(calendar.frequencies) * calendar.spacing
        noise = noise_near(left[:, 1:] - memory * left[:, :-1], frequencies)
        ratios = (added**2).reshape(count, waves, 2).mean(2) / noise * (1 - len(design) / series.shape[1])
        kept[:, -2 * waves :] = present(ratios).repeat(2, 1)
        gram = np.where(kept[:, :, None] & kept[:, None, :], gram, np.eye(len(design)))
    return np.linalg.solve(gram, moments * kept[..., None])[..., 0], kept.sum(1)
