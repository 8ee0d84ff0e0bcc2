"""What an incident costs: how far it has moved its own series, and those downstream of them."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from tcdf.drift.alerts import Cost
from tcdf.drift.averages import mean
from tcdf.drift.baseline import Baseline, Change, Edge
from tcdf.drift.window import Window
from tcdf.intervention.cost import downstream_cost


def costs_of(baseline: Baseline, window: Window, changes: Mapping[Edge, Change]) -> tuple[Cost, ...]:
    """Those of the changed series first, and then the others by their shares."""
    own = {effect: change for (_, effect), change in changes.items() if change.excess}
    carried: Counter[str] = Counter()
    for effect, change in own.items():
        table = _downstream(baseline, window, effect, change)
        carried.update(dict(zip(table["series"], table["change"], strict=True)))
    found = []
    for name in [*own, *sorted(carried.keys() - own)]:
        onset = own[name].onset if name in own else min(change.onset for change in own.values())
        before, moved = _observed(window, name, onset) if name in window.live else (np.nan, 0.0)
        # A mechanism is taken far past what it was fitted on, so no cost is more than the series has moved.
        size = own[name].excess if name in own else float(np.median([0, carried[name], moved]))
        if abs(size) > 0:
            found.append(Cost(name, size, size / before if before > 0 else None))
    return (*found[: len(own)], *sorted(found[len(own) :], key=lambda cost: -abs(cost.share or 0)))


def _observed(window: Window, name: str, onset: int) -> tuple[float, float]:
    """A series' mean in the period before an onset, and how far from that it lies in the period after."""
    since, values = window.times - onset, window.values_of(name)
    length = min(window.period, window.end - onset)
    before, after = (
        mean(values[(since >= start) & (since < start + length)]) for start in (-window.period, 0)
    )
    return float(before), float(after - before)


def _downstream(baseline: Baseline, window: Window, effect: str, change: Change) -> pd.DataFrame:
    mechanisms = baseline.mechanisms[baseline.targets[effect].fitted or 0]
    prepared, since = window.read(mechanisms.transform), window.times - change.onset
    actual, expected, *_ = mechanisms[effect].predict(prepared)
    before = np.nan_to_num(mean((actual - expected)[(since < 0) & (since >= -baseline.period)]))
    excess = np.where(since >= 0, actual - expected - before, 0)
    return downstream_cost(
        mechanisms, prepared, effect, np.where(np.isnan(excess), mean(excess[since >= 0]), excess)
    )
