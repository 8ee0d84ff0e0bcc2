"""Each edge and pair, with all that the run's tables say of it. No figure is measured here."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from tcdf.discovery.graph import Graph
from tcdf.drift.alerts import Alert
from tcdf.drift.clock import tick
from tcdf.drift.result import LINK, Drift
from tcdf.report.values import shortened

Record = dict[str, Any]
_DISCOVERED = [
    "lag",
    "sign",
    "strength",
    "slope",
    "slope_low",
    "slope_high",
    "p_value",
    "direction",
    "stability",
]


def edge_records(drift: Drift, graph: Graph, files: Mapping[str, bytes]) -> list[Record]:
    """Under `window` stand edges.parquet's figures, under `baseline` baseline.parquet's, and so on.

    A series' own record, whose cause is its effect, holds its self-cause and its level.
    """
    edges: dict[tuple[str, str], Record] = {}

    def edge(row: Record, *, directed: bool = True) -> Record:
        cause, effect = row.pop("cause"), row.pop("effect")
        if not directed and (cause, effect) not in edges and (effect, cause) in edges:
            return edges[effect, cause]
        return edges.setdefault((cause, effect), {"cause": cause, "effect": effect, "directed": directed})

    for row in _records(drift.baseline[[*LINK, "lag", "sign", "strength", "slope", "state"]]):
        edge(row)["baseline"] = row
    for row in _records(graph.edges.filter([*LINK, *_DISCOVERED, "required"])):
        edge(row)["window"] = row
    for alert in drift.open:
        alone = {"cause": alert.cause, "effect": alert.effect, "directed": alert.directed}
        edges.setdefault((alert.cause, alert.effect), alone)["alert"] = _alert(alert)
    for row in _records(drift.links):
        # A pair of series that drift follows in case an edge appears is no edge until one does.
        if row["role"] not in ("absent", "related") or (row["cause"], row["effect"]) in edges:
            edge(row, directed=row["role"] not in ("pair", "related")).setdefault("watch", row)
    for row in _records(graph.pairs.rename(columns={"first": "cause", "second": "effect"})):
        edge(row, directed=False)["pair"] = row
    for row in _tuned(files):
        edge(row)["tuning"] = row
    for ends, trace in _traces(drift).items():
        if ends in edges:
            edges[ends]["trace"] = trace
    return list(edges.values())


def periods(drift: Drift) -> list[int]:
    """The start of each period of the traces."""
    return sorted(set(drift.trace["time"].tolist()))


def _alert(alert: Alert) -> Record:
    return {
        "kind": alert.kind,
        "sentence": alert.sentence,
        "incident": alert.incident,
        "rank": alert.rank,
        "onset": tick(alert.onset),
        "before": vars(alert.before),
        "after": vars(alert.after),
    }


def _traces(drift: Drift) -> dict[tuple[str, str], Record]:
    """One figure for each period: a series' level, a link's slope, or else a curve's strength."""
    traces: dict[tuple[str, str], Record] = {}
    for measure in ("strength", "slope", "level"):
        table = drift.trace.pivot(index=LINK, columns="time", values=measure).dropna(how="all")
        if measure == "level":
            # Only its changes mean something.
            table = table.sub(table.median(axis=1), axis=0)
        for ends, row in zip(table.index, table.to_numpy(), strict=True):
            traces[ends] = {"measure": measure, "values": shortened(row)}
    return traces


def _tuned(files: Mapping[str, bytes]) -> list[Record]:
    if "tuning/links.parquet" not in files:
        return []
    from tcdf.tcti.records import read_table

    slices = read_table(files, "slices")
    deferred = slices[~slices["kept"].astype(bool)].groupby(LINK)["slice"].agg(list).to_dict()
    links = read_table(files, "links")[[*LINK, "delta", "rho", "p_value", "significant", "deferred", "note"]]
    return [row | {"when": deferred.get((row["cause"], row["effect"]), [])} for row in _records(links)]


def _records(table: pd.DataFrame) -> list[Record]:
    floats = {name: table[name].map(_rounded) for name in table.select_dtypes("float")}
    return table.assign(**floats).astype(object).where(table.notna(), None).to_dict("records")


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")
