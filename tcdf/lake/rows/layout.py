"""A source's files, the part that each of their columns plays, and the names of their series."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from tcdf.lake.files.parts import FOLDER, Part
from tcdf.lake.rows.survey import Survey
from tcdf.lake.settings import Source

# Stands for a column of ones, where the rows themselves are counted.
ROW_COUNT = "\0rows"
BUCKET_LABEL = "le"
_TEXT = r"(large_)?string(_view)?"
# Arrow's names for the types that can hold a label.
LABEL_TYPE = re.compile(rf"(dictionary<values=|map<{_TEXT}( \('\w+'\))?, )?({_TEXT}|u?int\d+|bool)\b")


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

    def with_roles(self, members: Sequence[str], found: Mapping[str, Sequence[str]]) -> Self:
        """Take these members and states, unless the settings say otherwise."""
        source, given = self.source, self.source.members
        states = {
            name: [
                each for each in own if source.keeps(f"{name}={each}") and f"{name}={each}" not in self.values
            ]
            for name, own in found.items()
            if not source.excludes(name) and name not in (given or ())
        }
        if (names := state_names(states)) and source.aggregate != "mean":
            # A state's share of a step is its mean, whatever is done with the measurements.
            rules = source.aggregate if isinstance(source.aggregate, dict) else {"*": source.aggregate}
            source = source.model_copy(update={"aggregate": dict.fromkeys(names, "mean") | rules})

        def placed(file: File) -> File:
            named = [file.survey.column(name, "members") for name in given or ()]
            return replace(
                file,
                source=source,
                values={column: name for column, name in file.values.items() if column not in states},
                members=list(filter(file.has, members)) if given is None else named,
                states={name: own for name, own in states.items() if file.has(name)},
            )

        return replace(
            self,
            source=source,
            files=list(map(placed, self.files)),
            values=[name for name in self.values if name not in states] + names,
            left_out=[name for name in self.left_out if name not in states],
            members=members if given is None else given,
            states=found,
        )

    @property
    def counting(self) -> bool:
        return self.files[0].survey.counting

    @property
    def zone(self) -> str | None:
        """The zone whose days the data follows, or None where no stamp has one."""
        zones = {file.survey.zone for file in self.files} - {""}
        return self.source.timezone or (None if not zones else zones.pop() if len(zones) == 1 else "UTC")
