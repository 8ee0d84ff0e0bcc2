"""A small planted system, and its nights: each is prepared, discovered and compared as the flow does it."""

from dataclasses import replace

import pandas as pd

from tcdf.discovery.pipeline import find_graph, prepare
from tcdf.discovery.settings import DiscoverySettings
from tcdf.drift.comparison import Context, compare
from tcdf.drift.result import Drift
from tcdf.panel import Panel
from tcdf.planted import Link, System, as_metrics
from tcdf.quality.rules import quarantine

DAY, WINDOW = 288, 7
START = pd.Timestamp("2026-01-01", tz="UTC")
MEMORY = {"a": 0.5, "b": 0.3, "c": 0.4, "d": 0.2, "e": 0.6}
LINKS = (Link("a", "b", 2, 0.6), Link("b", "c", 1, 0.6), Link("a", "d", 1, 0.5), Link("c", "d", 3, -0.5))
CHANGE = int((WINDOW + 1.125) * DAY)
"""The row of a planted change: early on the day that ends with night 2."""
_GRAPHS = {}


def night(number):
    return (START + pd.Timedelta(days=WINDOW + number)).to_pydatetime()


def changed(links=LINKS, until=None, **fields):
    """The first link with other fields from `CHANGE` on, and as it was again from the row `until`."""
    first, *others = links
    back = [replace(first, rows=(until, None))] if until else []
    return [replace(first, rows=(0, CHANGE)), replace(first, rows=(CHANGE, until), **fields), *back, *others]


def metrics(links=LINKS, nights=4, seed=1, edit=lambda frame: frame):
    series = System(MEMORY, links).simulate((WINDOW + nights) * DAY, seed)
    return as_metrics(edit(series), seed)


def discovered(frame, number, broken=None, **discovery):
    """A night's panel, plan and graph. `broken` quarantines more series."""
    times = frame.index.get_level_values(-1)
    window = frame[(times >= night(number - WINDOW)) & (times < night(number))].dropna(axis=1, how="all")
    panel = Panel.from_frame(window)
    key = panel.fingerprint(), repr((broken, discovery))
    if key not in _GRAPHS:
        plan = prepare(
            panel, DiscoverySettings.of({"max_lag": 4} | discovery), quarantine(panel) | (broken or {})
        )
        _GRAPHS[key] = plan, find_graph(plan)
    return panel, *_GRAPHS[key]


def one_night(frame, number, previous, broken=None, discovery=None, **context):
    """The previous result goes through its stored form, as in the flow."""
    previous = previous and Drift.from_files(previous.files())
    return compare(
        *discovered(frame, number, broken, **discovery or {}), previous, Context(night(number), **context)
    )


def replayed(frame, nights=range(5), previous=None, **context):
    results = {}
    for number in nights:
        results[number] = previous = one_night(frame, number, previous, **context)
    return results


def told(results):
    return [
        (number, alert.kind, alert.cause, alert.effect)
        for number, drift in results.items()
        for alert in drift.alerts
    ]


def notices(results):
    return [(notice.kind, notice.subject) for drift in results.values() for notice in drift.data]


def edges_of(drift):
    return {(edge.cause, edge.effect): edge.lag for edge in drift.baseline.itertuples()}


def state_of(drift, cause, effect):
    return drift.baseline.set_index(["cause", "effect"]).loc[(cause, effect), "state"]
