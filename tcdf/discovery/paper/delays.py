"""Delay discovery (TCDF paper, Section 4.4)."""

import numpy as np
from numpy.typing import NDArray

from tcdf.network.weights import Floats


def delay(taps: Floats, lags: NDArray[np.intp], dilation: int) -> int:
    """Follow the largest absolute weight through one filter's (layers, taps)."""
    weights = taps.copy()
    # A residual connection is a weight of one on the tap that looks at the same step.
    weights[1:, 0] += 1
    first, *hidden = np.abs(weights).argmax(1)
    return int(lags[first] + sum(tap * dilation**layer for layer, tap in enumerate(hidden, 1)))
