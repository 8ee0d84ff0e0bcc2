"""How a night stands: its headline, and the state of its data."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from tcdf.drift.result import News
from tcdf.quality.validation import FILE
from tcdf.wording import counted


@dataclass(frozen=True)
class DataStatus:
    series: frozenset[str]
    broken: dict[str, str]
    """The series that are quarantined or have gone, with the reason."""
    absent: list[str]
    """Series that earlier windows had, with those that went too long ago to count as broken."""
    notes: list[str]
    coverage: dict[str, float]
    """The share of the window's steps in which each series has a value."""

    @classmethod
    def read(cls, news: News, files: Mapping[str, bytes]) -> Self:
        validation = json.loads(files.get(FILE, b"{}"))
        absent = validation.get("absent", [])
        gone = {name: reason for name, reason in news.untested.items() if name in absent}
        broken = dict(sorted((gone | validation.get("quarantined", {})).items()))
        coverage = {name: figures["coverage"] for name, figures in validation.get("profile", {}).items()}
        series = frozenset({*validation.get("kept", ()), *broken})
        return cls(series, broken, absent, validation.get("notes", []), coverage)


def headline(news: News, data: DataStatus) -> str:
    """All that needs attention, new or not."""
    new = sum(incident.raised == news.as_of for incident in news.incidents)
    older = sum(incident.raised not in (None, news.as_of) for incident in news.incidents)
    alerts = sum(alert.raised not in (None, news.as_of) for alert in news.open)
    muted = sum(incident.raised is None for incident in news.incidents)
    parts = {
        counted(new, "new incident"): new,
        f"{counted(len(news.alerts), 'new alert')} in an open incident": news.alerts and not new,
        f"{counted(older, 'incident')} still open, with {counted(alerts, 'earlier alert')}": older,
        f"{len(data.broken)} of {len(data.series)} series broken": data.broken,
        counted(muted, "muted incident"): muted,
    }
    quiet = "No relationship has changed" if news.watched else "No relationship was tested"
    return "; ".join(words for words, present in parts.items() if present) or quiet
