"""Nights published as the flow publishes them, with no server."""

import pandas as pd

from tcdf.discovery.pipeline import find_graph, prepare
from tcdf.discovery.settings import DiscoverySettings
from tcdf.drift.comparison import Context, compare
from tcdf.drift.result import Drift
from tcdf.panel import Panel
from tcdf.quality.validation import Validation
from tcdf.report.index import Index
from tcdf.report.page import render

ZONE = "Asia/Tokyo"


def publish(store, frame, quarantined=None, more=None, max_lag=3):
    """Publish the window `frame`, and return its run. `more` makes other files from the graph."""
    panel, quarantined, previous = Panel.from_frame(frame), quarantined or {}, store.latest()
    as_of = (panel.times[-1] + panel.step).to_pydatetime()
    plan = prepare(panel, DiscoverySettings.of({"max_lag": max_lag}), quarantined)
    graph = find_graph(plan)
    drift = compare(panel, plan, graph, previous and Drift.from_files(previous), Context(as_of, zone=ZONE))
    files = Validation([name for name in panel.names if name not in quarantined], quarantined, [], []).files()
    files |= graph.files() | drift.files() | (more(graph) if more else {})
    page = render(drift, graph, panel, files, store=store.uri, previous=previous and previous.id)
    run = store.publish(files | {"report.html": page.encode()}, as_of, "")
    Index(store, ZONE).add(run)
    return run


def window(frame, end, days=14):
    end = pd.Timestamp(end, tz="UTC")
    return frame[(frame.index >= end - pd.Timedelta(days=days)) & (frame.index < end)]
