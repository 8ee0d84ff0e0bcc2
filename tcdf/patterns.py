"""Users' names and shell patterns, matched against the names of series."""

from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import TypeVar

from tcdf.errors import InputError, suggestion

Value = TypeVar("Value")


def matching(pattern: str, names: Collection[str]) -> list[str]:
    """The names that a pattern stands for, in their order. A name such as cpu[0] means itself alone."""
    if pattern in names:
        return [pattern]
    # web[12] is a shell's choice of characters, except among names that have brackets of their own.
    test = fits if "[" in pattern and any("[" in name for name in names) else fnmatchcase
    return [name for name in names if test(name, pattern)]


def fits(name: str, pattern: str) -> bool:
    """Only * and ? are wild. Brackets are common in names, so they stand for themselves."""
    return fnmatchcase(name, pattern.replace("[", "[[]"))


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Whether a name fits any of these, for where the other names are not known."""
    return any(fits(name, pattern) for pattern in patterns)


def resolve(patterns: Iterable[str], names: Collection[str], setting: str) -> frozenset[str]:
    """Every name that the patterns stand for. One that stands for none is an error in `setting`."""
    matched: set[str] = set()
    for pattern in patterns:
        if not (found := matching(pattern, names)):
            raise InputError(f"{setting}: no series matches {pattern!r}.{suggestion(pattern, names)}")
        matched.update(found)
    return frozenset(matched)


def look_up(name: str, by_pattern: Mapping[str, Value]) -> Value | None:
    """The value under a name itself, or else under the first pattern that it fits."""
    if name in by_pattern:
        return by_pattern[name]
    return next((value for pattern, value in by_pattern.items() if fits(name, pattern)), None)
