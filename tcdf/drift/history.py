"""Looking back over stored runs: two runs side by side, and one edge through all of them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from tcdf.discovery.graph import Graph
from tcdf.drift.notices import Provenance
from tcdf.drift.result import LINK, NEWS, TABLES, News
from tcdf.errors import InputError, suggestion
from tcdf.parquet import read_frame
from tcdf.store.run import Run

Edge = tuple[str, str]
UNREMARKABLE = ("no alert", "could not be tested in one run")
"""Verdicts on a difference that is no news: edges near the threshold come and go."""


def edge_differences(first: Mapping[str, bytes], second: Mapping[str, bytes]) -> pd.DataFrame:
    """The edges on which two runs' graphs differ, and whether an alert bears each difference out."""
    graphs = Graph.from_files(first), Graph.from_files(second)
    table = _differing(graphs[0].edges, graphs[1].edges)
    untested = set().union(*(graph.set_aside for graph in graphs)) | set(graphs[0].series) ^ set(
        graphs[1].series
    )
    states = [_open(run) for run in (first, second)]

    def verdict(edge: Edge) -> str:
        if untested & set(edge):
            return "could not be tested in one run"
        if NEWS not in first or NEWS not in second:
            return "no drift test"
        kind = next(
            (state[ends] for state in states[::-1] for ends in (edge, edge[::-1]) if ends in state), None
        )
        return f"alert: {kind}" if kind else "no alert"

    return table.assign(verdict=[verdict(edge) for edge in zip(table["cause"], table["effect"], strict=True)])


def baseline_differences(first: Mapping[str, bytes], second: Mapping[str, bytes]) -> pd.DataFrame:
    return _differing(*(read_frame(run[TABLES["baseline"]]) for run in (first, second)))


def _differing(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    columns = [*LINK, "lag", "sign", "strength"]
    both = before[columns].merge(after[columns], "outer", LINK, suffixes=("_before", "_after"), sort=True)
    cases = {
        "second only": both["lag_before"].isna(),
        "first only": both["lag_after"].isna(),
        "sign": both["sign_before"] != both["sign_after"],
        "lag": both["lag_before"] != both["lag_after"],
        "strength": (both["strength_before"] - both["strength_after"]).abs() > 0.1,
    }
    table = both[LINK].assign(difference=np.select(list(cases.values()), list(cases), ""))
    for side in ("before", "after"):
        table[f"lag_{side}"] = both[f"lag_{side}"].astype("Int64")
        table[side] = _signed(both[f"strength_{side}"], both[f"sign_{side}"])
    return table[table["difference"] != ""].reset_index(drop=True)


def _signed(strength: Any, sign: Any) -> Any:
    return abs(strength) * np.where(sign < 0, -1, 1)


def _open(run: Mapping[str, bytes]) -> dict[Edge, str]:
    return {(alert.cause, alert.effect): alert.kind for alert in News.read(run).open} if NEWS in run else {}


def edge_history(runs: Iterable[Run], cause: str, effect: str) -> pd.DataFrame:
    """One row a run, oldest first: what that window's graph and the tests of change made of the edge."""
    ordered = sorted(runs, key=lambda run: run.as_of)
    if not ordered:
        raise InputError("The store holds no run. Check its path, or start with `tcdf run`.")
    table = pd.DataFrame([_night(run, cause, effect) for run in ordered])
    if table["lag"].isna().all() and table["latest"].isna().all():
        known = set(Graph.from_files(ordered[-1]).series)
        for name in sorted({cause, effect} - known):
            raise InputError(
                f"No run has that edge, and the latest has no series {name!r}.{suggestion(name, known)}"
            )
    return table.astype({"lag": "Int64", "window": float, "latest": float, "slope": float})


def _night(run: Run, cause: str, effect: str) -> dict[str, Any]:
    def last(name: str, edge: Edge) -> dict[str, Any]:
        if name not in run:
            return {}
        table = read_frame(run[name])
        rows = table[(table["cause"] == edge[0]) & (table["effect"] == edge[1])]
        return rows.iloc[-1].to_dict() if len(rows) else {}

    ends, mirror = (cause, effect), last(TABLES["links"], (effect, cause))
    is_undirected = mirror.get("role") in ("pair", "related") or (mirror.get("role"), mirror.get("lag")) == (
        "absent",
        0,
    )
    if is_undirected and not last(TABLES["links"], ends):
        ends = effect, cause
    unlisted = "related" if last(TABLES["links"], ends).get("role") in ("pair", "related") else "no edge"
    edge, point = last("edges.parquet", (cause, effect)), last(TABLES["trace"], ends)
    state, event = last(TABLES["baseline"], ends).get("state", unlisted), ""
    if NEWS in run:
        news = News.read(run)
        for topic in ("open", "reverted", "accepted", "alerts"):
            for alert in getattr(news, topic):
                if (cause, effect) in [(alert.cause, alert.effect), (alert.effect, alert.cause)][
                    : 2 - alert.directed
                ]:
                    state = alert.kind if topic == "open" else state
                    event = {"open": "" if alert.raised else "muted", "alerts": alert.sentence}.get(
                        topic, topic
                    )
        state = "untested" if {cause, effect} & news.untested.keys() else state
    point = {} if state == "untested" else point
    return {
        "as_of": run.as_of,
        "state": state,
        "lag": edge.get("lag"),
        "window": float(_signed(edge["strength"], edge["sign"])) if edge else None,
        "latest": point.get("strength"),
        "slope": point.get("slope"),
        "event": event,
    }


def other_differences(first: Run, second: Run) -> list[str]:
    """Sentences on the settings, the versions and the open alerts that two runs do not share."""
    setups = [Provenance(run.manifest.get("config", {}), run.manifest["versions"]) for run in (first, second)]
    lines = [notice.sentence for notice in setups[1].notices(setups[0])]
    for name, run, other in (("first", first, second), ("second", second, first)):
        alerts, shared = News.read(run).open if NEWS in run else (), _open(other)
        lines += [
            f"Open in the {name} only ({alert.kind}): {alert.sentence}"
            for alert in alerts
            if shared.get((alert.cause, alert.effect)) != alert.kind
        ]
    return lines
