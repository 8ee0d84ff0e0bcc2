"""Smooth sensors that are read faster than they interact, and so are searched at a longer step.

From one reading to the next such a series moves mostly by rounding and jitter, and an effect is spread
over many lags. Means over a few rows have less of the one and more of the other.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from tcdf.discovery.default import thresholds as limits
from tcdf.discovery.evidence import EDGES, PAIRS
from tcdf.discovery.plan import Plan
from tcdf.mechanism.effects import strong_lag
from tcdf.mechanism.least_squares import regress
from tcdf.mechanism.screening import Regression, lagged_scores, led, refit
from tcdf.mechanism.signals import Signals
from tcdf.mechanism.stepwise import Penalties
from tcdf.mechanism.terms import Kind, Term
from tcdf.preprocessing.arrays import Array
from tcdf.preprocessing.gaps import innovations
from tcdf.preprocessing.scale import scaled, unscaled
from tcdf.preprocessing.transform import Prepared


def coarser(prepared: Prepared, max_lag: int) -> Prepared | None:
    """The series as means of STRIDE rows, if they are smooth and their ties are faint and grow that way."""
    panel = prepared.panel
    if np.median(
        prepared.transform.memory
    ) < limits.SMOOTH or panel.rows < limits.FEWEST_STRIDES * limits.STRIDE * len(panel.starts):
        return None
    starts = np.flatnonzero(panel.age % limits.STRIDE == 0)

    def means(values: np.ndarray) -> Array:
        return np.add.reduceat(values, starts, 1) / np.diff(starts, append=panel.rows)

    level, floor = means(prepared.level), prepared.transform.floor
    left = scaled(panel.values, floor) - prepared.level
    with np.errstate(invalid="ignore"):
        values = unscaled(np.add(level, means(np.nan_to_num(left)) / means(prepared.seen * 1.0)), floor)
    coarse = replace(
        panel, values=values, index=panel.index[starts], step=panel.step and panel.step * limits.STRIDE
    )
    found = Prepared(prepared.transform, coarse, level)
    fine, grown = _usual_tie(prepared, max_lag), _usual_tie(found, in_strides(max_lag))
    return found if fine < limits.FAINT and grown > limits.GROWTH * fine else None


def in_strides(lag: int) -> int:
    return -(-lag // limits.STRIDE)


def in_steps(evidence: pd.DataFrame, plan: Plan) -> None:
    """Give each link its lag in rows. The longer step says which causes a target has, and no more."""
    signals, place = Signals.of(plan.prepared), plan.prepared.place
    links = evidence[evidence["stage"].isin([*EDGES, *PAIRS])]
    evidence.loc[links.index, "lag"] = 1
    for effect, own in links[links["cause"] != links["effect"]].groupby("effect", observed=True):
        causes = {place(link.cause): int(link.lag) for link in own.itertuples()}
        evidence.loc[own.index, "lag"] = _lags(signals, place(str(effect)), causes, plan.max_lag)


def _lags(signals: Signals, target: int, causes: dict[int, int], max_lag: int) -> list[int]:
    """By stepwise selection among lags, each as a level and as a change. `causes` has theirs in strides."""
    # A lagged link stays one, so that the same-step links stay free of loops.
    firsts = {cause: int(np.clip((lag - 1) * limits.STRIDE + 1, 0, max_lag)) for cause, lag in causes.items()}
    lines = [[Term(Kind.LINE, cause, lag) for lag in range(firsts[cause], max_lag + 2)] for cause in causes]
    offers = {move for own in lines for pair in pairwise(own) for move in (pair[:1], pair)}
    scale = signals.scale_of(target)
    penalties = Penalties(target, int(np.count_nonzero(scale)), 0, 0)
    model = Regression(target, scale, np.ones(0, bool), penalties, kept=(Term(Kind.LINE, target, 1),))
    terms, residual = refit(signals, model, offers)
    # A cause that is too faint for any one row's lag takes that of its closest tie with what is left.
    for own in lines:
        if set(own).isdisjoint(terms):
            terms += (own[int(np.abs(signals.columns(own[:-1], scale) @ residual).argmax())],)
    columns = signals.columns([*terms, Term(Kind.LINE, target, 0)], scale)
    parts = regress(columns[-1], columns[:-1]).coefficients[:, None] * columns[:-1]
    found = (strong_lag(terms, np.array([term in own for term in terms]), parts)[0] for own in lines)
    return [min(lag, max_lag) for lag in found]


def _usual_tie(prepared: Prepared, max_lag: int) -> float:
    """The median, over a sample of series, of the largest squared correlation with another's innovations."""
    age = prepared.panel.age
    news = innovations(prepared.filled, prepared.seen, age)
    sample = np.arange(len(news))[:: -(-len(news) // 32)]
    ties = (lagged_scores(led(news[sample], max_lag, age), news) / len(age)) ** 2
    ties[np.arange(len(sample)), :, sample] = 0
    both = np.maximum(ties.max((1, 2)), ties.max((0, 1))[sample])
    return float(np.median(both)) - 2 * np.log(len(news) * (max_lag + 1)) / len(age)
