"""The networks' place in the default method: which targets get one, and what their verdicts change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tcdf.discovery.default import thresholds as limits
from tcdf.discovery.default.networks import Suspect, Suspects, fit_networks
from tcdf.discovery.evidence import EDGES, PAIRS, STAGES, Findings, named, updated
from tcdf.discovery.fanning import Fan, Stage
from tcdf.discovery.plan import Plan
from tcdf.mechanism.idle_causes import Channel
from tcdf.mechanism.leftover import find_leftovers
from tcdf.mechanism.mechanism import Mechanism
from tcdf.mechanism.terms import Kind, Term
from tcdf.parquet import read_frame

# A network and its gradients take about 5 MB on the most rows, so this many take a gigabyte.
NETWORKS_AT_ONCE = 200
TRAIN = Stage(
    "Networks", fit_networks, Findings, on_card=True, largest=lambda *_: NETWORKS_AT_ONCE, progress=(1, 1)
)
_CHANNELS = "channels.parquet"


@dataclass(frozen=True, eq=False)
class Validated:
    """The closed forms' findings, and the channels of each target that has structure left over."""

    findings: Findings
    channels: dict[str, tuple[Channel, ...]]

    @classmethod
    def of(cls, plan: Plan, findings: Findings) -> Self:
        exact = {*plan.identity_of, *plan.original_of}
        names = [name for name in findings.mechanisms if name not in exact]
        allowed = [plan.knowledge.allowed_of(name, plan.names) & plan.inputs.distinct for name in names]
        mechanisms = [findings.mechanisms[name] for name in names]
        return cls(
            findings, find_leftovers(mechanisms, plan.prepared, plan.inputs.signals, allowed, plan.max_lag)
        )

    def files(self) -> dict[str, bytes]:
        rows = [(name, *each) for name, own in self.channels.items() for each in own]
        table = pd.DataFrame(rows, columns=["target", *Channel._fields])
        return self.findings.files() | {_CHANNELS: table.to_parquet(index=False)}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        channels: dict[str, tuple[Channel, ...]] = {}
        for name, source, lag in read_frame(files[_CHANNELS]).itertuples(index=False):
            channels[name] = (*channels.get(name, ()), Channel(source, lag))
        return cls(Findings.from_files(files), channels)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        channels = {name: own for part in parts for name, own in part.channels.items()}
        return cls(Findings.join([part.findings for part in parts]), channels)


def with_networks(plan: Plan, fan: Fan, evidence: pd.DataFrame, validated: Validated) -> Findings:
    """`evidence` has names, and the closed forms' final verdicts."""
    mechanisms = validated.findings.mechanisms
    links = evidence[evidence["stage"].isin([*EDGES, *PAIRS])]
    lags: dict[str, dict[str, int]] = {name: {} for name in plan.names}
    for link in links.itertuples():
        lags[link.effect][link.cause] = int(link.lag)
    suspects = {name: _suspect(plan, mechanisms[name], own, lags) for name, own in validated.channels.items()}
    suspects = {name: each for name, each in sorted(suspects.items()) if each.channels}
    if not suspects:
        return Findings(evidence, mechanisms)
    found = Findings.join(fan(TRAIN, Suspects(plan, suspects), list(suspects)))
    arrows = {(link.cause, link.effect): link.direction for link in links.itertuples()}
    sureness = {
        name: min(arrows.get((plan.names[source], name), 1) for source, _ in each.channels)
        for name, each in suspects.items()
    }
    found = _settled(plan, found, sureness)
    if len(found.evidence):
        numbered = evidence.assign(**{end: evidence[end].cat.codes for end in ("cause", "effect", "stage")})
        evidence = named(updated(numbered, found.evidence), plan.names)
    return Findings(evidence, mechanisms | found.mechanisms)


def _suspect(
    plan: Plan, mechanism: Mechanism, channels: Sequence[Channel], lags: Mapping[str, Mapping[str, int]]
) -> Suspect:
    """With exactly the causes that the graph gave it, and no new channel that it moves within a step."""
    name, place = mechanism.target, plan.prepared.place
    places = [place(each) for each in mechanism.inputs]
    added = [
        Term(Kind.LINE, place(cause), lag)
        for cause, lag in lags[name].items()
        if cause not in mechanism.inputs
    ]
    suspect = Suspect((*(term.renumbered(places) for term in mechanism.terms), *added), tuple(channels))
    moved = {
        each.source for each in channels if not each.lag and lags[plan.names[each.source]].get(name) == 0
    }
    lost = {place(cause) for cause in mechanism.causes if cause not in lags[name]}
    return suspect.without(lost)._replace(
        channels=tuple(each for each in channels if each.source not in moved)
    )


def _settled(plan: Plan, found: Findings, sureness: Mapping[str, float]) -> Findings:
    """Make a target's new edges as sure as its network's least sure arrow. `sureness` has the old arrows'.

    If one of those points the wrong way, the series that gates it is no cause either. And within a step
    a product predicts each of its factors too: of two such networks, the stronger stands.
    """
    evidence = found.evidence.sort_values(["effect", "cause"], ignore_index=True)
    added = evidence[evidence["stage"] == STAGES.index("edge")]
    at_once = {(row.cause, row.effect): row.strength for row in added.itertuples() if not row.lag}
    beaten, directions = set(), {plan.prepared.place(name): sure for name, sure in sureness.items()}
    for row in added.itertuples():
        cause, effect = plan.names[row.cause], plan.names[row.effect]
        untried = cause not in plan.knowledge.targets and plan.knowledge.allows(effect, cause)
        rival = 0 if row.lag else row.strength if untried else at_once.get((row.effect, row.cause), 0)
        # A rival with half the explained variance leaves a confidence of 0.8.
        directions[row.effect] = min(row.strength**4 / (row.strength**4 + rival**4), directions[row.effect])
        if rival > row.strength:
            beaten.add(row.effect)
    direction = added["effect"].map(directions).astype(np.float32)
    evidence.loc[added.index, "direction"] = direction
    evidence.loc[added.index[direction < limits.SURE], "stage"] = STAGES.index("undirected")
    mechanisms = {
        name: each for name, each in found.mechanisms.items() if plan.prepared.place(name) not in beaten
    }
    return Findings(evidence[~evidence["effect"].isin(beaten)], mechanisms)
