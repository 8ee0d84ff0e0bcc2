"""Where the fitted window lies on the clock, so that later rows find their place in its cycles."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tcdf.panel import Panel


class Origin(NamedTuple):
    zone: Any
    """The time zone of the fitted stamps, or an empty string."""
    steps: NDArray[np.intp]
    """Where rows only count steps: the first, and the one after the last."""
    opening: NDArray[np.float64]
    """(series,): the first row's values."""

    @classmethod
    def of(cls, panel: Panel) -> Self:
        steps = np.zeros(2, np.intp)
        if panel.step is None and panel.index.nlevels == 1:
            steps[:] = panel.times[0], panel.times[-1] + 1
        return cls(str(getattr(panel.times, "tz", None) or ""), steps, panel.values[:, 0])

    def placed(self, panel: Panel) -> Panel:
        """The fitted series' panel on the fitted clock.

        New rows that count steps from the same start as the fitted ones are taken to follow them.
        """
        times = panel.times
        if str(self.zone) and getattr(times, "tz", None):
            times = times.tz_convert(str(self.zone))
        elif self.steps.any() and times[0] == self.steps[0]:
            # The margin is that of a value stored in single precision.
            differs = np.abs(panel.values[:, 0] - self.opening) > 1e-6 * np.abs(self.opening)
            times = times + (self.steps[1] - self.steps[0]) * differs.any()
        if panel.index.nlevels > 1:
            times = pd.MultiIndex.from_arrays([panel.index.get_level_values(0), times])
        return replace(panel, index=times)
