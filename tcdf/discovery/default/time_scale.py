"""Smooth sensors that are read faster than they interact, and so are searched at a longer step.

From one reading to the next such a series moves mostly by rounding and jitter, and an effect is spread
over many lags. Means over a few rows have less of the one and more of the other.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from tcdf.discovery.default import thresholds as limits
from tcdf.discovery.evidence import EDGES, PAIRS
from tcdf.discovery.plan import Plan
from tcdf.mechanism.least_squares import partialled
from tcdf.mechanism.screening import lagged_scores, led
from tcdf.mechanism.terms import Kind, Term, design
from tcdf.preprocessing.arrays import Array, unit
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
    """Give each link the lag, near its stride, at which the cause adds most to the effect's own past."""
    prepared, stride = plan.prepared, limits.STRIDE
    for link in evidence[evidence["stage"].isin([*EDGES, *PAIRS])].itertuples():
        cause, effect, middle = (
            prepared.place(link.cause),
            prepared.place(link.effect),
            int(link.lag) * stride,
        )
        lags = (
            [1] if cause == effect else range(max(middle - stride, 0), min(middle + stride, plan.max_lag) + 1)
        )
        terms = [Term(Kind.LINE, effect, lag) for lag in range(stride)] + [
            Term(Kind.LINE, cause, lag) for lag in lags
        ]
        columns = design(terms, prepared.filled, prepared.panel.age, scale=prepared.seen[effect])
        left = unit(partialled(np.vstack([columns[:1], columns[stride:]]), columns[1:stride]))
        evidence.loc[link.Index, "lag"] = lags[int(np.abs(left[1:] @ left[0]).argmax())]


def _usual_tie(prepared: Prepared, max_lag: int) -> float:
    """The median, over a sample of series, of the largest squared correlation with another's innovations."""
    age = prepared.panel.age
    news = innovations(prepared.filled, prepared.seen, age)
    sample = np.arange(len(news))[:: -(-len(news) // 32)]
    ties = (lagged_scores(led(news[sample], max_lag, age), news) / len(age)) ** 2
    ties[np.arange(len(sample)), :, sample] = 0
    both = np.maximum(ties.max((1, 2)), ties.max((0, 1))[sample])
    return float(np.median(both)) - 2 * np.log(len(news) * (max_lag + 1)) / len(age)
