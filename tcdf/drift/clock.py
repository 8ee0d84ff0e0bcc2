"""Times as whole numbers, so that dated series and series that only count steps share one code path."""

from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from tcdf.errors import InputError
from tcdf.moments import parse_moment

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from numpy.typing import NDArray

Time = int | datetime
_EPOCH, _TICK = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


def tick(time: Time) -> int:
    """Microseconds since 1970, or the step's number. A time without a zone is in UTC."""
    if isinstance(time, datetime):
        return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // _TICK
    return int(time)


def ticks(times: "pd.Index") -> "NDArray[np.int64]":
    return times.as_unit("us").asi8 if times.dtype.kind == "M" else times.to_numpy("int64")


def time_of(count: int, dated: bool) -> Time:
    return _EPOCH + int(count) * _TICK if dated else int(count)


def spoken(time: Time, zone: str = "UTC") -> str:
    if not isinstance(time, datetime):
        return f"step {time}"
    return f"{(_EPOCH + tick(time) * _TICK).astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M %Z}"


def nights_between(start: date | str, end: date | str, zone: str) -> list[datetime]:
    """One as-of a day, both ends included, each at the start's time on the zone's wall clock."""
    first, last = (parse_moment(each, zone).astimezone(ZoneInfo(zone)) for each in (start, end))
    if last.date() < first.date():
        raise InputError(f"The last night ({end}) comes before the first ({start}).")
    days = (last.date() - first.date()).days
    return [(first + timedelta(days=day)).astimezone(UTC) for day in range(days + 1)]
