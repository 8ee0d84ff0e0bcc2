"""What one target's models read: its own past and other series, each through a window of lags."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tcdf.tcti.splits import Rows

Windows = NDArray[np.intp]
"""(inputs,): how many lags of each input a model sees, counted from that input's first lag."""


@dataclass(frozen=True, eq=False)
class LaggedInputs:
    series: NDArray[np.floating]
    """(inputs, rows), scaled, with gaps filled. The first is the target."""
    first: NDArray[np.intp]
    """(inputs,): the shortest lag that is read, which is 0 for a same-step cause."""
    curved: NDArray[np.bool_]
    """(inputs,): whose effect may not be monotone."""
    max_lag: int
    certain: NDArray[np.bool_]
    """(inputs,): those that discovery has chosen already, so that `var`'s lasso does not choose again."""

    @property
    def widest(self) -> Windows:
        return self.max_lag + 1 - self.first

    @property
    def lags(self) -> NDArray[np.intp]:
        """(inputs, taps). A tap past an input's widest window repeats `max_lag`, and is never open."""
        return np.minimum(self.first[:, None] + np.arange(self.widest.max()), self.max_lag)

    def open_taps(self, windows: Windows) -> NDArray[np.bool_]:
        """(inputs, taps)"""
        return np.arange(self.widest.max()) < windows[:, None]

    def lagged(self, rows: Rows) -> NDArray[np.floating]:
        """(inputs, taps, rows)"""
        pairs = zip(self.series, self.lags, strict=True)
        return np.stack([values[rows - lags[:, None]] for values, lags in pairs])


def observed(present: NDArray[np.bool_], window: int) -> NDArray[np.bool_]:
    """(series, rows): whether at least half of the `window` steps before a row hold a value."""
    before = np.zeros((len(present), present.shape[1] + window), np.int32)
    np.cumsum(present[:, :-1], axis=1, out=before[:, window + 1 :])
    return 2 * (before[:, window:] - before[:, :-window]) >= window
