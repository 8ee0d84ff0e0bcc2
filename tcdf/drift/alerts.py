"""Alerts and incidents, as people and programs read them."""

import hashlib
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from tcdf.drift.clock import Time, spoken, tick
from tcdf.wording import listed, shown


@dataclass(frozen=True)
class Estimate:
    """A link, or a level, before or after a change."""

    strength: float
    """A partial correlation, with the effect's sign. 0 for a level."""
    lag: int | None
    """In steps. None where there is no link."""
    slope: float | None = None
    """In the effect's units for a unit of the cause. None for a curve that has no one slope."""
    level: float | None = None
    """The series' typical value, for a change of level."""
    gain: float | None = None
    """The cause's contribution, as a multiple of what it is in the baseline."""


@dataclass(frozen=True)
class Evidence:
    score: float
    """The change in standard errors when it was first seen, allowing for how much the link swings."""
    p_value: float
    """Of that one test. The thresholds allow for how many tests a night makes."""
    rows: int
    """The rows since the onset."""


@dataclass(frozen=True)
class Alert:
    kind: str
    """appeared, vanished, sign, strength, lag or level. A level's cause is its effect."""
    cause: str
    effect: str
    before: Estimate
    after: Estimate
    onset: Time
    evidence: Evidence
    sentence: str
    downstream: tuple[str, ...]
    """The series that the effect drives, directly or not, nearest first."""
    raised: Time | None
    """The as-of of the run that told of it, or of its incident. None while it is muted."""
    rank: int = 0
    """1 for the leading alert of the largest incident."""
    group: int = 0
    """The best rank in its incident."""
    incident: str = ""
    directed: bool = True
    """False where the data does not tell which of the two series drives the other."""
    recovered: Time | None = None
    """When it was back at the baseline, once it is closed."""


@dataclass(frozen=True)
class Cost:
    series: str
    change: float
    """In a step, in the series' units."""
    share: float | None
    """Of the series' level before the onset, where that is above zero."""


@dataclass(frozen=True)
class Incident:
    """Alerts with a common onset and place."""

    id: str
    origin: str
    """The series where it most likely began."""
    onset: Time
    raised: Time | None
    """The as-of of the run that told of it. None while it is muted."""
    sentence: str
    series: tuple[str, ...]
    """All that its alerts name, the origin first."""
    events: tuple[str, ...] = ()
    """Declared events near the onset."""
    cost: tuple[Cost, ...] = ()
    """The series whose levels it has moved, and then those downstream of them."""


def incident_id(origin: str, onset: Time) -> str:
    """The same on a rerun, and safe in a shell and in an address."""
    digest = hashlib.sha256(repr((origin, tick(onset))).encode()).hexdigest()[:6]
    return f"{onset:%Y%m%d}-{digest}" if isinstance(onset, datetime) else f"{abs(onset)}-{digest}"


def summarised(incident: Incident, alerts: Sequence[Alert], zone: str = "UTC") -> Incident:
    """With what follows from its open alerts, the leading one first."""
    names = dict.fromkeys([incident.origin, *(name for each in alerts for name in (each.effect, each.cause))])
    sentence = alerts[0].sentence
    if len(alerts) > 1:
        since = spoken(incident.onset, zone)
        sentence = f"{len(alerts)} changes around {shown(incident.origin)}, since about {since}."
    if incident.events:
        sentence += f" It began near {listed(incident.events)}."
    raised = min((each.raised for each in alerts if each.raised is not None), key=tick, default=None)
    return replace(incident, raised=raised, sentence=sentence, series=tuple(names))


def accept_command(incident: str, place: str) -> str:
    """A line to paste into a shell. `place` is a config or a store."""
    return shlex.join(["tcdf", "accept", place, incident])
