"""`tcdf.read`: any supported input to a regular frame."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any, Unpack

import pandas as pd

from tcdf.errors import InputError
from tcdf.lake.files.frames import to_table
from tcdf.lake.files.parts import Part
from tcdf.lake.gathering import Gatherer
from tcdf.lake.options import Columns, Moment, ReadOptions, Rules, SourceOptions, take_read_options
from tcdf.lake.settings import Source
from tcdf.lake.time.stamps import Range, microseconds
from tcdf.lake.window import Reading, read_sources, trimmed
from tcdf.moments import parse_moment
from tcdf.panel import Panel, derived_among

__all__ = ["ReadOptions", "read", "read_panel", "take_read_options"]


def read(
    source: Any,
    time: Columns = None,
    series: Columns = None,
    value: Columns = None,
    entity: str | None = None,
    step: str | timedelta | int | None = None,
    aggregate: Rules = None,
    *,
    across: Rules = None,
    derived: Mapping[str, str] | None = None,
    start: Moment = None,
    end: Moment = None,
    **options: Unpack[SourceOptions],
) -> pd.DataFrame:
    """Read files or tables as series on a regular time grid.

    Parameters
    ----------
    source
        A path, glob or URI; a pandas, Polars or Arrow table; a 2-D array; or a list of these to join.
        An item of the list may be a mapping of `uri` and its own settings.
    time
        The time column, or a date column and a time-of-day column. Inferred where one is clear.
    series
        In a long table, the columns whose values name a series.
    value
        The columns that hold measurements. By default, every numeric one.
    entity
        The column that tells hosts, stores or runs apart, where each holds the same series.
    step
        A duration such as "5min", or business, month, quarter or year. Inferred where one is clear.
    aggregate
        How one member's values within a step are merged: one rule, or one for each name or pattern.
        The default is "mean", and "rate" is for counters.
    across
        How the members of one series, such as its pods, are then joined. By default rates, sums and
        counts add up, and the rest average.
    derived
        New series as arithmetic on others, such as `{"error_ratio": "errors / requests"}`.
    start, end
        Only rows in [start, end) are read.
    **options
        The other settings of a source, which docs/data.md lists.

    Returns
    -------
    pandas.DataFrame
        A column for each series, and NaN for a gap. The index is the time, or (entity, time).
        What was left out, merged or taken as missing is logged, and listed in `attrs["notes"]`.

    Examples
    --------
    >>> rows = pd.DataFrame({"time": ["2026-03-01 00:01", "2026-03-01 00:03"], "orders": [2, 3]})
    >>> read(rows, step="5min", aggregate="sum")["orders"].tolist()
    [5.0]
    """
    given = {
        "time": time,
        "series": series,
        "value": value,
        "entity": entity,
        "step": step,
        "aggregate": aggregate,
        "across": across,
        "derived": derived,
    }
    reading = _read(source, start, end, **given, **options)
    frame = reading.panel.to_frame()
    frame.attrs = {
        "notes": list(reading.notes),
        "left_out": list(reading.left_out),
        "missing": "removed",
        "infinite": dict(reading.panel.infinite),
        "derived": dict(reading.panel.derived),
    }
    return frame


def read_panel(data: Any, **options: Any) -> Panel:
    """What `read` takes, or what it gave, as a panel."""
    if isinstance(data, Panel):
        return data
    panel = trimmed(_read(data, **options).panel)
    earlier = data.attrs if isinstance(data, pd.DataFrame) else {}
    return replace(
        panel,
        infinite={**earlier.get("infinite", {}), **panel.infinite},
        derived=derived_among({**earlier.get("derived", {}), **panel.derived}, panel.names),
    )


def _read(data: Any, start: Moment = None, end: Moment = None, **options: Any) -> Reading:
    options = {key: value for key, value in options.items() if value is not None}
    several = isinstance(data, list | tuple) and len(data) > 0 and all(map(_is_source, data))
    sources = [_source(each, options) for each in (data if several else [data])]
    zone = sources[0][0].timezone or "UTC"
    ends = {"start": start, "end": end}
    within = Range(
        **{name: microseconds(parse_moment(end, zone)) for name, end in ends.items() if end is not None}
    )
    reading = read_sources(sources, Gatherer(within))
    if faults := [*reading.unmatched.values(), *reading.unsettled]:
        raise InputError("\n".join(faults))
    for note in reading.notes:
        logging.getLogger("tcdf.lake").warning("%s", note)
    return reading


def _is_source(item: Any) -> bool:
    addressed = isinstance(item, str | os.PathLike | Source) or (isinstance(item, Mapping) and "uri" in item)
    return addressed or hasattr(item, "columns")


def _source(data: Any, options: dict[str, Any]) -> tuple[Source, Part | None]:
    if isinstance(data, Source):
        data = data.model_dump(exclude_unset=True)
    if isinstance(data, str | os.PathLike):
        data = {"uri": data}
    if isinstance(data, Mapping) and isinstance(data.get("uri"), str | os.PathLike):
        return Source.of({**options, **data, "uri": os.fspath(data["uri"])}), None
    table, source = to_table(data, Source.of(options))
    return source, Part("", load=lambda: table)
