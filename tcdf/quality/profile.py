"""A table with a row for each series, of the figures that the rules judge."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tcdf.panel import Panel
from tcdf.patterns import matches
from tcdf.quality.holds import SHORTEST_BREAK, longest_freeze
from tcdf.quality.settings import QualitySettings

Floats = NDArray[np.float64]

# A silence is this many times as long as the series' longest earlier gap.
_SILENCE_FACTOR = 2
# A series is idle where another is zero, if that tells its gaps from its values this often.
_IDLE_AGREEMENT = 0.9


def profile(panel: Panel, settings: QualitySettings) -> pd.DataFrame:
    """No figure is NaN, which a between-expectation would let pass."""
    # A step in which no series has a value, as at night on an exchange, is no series' fault.
    live = np.isfinite(panel.values).sum(axis=0) > 0
    moments = pd.factorize(panel.times[live], sort=True)[0]
    owners = np.searchsorted(panel.starts, np.flatnonzero(live), "right")
    times = panel.times[live]
    clock = times.tz_localize(None).as_unit("us").asi8 if isinstance(times, pd.DatetimeIndex) else None
    rows = []
    for name, series, idle in zip(panel.names, panel.values, _idle_steps(panel.values, live), strict=True):
        present = np.isfinite(series[live])
        values = series[live][present]
        infinite = panel.infinite.get(name, 0) + int(np.isinf(series).sum())
        bounds = [bound for pattern, bound in settings.ranges.items() if matches(name, [pattern])]
        frozen, frozen_at = longest_freeze(values, owners[present], None if clock is None else clock[present])
        rows.append(
            {
                "infinite": infinite / max(len(values) + infinite, 1),
                "coverage": present.sum() / max((present | ~idle).sum(), 1),
                "stuck": frozen / max(len(values), 1),
                "stuck_at": frozen_at,
            }
            | _gaps(np.bincount(moments, present | idle) > 0)
            | _range(values, bounds)
        )
    return pd.DataFrame(rows, pd.Index(panel.names, name="series"), dtype=float)


def _gaps(present: NDArray[np.bool_]) -> dict[str, float]:
    """A series that starts late has no gap. One that ends early is silent, unless it often pauses so."""
    places = np.flatnonzero(present)
    if not len(places):
        return {"gap": 0, "silence": 0}
    gap, silence = np.diff(places).max(initial=1) - 1, len(present) - 1 - places[-1]
    unusual = silence >= max(SHORTEST_BREAK, _SILENCE_FACTOR * gap)
    return {"gap": (gap >= SHORTEST_BREAK) * gap / len(present), "silence": unusual * silence / len(present)}


def _idle_steps(values: Floats, live: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """(series, live rows): the gaps that come with another series' zeros, as idle services' latencies do."""
    gaps, zeros = np.isnan(values)[:, live], (values == 0)[:, live]
    idle = np.zeros_like(gaps)
    patchy, resting = (
        np.flatnonzero((each.sum(axis=1) >= SHORTEST_BREAK) & ~each.all(axis=1)) for each in (gaps, zeros)
    )
    if len(patchy) and len(resting):
        both = gaps[patchy].astype(np.float32) @ zeros[resting].T.astype(np.float32)
        missing = gaps[patchy].sum(axis=1, keepdims=True)
        busy = 1 - (zeros[resting].sum(axis=1) - both) / (gaps.shape[1] - missing)
        agreement = np.minimum(both / missing, busy)
        explained = agreement.max(axis=1) >= _IDLE_AGREEMENT
        idle[patchy[explained]] = zeros[resting[agreement.argmax(axis=1)[explained]]]
    return idle


def _range(values: Floats, bounds: list[tuple[float | None, float | None]]) -> dict[str, float]:
    if not len(values):
        return {"low": 0, "high": 0, "outside": 0, "reach": 0}
    outside = np.zeros(len(values), bool)
    for least, greatest in bounds:
        outside |= (values < (-np.inf if least is None else least)) | (
            values > (np.inf if greatest is None else greatest)
        )
    # One value alone is a glitch. Several, such as the bytes of each backup, are what the series does.
    distinct = np.unique(values)
    low, high, reach = distinct[0], distinct[-1], 0.0
    if len(distinct) >= 10:
        bottom, top = distinct[1], distinct[-2]
        with np.errstate(over="ignore"):
            reach = max(high - top, bottom - low) / max(top - bottom, abs(top), abs(bottom))
    return {"low": low, "high": high, "outside": outside.sum(), "reach": 0 if bounds else min(reach, 1e300)}
