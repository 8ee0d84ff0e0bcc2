"""A night's drift result, and its stored form."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Self

from pydantic import TypeAdapter

from tcdf.drift.alerts import Alert, Incident, incident_id, summarised
from tcdf.drift.clock import Time, spoken, tick
from tcdf.drift.decisions import Acceptance, Decisions
from tcdf.drift.notices import Notice
from tcdf.drift.sentences import cost_text
from tcdf.drift.settings import names_link
from tcdf.errors import InputError
from tcdf.wording import counted

if TYPE_CHECKING:
    import pandas as pd

    from tcdf.drift.stored import State

NEWS = "drift.json"
TABLES = {"baseline": "baseline.parquet", "links": "drift/links.parquet", "trace": "drift/trace.parquet"}
LINK = ["cause", "effect"]


@dataclass(frozen=True)
class News:
    """All that drift.json holds."""

    as_of: Time
    alerts: tuple[Alert, ...]
    """Relationship alerts that are new this run."""
    open: tuple[Alert, ...]
    """Every change that has not reverted or been accepted, with the new and the muted ones."""
    reverted: tuple[Alert, ...]
    accepted: tuple[Alert, ...]
    data: tuple[Notice, ...]
    config: tuple[Notice, ...]
    joined: tuple[str, ...]
    """Series that joined the baseline this run."""
    untested: dict[str, str]
    """The baseline's series that could not be tested, with the reason."""
    watched: int
    """The number of edges and undirected pairs that are steady enough to be tested."""
    incidents: tuple[Incident, ...] = field(default=(), kw_only=True)
    """The open ones, in order of rank."""
    zone: str = field(default="UTC", kw_only=True)
    """In which sentences give times."""

    @classmethod
    def read(cls, files: Mapping[str, bytes]) -> "News":
        if NEWS not in files:
            raise InputError("This run holds no drift result. `tcdf run` and `tcdf backfill` make one.")
        news = TypeAdapter(News).validate_json(files[NEWS])
        return news if news.incidents or not news.open else news._with_incidents()

    def _with_incidents(self) -> "News":
        """Format 1 had groups of alerts in their place."""
        incidents, alerts = [], dict[tuple[str, str], Alert]()
        for group in sorted({alert.group for alert in self.open}):
            own = sorted((alert for alert in self.open if alert.group == group), key=lambda alert: alert.rank)
            origin, onset = own[0].effect, own[0].onset
            incidents.append(
                summarised(Incident(incident_id(origin, onset), origin, onset, None, "", ()), own)
            )
            alerts |= {
                (each.cause, each.effect): replace(
                    each, incident=incidents[-1].id, directed=" moves with " not in each.sentence
                )
                for each in own
            }
        new = tuple(alerts[each.cause, each.effect] for each in self.alerts)
        return replace(self, alerts=new, open=tuple(alerts.values()), incidents=tuple(incidents))

    def alerts_of(self, incident: Incident) -> tuple[Alert, ...]:
        """Its open alerts, the leading one first."""
        return tuple(alert for alert in self.open if alert.incident == incident.id)

    def summary(self) -> str:
        counts = {
            "new alert": len(self.alerts),
            "older open alert": sum(alert.raised not in (None, self.as_of) for alert in self.open),
            "muted change": sum(alert.raised is None for alert in self.open),
            "reverted change": len(self.reverted),
            "data notice": len(self.data),
            "config notice": len(self.config),
        }
        parts = [counted(count, noun) for noun, count in counts.items() if count]
        start = [] if self.alerts else ["no new alert"]
        return ", ".join([*start, *parts, f"{counted(self.watched, 'link')} tested"])

    def digest(self) -> str:
        """The summary, and a line for each new alert and notice."""
        lines = [f"{alert.kind}: {alert.sentence}" for alert in self.alerts]
        lines += [
            f"Incident {each.id} costs, in each step: {cost_text(each.cost)}."
            for each in self.incidents
            if each.cost and each.raised == self.as_of
        ]
        lines += [notice.sentence for notice in (*self.data, *self.config)]
        return "\n  ".join([f"{spoken(self.as_of, self.zone)}: {self.summary()}", *lines])

    def matching(self, cause: str | None = None, effect: str | None = None) -> tuple[Alert, ...]:
        """The open alerts of the incident whose id is `cause`, or those that the names or patterns fit."""
        chosen = [alert for alert in self.open if (alert.incident, None) == (cause, effect)] or [
            alert
            for alert in self.open
            if names_link(cause, effect, alert.cause, alert.effect, directed=alert.directed)
        ]
        if not chosen:
            known = "; ".join(
                f"{alert.cause!r} -> {alert.effect!r} in incident {alert.incident}"
                for alert in self.open[:10]
            )
            raise InputError(f"No open alert matches. Open are: {known}." if known else "No alert is open.")
        return tuple(chosen)

    def pending_in(self, decisions: Decisions) -> tuple[Alert, ...]:
        """The open alerts that have been accepted since this run."""
        return tuple(
            alert
            for alert in self.open
            if decisions.accepts(
                alert.cause, alert.effect, tick(alert.raised or alert.onset), tick(self.as_of) + 1
            )
        )

    def accepting(self, cause: str | None = None, effect: str | None = None) -> tuple[Acceptance, ...]:
        return tuple(
            Acceptance(alert.cause, alert.effect, self.as_of) for alert in self.matching(cause, effect)
        )


@dataclass(frozen=True, eq=False, repr=False)
class Drift(News):
    baseline: "pd.DataFrame"
    """The steady graph: cause, effect, lag, lag_time, sign, strength, slope, state."""
    links: "pd.DataFrame"
    """Each link and level tonight: cause, effect, role, lag, baseline, strength, rows, baseline_slope, slope,
    watched, and a note of why it is not."""
    trace: "pd.DataFrame"
    """Each of those over time: cause, effect, time, strength, slope, level, rows."""
    state: "State"
    """What the next night needs."""
    pending: Decisions = field(default_factory=Decisions)
    """Decisions made on this result in a notebook."""

    def accept(self, cause: str | None = None, effect: str | None = None) -> Self:
        """Accept open changes as the new baseline.

        Parameters
        ----------
        cause
            An incident's id; or, with `effect`, a name or a pattern. By default every open change.
        effect
            A name or a pattern. The ends of an undirected pair may come in either order.

        Returns
        -------
        Drift
            This result, to pass on to `tcdf.watch` as `previous`.

        Examples
        --------
        >>> later = tcdf.watch(this_week, earlier.accept(earlier.incidents[0].id))
        """
        return replace(self, pending=Decisions((*self.pending.accepted, *self.accepting(cause, effect))))

    def files(self) -> dict[str, bytes]:
        news = News(**{each.name: getattr(self, each.name) for each in fields(News)})
        tables = {file: getattr(self, name).to_parquet(index=False) for name, file in TABLES.items()}
        return {NEWS: TypeAdapter(News).dump_json(news, indent=2), **tables, **self.state.files()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        from tcdf.drift.stored import State
        from tcdf.parquet import read_frame

        news = News.read(files)
        tables = {name: read_frame(files[file]) for name, file in TABLES.items()}
        return cls(**vars(news), **tables, state=State.from_files(files, news.open))

    @property
    def dated(self) -> bool:
        return isinstance(self.as_of, datetime)

    @property
    def step(self) -> timedelta | None:
        return self.state.baseline.step

    @property
    def series(self) -> tuple[str, ...]:
        """Those that have joined the baseline."""
        return tuple(self.state.baseline.members)

    def __repr__(self) -> str:
        return self.digest()
