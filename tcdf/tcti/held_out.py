"""The series as the search and the test read them: through a transform that saw no test row."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tcdf.preprocessing.arrays import Array, Flags, Floats
from tcdf.preprocessing.transform import Prepared, preprocess
from tcdf.tcti.thresholds import LEVEL_MEMORY


def prepared_on(window: Prepared, training: Flags) -> tuple[Prepared, Floats]:
    """The transform fitted on the `training` rows, and every row's anomalies under it, with gaps bridged.

    The window's panel has its outages as gaps already. A fitted trend says nothing of later rows, which
    would all lie outside the training data, so each series is also measured from its own running level.
    That is one linear filter of the past for every series and row, so it keeps their linear relations.
    """
    panel = window.panel
    drivers = {name for name, driver in zip(window.names, window.transform.driver, strict=True) if driver}
    fitted = preprocess(panel.take(training), drivers)
    transform = fitted.transform
    applied = transform.apply(panel, mask_breaks=False)
    drift = running_level(applied.anomalies, transform.limit, panel.age == 0, 1 / LEVEL_MEMORY)
    return fitted, Prepared(
        transform, applied.panel, applied.level + transform.spread[:, None] * drift
    ).filled


@njit(cache=True)
def running_level(anomalies: Floats, limits: Array, restarts: Flags, gain: float) -> NDArray[np.float32]:
    """(series, rows): an exponential mean of the rows before each, which is 0 at `restarts`.

    One value pulls it as if it lay at most its series' limit away.
    """
    levels = np.zeros(anomalies.shape, np.float32)
    for series in range(len(anomalies)):
        level, limit = 0.0, limits[series]
        for row in range(anomalies.shape[1]):
            if restarts[row]:
                level = 0.0
            levels[series, row] = level
            if not np.isnan(anomalies[series, row]):
                level += gain * min(max(anomalies[series, row] - level, -limit), limit)
    return levels
