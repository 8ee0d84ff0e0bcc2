"""What counts as a change, and what is muted."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from typing import Any, Self, TypedDict
from zoneinfo import ZoneInfo

from pydantic import Field, ValidationInfo, field_validator, model_validator

from tcdf.drift.clock import tick
from tcdf.moments import parse_moment
from tcdf.settings import Settings
from tcdf.wording import shown


class Mute(Settings):
    """Edges or an incident to keep quiet about, or a period whose data is no evidence."""

    cause: str | None = None
    """A series' name, or a pattern such as db_*."""
    effect: str | None = None
    """A series' name, or a pattern."""
    incident: str | None = None
    """An incident's id."""
    start: datetime | None = None
    """When the mute begins: a date or a time, in the config's zone unless it has an offset."""
    end: datetime | None = None
    """When it ends. A date is included."""
    reason: str = ""

    @field_validator("start", "end", mode="before")
    @classmethod
    def _read_time(cls, value: Any, field: ValidationInfo) -> datetime | None:
        if value is None:
            return None
        text = str(value).strip()
        parse_moment(text)
        whole_day = field.field_name == "end" and len(text) <= len("2026-01-31")
        return datetime.fromisoformat(text) + timedelta(days=whole_day)

    @model_validator(mode="after")
    def _check_extent(self) -> Self:
        if self.is_period and (self.start is None or self.end is None):
            raise ValueError(
                "A mute needs a cause, an effect or an incident, or else both a start and an end."
            )
        if self.start and self.end and tick(self.start) >= tick(self.end):
            raise ValueError(f"The mute ends ({self.end}) no later than it starts ({self.start}).")
        return self

    @property
    def is_period(self) -> bool:
        return self.cause is None and self.effect is None and self.incident is None

    def __str__(self) -> str:
        what = "All data" if self.is_period else f"{self.cause or '*'} → {self.effect or '*'}"
        what = f"Incident {self.incident}" if self.incident else what
        ends = [
            f"{word} {time:%Y-%m-%d %H:%M %z}"
            for word, time in (("from", self.start), ("until", self.end))
            if time
        ]
        return shown(" ".join([what, *ends, *[f"({self.reason})"] * bool(self.reason)]))

    def in_zone(self, zone: str) -> Self:
        times = {"start": self.start, "end": self.end}
        naive = {name: time for name, time in times.items() if time and not time.tzinfo}
        return self.model_copy(
            update={name: time.replace(tzinfo=ZoneInfo(zone)) for name, time in naive.items()}
        )

    def covers(self, cause: str, effect: str, incident: str, *, directed: bool) -> bool:
        return (
            not self.is_period
            and self.incident in (None, incident)
            and names_link(self.cause, self.effect, cause, effect, directed=directed)
        )


def names_link(first: str | None, second: str | None, cause: str, effect: str, *, directed: bool) -> bool:
    """Whether two names or patterns stand for a link. An undirected pair fits in either order."""

    def fit(name: str, pattern: str | None) -> bool:
        # A name such as cpu[0] is itself, although it reads as a pattern too.
        return pattern is None or name == pattern or fnmatchcase(name, pattern)

    orders = [(cause, effect), (effect, cause)][: 2 - directed]
    return any(fit(one, first) and fit(other, second) for one, other in orders)


class DriftOptions(TypedDict, total=False):
    """`DriftSettings` as keywords."""

    false_alert_rate: float
    min_change: float
    mute: Sequence[Mapping[str, Any] | Mute]


class DriftSettings(Settings):
    false_alert_rate: float = Field(default=0.01, gt=0, lt=1)
    """The share of nights on which a system that has not changed may alert, over all its edges."""
    min_change: float = Field(default=0.15, gt=0, lt=1)
    """The weakest link that is watched. The least change of a slope or a level grows in proportion."""
    mute: tuple[Mute, ...] = ()
    """Edges and periods to mute, beside those of `tcdf mute`."""
