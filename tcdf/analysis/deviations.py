"""Each series' deviation from its usual values, and the part of it that its causes do not account for."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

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

    def with_usual(self, usual: Mapping[str, Array | float]) -> Self:
        """With other usual values for some of the prepared series."""
        if not usual or self.prepared is None:
            return self
        values = {name: np.full(len(self.age), each) for name, each in usual.items()}
        places, level = [self.prepared.place(name) for name in usual], self.prepared.level.copy()
        level[places] = scaled(np.array([*values.values()]), self.prepared.transform.floor[places])
        return replace(self, usual=self.usual | values, prepared=replace(self.prepared, level=level))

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
        values = self.bridged(mechanism)
        equation = Equation(mechanism, usual, usual, self.age, held=held).bounded(values[mechanism.target])
        return equation, equation.noise(values)

    def split(self, mechanism: Mechanism, since: Places) -> Split:
        """`since` is (rows,): how many rows ago the own part was last restarted.

        An undirected cause accounts for nothing here, since it may as well be an effect.
        """
        equation, noise = self.equation(mechanism, mechanism.undirected)
        actual = self.actual[mechanism.target]
        standard = equation.standard_target(actual)
        expected, free = (
            equation.in_units(standard - equation.carry(noise[None], age))[0]
            for age in (np.minimum(since, self.age), self.age)
        )
        # A series is not blamed for failing to leave its range.
        lowest, _, highest = mechanism.ranges[:, 0]
        expected = expected.clip(np.fmin(lowest, actual), np.fmax(highest, actual))
        return Split(actual - expected, free - self.usual[mechanism.target])
