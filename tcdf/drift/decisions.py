"""What people have decided: accepted changes, mutes and new baselines. Each acts from the next run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from tcdf.drift.clock import Time, tick
from tcdf.drift.settings import Mute


@dataclass(frozen=True)
class Acceptance:
    cause: str
    effect: str
    after: Time
    """The as-of of the run whose open change was accepted."""


@dataclass(frozen=True)
class Decisions:
    accepted: tuple[Acceptance, ...] = ()
    mutes: tuple[Mute, ...] = ()
    rebuilds: tuple[Time, ...] = ()
    """The as-ofs after which the baseline is to be made anew."""

    def muting(self, mutes: Sequence[Mute]) -> Self:
        return replace(self, mutes=tuple(dict.fromkeys([*self.mutes, *mutes])))

    def accepts(self, cause: str, effect: str, known: int, as_of: int) -> bool:
        """Whether a change that was known by the tick `known` has been accepted before this as-of."""
        return any(
            (each.cause, each.effect) == (cause, effect) and known <= tick(each.after) < as_of
            for each in self.accepted
        )

    def rebuilds_between(self, made: int, as_of: int) -> bool:
        return any(made <= tick(after) < as_of for after in self.rebuilds)

    def mutes_at(self, as_of: int) -> list[Mute]:
        return [
            mute
            for mute in self.mutes
            if (mute.start is None or tick(mute.start) <= as_of)
            and (mute.end is None or as_of < tick(mute.end))
        ]

    def periods(self) -> list[tuple[int, int]]:
        return [
            (tick(mute.start), tick(mute.end))
            for mute in self.mutes
            if mute.is_period and mute.start and mute.end
        ]
