"""Each series' deviation from its usual values, and the part of it that its causes do not account for."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from tcdf.analysis.question import Question
from tcdf.mechanism.equation import Equation
from tcdf.mechanism.mechanism import Inputs, Mechanism
from tcdf.mechanism.stored import Mechanisms
from tcdf.panel import Panel
from tcdf.preprocessing.arrays import Array, Places
from tcdf.preprocessing.scale import scaled
from tcdf.preprocessing.transform import Prepared


class Split(NamedTuple):
    """(rows,) each, in the series' units, with NaN for a gap."""

    own: Array
    """What the series' own noise has added since the last restart."""
    inherited: Array
    """What its causes have added."""


@dataclass(frozen=True, eq=False)
class Deviations:
    """Of one panel's rows."""

    actual: dict[str, Array]
    """(rows,) in each series' units. A counter is its increase in a step."""
    usual: dict[str, Array]
    age: Places
    prepared: Prepared | None

    @classmethod
    def of(cls, panel: Panel, mechanisms: Mechanisms | None, levels: dict[str, float]) -> Self:
        """A series that the mechanisms do not know is usually at its entry in `levels`."""
        actual = dict(zip(panel.names, panel.values, strict=True))
        usual = {name: np.full(panel.rows, levels.get(name, np.nan)) for name in panel.names}
        prepared = mechanisms.read(panel, mask_breaks=False) if mechanisms else None
        if prepared:
            actual |= zip(prepared.names, prepared.panel.values, strict=True)
            usual |= zip(prepared.names, prepared.usual, strict=True)
        return cls(actual, usual, panel.age, prepared)

    def flattened(self, levels: Mapping[str, float]) -> Self:
        """With these prepared series usually at one level, whatever the clock says."""
        if not levels or self.prepared is None:
            return self
        places, level = [self.prepared.place(name) for name in levels], self.prepared.level.copy()
        level[places] = scaled(np.array([*levels.values()])[:, None], self.prepared.transform.floor[places])
        prepared = replace(self.prepared, level=level)
        return replace(
            self, usual=self.usual | dict(zip(prepared.names, prepared.usual, strict=True)), prepared=prepared
        )

    def __getitem__(self, name: str) -> Array:
        return self.actual[name] - self.usual[name] if name in self.actual else self._nothing

    @cached_property
    def _nothing(self) -> Array:
        return np.full(len(self.age), np.nan)

    def bridged(self, mechanism: Mechanism) -> dict[str, Array]:
        """The actual values of the mechanism's inputs, without gaps."""
        assert self.prepared is not None
        return dict(zip(mechanism.inputs, Inputs.of(self.prepared, mechanism.inputs).values, strict=True))

    def equation(self, mechanism: Mechanism, held: Collection[str]) -> tuple[Equation, Array]:
        """About the usual values, and the (rows,) noise with which it gives the actual ones."""
        usual = np.array([self.usual[name] for name in mechanism.inputs])
        equation = Equation(mechanism, usual, usual, self.age, held=held)
        return equation, equation.noise(self.bridged(mechanism))

    def split(self, mechanism: Mechanism, since: Places) -> Split:
        """`since` is (rows,): how many rows ago the own part was last restarted.

        An undirected cause accounts for nothing here, since it may as well be an effect.
        """
        equation, noise = self.equation(mechanism, mechanism.undirected)
        actual = self.actual[mechanism.target]
        expected = free = equation.solve(self.bridged(mechanism))[0]
        # A curved own past cannot be restarted, so there the own part runs from the first row.
        if not equation.curved:
            standard = equation.standard({mechanism.target: actual}, with_target=True)[0]
            expected = equation.in_units(standard - equation.carry(noise[None], np.minimum(since, self.age)))[
                0
            ]
        # A curve may be extrapolated to anything. A series is not blamed for staying within its range.
        lowest, _, highest = mechanism.ranges[:, 0]
        expected = expected.clip(np.fmin(lowest, actual), np.fmax(highest, actual))
        return Split(actual - expected, free - self.usual[mechanism.target])


def both(question: Question) -> tuple[Deviations, Deviations]:
    """Of the rows around the period, and of the normal rows.

    A clock that was fitted on a few days can be far off on another. Where one plain level fits the rows
    around the period twice as well, it takes the clock's place.
    """
    mechanisms, levels = question.mechanisms, _medians(question.normal)
    now, normally = (Deviations.of(each, mechanisms, levels) for each in (question.panel, question.normal))
    if mechanisms is None or normally.prepared is None:
        return now, normally
    stored = {name: each.levels[0] for name, each in mechanisms.items()}
    flat = {}
    for name, level in (stored if question.given else _medians(normally.prepared.panel)).items():
        if (rows := ~question.period & ~np.isnan(now[name])).any():
            errors = np.abs([now[name][rows], now.actual[name][rows] - level])
            by_clock, by_level = np.quantile(errors, 0.5, axis=1, method="lower")
            if 2 * by_level < by_clock:
                flat[name] = level
    return now.flattened(flat), normally.flattened(flat)


def _medians(panel: Panel) -> dict[str, float]:
    """Of the series that have any value."""
    known: Sequence[Array] = [values[~np.isnan(values)] for values in panel.values]
    return {name: float(np.median(own)) for name, own in zip(panel.names, known, strict=True) if len(own)}
