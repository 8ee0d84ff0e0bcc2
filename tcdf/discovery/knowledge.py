"""What the user knows beforehand: targets, forbidden and required edges, and outside drivers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tcdf.discovery.settings import DiscoverySettings
from tcdf.errors import InputError
from tcdf.panel import Panel
from tcdf.patterns import resolve

Rule = tuple[frozenset[str], frozenset[str]]


@dataclass(frozen=True)
class Knowledge:
    """The settings' patterns, resolved to names. A rule is a set of causes and a set of effects."""

    targets: frozenset[str]
    drivers: frozenset[str]
    forbidden: tuple[Rule, ...]
    required: tuple[Rule, ...]

    @classmethod
    def resolve(cls, settings: DiscoverySettings, names: Sequence[str]) -> Self:
        def rules(setting: str) -> tuple[Rule, ...]:
            pairs = getattr(settings, setting)
            return tuple(
                (resolve([one], names, setting), resolve([two], names, setting)) for one, two in pairs
            )

        drivers = resolve(settings.drivers, names, "drivers") | set(settings.events)
        targets = resolve(settings.targets, names, "targets") or frozenset(names)
        if not targets - drivers:
            raise InputError("Every target is also a driver, and a driver has no causes to find.")
        knowledge = cls(targets - drivers, drivers, rules("forbidden"), rules("required"))
        for effect in sorted({effect for _, effects in knowledge.required for effect in effects}):
            if clash := knowledge.required_of(effect) & knowledge.forbidden_of(effect):
                raise InputError(f"The edge {min(clash)} -> {effect} is both required and forbidden.")
            if effect in drivers:
                raise InputError(f"An edge into {effect} is required, but a driver has no causes.")
        return knowledge

    def forbidden_of(self, effect: str) -> set[str]:
        return {cause for causes, effects in self.forbidden if effect in effects for cause in causes}

    def required_of(self, effect: str) -> set[str]:
        return {cause for causes, effects in self.required if effect in effects for cause in causes}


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
