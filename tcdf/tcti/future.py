"""A caller's data, laid out as the stored models need it: their series, and rows to forecast."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tcdf.discovery.knowledge import with_events
from tcdf.errors import InputError
from tcdf.panel import Panel
from tcdf.preprocessing.arrays import Array
from tcdf.preprocessing.transform import Prepared
from tcdf.tcti.planned import Plans, planned_values
from tcdf.tcti.splits import Rows
from tcdf.tcti.thresholds import STEP_TOLERANCE
from tcdf.tcti.tuned import Tuned


class Future(NamedTuple):
    prepared: Prepared
    """The data, and after each entity the rows to forecast. Only events and plans have values there."""
    index: pd.Index
    """The rows' times as the caller would write them."""
    ahead: Rows
    """(rows,): how far past the data each lies."""
    given: Array
    """(series, rows): the values and plans as they were given, in which a counter still counts up."""


def lay_out(tuned: Tuned, panel: Panel, steps: int, planned: Plans | None) -> Future:
    """A series that the data lacks is all gap."""
    _check(tuned, panel)
    ends = np.append(panel.starts[1:], panel.rows)
    places, last = ends.repeat(steps), (ends - 1).repeat(steps)
    source = np.insert(np.arange(panel.rows), places, last)
    ahead = np.insert(np.zeros(panel.rows, np.intp), places, np.tile(np.arange(1, steps + 1), len(ends)))
    times = panel.times.append([following(panel.times[rows], panel.step, steps) for rows in panel.entities])
    index = times[np.insert(np.arange(panel.rows), places, np.arange(panel.rows, len(times)))].rename("time")
    if panel.index.nlevels > 1:
        index = pd.MultiIndex.from_arrays([panel.index.get_level_values(0)[source].rename("entity"), index])
    panel = replace(panel, values=np.where(ahead > 0, np.nan, panel.values[:, source]), index=index)
    panel, transform = with_events(panel, tuned.setup.events), tuned.transform
    found = pd.Index(panel.names).get_indexer(list(transform.names))
    values = np.where(found[:, None] < 0, np.nan, panel.values[found])
    panel = tuned.origin.placed(replace(panel, values=values, names=transform.names, derived={}))

    # Outages are read from the data alone: its end is no break, and a plan is no outage.
    gaps = np.zeros(values.shape, bool)
    gaps[:, ahead == 0] = ~transform.apply(panel.take(ahead == 0)).seen
    for name, plan in ({} if planned is None else planned_values(planned, index[ahead > 0], steps)).items():
        place = transform.names.index(name)
        values[place, ahead > 0] = np.where(np.isnan(plan), values[place, ahead > 0], plan)
    prepared = transform.apply(panel, mask_breaks=False)
    masked = replace(prepared.panel, values=np.where(gaps, np.nan, prepared.panel.values))
    return Future(replace(prepared, panel=masked), index, ahead, values)


def following(times: pd.Index, step: pd.Timedelta | None, count: int) -> pd.Index:
    """The next times, on the same calendar: business days and months too."""
    if step is None:
        spacing = times[-1] - times[-2] if len(times) > 1 else 1
        return pd.Index(times[-1] + spacing * np.arange(1, count + 1))
    calendar = pd.DatetimeIndex(times[-30:], freq="infer").freq
    return pd.date_range(times[-1], periods=count + 1, freq=calendar or step)[1:]


def _check(tuned: Tuned, panel: Panel) -> None:
    if panel.age.max() + 1 < tuned.setup.max_lag:
        raise InputError(f"A forecast needs {tuned.setup.max_lag} rows of past. Give more rows.")
    fitted, given = tuned.setup.step, panel.step
    if (abs(given / fitted - 1) > STEP_TOLERANCE) if fitted and given else fitted != given:
        before, now = (f"a step of {pd.Timedelta(step)}" if step else "no times" for step in (fitted, given))
        raise InputError(f"The models were fitted to data with {before}, and this data has {now}.")
