"""An alert's series around its onset: what happened, beside what the baseline's mechanism expects."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tcdf.drift.alerts import Alert
from tcdf.drift.clock import tick, ticks
from tcdf.drift.levels import mean
from tcdf.drift.result import Drift
from tcdf.mechanism.terms import lagged
from tcdf.panel import Panel


def around_onset(drift: Drift, alert: Alert, panel: Panel) -> pd.DataFrame:
    """From two periods before the onset to the end of `panel`, which is tonight's window as it was read.

    `actual` is the effect, and `expected` is what its causes make of it, with no help from its own past.
    `cause` is moved by the link's lag, and a level has none. A series that has no data is all gaps.
    """
    baseline = drift.state.baseline
    since, fitted = ticks(panel.times) - tick(alert.onset), baseline.targets[alert.effect].fitted
    columns = {name: np.full(panel.rows, np.nan) for name in ("cause", "actual", "expected")}
    own = dict(zip(panel.names, panel.values, strict=True))
    if fitted is not None:
        mechanisms = baseline.mechanisms[fitted]
        prepared, mechanism = mechanisms.read(panel, mask_breaks=False), mechanisms[alert.effect]
        own |= {name: prepared.panel.values[prepared.place(name)] for name in mechanism.inputs}
        # With the target at its usual values, the mechanism's response to the causes has no noise in it.
        places = [prepared.place(name) for name in mechanism.inputs]
        values = prepared.panel.values.copy()
        values[places] = prepared.usual[places]
        resting = replace(prepared, panel=replace(prepared.panel, values=values))
        expected = mechanism.respond(resting, {name: own[name] for name in mechanism.causes})
        # The baseline's trend stops where its window did.
        before = (since < 0) & (since >= -baseline.period)
        columns["expected"] = expected + np.nan_to_num(mean((own[alert.effect] - expected)[before]))
    columns["actual"] = own.get(alert.effect, columns["actual"])
    if alert.cause == alert.effect:
        del columns["cause"]
    elif alert.cause in own:
        columns["cause"] = lagged(
            own[alert.cause], baseline.targets[alert.effect].watches[alert.cause].lag, panel.age
        )
    table = pd.DataFrame(columns, panel.times)[since >= -2 * baseline.period]
    return table.groupby(level=0).mean() if len(panel.starts) > 1 else table
