"""Actual and expected values, few enough for one page."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tcdf.discovery.graph import Graph
from tcdf.drift.clock import ticks
from tcdf.drift.onsets import Readings, around_onset
from tcdf.drift.result import Drift
from tcdf.panel import Panel

# A value takes about 2.5 bytes of the page, and has an expected one beside it: 1.5 MB for all series.
_ALL_POINTS = 300_000
# No chart is wider than this many pixels, and one with fewer than the least says little.
_MOST_POINTS, _FEWEST_POINTS = 1500, 28
# The alerts that get charts of their own. At 1,500 points of five columns, they take 0.6 MB.
_CHARTED_ALERTS = 30


def window_values(graph: Graph, panel: Panel) -> dict[str, Any]:
    """Every series over the window, and what its mechanism expects of it one step ahead."""
    actual = dict(zip(panel.names, panel.values, strict=True))
    expected = {}
    if graph.mechanisms:
        # An outage is left out of every fit, but it is what someone on call has come to see.
        prepared = graph.mechanisms.read(panel, mask_breaks=False)
        actual |= dict(zip(prepared.names, prepared.panel.values, strict=True))
        expected = {name: each.predict(prepared).expected for name, each in graph.mechanisms.items()}
    points = int(np.clip(_ALL_POINTS // len(actual), _FEWEST_POINTS, _MOST_POINTS))
    times = ticks(panel.times)
    means, steps = _means(pd.DataFrame(actual, times), points)
    expectations, _ = _means(pd.DataFrame(expected, times), points)
    return {
        "times": means.index.tolist(),
        "steps": steps,
        "entities": len(panel.starts),
        "actual": [(name, shortened(values)) for name, values in means.items()],
        "expected": [(name, shortened(values)) for name, values in expectations.items()],
    }


def onset_values(drift: Drift, panel: Panel) -> dict[int, dict[str, Any]]:
    """By an alert's rank: its series around the onset. Each incident's leading alert is served first."""
    queue = [pair for incident in drift.incidents for pair in enumerate(drift.alerts_of(incident))]
    queue.sort(key=lambda pair: (pair[0], pair[1].raised != drift.as_of))
    found, readings = {}, Readings()
    for _, alert in queue[:_CHARTED_ALERTS]:
        frame = around_onset(drift, alert, panel, readings)
        if frame["actual"].isna().all():
            continue
        frame.index = ticks(frame.index)
        means, steps = _means(frame, _MOST_POINTS)
        found[alert.rank] = {"times": means.index.tolist(), "steps": steps}
        found[alert.rank] |= {name: shortened(values) for name, values in means.items()}
    return found


def _means(frame: pd.DataFrame, points: int) -> tuple[pd.DataFrame, int]:
    """At most `points` rows, each the mean over all entities of so many steps, at the first one's time."""
    places, times = pd.factorize(frame.index, sort=True)
    steps = -(-len(times) // points)
    return frame.groupby(places // steps).mean().set_axis(times[::steps]), steps


def shortened(values: ArrayLike) -> list[float | None]:
    """Rounded to a hundredth of their usual spread or finer, so that a spike costs the rest no detail."""
    values = np.asarray(values, float)
    known = np.sort(values[np.isfinite(values)])
    tail = len(known) // 10
    if len(known) and (spread := known[-1 - tail] - known[tail] or known[-1] - known[0]):
        values = values.round(2 - int(np.floor(np.log10(spread))))
    return np.where(np.isfinite(values), values, None).tolist()  # type: ignore[call-overload]
