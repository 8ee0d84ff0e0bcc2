"""Compare a night's window with the baseline, and write its report."""

from collections.abc import Mapping
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING

from tcdf.panel import Panel
from tcdf.tasks.fanning import fan_out
from tcdf.tasks.night import Night
from tcdf.tasks.stage import stage
from tcdf.versions import versions

if TYPE_CHECKING:
    from tcdf.discovery.graph import Graph
    from tcdf.discovery.plan import Plan


@stage("drift")
def detect_drift(
    night: Night, panel: Panel, plan: "Plan", graph: "Graph", files: Mapping[str, bytes]
) -> dict[str, bytes]:
    """The run's `files`, with the drift result and the report added."""
    from tcdf.alerts.decisions import read_decisions
    from tcdf.drift.comparison import Context, compare
    from tcdf.drift.notices import Provenance
    from tcdf.drift.result import NEWS, Drift
    from tcdf.report.page import render

    config, previous = night.config, night.previous
    code = {name: versions()[name] for name in ("tcdf", "code")}
    context = Context(
        night.as_of,
        config.drift,
        read_decisions(night.store),
        Provenance(config.decisive(), code),
        _told_later(night),
        config.zone,
        partial(fan_out, night, label="Compare"),
    )
    drift = compare(
        panel, plan, graph, Drift.from_files(previous) if previous and NEWS in previous else None, context
    )
    page = render(
        drift, graph, panel, files, store=night.store.uri, previous=previous.id if previous else None
    )
    return {**files, **drift.files(), "report.html": page.encode()}


def _told_later(night: Night) -> set[tuple[str, str]]:
    """The edges on which later nights have alerted, and this night, if it has run before, has not."""
    from tcdf.drift.result import NEWS, News

    runs = night.store.runs(until=night.as_of + night.config.window)
    later: set[tuple[str, str]] = set()
    for run in takewhile(lambda run: run.as_of >= night.as_of, runs):
        edges = {(alert.cause, alert.effect) for alert in News.read(run).alerts} if NEWS in run else set()
        later = later | edges if run.as_of > night.as_of else later - edges
    return later
