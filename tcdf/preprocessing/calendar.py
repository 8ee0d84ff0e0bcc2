"""What a series' usual level may be made of: a trend, steps, waves, and a profile for each time of day."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tcdf.preprocessing import thresholds as limits
from tcdf.preprocessing.arrays import Array, Flags, Floats, Places, unit
from tcdf.preprocessing.spectra import peaks

HOUR, DAY, WEEK, YEAR = 3600.0, 86400.0, 7 * 86400.0, 365.2425 * 86400
MONDAY = 4 * DAY
# The most harmonics that shape a period which has no profile.
HARMONICS = {HOUR: 12, DAY: 24, WEEK: 20, YEAR: 6}


@dataclass(frozen=True)
class Calendar:
    """Times are readings of a clock: seconds of wall time, or steps."""

    span: tuple[float, ...]
    """The first time fitted, any at which the level steps, and the last. Outside them the trend is level."""
    spacing: float
    """From one row to the next."""
    trend: int = 1
    """How many terms the trend has: a constant, a line, or four or more cubic B-splines."""
    frequencies: tuple[float, ...] = ()
    periods: tuple[int, ...] = ()
    """Those with a profile, in rows. A profile has a value for each slot, so it can be as sharp as a job."""
    monday: float | None = None
    """The start of some week. If there is one, the first period is a day, and weekends have a profile."""

    @classmethod
    def of(cls, clock: Array, step: float | None) -> Self:
        """All that repeats within these times by the calendar."""
        rows, span = len(clock), (float(clock[0]), float(clock[-1]))
        calendar = cls(span, step or (span[1] - span[0]) / max(rows - 1, 1) or 1.0)
        if rows < limits.FEWEST_CYCLE_ROWS:
            return calendar
        turning = [
            each for each in HARMONICS if step and 2 * step < each <= calendar.length / limits.FEWEST_TURNS
        ]
        whole = [each for each in (DAY, HOUR) if each in turning and not each % calendar.spacing]
        # An hourly job is part of the day's profile, once that has medians.
        whole = whole[:1] if calendar.length >= limits.MEDIAN_TURNS * DAY else whole
        calendar = replace(calendar, periods=tuple(int(each / calendar.spacing) for each in whole))
        for period in turning:
            if period > max(whole, default=0):
                calendar = calendar._with_waves(np.arange(1, HARMONICS[period] + 1) / period)
        calendar = calendar._with_trend(max(turning, default=0))
        return calendar._with_weekends(clock, MONDAY) if DAY in whole else calendar

    @property
    def length(self) -> float:
        return self.span[-1] - self.span[0] + self.spacing

    def stepping_at(self, times: Array) -> Self:
        return replace(self, span=(self.span[0], *times.tolist(), self.span[-1]))

    def weekend(self, clock: Array) -> Flags:
        if self.monday is None:
            return np.zeros(len(clock), bool)
        return (clock - self.monday) // (self.periods[0] * self.spacing) % 7 >= 5

    def slots(self, clock: Array) -> list[Places]:
        """For each period, each row's place in its profile. The weekend's follows the weekday's."""
        rows = np.floor(clock / self.spacing + 1e-6).astype(np.intp)
        slots = [rows % period for period in self.periods]
        return [slots[0] + self.periods[0] * self.weekend(clock), *slots[1:]] if slots else []

    @property
    def sizes(self) -> list[int]:
        """How many slots each profile has."""
        twice = self.monday is not None
        return [period * (1 + (twice and not at)) for at, period in enumerate(self.periods)]

    def design(self, clock: Array) -> Array:
        """(terms, rows): the trend, the steps, the weekend, and then each wave's cosine and sine."""
        progress = np.clip((clock - self.span[0]) / (self.span[-1] - self.span[0] or 1.0), 0, 1)
        if self.trend < 4:
            trend = progress ** np.arange(self.trend)[:, None]
        else:
            distance = np.abs(progress * (self.trend - 3) - np.arange(-1, self.trend - 1)[:, None])
            outer, inner = np.maximum(2 - distance, 0), np.maximum(1 - distance, 0)
            trend = (outer * outer * outer - 4 * inner * inner * inner) / 6
        steps = clock >= np.array(self.span[1:-1])[:, None]
        weekend = [] if self.monday is None else [self.weekend(clock)]
        turns = np.outer(self.frequencies, clock - self.span[0])
        angles = (turns - np.rint(turns)).astype(np.float32) * np.float32(2 * np.pi)
        waves = np.stack([np.cos(angles), np.sin(angles)], axis=1).reshape(-1, len(clock))
        return np.vstack([trend, steps, *weekend, waves])

    def extended(self, left: Floats, clock: Array, *, dated: bool) -> Self:
        """With the spectral lines of what is `left`. A line with overtones brings all its harmonics."""
        rows, lines = len(clock), peaks(left)
        period = _fundamental(lines, rows)
        if period is None:
            return self._with_waves(lines / self.spacing)
        period = _sharpened(period, unit(np.diff(left)))
        if period % 1 or period in self.periods:
            harmonics = np.arange(1, min(rows // 8, HARMONICS[DAY]) + 1) / period
            return self._with_waves(np.r_[harmonics, lines] / self.spacing)
        calendar = replace(self, periods=(*self.periods, int(period)))._with_waves(lines / self.spacing)
        if dated or self.periods or rows < 7 * limits.FEWEST_TURNS * period:
            return calendar
        # Without time stamps, the first period may be a day.
        week = 7 * period * self.spacing
        calendar = calendar._with_waves(np.arange(1, HARMONICS[WEEK] + 1) / week)._with_trend(week)
        return calendar._with_weekends(clock, clock[0])

    def with_likeliest_weekend(self, series: Floats, clock: Array, *, dated: bool) -> Self:
        """With the start of the week at which two days of seven differ most from the rest."""
        if self.monday is None:
            return self
        # Clipped, so that one outage does not draw the weekend to itself.
        day, changes = self.periods[0], unit(np.diff(series)).clip(-3, 3)
        places = ((clock[1:] - self.monday) // self.spacing % (7 * day)).astype(np.intp)
        sums = _folded(changes, places, 7 * day).reshape(len(changes), 7, day)
        counts, week = np.bincount(places, minlength=7 * day).reshape(7, day), np.arange(7 * day)

        def contrast(shift: int) -> float:
            weekend = ((week - shift) // day % 7 >= 5).reshape(7, day)
            sizes = [np.maximum((counts * days).sum(0), 1) for days in (weekend, ~weekend)]
            inside = np.einsum("ijk,jk->ik", sums, weekend.astype(float))
            gap = inside / sizes[0] - (sums.sum(1) - inside) / sizes[1]
            return float(np.sum(np.mean(gap**2 / (1 / sizes[0] + 1 / sizes[1]), 0) ** 2))

        # Every six hours, since a zone's night lasts longer than that. The stated week wins a near tie.
        # With stamps, only a time zone or a weekend that starts on Friday moves it.
        quarters = np.arange(-6, 3) if dated else np.arange(28)
        contrasts = {shift: contrast(shift) for shift in (quarters * day // 4).tolist()}
        shift = max(contrasts, key=lambda shift: contrasts[shift] * (1 if shift else 1.5))
        return self._with_weekends(clock, self.monday + shift * self.spacing)

    def _with_waves(self, frequencies: Array) -> Self:
        """Waves that the rows can tell from those there already, and from the profiles' harmonics."""
        kept, resolution = list(self.frequencies), 0.5 / self.length
        for frequency in frequencies[frequencies * self.spacing <= 0.5 + 1e-9].tolist():
            bases = [1 / (period * self.spacing) for period in self.periods]
            taken = [*kept, *(max(round(frequency / base), 1) * base for base in bases)]
            if all(abs(frequency - other) > resolution for other in taken):
                kept.append(frequency)
        # The waves may take a quarter of the rows' degrees of freedom.
        return replace(self, frequencies=tuple(sorted(kept[: int(self.length / self.spacing) // 8])))

    def _with_trend(self, longest: float) -> Self:
        knots = int(self.length / max(limits.ROWS_PER_KNOT * self.spacing, longest) + 0.15)
        return replace(self, trend=min(knots, limits.MOST_KNOTS) + 3 if knots else 2)

    def _with_weekends(self, clock: Array, monday: float) -> Self:
        calendar = replace(self, monday=float(monday))
        counts = np.bincount(calendar.slots(clock)[0], minlength=2 * self.periods[0]).reshape(2, -1)
        return calendar if np.median(counts[0]) >= 3 and np.median(counts[1]) >= 1 else self


def _fundamental(lines: Array, rows: int) -> float | None:
    """The period, in rows, with three harmonics or more among the lines, and the strongest of them."""
    best, found = 0.0, None
    for line in np.sort(lines[lines * rows >= 4]):
        multiples = np.rint(lines / line)
        overtones = (multiples <= 12) & (np.abs(lines - multiples * line) * rows < 0.15 * (1 + multiples))
        if overtones.sum() >= 3 and (weight := overtones @ (1 / np.arange(1, len(lines) + 1))) > best:
            best, found = (
                weight,
                multiples[overtones] @ multiples[overtones] / (multiples[overtones] @ lines[overtones]),
            )
    return found


def _sharpened(period: float, changes: Floats) -> float:
    """The period, or a whole number of rows near it, that lines up the series' sharpest changes best."""
    rows = np.arange(changes.shape[1])

    def alignment(candidate: float) -> float:
        places = (rows % candidate).astype(np.intp)
        return float(np.mean(_folded(changes, places, math.ceil(candidate)) ** 2) * candidate)

    reach = min(0.15 * period**2 / len(rows), 10)
    whole = range(math.ceil(period - reach), math.floor(period + reach) + 1)
    return max(whole, key=alignment, default=period)


def _folded(series: Floats, places: Places, size: int) -> Array:
    return np.array([np.bincount(places, each, size) for each in series])
