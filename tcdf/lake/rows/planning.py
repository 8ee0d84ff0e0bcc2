"""Which columns of a source's files are series, by their types and the settings."""

from collections.abc import Sequence

from tcdf.errors import InputError
from tcdf.lake.files.parts import FOLDER, Part
from tcdf.lake.rows.layout import BUCKET_LABEL, LABEL_TYPE, ROW_COUNT, File, Layout
from tcdf.lake.rows.survey import STORED_INDEX, Survey, column_named
from tcdf.lake.settings import Source
from tcdf.wording import listed


def lay_out(surveyed: Sequence[tuple[Part, Survey]], source: Source) -> Layout:
    surveyed = sorted(surveyed, key=lambda each: (each[1].span[::-1], each[0].uri), reverse=True)  # type: ignore[index]
    _check_time(surveyed)
    names = _spellings([found for _, found in surveyed])
    types = {names[name]: kind for _, found in surveyed[::-1] for name, kind in found.types.items()}
    taken, buckets = set(), {}
    for part, found in surveyed:
        with part.named():
            placed = [*File(part, found, source, {}, False).labels, *found.time]
            placed += [found.column(name, "members") for name in source.members or ()]
            filters = [found.column(name, "where") for name in source.where]
        buckets[part.uri] = _bucket_column(found, source, [*placed, *filters])
        taken |= {names.get(name, name) for name in (*placed, buckets[part.uri] or "")}
    partitions = {name for part, _ in surveyed for name in part.partitions}
    numeric = dict.fromkeys(
        names[name] for _, found in surveyed for name in found.numeric if name not in partitions
    )
    columns = _value_columns([name for name in numeric if name not in taken], types, source)
    values = ["count" if name == ROW_COUNT else name for name in columns]
    spare = [
        name
        for name, kind in types.items()
        if name not in taken and LABEL_TYPE.match(kind) and not name.startswith(STORED_INDEX)
        if name not in columns or "string" in kind
    ]
    spare += [FOLDER] if len({part.folder for part, _ in surveyed}) > 1 else []
    taken |= {*numeric, *values, *source.where, *partitions}
    left_out = [
        name
        for name in types
        if name not in taken and not (name.startswith(STORED_INDEX) and "int" in types[name])
    ]
    wanted = {
        column: name
        for column, name in zip(columns, values, strict=True)
        if source.series or source.keeps(name)
    }
    if not wanted:
        raise InputError(f"`include` and `exclude` leave none of the series {listed(values)}.")
    files = []
    for part, found in surveyed:
        own = {name: wanted[names[name]] for name in found.types if names[name] in wanted}
        own |= {ROW_COUNT: "count"} if ROW_COUNT in wanted else {}
        files += [File(part, found, source, own, len(values) > 1, buckets[part.uri])] if own else []
    return Layout(source, files, values, [name for name in left_out if source.keeps(name)], types, spare)


def _bucket_column(found: Survey, source: Source, placed: Sequence[str]) -> str | None:
    """Prometheus reserves the label `le` for a histogram's bounds, unless a setting names it."""
    try:
        column = found.column(BUCKET_LABEL, "series")
    except InputError:
        return None
    kind = found.types.get(column) or found.types[column.removesuffix(f".{BUCKET_LABEL}")]
    is_label = column.endswith(BUCKET_LABEL) and (LABEL_TYPE.match(kind) or kind in ("double", "float"))
    # A column of numbers that would be a series is one: le is also latent heat.
    is_series = column in found.numeric and not (source.value or "value" in map(str.lower, found.numeric))
    return (
        column
        if source.series and is_label and not (is_series or column in (*placed, *source.value))
        else None
    )


def _value_columns(numeric: list[str], types: dict[str, str], source: Source) -> list[str]:
    if source.value:
        counting = () if "count" in map(str.casefold, types) else ("count",)
        return [
            ROW_COUNT if name in counting else column_named(name, types, "value") for name in source.value
        ]
    if source.aggregate == "count" and (source.series or not numeric):
        return [ROW_COUNT]
    if not numeric:
        raise InputError(
            f"No column holds numbers. The columns are {listed(list(types), 20)}. "
            "Name one under `value`, or count rows with `aggregate: count`."
        )
    return [name for name in numeric if source.series and name.lower() == "value"] or numeric


def _spellings(surveys: Sequence[Survey]) -> dict[str, str]:
    """A column that was renamed in case only takes its newest name. T and t in one file stay apart."""
    newest: dict[str, str] = {}
    apart: set[str] = set()
    columns = dict.fromkeys(tuple(found.types) for found in surveys)
    for names in columns:
        seen: set[str] = set()
        for name in names:
            newest.setdefault(name.casefold(), name)
            (apart if name.casefold() in seen else seen).add(name.casefold())
    return {
        name: name if name.casefold() in apart else newest[name.casefold()]
        for names in columns
        for name in names
    }


def _check_time(surveyed: Sequence[tuple[Part, Survey]]) -> None:
    newest, its = surveyed[0]
    for part, found in surveyed[1:]:
        if not (found.time and its.time):
            raise InputError(
                f"{newest.uri if found.time else part.uri} has no clear time column, and several files "
                "have no order without one. Set `time`."
            )
        if found.counting != its.counting or found.time[0].casefold() != its.time[0].casefold():
            raise InputError(
                f"{newest.uri} has its time in {its.time[0]!r} ({its.types[its.time[0]]}), and {part.uri} in "
                f"{found.time[0]!r} ({found.types[found.time[0]]}). Set `time`, or read them as two sources."
            )
