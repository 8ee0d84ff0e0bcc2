"""Why the data does not vouch for a forecast."""

import numpy as np
from numpy.typing import NDArray

from tcdf.preprocessing.arrays import Flags
from tcdf.tcti.future import Future
from tcdf.tcti.inputs import observed
from tcdf.tcti.slices import OUTSIDE, summarise
from tcdf.tcti.splits import Rows
from tcdf.tcti.system import ForecastSystem, upstream


def beyond_the_data(system: ForecastSystem, future: Future) -> dict[str, Flags]:
    """For each series that is planned outside its fitted range: the (rows,) from that step on."""
    prepared, ahead = future.prepared, future.ahead
    found, rows = {}, np.arange(len(ahead))
    for name, forecaster in system.forecasters.items():
        values, (low, high) = prepared.panel.values[prepared.place(name)], forecaster.extremes
        if (outside := (ahead > 0) & ((values < low) | (values > high))).any():
            found[name] = np.maximum.accumulate(np.where(outside, rows, -1)) > rows - ahead
    return found


def reasons(
    system: ForecastSystem, future: Future, target: str, rows: Rows, beyond: dict[str, Flags]
) -> NDArray[np.object_]:
    """For every row, why it is deferred, or an empty string. `rows` are those forecast one step ahead."""
    prepared, ahead = future.prepared, future.ahead
    forecaster, max_lag = system.forecasters[target], system.setup.max_lag
    names, slices, places = forecaster.inputs, forecaster.slices, system.places(forecaster)
    summaries = summarise(prepared.filled[places], rows, max_lag)
    trimmed = zip(slices.describe(names), forecaster.trimmed, strict=True)
    labels = slices.assign(summaries)
    own = np.array([f"variance above ρ: {text}" if cut else "" for text, cut in trimmed], object)[labels]
    outside = labels == OUTSIDE
    own[outside] = "outside the training data: " + slices.strangest(summaries[:, outside], names)
    for read in np.flatnonzero(forecaster.fit.strengths):
        window = max(forecaster.first[read] + forecaster.fit.windows[read] - 1, 1)
        own[~observed(prepared.seen[places[read], None], window)[0, rows]] = f"gap in {names[read]}"

    found = np.full(len(ahead), f"fewer than {max_lag} earlier rows", object)
    found[rows] = own
    # Later steps stand on the same last rows as the first, and so share its reason.
    found = found[np.arange(len(ahead)) - np.maximum(ahead - 1, 0)]
    for name in sorted(beyond.keys() & upstream(system.forecasters, [target])) if beyond else ():
        found[beyond[name]] = f"planned {name} is outside the training data"
    return found
