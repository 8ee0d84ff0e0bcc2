"""The steady graph that drift is measured against, with each link's own history and any open change."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tcdf.drift.alerts import Estimate, Incident
from tcdf.mechanism.mechanism import Mechanism
from tcdf.mechanism.stored import Mechanisms

FIGURES = (
    "rows",
    "strength",  # the partial correlation of a cause's contribution with the effect
    "correlation",  # of the two series' quick moves, with nothing held still
    "cause_unique",  # the logarithms of the spreads of contribution and effect, given the other causes
    "effect_unique",
    "cause_spread",  # the logarithms of the spreads of their quick moves
    "effect_spread",
    "level",  # a cause's level; or the effect's own, less what its causes add
)
PERIOD = np.dtype([("time", "i8"), ("epoch", "i8"), *((name, "f8") for name in FIGURES)])
"""A link in one period. `epoch` is the `since` of its target then: only one epoch's figures compare."""
Figures = NDArray[Any]
Edge = tuple[str, str]
"""A cause and an effect."""


@dataclass(frozen=True)
class Change:
    kind: str
    onset: int
    measure: str
    """What showed it: gain, reverse, line, correlation, strength or level. Empty if not measured again."""
    usual: float
    """That measure before the onset."""
    changed: float
    """That measure when the change was found."""
    before: Estimate
    after: Estimate
    score: float
    rows: int
    excess: float = 0.0
    """How far it has moved the effect's level, in the effect's units."""
    raised: int | None = None
    """The as-of of the run that told of it. None while it is muted."""
    incident: str = ""


@dataclass(frozen=True, eq=False)
class Watch:
    """One thing that is watched in a target: a cause's link to it, or its level."""

    cause: str
    role: str
    """An "edge"; an undirected "pair"; a series that is only "related", and no part of the mechanism;
    "absent" from the baseline, and there as an open change; or the target's "level", which also holds
    the figures of its self-cause, with a lag of 0 if it has none."""
    lag: int = 0
    sign: int = 0
    strength: float = np.nan
    slope: float = np.nan
    gain: float = np.nan
    """The measured gain at which it has that slope. NaN until it is next measured."""
    level_slope: float = np.nan
    """How the effect's level follows the cause's from day to day."""
    shift: int = 0
    """By how many steps an accepted lag differs from the mechanism's."""
    partner: str = ""
    """The series that the cause is multiplied by, in a new link that acts only so."""
    change: Change | None = None
    history: Figures = field(default_factory=lambda: np.zeros(0, PERIOD))

    @property
    def reads(self) -> tuple[str, ...]:
        return (self.cause, self.partner) if self.partner else (self.cause,)

    @property
    def is_directed(self) -> bool:
        """The few rows of a new link do not tell its direction within a step."""
        return self.role in ("edge", "level") or (self.role == "absent" and self.lag > 0)

    @property
    def current_level_slope(self) -> float:
        if self.change is None or self.change.kind == "lag":
            return self.level_slope
        after = self.change.after
        if after.lag is None:
            return 0.0
        return (after.slope or 0.0) if after.gain is None else self.level_slope * after.gain


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    watches: dict[str, Watch]
    """By cause. The target's own name holds its level."""
    since: int
    """The tick of its latest change or refit. Earlier periods tell how it swings, but not where it stands."""
    fitted: int | None = None
    """The key of its mechanism in `Baseline.mechanisms`. None until it has one."""

    @property
    def links(self) -> list[Watch]:
        return [watch for watch in self.watches.values() if watch.role != "level"]

    @property
    def inputs(self) -> list[Watch]:
        """The links that have a part in predicting it."""
        return [watch for watch in self.links if watch.role != "related"]

    @property
    def is_changed(self) -> bool:
        return any(watch.change for watch in self.watches.values())

    def with_watch(self, watch: Watch) -> Self:
        return replace(self, watches=self.watches | {watch.cause: watch})

    def with_change(self, cause: str, change: Change | None) -> Self:
        """A link that is no edge is watched only while it is a change."""
        if change is None and self.watches[cause].role == "absent":
            return self.without(cause)
        return self.with_watch(replace(self.watches[cause], change=change))

    def without(self, *causes: str) -> Self:
        return replace(
            self, watches={name: each for name, each in self.watches.items() if name not in causes}
        )


@dataclass(frozen=True)
class Rescaling:
    """A jump in a series' units. It is remembered while the window holds values from before it."""

    series: str
    onset: int
    factor: float


@dataclass(frozen=True, eq=False)
class Baseline:
    made: int
    """The as-of of the run that made it, as a tick."""
    step: timedelta | None
    steps: int
    """How many steps the window had then."""
    anchor: int
    period: int
    max_lag: int
    until: int
    """The end of the latest window."""
    targets: dict[str, Target] = field(default_factory=dict)
    mechanisms: Mapping[int, Mechanisms] = field(default_factory=dict)
    """By the end of the window that they were fitted on."""
    members: dict[str, int] = field(default_factory=dict)
    """The series that have joined, and the tick at which each last had data."""
    retired: tuple[tuple[str, Watch], ...] = ()
    """The effects and edges of series that have had no data for a whole window."""
    rescalings: tuple[Rescaling, ...] = ()
    extremes: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """For each test, the highest score of each earlier night."""
    copies: tuple[str, ...] = ()
    """The series that were exact copies in the latest window. One that parts from its original is news."""
    settled: tuple[Incident, ...] = ()
    """Accepted incidents whose onset is still in the window, where later evidence of them may turn up."""

    def mechanism(self, name: str) -> Mechanism | None:
        fitted = self.targets[name].fitted
        return None if fitted is None else self.mechanisms[fitted][name]

    def watches(self) -> Iterator[tuple[str, Watch]]:
        """Each effect and watch."""
        for effect, target in self.targets.items():
            for watch in target.watches.values():
                yield effect, watch

    def changes(self) -> dict[tuple[str, str], Change]:
        return {(watch.cause, effect): watch.change for effect, watch in self.watches() if watch.change}

    def with_targets(self, targets: Mapping[str, Target]) -> Self:
        return replace(self, targets=self.targets | dict(targets))

    def with_changes(self, edit: Callable[[str, str, Change], Change | None]) -> Self:
        """Replace each open change by `edit(cause, effect, change)`."""
        targets = dict(self.targets)
        for (cause, effect), change in self.changes().items():
            targets[effect] = targets[effect].with_change(cause, edit(cause, effect, change))
        return replace(self, targets=targets)


def accepted(target: Target, cause: str) -> Target:
    """The target with one open change as its new normal."""
    watch = target.watches[cause]
    assert watch.change
    now = watch.change.after
    if watch.role == "level":
        return target.with_change(cause, None)
    if now.lag is None:
        return target.without(cause)
    return target.with_watch(
        replace(
            watch,
            role=watch.role if watch.role != "absent" else "edge" if now.lag else "pair",
            lag=now.lag,
            shift=watch.shift + now.lag - watch.lag,
            sign=int(np.sign(now.strength)) * abs(watch.sign),
            strength=abs(now.strength),
            slope=np.nan if now.slope is None else now.slope,
            gain=np.nan,
            level_slope=watch.current_level_slope,
            change=None,
        )
    )
