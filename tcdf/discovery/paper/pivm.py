"""The Permutation Importance Validation Method as published (TCDF paper, Section 4.3.1)."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from tcdf.network.weights import Floats


class Intervention(NamedTuple):
    retained: float
    """Δ_LI / Δ_LG: the share of training's gain that is left once the cause is permuted."""
    strength: float
    p_value: float
    """Of a paired t-test on the training rows. It is optimistic, and decides nothing."""


def permuted(series: Floats, random: np.random.Generator) -> Floats:
    """The series' values in a random order. Gaps stay where they are, and read as zero."""
    seen = ~np.isnan(series)
    shuffled = np.zeros_like(series)
    shuffled[seen] = random.permutation(series[seen])
    return shuffled


def intervene(errors: Floats, permuted_errors: Floats, first_loss: float) -> Intervention:
    ground, intervened = errors.astype(np.float64) ** 2, permuted_errors.astype(np.float64) ** 2
    rise, gain = intervened - ground, first_loss - ground.mean()
    statistic = rise.mean() / max(rise.std(ddof=1), 1e-300) * np.sqrt(len(rise))
    return Intervention(
        retained=1 - rise.mean() / gain if gain > 0 else np.inf,
        # Permuting a term of variance v adds 2v to the loss, so this is its partial correlation.
        strength=np.sqrt(max(rise.mean(), 0) / (intervened.mean() + ground.mean())),
        p_value=stdtr(len(rise) - 1, -statistic),
    )
