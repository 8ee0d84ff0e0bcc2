"""An alert's series around its onset: what happened, beside what the baseline's mechanism expects."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from tcdf.drift.alerts import Alert
from tcdf.drift.averages import mean
from tcdf.drift.clock import tick, ticks
from tcdf.drift.result import Drift
from tcdf.mechanism.terms import lagged
from tcdf.panel import Panel
from tcdf.preprocessing.transform import Prepared

Readings = dict[int, tuple[Prepared, Prepared]]
"""By the key of a baseline's mechanisms: the panel as they read it, and the same at its usual values."""


def around_onset(drift: Drift, alert: Alert, panel: Panel, readings: Readings | None = None) -> pd.DataFrame:
    """From two periods before the onset to the end of `panel`, which is tonight's window as it was read.

    `actual` is the effect, and `expected` is what its causes make of it, with no help from its own past.
    `cause` is moved by the link's lag, and a level has none. `cause_part` and `effect_part` are the two with
    the clock and the other causes held still. A series that has no data is all gaps. Calls on one panel may
    share a dict of `readings`, so that it is read once.
    """
    baseline = drift.state.baseline
    since, target = ticks(panel.times) - tick(alert.onset), baseline.targets[alert.effect]
    gaps, own = np.full(panel.rows, np.nan), dict(zip(panel.names, panel.values, strict=True))
    cause, actual = own.get(alert.cause, gaps), own.get(alert.effect, gaps)
    expected, clock, others = gaps, np.zeros(panel.rows), np.zeros(panel.rows)
    if target.fitted is not None:
        mechanisms = baseline.mechanisms[target.fitted]
        readings = {} if readings is None else readings
        if target.fitted not in readings:
            read = mechanisms.read(panel, mask_breaks=False)
            readings[target.fitted] = read, replace(read, panel=replace(read.panel, values=read.usual))
        (prepared, resting), mechanism = readings[target.fitted], mechanisms[alert.effect]
        own = dict(zip(prepared.names, prepared.panel.values, strict=True))
        cause, actual = own.get(alert.cause, cause), own[alert.effect]
        # With the target at its usual values, the mechanism's response to the causes has no noise in it.
        causes = {name: own[name] for name in mechanism.causes}
        expected = mechanism.respond(resting, causes)
        # The baseline's trend stops where its window did.
        expected += np.nan_to_num(mean((actual - expected)[(since < 0) & (since >= -baseline.period)]))
        # Where the cycles pass along the edges, they show the relationship and do not hide it.
        is_clocked = mechanism.form.deseasonalised and alert.cause in own
        clock = prepared.usual[prepared.place(alert.cause)] if is_clocked else clock + mean(cause)
        others = mechanism.respond(resting, causes | {alert.cause: clock})
    columns = {"actual": actual, "expected": expected}
    if alert.cause != alert.effect:
        moved = partial(lagged, lag=target.watches[alert.cause].lag, age=panel.age)
        columns["cause"], columns["cause_part"] = moved(cause), moved(cause - clock + mean(clock))
        columns["effect_part"] = actual - others + mean(others)
    table = pd.DataFrame(columns, panel.times)[since >= -2 * baseline.period]
    return table.groupby(level=0).mean() if len(panel.starts) > 1 else table
