"""Control of false discoveries over all of a graph's tests, by Benjamini, Krieger and Yekutieli's rule."""

import numpy as np
import pandas as pd

from tcdf.discovery.evidence import PAIRS


def control(evidence: pd.DataFrame, targets: int, series: int, rate: float) -> None:
    """Drop what does not pass. Pairs that the screen dropped count as tests too, since it looked at them."""
    passing = evidence["stage"].isin(["edge", *PAIRS])
    own = evidence["cause"] == evidence["effect"]
    pairs = targets * (series - 1)
    # A same-step pair is one test, whichever way it points.
    families = ((own, targets), (~own & (evidence["lag"] > 0), pairs), (evidence["lag"] == 0, pairs / 2))
    for members, tests in families:
        p_values = evidence["p_value"][passing & members]
        if len(p_values):
            # A first pass says how many of the tests are of real edges, which cannot be false ones.
            real = (p_values <= _bar(p_values, tests, rate / (1 + rate))).sum()
            needed = _bar(p_values, max(tests - real, 1), rate / (1 + rate))
            failed = p_values[p_values > needed]
            evidence.loc[failed.index, "measured"] = failed.astype(np.float32)
            evidence.loc[failed.index, ["stage", "needed"]] = "pivm", np.float32(needed)


def _bar(p_values: pd.Series, tests: float, rate: float) -> float:
    """The largest p-value that Benjamini and Hochberg's rule accepts, up to twice the rate."""
    bars = rate * np.minimum(np.arange(1, len(p_values) + 1) / tests, 2)
    return float(bars[np.sort(p_values) <= bars].max(initial=bars[0]))
