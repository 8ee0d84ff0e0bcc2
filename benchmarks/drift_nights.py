"""Nights of drift for the benchmarks, in one process."""

import pandas as pd

from tcdf.discovery.pipeline import prepare
from tcdf.discovery.settings import DiscoverySettings
from tcdf.drift.comparison import Context, compare
from tcdf.panel import Panel
from tcdf.quality.rules import quarantine

DAY = pd.Timedelta(days=1)


def nights(frame, window, max_lag, *, skip=0, after=None, count=None):
    """As `tcdf.replay`, less `skip` nights after the first; or `count` nights `after` one."""
    drift, end = after, frame.index[-1] + (frame.index[-1] - frame.index[-2])
    first, *later = pd.date_range(
        drift.as_of + DAY if drift else frame.index[0] + window * DAY, end, freq="D"
    )
    for as_of in [first, *later[skip:]][:count]:
        panel = Panel.from_frame(frame[(frame.index >= as_of - window * DAY) & (frame.index < as_of)])
        plan = prepare(panel, DiscoverySettings.of({"max_lag": max_lag}), quarantine(panel))
        yield (drift := compare(panel, plan, None, drift, Context(as_of.to_pydatetime())))


def is_named(alert, series):
    return series in (alert.cause, alert.effect)


def told(alert):
    return f"{alert.raised:%m-%d} {alert.kind}: {alert.sentence} {alert.evidence.score}σ"
