"""Columns as floating-point numbers, from any numeric type or from text."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tcdf.errors import InputError
from tcdf.lake.settings import Source

_NUMBER = r"(?i)^[-+]?(((\d+|[1-9]\d?\d?([OTHER ']\d\d\d)+)([MARK]\d*)?|[MARK]\d+)(e[-+]?\d+)?|inf(inity)?)$"
_FORMS = {mark: _NUMBER.replace("MARK", mark).replace("OTHER", other) for mark, other in (".,", ",.")}
# Words such as n/a and #DIV/0! are gaps. Any other cell with a digit must be a number.
_FIGURE = r"^[^#]*\d"
_HEAD_CELLS = 2000


def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column's values and not its dictionary's codes, with one type for all text."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return column.cast(pa.string()) if is_text(column.type) else column


def without_views(table: pa.Table) -> pa.Table:
    """Arrow cannot filter the string views that Polars and Delta give."""
    for place, column in enumerate(table.schema):
        if is_text(column.type) and "view" in str(column.type):
            kind = (
                pa.dictionary(pa.int32(), pa.string()) if pa.types.is_dictionary(column.type) else pa.string()
            )
            table = table.set_column(place, column.name, table.column(place).cast(kind))
    return table


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)


def is_numeric(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests)


def floats(column: pa.ChunkedArray, name: str, source: Source) -> NDArray[np.float64]:
    """NaN for a missing value. A duration is in seconds."""
    column = plain(column)
    if pa.types.is_duration(column.type):
        return column.to_numpy() / np.timedelta64(1, "s")
    if is_text(column.type):
        cells = _cleaned(pc.utf8_trim_whitespace(column), source)
        column = _numbers(cells, name, source.decimal or _mark(cells), points=True)
    elif pa.types.is_decimal(column.type):
        # Through text, because Arrow's direct cast is not correctly rounded.
        column = column.cast(pa.string())
    elif not is_numeric(column.type) and not pa.types.is_null(column.type):
        raise InputError(f"Column {name!r} holds {column.type}, and not numbers.")
    return column.cast(pa.float64(), safe=False).to_numpy()


def with_numbers(table: pa.Table, source: Source, semicolons: bool) -> pa.Table:
    """Parse each column of a text file that is mostly numbers. Labels stay as they are: 007 is not 7."""
    labels = {name.casefold() for name in (*source.series, *(source.members or ()), source.entity or "")}
    if "%" in (source.date_format or ""):
        labels |= {name.casefold() for name in source.time}
    texts = {
        place: _cleaned(table.column(place), source)
        for place, name in enumerate(table.column_names)
        if name.casefold() not in labels and (source.series or not source.excludes(name))
    }
    marks = {place: _mark(cells) for place, cells in texts.items() if _is_mostly_numbers(cells)}
    seen = set(marks.values()) - {None}
    usual = next(iter(seen)) if len(seen) == 1 else None
    columns = table.columns
    for place, mark in marks.items():
        name = table.column_names[place]
        columns[place] = _numbers(
            texts[place], name, source.decimal or mark or usual, not (semicolons or seen)
        )
    return pa.table(columns, table.column_names)


def _cleaned(cells: pa.ChunkedArray, source: Source) -> pa.ChunkedArray:
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.replace_substring_regex(pc.utf8_normalize(cells, "NFKC"), "[−–]", "-")
    words = [marker for marker in source.missing or () if isinstance(marker, str)]
    cells = pc.if_else(pc.is_in(cells, pa.array(["", *words], pa.string())), None, cells)
    with suppress(pa.ArrowInvalid):
        if _count(cells[:_HEAD_CELLS], "(?i)^(true|false)$"):
            return cells.cast(pa.bool_()).cast(pa.int8()).cast(pa.string())
    return cells


def _is_mostly_numbers(cells: pa.ChunkedArray) -> bool:
    # Spread over the file, since a sensor may start late.
    some = cells.drop_null()
    some = some.take(np.arange(0, len(some), max(len(some) // _HEAD_CELLS, 1)))
    fits = pc.match_substring_regex(some, "|".join(_FORMS.values()))
    numbers, words = (
        pc.sum(fits, min_count=0).as_py(),
        pc.count_distinct(some.filter(pc.invert(fits))).as_py(),
    )
    return not len(some) or (numbers > _count(some, _FIGURE) / 3 and (words <= 5 or numbers > len(some) / 3))


def _mark(cells: pa.ChunkedArray) -> str | None:
    """The decimal mark that some cells admit alone, as 1,5 and 1,234.5 do and 1,234 does not."""
    for some in (cells[:_HEAD_CELLS], cells):
        marked = some.filter(pc.match_substring_regex(some, "[.,]"))
        points, commas = (_count(marked, form) for form in _FORMS.values())
        if points != commas:
            return "." if points > commas else ","
    return None


def _numbers(cells: pa.ChunkedArray, name: str, mark: str | None, points: bool) -> pa.ChunkedArray:
    """`points` says that, with no other evidence, a point is the decimal mark."""
    if mark is None and len(
        unclear := cells.filter(pc.match_substring_regex(cells, r"\d,\d" if points else r"\d[.,]\d"))
    ):
        raise InputError(
            f"In column {name!r}, {unclear[0].as_py()!r} could be a fraction or thousands. "
            'Set `decimal` to "." or ",".'
        )
    mark = mark or "."
    with suppress(pa.ArrowInvalid):
        return _cast(cells) if mark == "." else cells.cast(pa.int64())
    fits = pc.match_substring_regex(cells, _FORMS[mark])
    if len(wrong := cells.filter(pc.and_not(pc.match_substring_regex(cells, _FIGURE), fits))):
        raise InputError(
            f"In column {name!r}, {wrong[0].as_py()!r} is not a number with {mark!r} as its decimal mark. "
            "Mend it, list it under `missing`, set `decimal`, or `exclude` the column."
        )
    cells = pc.replace_substring_regex(
        pc.if_else(fits, cells, None), "[, '+]" if mark == "." else "[. '+]", ""
    )
    return _cast(pc.replace_substring(cells, ",", "."))


def _cast(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Whole numbers stay exact, as an epoch in nanoseconds must."""
    with suppress(pa.ArrowInvalid):
        if not _count(cells[:_HEAD_CELLS], r"[^-\d]"):
            return cells.cast(pa.int64())
    return cells.cast(pa.float64())


def _count(cells: pa.ChunkedArray, pattern: str) -> int:
    return pc.sum(pc.match_substring_regex(cells, pattern), min_count=0).as_py()
