"""Time columns of every type as microseconds since 1970."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tcdf.errors import InputError
from tcdf.lake.files.numbers import is_numeric, is_text, plain
from tcdf.lake.time.dates import Parsed, parse_dates

Times = NDArray[np.int64]
NO_TIME = np.iinfo(np.int64).min
SECOND = 10**6
DAY = 86_400 * SECOND
_UNITS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3, "steps": 1e6, "excel": float(DAY)}
_EXCEL_1970 = 25_569
_COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


@dataclass(frozen=True)
class Range:
    """[start, end) in microseconds. By default, all time."""

    start: int = NO_TIME + 1
    end: int = -(NO_TIME + 1)

    @property
    def closed(self) -> bool:
        return self.start != Range.start and self.end != Range.end

    def overlaps(self, start: int, end: int) -> bool:
        return start < self.end and end > self.start


def microseconds(moment: datetime) -> int:
    return int(pd.Timestamp(moment).as_unit("us").asm8.astype(np.int64))


def dated_form(head: pa.ChunkedArray) -> str | None:
    """Whether numbers are a date's digits or an epoch."""
    numbers = _finite(head)
    if not len(numbers):
        return None
    middle = np.median(numbers)
    if not (numbers % 1).any() and (pattern := _COMPACT.get(len(str(int(middle))))):
        days = pd.to_datetime(numbers.astype(np.int64).astype(str), format=pattern, errors="coerce")
        if days.notna().all() and days.year.min() >= 1900 and days.year.max() <= 2100:
            return pattern
    # From 1979 to 2103.
    early, scales = (
        np.quantile(numbers, 0.2, method="higher"),
        [_UNITS[unit] for unit in ("s", "ms", "us", "ns")],
    )
    return "epoch" if any(early * scale >= 3e14 and middle * scale <= 4.2e15 for scale in scales) else None


def number_form(head: pa.ChunkedArray, name: str) -> str:
    numbers = _finite(head)
    serial = len(numbers) and numbers.min() > 30_000 and numbers.max() < 60_000
    if serial and ((numbers % 1).any() or "date" in name.lower()):
        raise InputError(
            f"{numbers[0]:g} in column {name!r} could be a spreadsheet's date or a count of steps. "
            "Set `date_format` to excel or steps."
        )
    return dated_form(head) or "steps"


def _finite(head: pa.ChunkedArray) -> NDArray[np.float64]:
    numbers = head.cast(pa.float64(), safe=False).to_numpy()
    return numbers[np.isfinite(numbers)]


def parse_stamps(columns: Sequence[pa.ChunkedArray], form: str | None) -> Parsed:
    """The stamps that one or more columns give, and whether each is an instant or a wall-clock time."""
    first, *rest = map(plain, columns)
    if len(rest) > 1:
        fields = zip(("year", "month", "day", "hour", "minute", "second"), (first, *rest), strict=False)
        table = {unit: column.cast(pa.float64()).to_numpy() for unit, column in fields}
        return pd.to_datetime(table, errors="coerce").to_numpy("M8[us]"), False
    if rest:
        return _date_and_clock(first, rest[0], form)
    if pa.types.is_timestamp(first.type) or pa.types.is_date(first.type):
        zone = getattr(first.type, "tz", None)
        return first.cast(pa.timestamp("us", zone), safe=False).to_numpy(), bool(zone) or form == "utc"
    if pa.types.is_duration(first.type):
        return first.cast(pa.duration("us"), safe=False).to_numpy().view("M8[us]"), True
    if form in _UNITS or form == "epoch":
        return _from_numbers(first, form), form != "excel"
    if is_text(first.type) or is_numeric(first.type):
        return parse_dates(_as_text(first), form)
    raise InputError(f"The time column holds {first.type}, and no dates. Set `time`.")


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return (column.cast(pa.int64()) if pa.types.is_floating(column.type) else column).cast(pa.string())


def _date_and_clock(date: pa.ChunkedArray, clock: pa.ChunkedArray, form: str | None) -> Parsed:
    if is_text(clock.type):
        with suppress(pa.ArrowInvalid):
            clock = clock.cast(pa.float64())
    if is_text(clock.type):
        if pa.types.is_timestamp(date.type):
            date, form = date.cast(pa.date32()), None
        return parse_dates(pc.binary_join_element_wise(_as_text(date), clock, " "), form)
    if is_numeric(clock.type):
        hours = clock.cast(pa.float64()).to_numpy()
        if (hours > 24).any():
            raise InputError(
                f"The second `time` column holds {np.nanmax(hours):g}, which is no hour of a day."
            )
        elapsed = np.rint(hours * 3600 * SECOND).astype("m8[us]")
    elif pa.types.is_time(clock.type):
        elapsed = clock.cast(pa.time64("us"), safe=False).cast(pa.int64()).cast(pa.duration("us")).to_numpy()
    else:
        elapsed = clock.cast(pa.duration("us"), safe=False).to_numpy()
    days, zoned = parse_stamps([date], form)
    return days + elapsed, zoned


def _from_numbers(column: pa.ChunkedArray, form: str) -> NDArray[np.datetime64]:
    exact = pa.types.is_integer(column.type)
    numbers = column.fill_null(0).to_numpy() if exact else column.cast(pa.float64()).to_numpy()
    absent = column.is_null().to_numpy() if exact else ~np.isfinite(numbers)
    numbers = np.where(absent, 0, numbers) if absent.any() else numbers
    if form == "excel":
        # A spreadsheet's fraction of a day is not exact.
        stamps = np.rint((numbers - _EXCEL_1970) * 86_400).astype(np.int64) * SECOND
    elif form != "epoch":
        stamps = _scaled(numbers, _UNITS[form])
    else:
        # Each stamp's size gives its unit, since writers differ and change.
        stamps, above = np.empty(len(numbers), np.int64), -np.inf
        for unit, below in (("s", 1e11), ("ms", 1e14), ("us", 1e17), ("ns", np.inf)):
            if len(numbers) and numbers.min() < below and numbers.max() >= above:
                rows = (numbers >= above) & (numbers < below)
                stamps[rows] = _scaled(numbers[rows], _UNITS[unit])
            above = below
    stamps[absent] = NO_TIME
    return stamps.view("M8[us]")


def _scaled(numbers: NDArray, unit: float) -> Times:
    if len(numbers) and (largest := max(float(numbers.max()), -float(numbers.min()))) * unit > 2**62:
        raise InputError(f"{largest:g} is too large for a time. Set `date_format` to its unit: ms, us or ns.")
    if numbers.dtype.kind == "f":
        return np.rint(numbers * unit).astype(np.int64)
    return numbers.astype(np.int64) * int(unit) if unit >= 1 else numbers.astype(np.int64) // 1000


def instants(parsed: Parsed, zone: str | None, groups: NDArray[np.int32]) -> Times:
    """Place wall-clock times in a zone.

    In the hour that a clock repeats, the rows' order tells the two passes apart. Where it does not,
    and in the hour that a clock skips, a row has no time.
    """
    stamps, zoned = parsed
    if zone in (None, "UTC") or np.all(zoned):
        return stamps.view(np.int64)
    wall = pd.DatetimeIndex(stamps)
    placed = wall.tz_localize(zone, ambiguous="NaT", nonexistent="NaT").asi8.copy()
    unclear = np.flatnonzero((placed == NO_TIME) & wall.notna())
    for rows in pd.Series(unclear).groupby([groups[unclear], wall[unclear].date]).groups.values():
        with suppress(Exception):  # pandas 3 raises a ValueError, and pandas 2 an error of pytz's own.
            times = wall[unclear[rows]]
            skipped = "shift_forward" if times.is_normalized else "NaT"
            placed[unclear[rows]] = times.tz_localize(zone, ambiguous="infer", nonexistent=skipped).asi8
    return np.where(zoned, stamps.view(np.int64), placed)


def from_wall(times: Times, zone: str, *, earlier: bool = True) -> Times:
    """Wall-clock times as instants, for grid lines and bounds, which must all exist."""
    wall = pd.DatetimeIndex(times.view("M8[us]"))
    return wall.tz_localize(zone, ambiguous=np.full(len(wall), earlier), nonexistent="shift_forward").asi8


def to_wall(times: Times, zone: str) -> Times:
    return pd.DatetimeIndex(times.view("M8[us]"), tz="UTC").tz_convert(zone).tz_localize(None).asi8
