"""A figure held against its own earlier periods: where it usually stands, and how far it swings by itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, ndtri, stdtr

from tcdf.drift.baseline import Figures
from tcdf.drift.measurement import measured
from tcdf.drift.thresholds import FEWEST_PERIODS, TAILS, TAME, WINSOR
from tcdf.preprocessing.arrays import Array

# The median absolute deviation of a normal, in standard deviations.
_MEDIAN_DEVIATION = 0.6745
# This many links give a median of theirs to within a few percent.
_SAMPLED = 300


def tamed(deviations: Array) -> Array:
    limit = WINSOR * np.median(np.abs(deviations)) / _MEDIAN_DEVIATION
    return deviations.clip(-limit, limit) if limit else deviations


@dataclass(frozen=True)
class Usual:
    """A random-effects model of a figure: each period has its sampling error and a swing of its own."""

    centre: float
    sampling: float
    """A period's sampling variance."""
    swing: float
    """The variance between periods that sampling does not account for."""
    periods: int
    """How many the centre rests on."""
    freedom: int
    """Of the swing."""

    @classmethod
    def of(cls, values: Array, errors: Array, epochs: NDArray[np.int64], *, inward: bool = False) -> Self:
        """From earlier periods. The centre is that of the last epoch, and every epoch shows the swing.

        With `inward`, only swings towards zero count: a correlation soars on a busy day, and that is no loss.
        """
        medians = {epoch: np.median(values[epochs == epoch]) for epoch in set(epochs.tolist())}
        deviations, last = tamed(values - [medians[epoch] for epoch in epochs.tolist()]), epochs == epochs[-1]
        freedom, sampling = max(len(values) - len(medians), 1), float(np.median(errors**2)) + 1e-300
        counted = (
            np.sqrt(2) * np.minimum(deviations * np.sign(medians[epochs[-1]]), 0) if inward else deviations
        )
        excess = counted @ counted / freedom / sampling - 1
        # James and Stein's shrinkage, so that a steady link does not lose power to a chance excess.
        swing = sampling * max(excess - 4 / freedom / excess, 0) if excess > 0 else 0.0
        return cls(
            float(medians[epochs[-1]] + deviations[last].mean()),
            sampling,
            float(swing),
            int(last.sum()),
            freedom,
        )

    @property
    def is_tame(self) -> bool:
        """Whether it swings no more than chance may make a steady link seem to."""
        return self.swing < self.sampling * max(chdtri(self.freedom, TAME) / self.freedom - 1, 2)

    def spread(self, error: float, periods: float) -> float:
        """Of the difference between the centre and a span of so many periods, with that standard error.

        Half of a swing is taken to last, because real links stay off their centre for days on end.
        """
        swing = self.swing * max((1 + 1 / periods) / 2, 1 / periods)
        return float(np.sqrt(error**2 + swing + (self.sampling + self.swing) / self.periods))

    def score(self, difference: float, error: float, periods: float) -> float:
        """A difference as a normal deviate. As far as swings make up its spread, it has their heavy tails."""
        spread = self.spread(error, periods)
        swinging = 1 - (replace(self, swing=0).spread(error, periods) / spread) ** 2
        ratio = abs(difference) / spread
        # Satterthwaite's degrees of freedom.
        return as_normal(ratio, TAILS / swinging**2) if swinging > 0 else ratio


def as_normal(t: float, freedom: float) -> float:
    """The normal deviate that is as rare as this size of Student's t."""
    return float(min(t, -ndtri(stdtr(freedom, -t))))


def beyond(value: float, earlier: Array) -> float:
    """By how much a value lies above, or below, all the earlier ones."""
    known = earlier[~np.isnan(earlier)]
    return float(value - np.clip(value, known.min(), known.max())) if len(known) and value == value else 0.0


def dispersions(histories: Sequence[Figures]) -> dict[str, float]:
    """For each measure, the median link's swing as a multiple of its sampling variance."""
    known = [history for history in histories if len(history) > FEWEST_PERIODS]
    found = {}
    for measure in ("gain", "reverse", "strength"):
        usuals = [
            Usual.of(*measured(each, measure), each["epoch"]) for each in known[:: len(known) // _SAMPLED + 1]
        ]
        found[measure] = float(np.median([each.swing / each.sampling for each in usuals] or [0]))
    return found
