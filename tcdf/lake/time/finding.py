"""Which columns of a table give its time."""

import re
from collections.abc import Callable, Collection, Sequence

import numpy as np
import pyarrow as pa

from tcdf.errors import InputError
from tcdf.lake.files.numbers import is_numeric, is_text, plain
from tcdf.lake.time.dates import CLOCK, DATE
from tcdf.lake.time.stamps import dated_form

_PLAIN_NAME = re.compile(
    r"_*(time|timestamp|ts|datetime|date_?time|date|epoch|step|t|index_level_\d)_*", re.I
)
_TIMELY_NAME = re.compile(
    r".*(time|stamp|epoch|date|_ts|_at)(_?(s|ms|us|ns|utc))?|(ts|time|epoch|unix)_.*", re.I
)
_DATE_NAME = re.compile(r"(.*_)?(date|dt|day|month|period|year_?month|yyyymm(dd)?|ym)", re.I)
_CLOCK_NAMES = ("time", "hour")
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
Head = Callable[[str], pa.ChunkedArray]


def find_time(
    schema: pa.Schema, head: Head, partitions: Collection[str], labels: Collection[str]
) -> list[str]:
    """The one clear answer, or none where nothing looks like time. `head` gives a column's first values."""
    kinds = {column.name: column.type for column in schema if column.name not in labels}
    typed = [name for name, kind in kinds.items() if pa.types.is_timestamp(kind)]
    timely = [name for name, kind in kinds.items() if pa.types.is_time(kind) or name.lower() in _CLOCK_NAMES]
    if typed and set(timely) <= {*typed, *partitions}:
        return [_one(typed)]  # The usual lake, which its footer alone settles.
    found: dict[str, list[str]] = {role: [] for role in ("stamp", "epoch", "day", "clock", "")}
    for name, kind in kinds.items():
        found[_role(name, kind, head)].append(name)
    days = [name for name in found["day"] if name not in partitions]
    epochs = [name for name in found["epoch"] if not days or _PLAIN_NAME.fullmatch(name)]
    if found["stamp"] or epochs:
        return [_one(found["stamp"] or epochs)]
    if not found["day"]:
        return _by_name(kinds, head)
    clocks = found["clock"] or [name for name in kinds if name.lower() == "hour"]
    if not clocks and (unread := [name for name in timely if name not in found["day"]]):
        raise InputError(f"{unread[0]!r} is no time of day. Set `time` to the column or columns to use.")
    return [_one(days or found["day"]), *([_one(clocks)] if clocks else [])]


def _role(name: str, kind: pa.DataType, head: Head) -> str:
    if pa.types.is_timestamp(kind):
        return "day" if _at_midnight(head(name)) else "stamp"
    if pa.types.is_date(kind) or (_DATE_NAME.fullmatch(name) and _is_compact(head(name))):
        return "day"
    if pa.types.is_time(kind) or (pa.types.is_duration(kind) and name.lower() in _CLOCK_NAMES):
        return "clock"
    if is_numeric(kind) and (_PLAIN_NAME.fullmatch(name) or _TIMELY_NAME.fullmatch(name)):
        return "epoch" if dated_form(head(name)) else ""
    cells = _texts(head(name)) if is_text(kind) else []
    is_date, is_clock = _mostly(cells, DATE.match), _mostly(cells, re.compile(CLOCK).fullmatch)
    if is_clock and (not is_date or name.lower() in _CLOCK_NAMES):
        return "clock"
    if is_date:
        return "stamp" if any(re.search(rf"[ T_]({CLOCK}|\d{{6}})", cell) for cell in cells) else "day"
    return ""


def _by_name(kinds: dict[str, pa.DataType], head: Head) -> list[str]:
    spelled = {name.lower(): name for name in kinds}
    if all(unit in spelled for unit in _CALENDAR[:3]):
        return [spelled[unit] for unit in _CALENDAR if unit in spelled]
    named = [name for name in kinds if _PLAIN_NAME.fullmatch(name) or name.lower() in ("year", "time_step")]
    counts = [name for name in named if pa.types.is_duration(kinds[name]) or _counts(head(name), name)]
    # Text under such a name is meant as time. Parsing it says what is wrong, where rows as steps would not.
    unread = [
        name for name in named if is_text(kinds[name]) and re.search(r"\d", "".join(_texts(head(name))))
    ]
    return [_one(counts or unread)] if counts or unread else []


def _one(names: Sequence[str]) -> str:
    plainly = [name for name in names if _PLAIN_NAME.fullmatch(name)]
    if len(names) > 1 and len(plainly) != 1:
        raise InputError(
            f"The time could be in {' or '.join(map(repr, names))}. Set `time` to the right one."
        )
    return (plainly or names)[0]


def _texts(head: pa.ChunkedArray) -> list[str]:
    return [cell.strip() for cell in plain(head).drop_null()[:100].to_pylist() if cell.strip()]


def _mostly(cells: list[str], test: Callable[[str], object]) -> bool:
    return sum(bool(test(cell)) for cell in cells) > len(cells) / 2


def _is_compact(head: pa.ChunkedArray) -> bool:
    cells = _texts(head.cast(pa.string())) if is_text(head.type) or pa.types.is_integer(head.type) else []
    return _mostly(cells, re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d)?").fullmatch)


def _at_midnight(head: pa.ChunkedArray) -> bool:
    times = head.drop_null().to_numpy()
    return bool((times == times.astype("M8[D]")).all())


def _counts(head: pa.ChunkedArray, name: str) -> bool:
    """Whether numbers are a clock's and no measurement's, as a temperature called T is."""
    if not is_numeric(head.type):
        return False
    numbers = plain(head).drop_null().cast(pa.float64(), safe=False).to_numpy()
    rises = np.diff(numbers)
    if np.any(rises > 0) and np.mean(rises >= 0) >= 0.9:
        return len(name) > 1 or bool(np.mean(np.isclose(rises, np.median(rises), rtol=1e-3)) > 0.5)
    if len(name) == 1 or name.lower() == "year" or (numbers % 1).any():
        return False
    if len(np.unique(numbers)) < len(numbers):
        raise InputError(
            f"{name!r} could be the time or a series. Set `time` to it, or to [] if the rows are the steps."
        )
    return True
