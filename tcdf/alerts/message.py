"""A night's news as one message: related alerts together, and the three kinds of notice apart."""

import hashlib
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from tcdf.alerts.delivery import Message
from tcdf.drift.alerts import Alert
from tcdf.drift.clock import spoken
from tcdf.drift.notices import Notice
from tcdf.drift.result import News
from tcdf.wording import counted, listed, shown

TOPICS = ("alerts", "reverted", "data", "config")
# So that one large group leaves room for the others. The report has the rest.
_MOST_LINES = 12


def items(news: News) -> dict[str, tuple[str, Alert | Notice]]:
    """Each piece of news and its topic, by a key that a rerun of the night gives it again."""
    found = {}
    for topic in TOPICS:
        for item in getattr(news, topic):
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
    return f"tcdf, {spoken(news.as_of)}: {', '.join(filter(None, parts)) or 'nothing new'}"


def sections(news: News) -> dict[str, list[str]]:
    """Each heading's lines."""
    found: dict[str, list[str]] = {}
    for _, related in groupby(sorted(news.alerts, key=lambda alert: alert.group), lambda alert: alert.group):
        alerts = list(related)
        heading = "Changed relationships" if len(alerts) == 1 else f"Related changes around {_hub(alerts)}"
        found.setdefault(heading, []).extend(map(_line, alerts))
    found["Back to the baseline"] = [
        shown(f"{alert.cause} → {alert.effect} (was: {alert.kind})") for alert in news.reverted
    ]
    found["Data"] = [notice.sentence for notice in news.data]
    found["Config and code"] = [notice.sentence for notice in news.config]
    return {heading: lines for heading, lines in found.items() if lines}


def _hub(alerts: Sequence[Alert]) -> str:
    names = [name for alert in alerts for name in (alert.effect, alert.cause)]
    return shown(max(names, key=names.count))


def _line(alert: Alert) -> str:
    downstream = f" Downstream: {listed(alert.downstream)}." if alert.downstream else ""
    return f"#{alert.rank} {alert.kind}: {alert.sentence} Evidence: {alert.evidence.score}σ.{downstream}"


def compose(news: News, link: str = "") -> Message:
    """`link` is the address of the night's report."""
    paragraphs = []
    for heading, lines in sections(news).items():
        rest = [f"and {len(lines) - _MOST_LINES} more"] if len(lines) > _MOST_LINES else []
        paragraphs.append("\n- ".join([f"{heading}:", *lines[:_MOST_LINES], *rest]))
    return Message(title(news), (*paragraphs, f"{news.summary().capitalize()}."), link)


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
