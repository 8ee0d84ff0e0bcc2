"""News that is no change of a relationship: broken data, and a changed config or code version."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tcdf.discovery.settings import DiscoverySettings
from tcdf.wording import shown

_RESHAPING = {*DiscoverySettings.model_fields, "source", "window"} - {"device"}
# Settings that are lists of settings.
_RECORDS = ("source", "drift.mute", "mute")


@dataclass(frozen=True)
class Notice:
    kind: str
    """Of data: untested, recovered, retired, rescaled or repeating.
    Of the set-up: config, code or baseline."""
    subject: str
    """The series, setting or package."""
    sentence: str


@dataclass(frozen=True)
class Provenance:
    """What made a run, besides its data."""

    config: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)

    def notices(self, earlier: "Provenance") -> list[Notice]:
        return [
            Notice(kind, key, shown(f"The {noun} {key} changed from {old:.100} to {new:.100}."))
            for kind, noun, pair in (
                ("config", "setting", (earlier.config, self.config)),
                ("code", "version of", (earlier.versions, self.versions)),
            )
            for key, old, new in _differences(*pair)
        ]


def _differences(old: Any, new: Any, key: str = "") -> Iterator[tuple[str, str, str]]:
    """A setting that only one side has came with another version. Mappings of users' names are values."""
    if key in _RECORDS and isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for one, other in zip(old, new, strict=True):
            yield from _differences(one, other, key)
    elif (
        isinstance(old, dict)
        and isinstance(new, dict)
        and (key in _RECORDS or ("." not in key and key != "events"))
    ):
        for name in (name for name in new if name in old):
            yield from _differences(old[name], new[name], f"{key}.{name}".lstrip("."))
    elif old != new:
        yield key, json.dumps(old, ensure_ascii=False), json.dumps(new, ensure_ascii=False)


def reshapes(notice: Notice) -> bool:
    """Whether the setting decides which graph is found. A lake that has moved holds the same data."""
    return (
        notice.kind == "config"
        and notice.subject.split(".")[0] in _RESHAPING
        and notice.subject != "source.uri"
    )


def worth_telling(notices: Sequence[Notice]) -> tuple[Notice, ...]:
    """Other code is news only on a night when it may be why the baseline was made anew."""
    remade = any(notice.kind == "baseline" for notice in notices)
    return tuple(notice for notice in notices if remade or notice.kind != "code")


def data_notices(before: Mapping[str, str], now: Mapping[str, str], retired: set[str]) -> list[Notice]:
    """Only the start and the end of a series' trouble are news. The mappings hold each one's reason."""
    notices = [
        Notice("untested", name, shown(f"{name} cannot be tested ({why.rstrip('.')}). Its edges stand."))
        for name, why in now.items()
        if name not in before
    ]
    for name in sorted((before.keys() | retired) - now.keys()):
        if name in retired:
            notices.append(
                Notice("retired", name, shown(f"{name} has had no data for a whole window, and is retired."))
            )
        else:
            notices.append(Notice("recovered", name, shown(f"{name} has usable data again.")))
    return notices


def left_out(set_aside: Mapping[str, str]) -> list[Notice]:
    """Of the first night only. Later, a series that is set aside before it ever joined is just new."""
    return [
        Notice("untested", name, shown(f"{name} is left out of the baseline ({why.rstrip('.')})."))
        for name, why in set_aside.items()
    ]
