"""One edge in detail: its response over lags, and its curve. The effect's other causes are held still."""

import numpy as np
import pandas as pd

from tcdf.errors import InputError, suggestion
from tcdf.intervention.uncertainty import draws, interval
from tcdf.mechanism.effects import spreads_in_units
from tcdf.mechanism.equation import Equation
from tcdf.mechanism.mechanism import Mechanism
from tcdf.mechanism.stored import Mechanisms
from tcdf.mechanism.thresholds import NUDGE
from tcdf.wording import listed

CURVE_POINTS = 101
# Lags past the edge's longest, in which a memory of 0.85 has done 96% of its work.
TAIL = 20


def response(mechanisms: Mechanisms, cause: str, effect: str) -> pd.DataFrame:
    mechanism = _mechanism_of(mechanisms, cause, effect)
    place, lags = mechanism.inputs.index(cause), max(term.lag for term in mechanism.terms) + TAIL + 1
    equation, weights = Equation.at_rest(mechanism, 1 + lags), draws(mechanism)
    ends = mechanism.levels[place] + spreads_in_units(mechanism)[place] * np.array([-NUDGE, NUDGE])
    below, above = (
        equation.solve({cause: np.append(mechanism.levels[place], np.full(lags, end))}, 0.0, weights)[:, 1:]
        for end in ends
    )
    figures = interval((above - below) / (ends[1] - ends[0])).T
    return pd.DataFrame(figures, pd.RangeIndex(lags, name="lag"), ["response", "low", "high"])


def curve(mechanisms: Mechanisms, cause: str, effect: str) -> pd.DataFrame:
    mechanism = _mechanism_of(mechanisms, cause, effect)
    place = mechanism.inputs.index(cause)
    values = np.linspace(mechanism.ranges[0, place], mechanism.ranges[2, place], CURVE_POINTS)
    levels = Equation.at_rest(mechanism, len(values), lasting=True).solve(
        {cause: values}, 0.0, draws(mechanism)
    )
    figures = interval(levels - mechanism.levels[0]).T
    return pd.DataFrame(figures, pd.Index(values, name=cause), ["change", "low", "high"])


def _mechanism_of(mechanisms: Mechanisms, cause: str, effect: str) -> Mechanism:
    if effect not in mechanisms:
        raise InputError(f"The graph has no causes of {effect!r}.{suggestion(effect, mechanisms)}")
    if cause not in (causes := mechanisms[effect].causes):
        known = f"Its causes are {listed(causes)}." if causes else "It has no cause among the series."
        raise InputError(
            f"There is no edge from {cause!r} to {effect!r}. {known} `what_if` follows longer paths."
        )
    return mechanisms[effect]
