"""report.html: one file that needs no network."""

import base64
import gzip
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_json

from tcdf.discovery.graph import Graph
from tcdf.discovery.knowledge import with_events
from tcdf.discovery.labels import labels, shared_start, wrapped
from tcdf.drift.alerts import accept_command
from tcdf.drift.result import Drift
from tcdf.panel import Panel
from tcdf.report.edges import Record, edge_records, periods
from tcdf.report.environment import template
from tcdf.report.status import DataStatus, headline
from tcdf.report.values import onset_values, window_values
from tcdf.wording import shown


def render(
    drift: Drift,
    graph: Graph,
    panel: Panel,
    files: Mapping[str, bytes],
    *,
    store: str | None = None,
    previous: str | None = None,
) -> str:
    """The page of one run.

    `files` are the run's other files: its validation and tuning are shown where it has them. `store` is the
    URI of the store that will hold the page, and `previous` the id of the run before it there.
    """
    panel = with_events(panel, graph.events)
    status, edges = DataStatus.read(drift, files), edge_records(drift, graph, files)
    ends = {edge[end] for edge in edges for end in ("cause", "effect")}
    names = sorted({*graph.series, *drift.series, *status.broken, *ends})
    left_out = dict.fromkeys(status.absent, "It has no data in this window.")
    left_out |= drift.untested | graph.set_aside | status.broken
    data = {
        "series": _series(names, graph, status, left_out),
        "sharedStart": shown(shared_start(names)),
        "edges": edges,
        "periods": periods(drift),
        "window": window_values(graph, panel),
        "onsets": onset_values(drift, panel),
        "zone": drift.zone if drift.dated else None,
        "stepSeconds": drift.step and drift.step.total_seconds(),
    }
    return template("page.html").render(
        drift=drift,
        headline=headline(drift, status),
        status=status,
        left_out=dict(sorted(left_out.items(), key=lambda pair: (pair[0] not in status.broken, pair[0]))),
        used=len(set(graph.series) - left_out.keys()),
        series=set(names),
        accept={each.id: accept_command(each.id, store) for each in drift.incidents if store},
        store=store,
        previous=previous,
        zone=drift.zone,
        data=_packed(data),
    )


def _series(names: list[str], graph: Graph, status: DataStatus, left_out: Mapping[str, str]) -> list[Record]:
    formulas = dict(zip(graph.identities["effect"], graph.identities["formula"].map(shown), strict=True))
    originals, rates = (
        dict(zip(graph.groups["series"], graph.groups["original"], strict=True)),
        set(graph.rates),
    )
    return [
        {
            "name": name,
            "shown": shown(name),
            "service": shown(label.service),
            "serviceLines": wrapped(label.service),
            "lines": wrapped(label.rest),
            "leftOut": shown(left_out.get(name, "")),
            "broken": name in status.broken,
            "coverage": status.coverage.get(name),
            "formula": formulas.get(name),
            "original": originals.get(name),
            "isCounter": name in rates,
        }
        for name, label in labels(names).items()
    ]


def _packed(data: Mapping[str, Any]) -> str:
    """Compressed, the data of 1,000 series takes a third of the room, and no name in it can be markup."""
    return base64.b64encode(gzip.compress(to_json(data, inf_nan_mode="null"), 6, mtime=0)).decode()
