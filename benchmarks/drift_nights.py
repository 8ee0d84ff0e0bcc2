"""Nights of drift for the benchmarks, in one process."""

from dataclasses import replace

import pandas as pd

from tcdf.discovery.pipeline import find_graph, prepare
from tcdf.discovery.settings import DiscoverySettings
from tcdf.drift.comparison import Context, compare
from tcdf.mechanism.factors import Factors
from tcdf.mechanism.stored import Mechanisms
from tcdf.panel import Panel
from tcdf.quality.rules import quarantine

DAY = pd.Timedelta(days=1)


def night(frame, as_of, window, max_lag, previous=None, graph=None):
    """One night's drift and graph. Given an earlier `graph`, it discovers nothing and sees no new curve."""
    panel = Panel.from_frame(frame[(frame.index >= as_of - window * DAY) & (frame.index < as_of)])
    plan = prepare(panel, DiscoverySettings.of({"max_lag": max_lag}), quarantine(panel))
    if graph is None:
        graph = find_graph(plan)
    else:
        old = graph.mechanisms
        factors = old.factors if old.transform.names == plan.names else Factors.none(len(plan.names))
        mechanisms = Mechanisms({}, plan.prepared.transform, factors)
        graph = replace(graph, edges=graph.edges[:0], set_aside=plan.set_aside, mechanisms=mechanisms)
    return compare(panel, plan, graph, previous, Context(as_of.to_pydatetime())), graph


def nights(frame, window, max_lag, *, rediscover=False, skip=0, after=None, count=None):
    """Each night's drift and graph, less `skip` nights after the first; or `count` nights `after` one."""
    end = frame.index[-1] + (frame.index[-1] - frame.index[-2])
    drift, graph = after or (None, None)
    first, *later = pd.date_range(
        drift.as_of + DAY if drift else frame.index[0] + window * DAY, end, freq="D"
    )
    for as_of in [first, *later[skip:]][:count]:
        drift, graph = night(frame, as_of, window, max_lag, drift, None if rediscover else graph)
        yield drift, graph


def is_named(alert, series):
    return series in (alert.cause, alert.effect)


def told(alert):
    return f"{alert.raised:%m-%d} {alert.kind}: {alert.sentence} {alert.evidence.score}σ"
