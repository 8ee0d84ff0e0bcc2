"""The regular steps that stamps fall into."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tcdf.lake.time.stamps import DAY, SECOND, Times, from_wall, to_wall

MONTHS = {"month": 1, "quarter": 3, "year": 12}
MONTH = 2_629_746 * SECOND
MONDAY = 4 * DAY


@dataclass(frozen=True)
class Grid:
    """Steps are numbered by ticks. Days and longer steps follow the wall clock, shorter ones do not."""

    step: int
    """Microseconds. For months, their mean length."""
    origin: int = 0
    nearest: bool = False
    """Whether a stamp goes to the nearest tick, as a jittered sample should, or to the one before."""
    native: bool = False
    """Whether the data has this step itself, so that a step is whole once its one sample is in."""
    jittered: bool = False
    """Whether some series are sampled once a step, a little early or late."""
    months: int = 0
    weekdays: str = ""
    """For business days, Monday to Sunday, such as 1111100."""
    zone: str = "UTC"
    counting: bool = False
    """Whether stamps are plain numbers, held in millionths."""

    @property
    def _local(self) -> bool:
        return self.zone != "UTC" and bool(self.months or self.step % DAY == 0)

    def ticks(self, times: Times) -> Times:
        times = to_wall(times, self.zone) if self._local else times
        if self.months:
            return times.view("M8[us]").astype("M8[M]").view(np.int64) // self.months
        ticks = times + (self.nearest * self.step // 2 - self.origin)
        ticks //= self.step
        if not self.weekdays:
            return ticks
        # A day off belongs to the working day before it.
        weeks, day = np.divmod(ticks - MONDAY // DAY, 7)
        worked = np.cumsum([flag == "1" for flag in self.weekdays])
        return weeks * worked[-1] + worked[day] - 1

    def phases(self, times: Times) -> np.ndarray:
        """How far into its step each stamp lies, from 0 to 1, for steps shorter than a day."""
        return (times + (self.nearest * self.step // 2 - self.origin)) % self.step / self.step

    def times(self, ticks: Times) -> Times:
        if self.weekdays:
            working = np.flatnonzero([flag == "1" for flag in self.weekdays])
            weeks, day = np.divmod(ticks, len(working))
            ticks = weeks * 7 + working[day] + MONDAY // DAY
        if self.months:
            times = (ticks * self.months).view("M8[M]").astype("M8[us]").view(np.int64)
        else:
            times = ticks * self.step + self.origin
        return from_wall(times, self.zone) if self._local else times

    def time(self, tick: int) -> int:
        return int(self.times(np.array([tick]))[0])

    def within(self, start: int, end: int) -> range:
        """The ticks of the whole steps in [start, end). A part of a step would give too low a sum."""
        first, last = map(int, self.ticks(np.array([start, end])))
        return range(first + (self.time(first) < start), last + (self.native and self.time(last) < end))

    def labels(self, ticks: Times) -> pd.Index:
        times = self.times(ticks)
        if not self.counting:
            return pd.DatetimeIndex(times.view("M8[us]"), tz="UTC").tz_convert(self.zone)
        return pd.Index(times / SECOND if (times % SECOND).any() else times // SECOND)

    def span(self, first: int, last: int) -> str:
        times = self.times(np.array([first, last]))
        ends = times / SECOND if self.counting else times.view("M8[us]").astype("M8[s]")
        return f"from {ends[0]} to {ends[1]}"

    def __str__(self) -> str:
        if self.months or self.weekdays:
            return next((name for name, months in MONTHS.items() if months == self.months), "business")
        if self.counting:
            return f"{self.step / SECOND:g}"
        return spelled(self.step)


def spelled(microseconds: int) -> str:
    """A duration as a config writes it."""
    units = {"d": DAY, "h": 3600 * SECOND, "min": 60 * SECOND, "s": SECOND, "ms": 1000, "us": 1}
    return next(f"{microseconds // size}{unit}" for unit, size in units.items() if microseconds % size == 0)
