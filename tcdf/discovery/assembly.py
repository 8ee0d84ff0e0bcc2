"""From a method's findings to the graph. Its edges take their figures from the mechanisms."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tcdf.discovery.evidence import EDGES, PAIRS, TWIN, Findings
from tcdf.discovery.graph import Graph
from tcdf.discovery.identities import Identity
from tcdf.discovery.plan import Plan
from tcdf.mechanism.fitting import fit_mechanism
from tcdf.mechanism.mechanism import Effect, Mechanism
from tcdf.mechanism.stored import Mechanisms
from tcdf.preprocessing.redundancy import Copy

_EDGE_COLUMNS = [
    "cause",
    "effect",
    "lag",
    "lag_time",
    "sign",
    "strength",
    "p_value",
    "direction",
    "stability",
]


def assemble(plan: Plan, findings: Findings) -> Graph:
    """The findings' evidence has names, and every verdict is final."""
    evidence = findings.evidence
    links = evidence[evidence["stage"].isin([*EDGES, *PAIRS])]
    links = links.astype(dict.fromkeys(["cause", "effect", "stage"], "str"))
    links = links.astype(dict.fromkeys(links.select_dtypes("float32"), "float64"))
    mechanisms = _mechanisms(plan, findings.mechanisms, links)

    effects = [
        mechanisms[link.effect].effects.get(link.cause, Effect(link.lag, 0, 0, np.nan, np.nan, np.nan))
        for link in links.itertuples()
    ]
    measured = pd.DataFrame(effects, links.index, list(Effect._fields), dtype=float)
    # A mechanism weighs the rows in its own way, and may leave nothing of a link that barely passed.
    needed = plan.settings.min_strength / 2 * (plan.settings.method == "default")
    tested = links["stage"].isin(["edge", *PAIRS]) & (links["cause"] != links["effect"])
    if (faint := measured["strength"][tested & (measured["strength"] < needed)]).size:
        evidence.loc[faint.index, ["stage", "needed"]] = "strength", np.float32(needed)
        evidence.loc[faint.index, "measured"] = faint.astype(np.float32)
        return assemble(plan, Findings(evidence, mechanisms))
    # The paper's method reads these from its networks.
    kept = ["lag", "sign", "strength"] * (plan.settings.method == "paper")
    links = links.assign(**measured.drop(columns=kept))
    for name in ("lag", "sign", "strength"):
        evidence.loc[links.index, name] = links[name].astype(evidence[name].dtype)

    edges = links[links["stage"].isin(EDGES)].astype({"lag": "int64", "sign": "int64"}).reset_index(drop=True)
    edges["lag_time"] = edges["lag"] * pd.Series(plan.step, edges.index, "timedelta64[ns]")
    edges["required"] = edges["stage"] == "required"
    identities = [each._asdict() | {"parts": list(each.parts)} for each in plan.identities]
    return Graph(
        edges[[*_EDGE_COLUMNS, "required", "slope", "slope_low", "slope_high"]],
        _pairs(plan, evidence[evidence["stage"].isin([*PAIRS, TWIN])], edges),
        evidence,
        plan.series,
        plan.set_aside,
        plan.settings.method,
        plan.max_lag,
        plan.step,
        Mechanisms(mechanisms, plan.prepared.transform, plan.factors),
        pd.DataFrame(identities, columns=list(Identity._fields)),
        pd.DataFrame(sorted(plan.copies), columns=list(Copy._fields)),
        dict(plan.settings.events),
    )


def _mechanisms(plan: Plan, fitted: dict[str, Mechanism], links: pd.DataFrame) -> dict[str, Mechanism]:
    """Each target's mechanism, fitted again where the whole graph's verdicts changed its causes."""
    causes: dict[str, dict[str, int]] = {target: {} for target in plan.targets}
    undirected: dict[str, set[str]] = {target: set() for target in plan.targets}
    for link in links[links["cause"] != links["effect"]].itertuples():
        causes[link.effect][link.cause] = int(link.lag)
        if link.stage in PAIRS:
            undirected[link.effect].add(link.cause)
    found = {}
    for target in plan.targets:
        mechanism = fitted.get(target)
        if mechanism is None or set(mechanism.causes) != set(causes[target]):
            mechanism = fit_mechanism(plan.prepared, target, causes[target], plan.max_lag, plan.factors)
        found[target] = replace(mechanism, factors=plan.factors, undirected=frozenset(undirected[target]))
    return found


def _pairs(plan: Plan, links: pd.DataFrame, edges: pd.DataFrame) -> pd.DataFrame:
    joined = {frozenset(ends) for ends in zip(edges["cause"], edges["effect"], strict=True)}
    rows = {frozenset(each[:2]): ("copy", abs(each.correlation), 0.0) for each in plan.copies}
    for link in links.sort_values("strength", ascending=False, kind="stable").itertuples():
        rows.setdefault(
            frozenset((link.cause, link.effect)),
            (link.stage.replace(TWIN, "undirected"), link.strength, link.p_value),
        )
    listed = sorted((*sorted(ends), *row) for ends, row in rows.items() if ends not in joined)
    kinds = {"first": "str", "second": "str", "kind": "str", "strength": float, "p_value": float}
    return pd.DataFrame(listed, columns=list(kinds)).astype(kinds)
