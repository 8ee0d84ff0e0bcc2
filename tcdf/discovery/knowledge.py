"""What the user knows beforehand: targets, edges that must or cannot exist, tiers, and outside drivers."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tcdf.discovery.settings import DiscoverySettings
from tcdf.errors import InputError
from tcdf.panel import Panel
from tcdf.patterns import resolve

_PLACEHOLDER = re.compile(r"\{\w+\}")
Rules = dict[str, list[frozenset[str]]]
"""For each effect, the sets of causes that some rule names. Rules share their sets, so this stays small."""


@dataclass(frozen=True)
class Knowledge:
    """The settings' patterns, resolved to names."""

    targets: frozenset[str]
    drivers: frozenset[str]
    forbidden: Rules
    required: Rules
    allowed: Rules | None
    """The only edges between series that may exist, if the settings list them."""
    tiers: dict[str, int]

    @classmethod
    def resolve(
        cls, settings: DiscoverySettings, names: Sequence[str], states: Sequence[Sequence[str]] = ()
    ) -> Self:
        """Each of `states` is the indicators of one column of text, which do not cause each other."""
        known = dict.fromkeys(names)

        def rules(setting: str) -> Rules:
            found: Rules = {}
            for cause, effect in (
                edge for rule in getattr(settings, setting) for edge in _bound(rule[0], rule[1], known)
            ):
                causes = resolve([cause], known, setting)
                for name in resolve([effect], known, setting):
                    found.setdefault(name, []).append(causes)
            return found

        drivers = resolve(settings.drivers, known, "drivers") | set(settings.events)
        targets = resolve(settings.targets, known, "targets") or frozenset(names)
        if not targets - drivers:
            raise InputError("Every target is also a driver, and a driver has no causes to find.")
        forbidden, tiers = rules("forbidden"), dict[str, int]()
        for group in states:
            for name in group:
                forbidden.setdefault(name, []).append(frozenset(group) - {name})
        for number, patterns in enumerate(settings.tiers):
            for name in sorted(resolve(patterns, known, "tiers")):
                if tiers.setdefault(name, number) != number:
                    raise InputError(
                        f"tiers: {name!r} is in tier {tiers[name] + 1} and in tier {number + 1}."
                    )
        allowed = rules("allowed") if settings.allowed else None
        knowledge = cls(targets - drivers, drivers, forbidden, rules("required"), allowed, tiers)
        for effect in sorted(knowledge.required):
            if effect in drivers:
                raise InputError(f"An edge into {effect} is required, but a driver has no causes.")
            if clash := [
                cause for cause in knowledge.required_of(effect) if not knowledge.allows(cause, effect)
            ]:
                raise InputError(f"The edge {min(clash)} -> {effect} is both required and forbidden.")
        return knowledge

    @property
    def preferred(self) -> list[str]:
        """The series to keep, before others, where several are copies of each other."""
        required = {name for effect in self.required for name in (effect, *self.required_of(effect))}
        return [*sorted(self.drivers), *sorted(required), *sorted(self.targets)]

    def required_of(self, effect: str) -> set[str]:
        return set().union(*self.required.get(effect, ()))

    def allows(self, cause: str, effect: str) -> bool:
        if effect in self.drivers or any(cause in causes for causes in self.forbidden.get(effect, ())):
            return False
        if cause in self.tiers and self.tiers[cause] > self.tiers.get(
            effect, len(self.tiers) + self.tiers[cause]
        ):
            return False
        if self.allowed is None or cause == effect or cause in self.drivers:
            return True
        return any(
            cause in causes for rules in (self.allowed, self.required) for causes in rules.get(effect, ())
        )

    def allowed_of(self, effect: str, names: Sequence[str]) -> NDArray[np.bool_]:
        """(names,): which of them may cause the effect."""
        if (
            effect in self.drivers
            or effect in self.forbidden
            or effect in self.tiers
            or self.allowed is not None
        ):
            return np.array([self.allows(name, effect) for name in names])
        return np.ones(len(names), bool)


def _bound(cause: str, effect: str, names: Collection[str]) -> list[tuple[str, str]]:
    """A rule such as {service}/requests -> {service}/cpu, once for each text that fits both sides."""
    shared = set(_PLACEHOLDER.findall(cause)) & set(_PLACEHOLDER.findall(effect))
    if len(shared) != 1 or cause in names:
        return [(cause, effect)]
    [placeholder] = shared

    def fillings(pattern: str) -> set[str]:
        before, after = (re.escape(part).replace(r"\*", ".*") for part in pattern.split(placeholder, 1))
        return {found[1] for name in names if (found := re.fullmatch(f"{before}(.+?){after}", name))}

    texts = sorted(fillings(cause) & fillings(effect)) or [placeholder]
    return [(cause.replace(placeholder, text), effect.replace(placeholder, text)) for text in texts]


def with_events(panel: Panel, events: Mapping[str, Sequence[str]]) -> Panel:
    """Add a series for each event: 1 in the steps that it touches, otherwise 0."""
    if not events:
        return panel
    if panel.step is None:
        raise InputError("events need data with time stamps. Add each as a column and name it in drivers.")
    if taken := set(events) & set(panel.names):
        raise InputError(f"events: {min(taken)!r} is already a series. Name it in drivers instead.")
    marks = np.zeros((len(events), panel.rows))
    for mark, (name, moments) in zip(marks, events.items(), strict=True):
        for moment in moments:
            mark[_touched(panel, name, moment)] = 1
    return replace(panel, values=np.vstack([panel.values, marks]), names=(*panel.names, *events))


def _touched(panel: Panel, name: str, moment: str) -> NDArray[np.bool_]:
    zone, ends = panel.times.tz, []
    for text in moment.split("/", 1):
        stamp = pd.to_datetime(text.strip(), format="ISO8601", errors="coerce")
        if stamp is pd.NaT or len(text.strip()) < len("2026-12-25"):
            raise InputError(f"events.{name}: {moment!r} is not 2026-12-25, 2026-12-25T14:30 or start/end.")
        ends.append(stamp.tz_convert(zone) if stamp.tz else stamp.tz_localize(zone, True, "shift_forward"))
    ends_on_a_date = ":" not in moment.split("/")[-1]
    begun = panel.times < ends[-1] + pd.DateOffset(days=1) if ends_on_a_date else panel.times <= ends[-1]
    return np.asarray(begun & (panel.times + panel.step > ends[0]))
