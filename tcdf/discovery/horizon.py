"""The longest lag to look for: as the user gave it, or chosen from the data."""

from datetime import timedelta

import numpy as np
import pandas as pd
from scipy.special import ndtri

from tcdf.discovery import thresholds as limits
from tcdf.discovery.plan import has_rows
from tcdf.errors import InputError
from tcdf.preprocessing.arrays import unit
from tcdf.preprocessing.gaps import innovations
from tcdf.preprocessing.transform import Prepared


def lag_in_steps(max_lag: int | timedelta, step: pd.Timedelta | None) -> int:
    if not isinstance(max_lag, timedelta):
        return max_lag
    if step is None:
        raise InputError(
            f"max_lag is a duration ({max_lag}), but the data has no time stamps. Give it in steps."
        )
    if max_lag < step:
        raise InputError(
            f"max_lag ({max_lag}) is shorter than one step of the data ({step.to_pytimedelta()})."
        )
    return int(max_lag // step)


def chosen_lag(prepared: Prepared) -> int:
    """A little past the longest lag at which one series' innovations clearly predict another's."""
    age, rows, filled = prepared.panel.age, prepared.panel.rows, prepared.filled
    furthest = min(limits.FURTHEST_SEARCHED, rows // 20, int(age.max()) // 4)
    if furthest <= limits.SHORTEST_CHOSEN:
        lags = range(1, min(limits.SHORTEST_CHOSEN, int(age.max()) // 3) + 1)
        return max((lag for lag in lags if has_rows(prepared.panel, lag)), default=1)
    news = innovations(filled, prepared.seen & (age > 1), age)
    # Sizes too, which is where a U-shaped effect shows.
    causes = np.vstack([news, unit(np.abs(filled))])
    effects = news[:: -(-len(news) // limits.EFFECTS_SEARCHED)]
    found = (
        np.abs([(effects * (age >= lag))[:, lag:] @ causes[:, : rows - lag].T for lag in range(furthest + 1)])
        / rows
    )
    chance = -ndtri(0.001 / found.size) / np.sqrt(rows)
    longest = int(found.argmax(0)[found.max(0) > max(chance, limits.FAINTEST_CORRELATION)].max(initial=0))
    return int(np.clip(longest + 1 + longest // 8, limits.SHORTEST_CHOSEN, furthest))
