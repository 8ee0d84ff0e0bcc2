"""A score for every pair, edge or not. Evidence too weak for an edge still says which pairs are likelier.

A pair's evidence is a sum of squared z. A prior for hubs multiplies it, and orders only the scores: no
edge depends on it.
"""

import math
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tcdf.discovery.default import thresholds as limits
from tcdf.discovery.evidence import EDGES
from tcdf.mechanism.factors import leading_directions
from tcdf.mechanism.screening import Regression
from tcdf.preprocessing.arrays import Floats, unit

PARTS = ("slow", "together")
_DIRECTIONS = 30


class Pasts(NamedTuple):
    """Each series' sum over all lags, as a ridge regression on them needs it: in their leading directions."""

    spreads: Floats
    sizes: Floats
    directions: Floats

    @classmethod
    def of(cls, values: Floats, max_lag: int) -> Self:
        running = values.cumsum(1, dtype=np.float64)
        sums = (running[:, max_lag:] - running[:, :-max_lag]).astype(np.float32)
        return cls(sums.std(1) + 1e-9, *leading_directions(unit(sums), _DIRECTIONS))

    def ridge(self, marginal: Floats) -> NDArray[np.floating]:
        """Each series' z in the ridge regression, from its z alone. Slow, faint effects show here."""
        shrinkage = limits.RIDGE / (limits.RIDGE + np.maximum(self.sizes, 0))
        shared = self.directions**2 @ (self.sizes * (1 - shrinkage**2))
        z = marginal / self.spreads
        alone = z - self.directions @ ((1 - shrinkage) * (z @ self.directions))
        return alone / np.sqrt(np.maximum(1 - shared, 1e-3))


def faint_evidence(regression: Regression, pasts: Pasts, max_lag: int) -> dict[str, NDArray[np.floating]]:
    """(series,) each: the score of what the screen saw of each cause, and its PARTS."""
    slow, together = pasts.ridge(regression.alone.diffuse) ** 2, regression.alone.together**2
    lagged = np.maximum(regression.lagged**2 - 2 * math.log(3 * max_lag), 0)
    return {"score": slow + lagged + together / 2, "slow": slow, "together": together}


def finish(evidence: pd.DataFrame) -> None:
    """Turn each pair's evidence into its score."""
    causes, effects = (evidence[end].cat.codes.to_numpy() for end in ("cause", "effect"))
    slow = evidence.pop("slow").clip(upper=12).where(causes != effects)
    by_cause, usual = slow.groupby(causes), slow.mean()
    # Twenty imagined pairs of the usual kind keep this prior mild among few series.
    reach = (by_cause.transform("sum") / usual + 20) / (by_cause.transform("count") + 20)
    prior = reach.fillna(1) ** limits.HUBS
    # The screen counted half of a same-step tie each way. It goes to the likelier way, and more with it.
    leaning = (0.5 + 1.75 * (evidence["direction"].fillna(0.5) - 0.5)) * evidence.pop("together")
    found = 2 + evidence["score"] + leaning.fillna(0) + limits.EDGE_BONUS * evidence["stage"].isin(EDGES)
    # Matrix products round differently in batches of different sizes, far below this.
    evidence["score"] = np.log1p(found * prior).round(4)
