"""The options of `tcdf.read`, for every public call that reads data. Importing this costs nothing."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any, Literal, TypedDict

Columns = str | Sequence[str] | None
Moment = str | date | None
Rules = str | Mapping[str, str] | None


class SourceOptions(TypedDict, total=False):
    """The options that `tcdf.read` does not spell out in its signature."""

    catalog: str | None
    time_partition: Columns
    members: Columns
    zero: Columns
    where: Mapping[str, Any] | None
    include: Columns
    exclude: Columns
    prefix: str | None
    timezone: str | None
    delay: str | timedelta | None
    missing: float | str | Sequence[float | str] | None
    date_format: str | None
    separator: str | None
    header: int | None
    decimal: Literal[".", ","] | None
    encoding: str | None


class ReadOptions(SourceOptions, total=False):
    """Every option of `tcdf.read` other than the data, `time` and `entity`."""

    series: Columns
    value: Columns
    step: str | timedelta | int | None
    aggregate: Rules
    across: Rules
    derived: Mapping[str, str] | None
    start: Moment
    end: Moment


def take_read_options(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the options of `tcdf.read` from `options`, and return them."""
    return {key: options.pop(key) for key in list(options) if key in ReadOptions.__annotations__}
