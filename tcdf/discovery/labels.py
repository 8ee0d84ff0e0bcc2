"""Series' names as pictures show them: by service, without the start that all share, and in short lines."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from tcdf.wording import shown

# The reader joins a series' labels with a slash. The others are Graphite's and exporters' habits.
_SEPARATORS = "/|:."
# About the width of http_request_duration_seconds, which then takes one line.
_LINE = 30
# An underscore mostly joins words. It is taken to end a service only among more names than one picture holds.
_FEW = 30
_WORD = re.compile(r"[^/|:._\s,-]*[/|:._\s,-]?")


class Label(NamedTuple):
    service: str
    """Empty where the names do not fall into services."""
    rest: str
    """What tells the series from the others of its service."""

    def lines(self) -> list[str]:
        return [*wrapped(self.service), *wrapped(self.rest)]


def labels(names: Sequence[str]) -> dict[str, Label]:
    """No two names get the same label."""
    start = len(shared_start(names))
    short = [name[start:] for name in names]
    splits = [[name.rpartition(mark)[::2] for name in short] for mark in _SEPARATORS]
    if len(names) > _FEW:
        splits.append([name.partition("_")[::2] for name in short])
    for split in splits:
        parts = [Label(*two) if all(two) else Label("", name) for two, name in zip(split, short, strict=True)]
        services = [part.service for part in parts if part.service]
        # Services are worth showing where most series have one, and they hold two series each on average.
        if 2 * len(services) > len(names) and 2 <= len(set(services)) <= len(services) / 2:
            return dict(zip(names, parts, strict=True))
    return {name: Label("", rest) for name, rest in zip(names, short, strict=True)}


def shared_start(names: Sequence[str]) -> str:
    """The leading parts that all names have, such as prod-eu-1/. Some of every name is left."""
    start = os.path.commonprefix([name[:-1] for name in names]) if len(names) > 1 else ""  # noqa: RUF071
    return start[: max(map(start.rfind, _SEPARATORS)) + 1]


def wrapped(text: str) -> list[str]:
    """Lines that break after a separator where they can. Nothing is cut, so labels stay distinct."""
    lines: list[str] = []
    for word in _WORD.findall(shown(text)):
        for start in range(0, len(word), _LINE):
            piece = word[start : start + _LINE]
            if lines and len(lines[-1] + piece) <= _LINE:
                lines[-1] += piece
            else:
                lines.append(piece)
    return lines
