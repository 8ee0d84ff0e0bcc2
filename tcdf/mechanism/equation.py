"""A mechanism solved for its target, with the target's own past carrying each change on.

The own past carries by its mean slope. Where it is curved, what that line leaves counts as noise.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tcdf.mechanism.terms import Kind, Term, design
from tcdf.preprocessing.arrays import Array, Places

if TYPE_CHECKING:
    from tcdf.mechanism.mechanism import Mechanism

# These describe the noise, whose level may wander or be shared. They carry no change on.
NOISE = (Kind.MEAN, Kind.FACTOR)
# In spreads. An unstable system stops here, short of overflow.
FARTHEST = 1e12


@dataclass(frozen=True, eq=False)
class Equation:
    """How the target leaves its baseline when its causes leave theirs. Cases are solved side by side."""

    mechanism: "Mechanism"
    baseline: Array
    """(inputs, rows), in the series' units, as is `usual`."""
    usual: Array
    age: Places
    lasting: bool = False
    """Whether each row is a steady state, in which every lag reads the same values."""
    held: Collection[str] = ()
    """Causes that stay at their baseline, whatever values they are given."""
    bounds: tuple[float, float] = (-np.inf, np.inf)
    """Of the target, in its units."""

    @classmethod
    def at_rest(cls, mechanism: "Mechanism", rows: int = 1, *, lasting: bool = False) -> "Equation":
        """With every input at its usual level."""
        levels = mechanism.levels[:, None].repeat(rows, 1)
        return cls(mechanism, levels, levels, np.arange(rows) * (not lasting), lasting)

    def bounded(self, actual: Array) -> "Equation":
        """With the target held near the range of the data and of these (rows,) values, and to their sign.

        Curves and logarithms can be extrapolated to anything.
        """
        lowest, _, highest = self.mechanism.ranges[:, 0]
        lowest, highest = actual.min(initial=lowest), actual.max(initial=highest)
        below = 2 * lowest - highest
        return replace(self, bounds=(max(below, 0) if lowest >= 0 else below, 2 * highest - lowest))

    @property
    def causes(self) -> list[str]:
        return [cause for cause in self.mechanism.causes if cause not in self.held]

    def solve(
        self, causes: Mapping[str, Array], noise: Array | float = 0.0, coefficients: Array | None = None
    ) -> Array:
        """(cases, rows): the target in its units. `causes` and `noise` are (rows,) or (cases, rows).

        `noise` is in the form's spreads. `coefficients`, (cases, terms), stand in for the fitted ones.
        """
        weights = np.atleast_2d(self.mechanism.coefficients if coefficients is None else coefficients)
        cases = max(len(np.atleast_2d(each)) for each in (weights, noise, *causes.values()))
        standard = self._standard(causes, cases)
        pushes = np.broadcast_to(self._drive(standard, weights) + noise, standard[0].shape)
        return self.in_units(standard[0] + self.carry(pushes, self.age, weights))

    def noise(self, values: Mapping[str, Array]) -> Array:
        """(rows,): the noise under which `solve` gives the target its (rows,) values, from its causes'."""
        change, memory = (
            self.standard_target(values[self.mechanism.target]) - self._resting[0],
            self.memory()[0],
        )
        entities = np.split(change, np.flatnonzero(self.age == 0)[1:])
        unexplained = np.concatenate([np.convolve(each, memory)[: len(each)] for each in entities])
        return unexplained - self._drive(self._standard(values, 1), self.mechanism.coefficients[None])[0]

    def standard_target(self, values: Array) -> Array:
        """(rows,) values of the target, in the form's spreads."""
        return self.mechanism.form.standard(np.vstack([values, self.baseline[1:]]), self.usual)[0]

    def in_units(self, standard: Array) -> Array:
        """(cases, rows) values of the target, from the form's spreads."""
        usual = np.tile(self.usual[0], len(standard))
        return (
            self.mechanism.form.in_units(standard.ravel(), usual).reshape(standard.shape).clip(*self.bounds)
        )

    def carry(self, pushes: Array, age: Places, weights: Array | None = None) -> Array:
        """(cases, rows) pushes through the target's own past, which is forgotten where `age` is 0."""
        from scipy.linalg.lapack import dtbtrs

        memory = self.memory(weights)
        if self.lasting:
            return (pushes / np.maximum(memory.sum(1, keepdims=True), 1 / FARTHEST)).clip(-FARTHEST, FARTHEST)
        if memory.shape[1] == 1:
            return pushes
        # The recursion is a banded triangular system, with a block for each entity and set of weights.
        lags = np.arange(memory.shape[1])[:, None]
        reaches = np.append(age, np.zeros(len(lags), np.intp))[np.arange(len(age)) + lags] >= lags
        bands = (memory.T[:, :, None] * reaches[:, None]).reshape(len(lags), -1)
        carried, _ = dtbtrs(bands, pushes.reshape(-1, bands.shape[1]).T, uplo="L")
        return np.nan_to_num(carried.T.reshape(pushes.shape)).clip(-FARTHEST, FARTHEST)

    def memory(self, weights: Array | None = None) -> Array:
        """(cases, lags): the autoregressive polynomial of the target's own past."""
        weights = self.mechanism.coefficients[None] if weights is None else weights
        slopes = self.mechanism.persistence
        lags = np.array([max(term.lag, 1) for term in self.mechanism.terms], np.intp) * (slopes != 0)
        polynomial = -(weights * slopes) @ (lags[:, None] == np.arange(lags.max(initial=0) + 1))
        polynomial[:, 0] = 1
        return polynomial

    @cached_property
    def _driving(self) -> dict[int, Term]:
        terms = enumerate(self.mechanism.terms)
        return {at: term for at, term in terms if term.kind not in NOISE and any(term.causes)}

    @cached_property
    def _resting(self) -> Array:
        return self.mechanism.form.standard(self.baseline, self.usual)

    def _standard(self, given: Mapping[str, Array], cases: int) -> Array:
        """(inputs, cases, rows) in the form's spreads: the baseline, but for the given causes."""
        values = self.baseline[:, None].repeat(cases, 1)
        for place, name in enumerate(self.mechanism.inputs):
            if name in given and name not in self.held and place:
                values[place] = np.where(np.isnan(given[name]), values[place], given[name])
        flat = self.mechanism.form.standard(values.reshape(len(values), -1), np.tile(self.usual, cases))
        return flat.reshape(values.shape)

    def _drive(self, standard: Array, weights: Array) -> Array:
        """(cases, rows): the causes' push, beyond their push at the baseline."""
        terms, (inputs, cases, rows) = list(self._driving.values()), standard.shape
        both = np.concatenate([self._resting[:, None], standard], 1).reshape(inputs, -1)
        columns = design(terms, both, np.tile(self.age, cases + 1)).reshape(len(terms), cases + 1, rows)
        return (weights.T[list(self._driving), :, None] * (columns[:, 1:] - columns[:, :1])).sum(0)
