"""Which columns of a source's files are series, and what each is called."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

from tcdf.errors import InputError
from tcdf.lake.files.parts import FOLDER, Part
from tcdf.lake.rows.survey import STORED_INDEX, Survey, column_named
from tcdf.lake.settings import Source
from tcdf.wording import listed

# Stands for a column of ones, where the rows themselves are counted.
ROW_COUNT = "\0rows"
_BUCKET_LABEL = "le"
_LABEL_TYPES = ("string", "large_string", "dictionary", "map<", "int", "uint", "bool")


@dataclass(frozen=True)
class File:
    """All that is needed to read one part, on any machine."""

    part: Part
    survey: Survey
    source: Source
    values: dict[str, str]
    """Each column of measurements, and its name in the source."""
    several: bool
    """Whether the source has more than one such column."""
    bucket: str | None = None
    """The column of a histogram's bounds."""
    members: Sequence[str] = ()
    """The columns that tell a series' members apart."""
    states: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Columns of text, each with the values that become series of 0 and 1."""

    @property
    def labels(self) -> list[str]:
        """The columns that name a series, then the entity's, and then the bucket's."""
        entity = [self.survey.column(self.source.entity, "entity")] if self.source.entity else []
        series = [self.survey.column(name, "series") for name in self.source.series]
        return series + entity + ([self.bucket] if self.bucket else [])

    @property
    def reading(self) -> tuple[object, ...]:
        """All that its rows depend on, beside its content and the source's settings."""
        return self.values, self.several, self.bucket, self.members, self.states, self.part.folder

    def has(self, column: str) -> bool:
        return column == FOLDER or column in self.survey.types

    def names(self, labels: Sequence[str]) -> list[str]:
        """The series of the rows with these labels. A label that they lack is left out of the name."""
        names = []
        for column in [*self.values.values(), *state_names(self.states)]:
            parts = [*filter(None, labels), *([column] if self.several or not labels else [])]
            names.append("/".join(f'"{part}"' if "/" in part and len(parts) > 1 else part for part in parts))
        return names


def state_names(states: Mapping[str, Sequence[str]]) -> list[str]:
    return [f"{column}={state}" for column, own in states.items() for state in own]


@dataclass(frozen=True)
class Layout:
    source: Source
    files: list[File]
    """Newest first."""
    values: list[str]
    left_out: list[str]
    types: dict[str, str]
    spare: list[str]
    """The columns that no setting has placed, and that could tell members apart or hold a state."""
    members: Sequence[str] = ()
    states: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def with_roles(self, members: Sequence[str], states: Mapping[str, Sequence[str]]) -> Self:
        """`members` in the settings overrules those that were found."""
        source, taken = self.source, {*self.values}
        found, states = (
            states,
            {
                name: [
                    each for each in own if source.keeps(f"{name}={each}") and f"{name}={each}" not in taken
                ]
                for name, own in states.items()
                if not source.excludes(name) and name not in (source.members or ())
            },
        )
        names = state_names(states)
        if names and source.aggregate != "mean":
            # A state's share of a step is its mean, whatever is done with the measurements.
            rules = source.aggregate if isinstance(source.aggregate, dict) else {"*": source.aggregate}
            source = source.model_copy(update={"aggregate": dict.fromkeys(names, "mean") | rules})
        files = [
            replace(
                file,
                source=source,
                values={column: name for column, name in file.values.items() if column not in states},
                members=tuple(filter(file.has, members))
                if source.members is None
                else tuple(file.survey.column(name, "members") for name in source.members),
                states={name: own for name, own in states.items() if file.has(name)},
            )
            for file in self.files
        ]
        members = members if source.members is None else source.members
        values = [name for name in self.values if name not in states] + names
        left_out = [name for name in self.left_out if name not in states]
        return replace(
            self, source=source, files=files, values=values, left_out=left_out, members=members, states=found
        )

    @property
    def counting(self) -> bool:
        return self.files[0].survey.counting

    @property
    def zone(self) -> str | None:
        """The zone whose days the data follows, or None where no stamp has one."""
        zones = {file.survey.zone for file in self.files} - {""}
        return self.source.timezone or (None if not zones else zones.pop() if len(zones) == 1 else "UTC")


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
    numeric = dict.fromkeys(names[name] for _, found in surveyed for name in found.numeric)
    values = _value_columns([name for name in numeric if name not in taken], types, source)
    counted = {ROW_COUNT: "count"} if any(name not in types for name in values) else {}
    only_counted, values = values == [ROW_COUNT], ["count" if name == ROW_COUNT else name for name in values]
    spare = [
        name
        for name, kind in types.items()
        if name not in taken and kind.startswith(_LABEL_TYPES) and not name.startswith(STORED_INDEX)
        if name not in values or "string" in kind
    ]
    spare += [FOLDER] if len({part.folder for part, _ in surveyed}) > 1 else []
    taken |= {*numeric, *values, *source.where, *(name for part, _ in surveyed for name in part.partitions)}
    left_out = [
        name
        for name in types
        if name not in taken and not (name.startswith(STORED_INDEX) and "int" in types[name])
    ]
    wanted = {name for name in values if source.series or source.keeps(name)}
    if not wanted:
        raise InputError(f"`include` and `exclude` leave none of the series {listed(values)}.")
    files = []
    for part, found in surveyed:
        own = (counted if "count" in wanted else {}) | {
            name: names[name] for name in found.types if names[name] in wanted and not only_counted
        }
        files += [File(part, found, source, own, len(values) > 1, buckets[part.uri])] if own else []
    return Layout(source, files, values, [name for name in left_out if source.keeps(name)], types, spare)


def _bucket_column(found: Survey, source: Source, placed: Sequence[str]) -> str | None:
    """Prometheus reserves the label `le` for a histogram's bounds, unless a setting names it."""
    with suppress(InputError):
        column = found.column(_BUCKET_LABEL, "series")
        if source.series and column not in placed and _BUCKET_LABEL not in source.value:
            return column
    return None


def _value_columns(numeric: list[str], types: dict[str, str], source: Source) -> list[str]:
    if source.value:
        return [
            name
            if name == "count" and "count" not in map(str.casefold, types)
            else column_named(name, types, "value")
            for name in source.value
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
