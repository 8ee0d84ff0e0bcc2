"""Lasting changes along some links: where each series ends, and how it gets there."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import networkx
import numpy as np
import pandas as pd

from tcdf.intervention.uncertainty import draws, interval
from tcdf.mechanism.equation import Equation
from tcdf.mechanism.simulation import Outcome, simulate, strongest_paths
from tcdf.mechanism.stored import Mechanisms
from tcdf.preprocessing.arrays import Array

# A series has settled once it stays this near its lasting change, as a share of its largest.
SETTLED = 0.1
# The steps that are followed: the first of these in which every series settles.
HORIZONS = (64, 256, 1024)
# Each draw of a course in time costs a whole simulation, and only the plot's bands need them.
COURSE_DRAWS = 200


@dataclass(frozen=True, eq=False)
class Scenario:
    """Changes along these links. The changed series are set from outside, whatever their own causes do."""

    mechanisms: Mechanisms
    links: networkx.DiGraph
    given: Mapping[str, float]
    levels: Mapping[str, float]
    confounded: Collection[tuple[str, str]]

    @cached_property
    def paths(self) -> dict[str, list[str]]:
        return strongest_paths(self.links, self.given)

    def upstream(self, name: str) -> set[str]:
        """The series itself, and those through which the change reaches it."""
        return {
            name,
            *(networkx.ancestors(self.links, name) if name in self.links else ()),
        } & self.paths.keys()

    def uncrossed(self, name: str) -> set[str]:
        """Those not reached, that would be if their undirected pair with `name` were turned round."""
        either = self.mechanisms[name].undirected if name in self.mechanisms else frozenset()
        return {
            one
            for one in either
            if one not in self.paths and {(one, name), (name, one)}.isdisjoint(self.confounded)
        }

    @cached_property
    def lasting(self) -> dict[str, Array]:
        """The change, low and high of each series. They are NaN behind a loop that does not settle."""
        found = {}
        for name, values in self._steady.values.items():
            changes, found[name] = values[:, 0] - self.levels[name], np.full(3, np.nan)
            if not self.upstream(name) & self.unstable:
                found[name] = interval(changes)
                # A draw that does not settle could end anywhere.
                if any(self._runaway[each].mean() > 0.025 for each in self.upstream(name)):
                    found[name][1:] = -np.inf, np.inf
        return found

    @cached_property
    def unstable(self) -> set[str]:
        """The series of loops that run away, or that swing ever wider."""
        found = {name for name, cases in self._runaway.items() if cases[0]}
        for name, gaps in self._gaps.items():
            first, last = (part.max() for part in np.array_split(gaps, 2))
            if len(gaps) >= HORIZONS[-1] and last >= max(first, SETTLED):
                found.add(name)
        return found

    @cached_property
    def settles(self) -> dict[str, int | None]:
        """After how many steps each series has settled, or None if not within the last horizon."""
        steps = {
            name: int(np.flatnonzero(gaps > SETTLED).max(initial=-1)) + 1 for name, gaps in self._gaps.items()
        }
        return {name: count if count < HORIZONS[-1] else None for name, count in steps.items()}

    def course(self) -> pd.DataFrame:
        """series, lag, change, low, high"""
        steps = min(2 * max(filter(None, self.settles.values()), default=0) + 5, HORIZONS[1])
        tables = {
            name: pd.DataFrame(
                interval(values[:, 1:] - self.levels[name]).T, columns=["change", "low", "high"]
            )
            for name, values in self._simulate(steps, COURSE_DRAWS).values.items()
        }
        return pd.concat(tables, names=["series", "lag"]).reset_index()

    @cached_property
    def _steady(self) -> Outcome:
        return self._simulate(None)

    @cached_property
    def _runaway(self) -> dict[str, Array]:
        """(cases,): whether a loop through each series, or its own past, has a gain of 1 or more."""
        found = {name: np.zeros(1, bool) for name in self.given}
        for name, equation in self._equations(None).items():
            endless = equation.memory(draws(equation.mechanism)).sum(1) <= 0
            found[name] = endless | self._steady.unsettled.get(name, False)
        return found

    @cached_property
    def _gaps(self) -> dict[str, Array]:
        """(steps,): how far each series is from its lasting change, as a share of its largest change."""
        for steps in HORIZONS:
            gaps = {}
            outcome = self._simulate(steps, 0)
            for name, values in outcome.values.items():
                course, end = (
                    values[0, 1:] - self.levels[name],
                    self._steady.values[name][0, 0] - self.levels[name],
                )
                gaps[name] = np.abs(course - end) / max(np.abs(course[: HORIZONS[0]]).max(), abs(end), 1e-300)
            gaps |= {name: np.full(steps, np.inf) for name, cases in outcome.unsettled.items() if cases[0]}
            if all(each[steps // 2 :].max() <= SETTLED for each in gaps.values()):
                break
        return gaps

    def _equations(self, steps: int | None) -> dict[str, Equation]:
        found = {}
        for name in self.paths.keys() - self.given.keys():
            equation = Equation.at_rest(self.mechanisms[name], 1 + (steps or 0), lasting=steps is None)
            found[name] = replace(equation, held=set(equation.causes) - set(self.links.pred[name]))
        return found

    def _simulate(self, steps: int | None, *count: int) -> Outcome:
        """The steady state, or one row at rest and then so many steps."""
        begun = np.ones((1, 1)) if steps is None else np.arange(1 + steps)[None] > 0
        fixed = {name: self.levels[name] + amount * begun for name, amount in self.given.items()}
        equations = self._equations(steps)
        weights = {name: draws(equation.mechanism, *count) for name, equation in equations.items()}
        return simulate(equations, fixed, coefficients=weights)
