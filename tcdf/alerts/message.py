"""A night's news as one message: each incident's alerts together, and the three kinds of notice apart."""

import hashlib
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from tcdf.alerts.delivery import Message
from tcdf.drift.alerts import Alert, Incident, accept_command
from tcdf.drift.clock import spoken
from tcdf.drift.notices import Notice
from tcdf.drift.result import News
from tcdf.drift.sentences import cost_text
from tcdf.wording import counted, listed, shown

TOPICS = ("alerts", "reverted", "data", "config")
# So that one large group leaves room for the others. The report has the rest.
_MOST_LINES = 12


def items(news: News) -> dict[str, tuple[str, Alert | Notice]]:
    """Each piece of news and its topic, by a key that a rerun of the night gives it again."""
    found, still = {}, {incident.id for incident in news.incidents}
    for topic in TOPICS:
        for item in getattr(news, topic):
            if topic == "reverted" and item.incident in still:
                continue  # Part of an incident has recovered. People hear when all of it has.
            subject = (item.cause, item.effect) if isinstance(item, Alert) else (item.kind, item.subject)
            found[hashlib.sha256(repr((topic, subject)).encode()).hexdigest()[:12]] = topic, item
    return found


def only(news: News, keys: Collection[str]) -> News:
    kept = [entry for key, entry in items(news).items() if key in keys]
    topics: dict[str, Any] = {name: tuple(item for topic, item in kept if topic == name) for name in TOPICS}
    return replace(news, **topics)


def title(news: News) -> str:
    parts = [
        f"{counted(len(news.alerts), 'relationship')} changed" if news.alerts else "",
        f"{counted(len(news.reverted), 'change')} reverted" if news.reverted else "",
        counted(len(news.data), "data notice") if news.data else "",
        "config or code changed" if news.config else "",
    ]
    return f"tcdf, {spoken(news.as_of, news.zone)}: {', '.join(filter(None, parts)) or 'nothing new'}"


def _incident(news: News, incident: Incident, link: str, place: str) -> str:
    alerts = [alert for alert in news.alerts if alert.incident == incident.id]
    lines = [f"{alert.kind}: {alert.sentence}" for alert in alerts]
    notes = [f"It began near {listed(incident.events)}."] if incident.events else []
    if incident.cost:
        notes.append(f"On average: {cost_text(incident.cost)}.")
    elif alerts[0].downstream:
        notes.append(f"Downstream: {listed(alerts[0].downstream)}.")
    notes += [f"See {link}#incident={incident.id}"] * bool(link)
    notes += [f"If this is the new normal: {accept_command(incident.id, place)}"] * bool(place)
    return "\n".join([_listing(f"Incident {incident.id}, at {shown(incident.origin)}", lines), *notes])


def _recovery(alert: Alert, zone: str) -> str:
    what = (
        alert.effect
        if alert.cause == alert.effect
        else f"{alert.cause} {'→' if alert.directed else '—'} {alert.effect}"
    )
    when = f" at about {spoken(alert.recovered, zone)}" if alert.recovered is not None else ""
    return shown(f"{what} recovered{when} (was: {alert.kind}, incident {alert.incident}).")


def _listing(heading: str, lines: Sequence[str]) -> str:
    rest = [f"and {len(lines) - _MOST_LINES} more"] if len(lines) > _MOST_LINES else []
    return "\n- ".join([f"{heading}:", *lines[:_MOST_LINES], *rest])


def compose(news: News, link: str = "", place: str = "") -> Message:
    """`link` is the address of the night's report, and `place` the store, as `tcdf accept` takes it."""
    incidents = _new_incidents(news)
    # The message's own link leads to the first incident, and it is never cut.
    paragraphs = [_incident(news, each, link * bool(at), place) for at, each in enumerate(incidents)]
    others = {
        "Back to the baseline": [_recovery(alert, news.zone) for alert in news.reverted],
        "Data": [notice.sentence for notice in news.data],
        "Config and code": [notice.sentence for notice in news.config],
    }
    paragraphs += [_listing(heading, lines) for heading, lines in others.items() if lines]
    link += f"#incident={incidents[0].id}" if link and incidents else ""
    return Message(title(news), (*paragraphs, f"{news.summary().capitalize()}."), link)


def _new_incidents(news: News) -> list[Incident]:
    return [each for each in news.incidents if any(alert.incident == each.id for alert in news.alerts)]


def markdown(message: Message) -> str:
    """For Prefect's artifact. No name becomes markup."""
    lines = [
        f"- {_literal(line[2:])}" if line.startswith("- ") else _literal(line)
        for line in message.body().split("\n")
    ]
    return "\n".join([f"# {_literal(message.title)}", "", *lines])


def _literal(words: str) -> str:
    return re.sub(
        r"[!-/:-@\[-`{-~]", lambda mark: f"&#{ord(mark[0])};" if mark[0] not in ",'\"%;" else mark[0], words
    )
