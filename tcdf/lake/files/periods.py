"""Dates in files' paths. They say when a file's rows lie only where the config declares that they do."""

import calendar
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import takewhile

from tcdf.errors import InputError
from tcdf.lake.files.parts import Part
from tcdf.lake.settings import Source
from tcdf.lake.time.stamps import DAY, microseconds

_YEAR, _MONTH, _DAY = r"((?:19|20)\d\d)", r"(0?[1-9]|1[0-2])", r"(0?[1-9]|[12]\d|3[01])"
_DATE = re.compile(
    rf"{_YEAR}(?:[-_/.]{_MONTH}(?:[-_/.]{_DAY})?|(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])?)?"
    r"([-_/T ].*|(?:\d\d)+)?"
)
_DATED_FOLDERS = re.compile(r"(?<![0-9a-z])(19|20)\d\d([-_/T]?W?\d\d?)*(?![0-9a-z])", re.IGNORECASE)
_CALENDAR_NAME = re.compile(
    r"(.*_)?(year|quarter|month|week|day|hour|minute|date|time|dt|weekday|dow|day_?name|month_?name)", re.I
)
_CALENDAR_WORDS = {*calendar.day_name, *calendar.day_abbr, *calendar.month_name[1:], *calendar.month_abbr[1:]}
_SHORT_CALENDAR_NAMES = ("y", "m", "d", "h", "yyyy", "mm", "dd", "hh", "hr")


def is_date(name: str, value: str | None) -> bool:
    """Whether a partition or label tells when, and not what. `runtime=a` and `port=2003` tell what."""
    if _CALENDAR_NAME.fullmatch(name) or (name.lower() in _SHORT_CALENDAR_NAMES and str(value).isdecimal()):
        return True
    match = _DATE.fullmatch(value or "")
    return value in _CALENDAR_WORDS or bool(match and (match[2] or match[4]))


def undated_folder(name: str) -> str:
    """The folders of a file's path that are neither dates nor partitions, such as web1."""
    folders = "/".join(folder for folder in name.split("/")[:-1] if "=" not in folder)
    return _DATED_FOLDERS.sub("", folders).strip("/")


def with_declared_period(part: Part, source: Source) -> Part:
    """Give a part the day, month or year of the partitions that the config declares to be its time."""
    is_time = source.time and source.time[0] in part.partitions and not source.date_format
    names = source.time_partition or (source.time[:3] if is_time else ())
    values = list(takewhile(bool, (part.partitions.get(name) or "" for name in names)))
    if part.period or not values:
        return part
    try:
        first, last = _period("-".join(values))
    except ValueError:
        if not source.time_partition:
            return part
        raise InputError(
            f"`time_partition` gives {'-'.join(values)!r} for {part.uri}, which is no date."
        ) from None
    # The partition's day may be that of any time zone.
    return replace(part, period=(first - DAY, last + DAY))


def _period(text: str) -> tuple[int, int]:
    if not (match := _DATE.fullmatch(text)):
        raise ValueError(text)
    month, day = int(match[2] or match[4] or 0), int(match[3] or match[5] or 0)
    start = datetime(int(match[1]), month or 1, day or 1, tzinfo=UTC)
    end = start + timedelta(days=1) if day else (start + timedelta(days=31 if month else 366)).replace(day=1)
    return microseconds(start), microseconds(end)


def check_period(part: Part, span: tuple[int, int] | None, source: Source) -> None:
    """A declaration that the opened files contradict would lose the rows of others."""
    if (
        source.time_partition
        and part.period
        and span
        and not part.period[0] <= span[0] <= span[1] < part.period[1]
    ):
        raise InputError(
            f"{part.uri} holds rows more than a day outside its partition, so `time_partition` would skip "
            "rows of the window. Remove that setting."
        )
