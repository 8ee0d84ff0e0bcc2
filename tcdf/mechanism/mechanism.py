"""A mechanism: how one series follows from its causes, its own past, the clock and any hidden factors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tcdf.mechanism.equation import Equation
from tcdf.mechanism.factors import Factors
from tcdf.mechanism.terms import Kind, Term, complete, design, lagged
from tcdf.preprocessing.arrays import Array, Flags
from tcdf.preprocessing.scale import scaled, unscaled
from tcdf.preprocessing.transform import Prepared

HIDDEN = "(hidden factors)"


class Effect(NamedTuple):
    lag: int
    sign: int
    strength: float
    slope: float
    slope_low: float
    slope_high: float


class Expectation(NamedTuple):
    """Each array is (rows,), in the target's units. `expected` is `base` and all the contributions."""

    actual: Array
    expected: Array
    """One step ahead. NaN where an input is a gap."""
    base: Array
    """What is expected with every input at its usual value for the time."""
    contributions: dict[str, Array]
    """By cause. The target's own name holds its own past, and HIDDEN the hidden factors."""


class Inputs(NamedTuple):
    """(inputs, rows) each, in the series' units."""

    values: Array
    """With gaps bridged."""
    usual: Array
    seen: Flags

    @classmethod
    def of(cls, prepared: Prepared, names: Sequence[str]) -> "Inputs":
        places = [prepared.place(name) for name in names]
        values, seen = prepared.panel.values[places], prepared.seen[places]
        if not seen.all():
            values = np.where(seen, values, prepared.in_units(prepared.filled[places], places))
        return cls(values, unscaled(prepared.level[places], prepared.transform.floor[places]), seen)


@dataclass(frozen=True, eq=False)
class Form:
    """How a mechanism reads its inputs. Each array has one value for each input."""

    deseasonalised: bool
    """Whether inputs are measured from their usual values. If not, the cycles pass along the edges."""
    floors: Array
    """Of each input's logarithmic scale, or NaN for its own units."""
    centres: Array
    spreads: Array

    def standard(self, values: Array, usual: Array) -> Array:
        """(inputs, rows) values in the series' units, as the terms read them."""
        origin = scaled(usual, self.floors) if self.deseasonalised else 0
        return (scaled(values, self.floors) - origin - self.centres[:, None]) / self.spreads[:, None]

    def in_units(self, target: Array, usual: Array) -> Array:
        """The inverse of `standard`, for the first input's (rows,) values."""
        origin = scaled(usual[None], self.floors[:1]) if self.deseasonalised else 0
        return unscaled(target[None] * self.spreads[0] + self.centres[0] + origin, self.floors[:1])[0]


@dataclass(frozen=True, eq=False)
class Mechanism:
    inputs: tuple[str, ...]
    """The target, then its causes. Terms number the series in this order."""
    form: Form
    terms: tuple[Term, ...]
    coefficients: Array
    intercept: float
    covariance: Array
    """Of the coefficients."""
    factors: Factors
    effects: Mapping[str, Effect] = field(default_factory=dict)
    """For each cause, and for the target if its own past is among the terms."""
    undirected: frozenset[str] = frozenset()
    """Causes that may as well be effects, or share a hidden cause with the target."""
    ranges: Array = field(default_factory=lambda: np.zeros((3, 0)))
    """(3, inputs): each one's lowest value, usual level and highest value, in its units."""
    noise: float = np.nan
    """The spread of what the causes and the own past leave, one step ahead, in the form's spreads."""
    persistence: Array = field(default_factory=lambda: np.zeros(0))
    """(terms,): each one's mean slope in the target's own past. It is 1 for a line of it, and 0 for noise."""

    @property
    def target(self) -> str:
        return self.inputs[0]

    @property
    def causes(self) -> tuple[str, ...]:
        return self.inputs[1:]

    @property
    def mixed(self) -> tuple[str, ...]:
        """The causes that a network reads together. Most mechanisms have none."""
        causes = (cause for term in self.terms if term.kind == Kind.NETWORK for cause in term.causes)
        return tuple(self.inputs[cause] for cause in dict.fromkeys(causes))

    @property
    def levels(self) -> Array:
        return self.ranges[1]

    def columns(self, prepared: Prepared, values: Array, usual: Array, *, hidden: bool = True) -> Array:
        """(terms, rows): the design matrix of (inputs, rows) values in the series' units."""
        age, factors = prepared.panel.age, np.zeros((len(self.factors.weights), prepared.panel.rows))
        if hidden and any(term.kind == Kind.FACTOR for term in self.terms):
            factors[:] = self.factors.scores(prepared.filled, age, prepared.place(self.target))
        return design(self.terms, self.form.standard(values, usual), age, factors)

    def predict(self, prepared: Prepared) -> Expectation:
        """`prepared` comes from the transform that this mechanism was fitted on, and may hold any rows."""
        values, usual, seen = Inputs.of(prepared, self.inputs)
        resting = self.columns(prepared, usual, usual, hidden=False)
        moves = self.coefficients[:, None] * (self.columns(prepared, values, usual) - resting)
        start, moved = self.intercept + self.coefficients @ resting, moves.sum(0)
        base, expected = (self.form.in_units(each, usual[0]) for each in (start, start + moved))
        # On a logarithmic scale the causes multiply. The secant shares their joint effect out in proportion.
        step = np.where(np.abs(moved) > 1e-6, moved, 1e-6)
        secant = (self.form.in_units(start + step, usual[0]) - base) / step
        known = np.where(complete(self.terms, seen, prepared.panel.age), 1, np.nan)
        contributions: dict[str, Array] = {}
        for term, coefficient, move in zip(self.terms, self.coefficients, moves, strict=True):
            names = [self.inputs[cause] for cause in term.causes] or [HIDDEN]
            shares = [move / len(names)] * len(names)
            if term.kind == Kind.PRODUCT:
                # Shapley's split: each factor has its own move at the other's usual level, and half the rest.
                now, rest = (self.form.standard(each, usual) for each in (values, usual))
                one, other = term.causes
                lead = lagged(now[one] * rest[other] - rest[one] * now[other], term.lag, prepared.panel.age)
                shares = [(move + side * coefficient * lead) / 2 for side in (1, -1)]
            for name, share in zip(names, shares, strict=True):
                contributions[name] = contributions.get(name, 0) + share * secant * known
        return Expectation(np.where(seen[0], values[0], np.nan), expected * known, base, contributions)

    def respond(self, prepared: Prepared, causes: Mapping[str, Array]) -> Array:
        """(rows,): the target had these causes had these values, with its noise kept. It has no gaps."""
        values, usual, _ = Inputs.of(prepared, self.inputs)
        return Equation(self, values, usual, prepared.panel.age).solve(causes)[0]
