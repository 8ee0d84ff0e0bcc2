"""Attention interpretation: which series are potential causes (TCDF paper, Section 4.2)."""

import numpy as np
from numpy.typing import NDArray


def threshold(scores: NDArray[np.float32], cap: float) -> float:
    """τ of Eq. 4: the score on the left of the largest gap. Scores of at least τ are candidates."""
    ranked = np.sort(scores)[::-1]
    risen = int((ranked > 1).sum())
    if risen == 0:
        return float(np.nextafter(np.float32(1), np.float32(2)))
    if len(ranked) <= 5:
        return float(ranked[risen - 1])
    most = min(risen, max(1, int(cap * len(ranked))), len(ranked) - 1)
    if most == 1:
        return float(ranked[0])
    # The gap after the first score is never chosen: one strong cause would hide all the others.
    gaps = ranked[1:most] - ranked[2 : most + 1]
    return float(ranked[1 + gaps.argmax()])
