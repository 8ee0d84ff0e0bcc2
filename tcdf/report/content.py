"""What the report shows, as plain values for its template and its script."""

import json
import shlex
from collections.abc import Mapping
from typing import Any

import pandas as pd

from tcdf.discovery.graph import Graph
from tcdf.drift.alerts import Alert
from tcdf.drift.clock import tick
from tcdf.drift.result import LINK, Drift
from tcdf.wording import shown

Records = list[dict[str, Any]]


def explorer(drift: Drift, graph: Graph, links: Records, slices: Records) -> dict[str, Any]:
    """Every edge of the baseline, of an open alert or of tonight's graph, with all that is known of it."""
    edges: dict[tuple[str, str], dict[str, Any]] = {}

    def edge(cause: str, effect: str) -> dict[str, Any]:
        return edges.setdefault((cause, effect), {"cause": cause, "effect": effect, "state": "tonight only"})

    for row in _records(graph.edges[[*LINK, "lag", "sign", "strength", "p_value", "direction", "stability"]]):
        edge(row.pop("cause"), row.pop("effect")).update(lag=row["lag"], sign=row["sign"], tonight=row)
    for row in _records(drift.links.query("role != 'level'").assign(profile=None, baseline_profile=None)):
        found = edge(row["cause"], row["effect"])
        found.update(
            row,
            **{"state": "related, no edge", "sign": -1 if row["strength"] < 0 else 1}
            if row["role"] == "pair"
            else {},
        )
    for row in _records(drift.baseline[[*LINK, "lag", "sign", "state"]]):
        edge(row["cause"], row["effect"]).update(row)
    for alert in (alert for alert in drift.open if alert.kind != "level"):
        edge(alert.cause, alert.effect).update(_alerted(alert, edges[alert.cause, alert.effect]))
    for row in links:
        edge(row["cause"], row["effect"]).update(tuning=row, slices=[])
    for row in slices:
        edge(row.pop("cause"), row.pop("effect"))["slices"].append(row)
    trace = drift.trace.query("cause != effect").pivot(index=LINK, columns="time", values="strength")
    for (cause, effect), values in zip(trace.index, json.loads(trace.to_json(orient="values")), strict=True):
        if (cause, effect) in edges:
            edges[cause, effect]["trace"] = values
    step = drift.state.baseline.step
    return {
        "series": sorted(
            {
                *graph.series,
                *drift.state.baseline.members,
                *drift.baseline["cause"],
                *drift.baseline["effect"],
            }
        ),
        "untested": [*drift.untested, *graph.set_aside],
        "edges": [each for each in edges.values() if "lag" in each],
        "times": trace.columns.tolist(),
        "dated": drift.dated,
        "asOf": tick(drift.as_of),
        "stepSeconds": step and step.total_seconds(),
    }


def _alerted(alert: Alert, edge: Mapping[str, Any]) -> dict[str, Any]:
    gone = alert.after.lag is None
    curved = edge.get("sign") == 0 and alert.kind != "appeared"
    return {
        "state": alert.kind,
        "lag": (alert.before.lag or 0) if gone else alert.after.lag,
        "sign": edge.get("sign", 0) if gone or curved else 1 if alert.after.strength > 0 else -1,
        "alert": {
            "sentence": alert.sentence,
            "onset": tick(alert.onset),
            "rank": alert.rank,
            **vars(alert.evidence),
        },
    }


def quality(drift: Drift, graph: Graph, files: Mapping[str, bytes]) -> dict[str, Any]:
    """Each series that took no part tonight, with the reason, and what reading had to say."""
    validation = json.loads(files.get("validation.json", b"{}"))
    reasons = (
        dict.fromkeys(validation.get("absent", ()), "no data in this window")
        | drift.untested
        | graph.set_aside
    )
    return {
        "kept": len(set(graph.series) - reasons.keys()),
        "reasons": dict(sorted(reasons.items())),
        "notes": validation.get("notes", ()),
    }


def tuning(files: Mapping[str, bytes]) -> tuple[Records, Records]:
    """The tuned links, most deferred first, and their slices."""
    if "tuning/links.parquet" not in files:
        return [], []
    from tcdf.tcti.tuned import read_table

    links = read_table(files, "links")[[*LINK, "delta", "rho", "p_value", "significant", "deferred", "note"]]
    slices = read_table(files, "slices")[[*LINK, "slice", "share", "kept"]]
    return _records(links.sort_values("deferred", ascending=False, kind="stable")), _records(slices)


def accept_command(alert: Alert) -> str:
    names = [shown(alert.cause), shown(alert.effect)]
    return shlex.join(
        ["tcdf", "accept", "CONFIG", *["--"] * any(name.startswith("-") for name in names), *names]
    )


def _records(table: pd.DataFrame) -> Records:
    """With null for what is missing, and four significant figures."""
    floats = {
        name: table[name].map(lambda value: float(f"{value:.4g}"), na_action="ignore")
        for name in table.select_dtypes("float")
    }
    return json.loads(table.assign(**floats).to_json(orient="records", double_precision=15))
