"""How likely each series is to be an origin: far from normal, and far from what its causes predict."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tcdf.analysis import thresholds as limits
from tcdf.analysis.abnormality import Normal, least_spread, z_score
from tcdf.analysis.deviations import Deviations, Split
from tcdf.analysis.question import Question
from tcdf.mechanism.effects import spreads_in_units
from tcdf.mechanism.mechanism import Mechanism
from tcdf.mechanism.terms import lagged
from tcdf.preprocessing.arrays import Array, Flags


class Judged(NamedTuple):
    z: float
    lag: int
    rows: Flags
    """The period, `lag` rows earlier."""


@dataclass(frozen=True, eq=False)
class Origins:
    question: Question
    now: Deviations
    normally: Deviations
    lags: dict[str, int]
    """For the series that lead to the target: how long before the period they can have set it off."""
    sustained: bool
    """Whether the period is all that is known of the fault's course. A target shows that course itself."""

    @cached_property
    def judged(self) -> dict[str, Judged]:
        """Each series that has values in the period and knows what is normal.

        One that leads to the target is judged on the rows that reach it, unless it is clearly further off in
        the period itself.
        """
        found = {}
        for name in self.question.panel.names:
            options = [
                Judged(
                    z_score(self.now[name][rows], self._normals[name], sustained=self.sustained), lag, rows
                )
                for lag, rows in self._periods(name).items()
                if not np.isnan(self.now[name][rows]).all()
            ]
            if options:
                found[name] = max(options, key=lambda each: each.z * (each.lag > 0 or each.z >= limits.CLEAR))
        return found

    @cached_property
    def marginal(self) -> dict[str, float]:
        return {name: each.z for name, each in self.judged.items()}

    @cached_property
    def conditional(self) -> dict[str, float]:
        """The z-score of what each series' causes and earlier past leave."""
        mechanisms = self.question.by_target
        found = {
            name: self._conditional(mechanisms[name]) if name in mechanisms else score
            for name, score in self.marginal.items()
        }
        for copy, original in self.question.copies.items():
            if found.keys() >= {copy, original}:
                found[copy] = max(found[original], self.marginal[copy] - self.marginal[original])
        return found

    @cached_property
    def scores(self) -> dict[str, float]:
        """The geometric mean of the two. A cause's word alone, which may be wrong, cannot clear a series."""
        return {
            name: ((1 + self.marginal[name]) * (1 + own)) ** 0.5 - 1 for name, own in self.conditional.items()
        }

    def held(self, mechanism: Mechanism) -> set[str]:
        """The causes that explain nothing. In an undirected pair, the less abnormal is the effect."""
        own = (self.marginal.get(mechanism.target, 0), mechanism.target)
        return {cause for cause in mechanism.undirected if (self.marginal.get(cause, 0), cause) < own}

    def split(self, mechanism: Mechanism, rows: Flags) -> Split:
        """With the own part counted from the first of these rows."""
        places = np.arange(len(rows))
        since = places - np.maximum.accumulate(np.where(rows & ~np.roll(rows, 1), places, 0))
        return self.now.split(mechanism, since)

    def _conditional(self, mechanism: Mechanism) -> float:
        name, length = mechanism.target, self.question.period.sum() // len(self.question.panel.starts)
        left = self.normally.split(mechanism, self.normally.age % max(length, 1)).own
        whole = self._normals[name]
        # The own part grows over the period at most as a random walk does.
        stored = np.minimum(mechanism.noise * spreads_in_units(mechanism)[0] * np.sqrt(length), whole.stored)
        least = max(whole.least, limits.EXACT * whole.spread(1, 0))
        normal = Normal(_known(left), least, stored)
        rows = self.judged[name].rows
        own, inherited = self.split(mechanism, rows)
        return z_score(own[rows], normal, limits.EXTRAPOLATION * inherited[rows], sustained=self.sustained)

    def _periods(self, name: str) -> dict[int, Flags]:
        """By lag: the period, and the rows whose effect reaches the target in the period."""
        period, age = self.question.period, self.question.panel.age
        places = np.arange(len(period))
        return {lag: np.isin(places, lagged(places, lag, age)[period]) for lag in (0, self.lags.get(name, 0))}

    @cached_property
    def _normals(self) -> dict[str, Normal]:
        found, prepared = {}, self.now.prepared
        for name in self.question.panel.names:
            values, stored = _known(self.normally.actual.get(name, np.zeros(0))), np.nan
            if prepared and self.question.given and name in prepared.names:
                place = prepared.place(name)
                above = prepared.in_units(1, [place])[0] - self.now.usual[name]
                stored = above[self.question.period].mean()
            # An idle series has no level of its own, and counts as having doubled.
            level = np.abs(values).sum() / max(len(values), 1)
            level = level or np.abs(np.nan_to_num(self.now[name][self.question.period])).mean()
            least = least_spread(values, level) if np.isnan(stored) else 0.0
            found[name] = Normal(_known(self.normally[name]), least, stored)
        return found


def _known(values: Array) -> Array:
    return values[~np.isnan(values)]
