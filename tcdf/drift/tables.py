"""The baseline, each link tonight, and each link over time, as tables for the report and `tcdf history`."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tcdf.drift.baseline import Baseline, Target, Watch
from tcdf.drift.examination import Examination
from tcdf.drift.measurement import measured
from tcdf.drift.result import LINK
from tcdf.drift.thresholds import BLOCKS

_POINTS_KEPT = 90
_NAMES = dict.fromkeys(LINK, "str")
_LINKS = _NAMES | {"role": "str", "lag": int, "baseline": float, "strength": float, "rows": int}
_LINKS |= {"baseline_slope": float, "slope": float, "watched": bool, "note": "str"}
_POINT = np.dtype([("time", "i8"), ("strength", "f4"), ("slope", "f8"), ("level", "f8"), ("rows", "i4")])
_BASELINE = _NAMES | {"lag": int, "sign": int, "strength": float, "slope": float, "state": "str"}


class Observation(NamedTuple):
    links: list[tuple[Any, ...]]
    """Rows of the table of links."""
    points: list[Any]
    """For each of those, its periods."""


def observe(examination: Examination, target: Target) -> Observation:
    found = Observation([], [])
    for watch in target.watches.values():
        if (periods := examination.periods.get(watch.cause)) is None:
            continue
        points = np.zeros(len(periods), _POINT)
        points["time"], points["rows"] = periods["time"], periods["rows"]
        if watch.role == "level":
            if len(examination.levels.names) == 1:
                continue
            points["strength"], points["slope"], points["level"] = np.nan, np.nan, periods["level"]
            figures = (0, np.nan, np.nan, periods["rows"][-1:].sum(), np.nan, np.nan)
            note = "" if examination.level else "one of its causes is gone or has no data"
        else:
            onset = (
                examination.window.block_at(watch.change.onset) if watch.change else examination.window.blocks
            )
            lately = examination.links[watch.cause].spans[
                max(min(onset, examination.window.blocks - BLOCKS), 0)
            ]
            (points["strength"], points["slope"]), points["level"] = (
                _signed(examination, watch, periods),
                np.nan,
            )
            strength, slope = _signed(examination, watch, lately)
            usual = np.nan if watch.role == "absent" else watch.strength * (watch.sign or 1)
            figures = (watch.lag, usual, strength, lately["rows"], watch.slope, slope)
            note = "" if watch.change else _unwatched(examination, watch)
        found.links.append((watch.cause, target.name, watch.role, *figures, not note, note))
        found.points.append(points)
    return found


def _signed(examination: Examination, watch: Watch, figures: Any) -> tuple[Any, Any]:
    """The strength with the link's sign, and the slope."""
    if not (effect := examination.mechanism.effects.get(watch.cause)):
        return figures["strength"], np.nan
    return figures["strength"] * (effect.sign or 1), watch.slope * measured(figures, "gain")[0] / (
        watch.gain or np.nan
    )


def _unwatched(examination: Examination, watch: Watch) -> str:
    test = examination.links[watch.cause]
    if test.is_present or test.is_sloped:
        return ""
    if test.usual("strength", test.known) is None:
        return "it has too little history since its effect last changed"
    if abs(test.median("strength")) < examination.thresholds.min_change:
        return "it is too weak on a usual day"
    return "it swings too much from day to day"


def links_table(observations: Sequence[Observation]) -> pd.DataFrame:
    rows = [row for each in observations for row in each.links]
    return pd.DataFrame(rows, columns=list(_LINKS)).astype(_LINKS)


def trace_table(
    observations: Sequence[Observation], links: pd.DataFrame, earlier: pd.DataFrame | None
) -> pd.DataFrame:
    """One row for each link and period. It carries on from the `earlier` trace."""
    points = [np.zeros(0, _POINT), *(part for each in observations for part in each.points)]
    names = links[LINK]
    trace = names.loc[names.index.repeat([len(part) for part in points[1:]])].reset_index(drop=True)
    trace = pd.concat([trace, pd.DataFrame(np.concatenate(points))], axis=1)
    if earlier is not None:
        # A link that was not measured tonight keeps what it had.
        trace = pd.concat([trace, earlier.reindex(columns=trace.columns).astype(trace.dtypes)])
        trace = trace.drop_duplicates([*LINK, "time"])
    latest = np.unique(trace["time"])[-_POINTS_KEPT:]
    return trace[trace["time"].isin(latest)].sort_values([*LINK, "time"], ignore_index=True)


def baseline_table(baseline: Baseline, tested: Collection[str]) -> pd.DataFrame:
    """One row an edge. `state` is steady, untested, retired or the kind of its open alert."""

    def state(effect: str, watch: Watch) -> str:
        if watch.change and watch.change.kind != "level":
            return watch.change.kind
        return "steady" if watch.cause in tested and effect in tested else "untested"

    states = [(effect, watch, state(effect, watch)) for effect, watch in baseline.watches()]
    rows = [
        (watch.cause, effect, watch.lag, watch.sign, watch.strength, watch.slope, state)
        for effect, watch, state in [*states, *((*each, "retired") for each in baseline.retired)]
        if watch.role == "edge" or (watch.role == "level" and watch.lag)
    ]
    table = pd.DataFrame(rows, columns=list(_BASELINE)).astype(_BASELINE)
    table.insert(3, "lag_time", table["lag"] * pd.Series(baseline.step, table.index, "timedelta64[ns]"))
    return table.sort_values(LINK, ignore_index=True)
