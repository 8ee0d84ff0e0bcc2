"""The scaling of a tuning in store format 1, as a transform that gives the same cycles and trend."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tcdf.preprocessing.arrays import Array
from tcdf.preprocessing.seasonality import clock_of
from tcdf.preprocessing.transform import Transform
from tcdf.tcti.arrays import Arrays, unnest
from tcdf.tcti.origin import Origin

# Format 1 left a mostly constant series unclipped. No anomaly is larger than this.
_NO_LIMIT = 1e15


class FourierLevels(NamedTuple):
    """One entity's levels: a trend and waves. It stands in for a `Seasonality`."""

    names: tuple[str, ...]
    entity: str | None
    span: Array
    """The first and the last time fitted. Outside them the trend is level."""
    waves: Array
    """(waves, 3): a frequency; and for a wave of weekends only, a day's length and some Monday's start."""
    coefficients: Array
    """(series, trend terms + 2 × waves)"""

    def level(self, times: pd.Index) -> Array:
        clock, terms = clock_of(times, None), self.coefficients.shape[1] - 2 * len(self.waves)
        progress = np.clip((clock - self.span[0]) / max(np.ptp(self.span), 1e-300), 0, 1)
        if terms < 4:
            trend = progress ** np.arange(terms)[:, None]
        else:
            distance = np.abs(progress * (terms - 3) - np.arange(-1, terms - 1)[:, None])
            trend = (np.maximum(2 - distance, 0) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) / 6
        frequency, day, monday = self.waves.T[..., None]
        angles = 2 * np.pi * frequency * (clock - self.span[0])
        acting = (day == 0) | ((clock - monday) // np.where(day, day, 1) % 7 >= 5)
        waves = np.stack([np.cos(angles), np.sin(angles)], 1) * acting[:, None]
        return self.coefficients @ np.vstack([trend, waves.reshape(-1, len(clock))])


def migrated(scaling: Arrays) -> tuple[Transform, Origin]:
    cycles, names = unnest(scaling)["cycles"], tuple(scaling["names"].tolist())
    levels: Any = tuple(
        FourierLevels(names, entity or None, *(cycles[f"{part}{at}"] for part in FourierLevels._fields[2:]))
        for at, entity in enumerate(cycles["entities"].tolist())
    )
    varies, never = scaling["spread"] > 0, np.zeros(len(names), bool)
    spread = np.where(varies, scaling["spread"], 1)
    transform = Transform(
        names=names,
        levels=levels,
        driver=never,
        cumulative=never,
        floor=np.full(len(names), np.nan),
        centre=np.zeros(len(names)),
        spread=spread,
        limit=np.minimum(np.abs(scaling["bounds"]).max(0) / spread, _NO_LIMIT) * varies,
        memory=scaling["memory"],
    )
    return transform, Origin(*(scaling[part] for part in Origin._fields))
