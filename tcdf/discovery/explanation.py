"""Why an edge is in a graph, or why it is not."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import pandas as pd

from tcdf.discovery.evidence import EDGES, PAIRS, TWIN
from tcdf.errors import InputError, suggestion

if TYPE_CHECKING:
    from tcdf.discovery.graph import Graph

Verdict = Literal["edge", "no edge", "listed apart", "could not be tested", "not tested"]

_MEASURED = "lag {lag:.0f}, strength {strength:.2f}, p = {p_value:.2g}"
_PAPER_PIVM = "permuting it leaves {measured:.0%} of training's gain, and at most {needed:.0%} is allowed"
_REASONS: dict[str, tuple[Verdict, str]] = {
    "edge": ("edge", f"It passed every stage: {_MEASURED}."),
    "required": ("edge", f"The settings require it. Measured: {_MEASURED}."),
    "identity": ("edge", "The effect is an exact sum, product or formula of this series and others."),
    "near copy": ("not tested", "One of them is a near-copy, and its original stands for it. See `groups`."),
    "untested": (
        "could not be tested",
        "The two have {measured:.0f} rows in common, and {needed:.0f} are needed.",
    ),
    "forbidden": ("not tested", "The settings forbid it."),
    "screen": (
        "no edge",
        "Dropped at the screen: given the effect's past and its other causes, the evidence is "
        "{measured:.1f} standard errors, and {needed:.1f} are needed.",
    ),
    "indirect": (
        "no edge",
        "Dropped at the screen: what it tells comes through the other causes of the effect.",
    ),
    "attention": (
        "no edge",
        "Dropped at attention: its score is {measured:.3g}, and {needed:.3g} is needed.",
    ),
    "pivm": (
        "no edge",
        "Dropped at the permutation test: p = {measured:.2g}, and at most {needed:.2g} is needed.",
    ),
    "strength": (
        "no edge",
        "Dropped as too weak: its strength is {measured:.3f}, and {needed:.3f} is needed.",
    ),
    "marginal": (
        "no edge",
        "Dropped at the marginal test: it helps mostly by correcting other causes. Alone it keeps "
        "{measured:.2f} of its effect, and {needed:.2f} is needed.",
    ),
    "lag": ("no edge", "Dropped as too late: it acts at lag {measured:.0f}, and max_lag is {needed:.0f}."),
    "direction": (
        "no edge",
        "Dropped on direction: they move together within a step, and the reverse is likelier. "
        "This way has a confidence of {measured:.0%}, and {needed:.0%} is needed.",
    ),
    "undirected": (
        "listed apart",
        f"They are related, but the arrow has a confidence of only {{direction:.0%}}: {_MEASURED}.",
    ),
    "confounded": ("listed apart", f"They seem to share a hidden cause: {_MEASURED}."),
    TWIN: (
        "listed apart",
        "They move almost as one, at {strength:.2f}, and nothing tells which is the cause.",
    ),
    "paper edge": ("edge", f"Attention chose it, at {{attention:.2f}}, and {_PAPER_PIVM}: {_MEASURED}."),
    "paper pivm": ("no edge", f"Dropped at the permutation test: {_PAPER_PIVM}."),
}


@dataclass(frozen=True, repr=False)
class Explanation:
    cause: str
    effect: str
    verdict: Verdict
    stage: str
    reason: str
    measured: float | None = None
    needed: float | None = None

    def __repr__(self) -> str:
        return f"{self.cause} -> {self.effect}: {self.verdict}. {self.reason}"


def explain(graph: "Graph", cause: str, effect: str) -> Explanation:
    for name in (cause, effect):
        if name not in graph.series:
            raise InputError(f"The graph has no series {name!r}.{suggestion(str(name), graph.series)}")
    for name in (cause, effect):
        if name in graph.set_aside:
            reason = f"{name} was set aside: {graph.set_aside[name]}"
            return Explanation(cause, effect, "could not be tested", "set aside", reason.rstrip(".") + ".")
    of_effect = graph.evidence[graph.evidence["effect"] == effect]
    if of_effect.empty:
        return Explanation(
            cause, effect, "not tested", "targets", f"{effect} is a driver, or not among the targets."
        )
    found = of_effect[of_effect["cause"] == cause]
    if found.empty:
        reason = f"It is not among the effect's {len(of_effect)} likeliest causes, and only those are kept."
        return Explanation(cause, effect, "no edge", "screen", reason)
    row = found.iloc[0].to_dict()
    back = graph.evidence[(graph.evidence["effect"] == cause) & (graph.evidence["cause"] == effect)]
    # A pair is tested the likelier way only, and that stands for both.
    if row["stage"] not in EDGES and back["stage"].isin([*PAIRS, TWIN]).any() and row["stage"] not in PAIRS:
        row = back.iloc[0].to_dict()
    verdict, reason = _REASONS.get(f"{graph.method} {row['stage']}") or _REASONS[row["stage"]]
    margin = (None if pd.isna(row[name]) else float(row[name]) for name in ("measured", "needed"))
    reason = reason.format(**row)
    if graph.mechanisms and cause in (mixed := graph.mechanisms[effect].mixed):
        reason += f" A network holds its effect, and reads {', '.join(mixed)}."
    return Explanation(cause, effect, verdict, row["stage"], reason, *margin)
