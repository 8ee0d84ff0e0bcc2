"""What a file holds and when, learnt from its footer where that tells."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tcdf.errors import InputError, suggestion
from tcdf.lake.files.columns import Leaves, leaves
from tcdf.lake.files.numbers import is_numeric, is_text, plain
from tcdf.lake.files.parts import Part
from tcdf.lake.settings import Source
from tcdf.lake.time.finding import find_time
from tcdf.lake.time.stamps import NO_TIME, Range, Times, from_wall, number_form, parse_stamps

_CHUNK_VALUES = 12_000_000
_HEAD_ROWS = 1000
STORED_INDEX = ("__index_level_", "Unnamed: 0")
# Numbers are instants, and say nothing of the zone whose days they follow.
_NO_ZONE = ("epoch", "s", "ms", "us", "ns", "steps", "utc")


@dataclass(frozen=True)
class Chunk:
    """Some row groups of a file, [start, stop), with the stamps of their first and last rows."""

    start: int
    stop: int
    first: int
    last: int


@dataclass(frozen=True)
class Survey:
    types: dict[str, str]
    numeric: Sequence[str]
    """The columns that could be series: no partition, stored index or time column."""
    time: Sequence[str]
    """Empty where rows are steps."""
    form: str | None = None
    """How the stamps are written, where their type does not say."""
    zone: str = ""
    """The stamps' own zone, if they carry one."""
    chunks: Sequence[Chunk] = ()

    @property
    def span(self) -> tuple[int, int] | None:
        if not self.chunks:
            return None
        return min(chunk.first for chunk in self.chunks), max(chunk.last for chunk in self.chunks)

    @property
    def counting(self) -> bool:
        return self.form == "steps"

    @property
    def time_name(self) -> str:
        return self.time[0] if len(self.time) == 1 else "time" if self.time else "step"

    def chunks_in(self, within: Range) -> list[Chunk]:
        return [chunk for chunk in self.chunks if chunk.first < within.end and chunk.last >= within.start]

    def column(self, name: str, setting: str) -> str:
        return column_named(name, self.types, setting)


def column_named(name: str, types: Mapping[str, str], setting: str) -> str:
    """A column's name as this file spells it. A struct's field or a map's key may go by its own name."""
    maps = [column for column, kind in types.items() if kind.startswith("map<")]
    if name in types or any(name.startswith(f"{column}.") for column in maps):
        return name
    alike = [column for column in types if column.casefold() == name.casefold()]
    alike = alike or [column for column in types if column.endswith(f".{name}")]
    alike = alike or [f"{column}.{name}" for column in maps if setting not in ("time", "value")]
    if len(alike) != 1:
        hint = suggestion(name, types) or f" The columns are {', '.join(list(types)[:20])}."
        hint = f" Write {' or '.join(alike)}." if alike else hint
        raise InputError(f"`{setting}` names the column {name!r}, and there is none.{hint}")
    return alike[0]


def survey(part: Part, source: Source) -> Survey:
    with part.named():
        if part.load:
            table = part.load()
            part, file, schema, rows = replace(part, load=lambda: table), None, table.schema, len(table)
        else:
            file = part.parquet()
            schema, rows = file.schema_arrow, file.metadata.num_rows
        if twice := [name for name, count in Counter(schema.names).items() if count > 1]:
            raise InputError(f"Two columns are called {twice[0]!r}. Rename one.")
        if not rows:
            return Survey({}, (), ())
        stored = leaves(schema, part.renames)
        found = _columns(part, stored, schema.pandas_metadata or {}, source)
        groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)] if file else []
        if not found.time:
            return replace(found, chunks=[Chunk(0, len(groups), 0, 0)])
        return _with_chunks(part, groups, stored, found, source)


def _columns(part: Part, stored: Leaves, pandas_metadata: dict, source: Source) -> Survey:
    @cache
    def head(name: str) -> pa.ChunkedArray:
        return plain(next(part.batches([name], _HEAD_ROWS))[name])

    kinds = {name: kind for name, (_, kind) in stored.items()}
    indexes = [name for name in pandas_metadata.get("index_columns", ()) if name in list(kinds)]
    indexes += [name for name in kinds if name.startswith(STORED_INDEX)]
    nested = [name for name, (path, _) in stored.items() if len(path) > 1]
    schema = pa.schema(kinds | {name: pa.string() for name in part.partitions if name not in kinds})
    types = {column.name: str(column.type) for column in schema}
    time = [column_named(name, types, "time") for name in source.time]
    if "time" not in source.model_fields_set:
        labels = [*source.series, *source.value, source.entity or "", *nested]
        labels += [name for name in indexes if name.startswith("__") and is_numeric(schema.field(name).type)]
        time = find_time(schema, head, part.partitions, labels)
    others = {*time, *indexes, *part.partitions, *nested}
    measured = [name for name, kind in kinds.items() if is_numeric(kind) or pa.types.is_duration(kind)]
    numeric = [name for name in measured if name not in others]
    if not time:
        return Survey(types, numeric, (), "steps")
    kind, form = schema.field(time[0]).type, source.date_format
    if pa.types.is_duration(kind):
        form = "steps"
    elif not form and len(time) < 3 and is_numeric(kind):
        form = number_form(head(time[0]), time[0])
    elif not form and len(time) < 3 and is_text(kind) and _holds_digits(head(time[0])):
        form = number_form(head(time[0]).cast(pa.int64()), time[0])
    return Survey(types, numeric, time, form, getattr(kind, "tz", None) or "")


def _holds_digits(head: pa.ChunkedArray) -> bool:
    return all(cell.isdecimal() and len(cell) < 20 for cell in head.drop_null().to_pylist())


def _with_chunks(
    part: Part, groups: list[pq.RowGroupMetaData], stored: Leaves, found: Survey, source: Source
) -> Survey:
    recorded: list[pa.Table | None] = [None] * max(len(groups), 1)
    if groups and len(found.time) == 1 and (name := found.time[0]) in stored:
        path, kind = stored[name]
        paths = [groups[0].column(place).path_in_schema for place in range(groups[0].num_columns)]
        leaf = paths.index(".".join(path))
        # Spark's old stamps are instants, though their type names no zone.
        found = replace(found, form="utc") if groups[0].column(leaf).physical_type == "INT96" else found
        recorded = [
            _recorded_ends(group.column(leaf).statistics, pa.field(name, kind), found.form)
            for group in groups
        ]
    chunks: list[Chunk] = []
    values, zone = 0, found.zone
    for place, ends in enumerate(recorded):
        tables = [ends] if ends else part.batches(found.time, 1 << 22, range(place, place + 1))
        for stamps, zoned in (parse_stamps(table.columns, found.form) for table in tables):
            zone = zone or ("UTC" if np.any(zoned) and found.form not in _NO_ZONE else "")
            if span := _span(stamps.view(np.int64), zoned, source.timezone):
                if chunks and (values < _CHUNK_VALUES or chunks[-1].stop > place):
                    last = chunks.pop()
                    chunks.append(
                        Chunk(last.start, place + 1, min(last.first, span[0]), max(last.last, span[1]))
                    )
                else:
                    chunks, values = [*chunks, Chunk(place, place + 1, *span)], 0
        values += groups[place].num_rows * len(found.types) if groups else 0
    if not chunks and not part.deleted:
        raise InputError(f"The time column {found.time[0]!r} holds no time. Set `time` or `date_format`.")
    return replace(found, zone=zone, chunks=chunks)


def _span(times: Times, zoned: np.ndarray | bool, zone: str | None) -> tuple[int, int] | None:
    """Bounds on the instants, whichever way a wall-clock time among them is to be taken."""
    times = times[times != NO_TIME]
    if not len(times):
        return None
    ends = np.array([times.min(), times.max()])
    if zone and not np.all(zoned):
        ends = np.r_[
            from_wall(ends, zone), from_wall(ends, zone, earlier=False), ends if np.any(zoned) else ends[:0]
        ]
    return int(ends.min()), int(ends.max())


def _recorded_ends(recorded: pq.Statistics | None, column: pa.Field, form: str | None) -> pa.Table | None:
    """A row group's least and greatest stamp, where the footer has them and they sort as time does."""
    if not (recorded and recorded.has_min_max and recorded.physical_type in ("INT32", "INT64", "DOUBLE")):
        return None
    ends = pa.array([recorded.min_raw, recorded.max_raw])
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        # The footer's unit is the stored one, which need not be the unit that the column is read in.
        logical = json.loads(recorded.logical_type.to_json())
        if logical["Type"] == "Date":
            return pa.table({column.name: ends.cast(pa.int32()).cast(pa.date32())})
        unit = {"milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"}[logical["timeUnit"]]
        return pa.table({column.name: ends.cast(pa.timestamp(unit, getattr(column.type, "tz", None)))})
    # Epochs in two units do not sort as their times do.
    one_unit = form != "epoch" or 0 < recorded.max_raw < 10 * recorded.min_raw
    plain_number = pa.types.is_signed_integer(column.type) or pa.types.is_floating(column.type)
    return pa.table({column.name: ends}) if plain_number and one_unit else None
