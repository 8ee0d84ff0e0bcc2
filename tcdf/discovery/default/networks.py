"""The last stage, by target: networks where structure is left over, and held-out PIVM on those that win."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tcdf.discovery.default.permutation import Rotation, rotate
from tcdf.discovery.default.validation import Verdict
from tcdf.discovery.evidence import Findings, rows_table
from tcdf.discovery.plan import Plan
from tcdf.mechanism import network_thresholds as limits
from tcdf.mechanism.fitting import fit_terms
from tcdf.mechanism.idle_causes import Channel
from tcdf.mechanism.least_squares import weighted
from tcdf.mechanism.leftover import worth
from tcdf.mechanism.mechanism import Mechanism
from tcdf.mechanism.network_fitting import TrainingSet, train_networks, with_network
from tcdf.mechanism.network_term import MixingNetwork
from tcdf.mechanism.terms import Kind, Term
from tcdf.preprocessing.arrays import Array


class Suspect(NamedTuple):
    """A target whose closed form has left structure over. Series are places among the plan's names."""

    terms: tuple[Term, ...]
    """Of the closed form, with the causes that the graph has given it."""
    channels: tuple[Channel, ...]

    def without(self, causes: set[int]) -> "Suspect":
        """The other factor of a product that goes stays as a line."""
        lost = [term for term in self.terms if not causes.isdisjoint(term.causes)]
        lines = {Term(Kind.LINE, other, term.lag) for term in lost for other in set(term.causes) - causes}
        terms = tuple(sorted({*self.terms, *lines} - {*lost}))
        return Suspect(terms, tuple(each for each in self.channels if each.source not in causes))

    @property
    def known(self) -> set[int]:
        return {cause for term in self.terms for cause in term.causes}


@dataclass(frozen=True, eq=False)
class Suspects:
    plan: Plan
    by_target: Mapping[str, Suspect]


def fit_networks(job: Suspects, names: Sequence[str], device: str) -> Findings:
    """For each target whose network wins: its mechanism, and verdicts on the causes that it adds or drops.

    A network that reads a cause which fails is trained again without it.
    """
    plan, suspects = job.plan, {name: job.by_target[name] for name in names}
    dropped: dict[str, list[Verdict]] = {name: [] for name in names}
    verdicts: list[Verdict] = []
    mechanisms: dict[str, Mechanism] = {}
    while suspects:
        sets = [_training_set(plan, name, suspect) for name, suspect in suspects.items()]
        networks, again = train_networks(sets, plan.settings.seed, device), {}
        for (name, suspect), rows, network in zip(suspects.items(), sets, networks, strict=True):
            judged = _judged(plan, suspect, rows, network)
            if failed := [each for each in judged or () if each["stage"] != "edge"]:
                dropped[name] += [each for each in failed if each["cause"] in suspect.known]
                rest = suspect.without({each["cause"] for each in failed})
                if rest.channels:
                    again[name] = rest
            elif judged is not None:
                verdicts += [*dropped[name], *(each for each in judged if each["cause"] not in suspect.known)]
                mechanisms[name] = with_network(rows, network, plan.prepared)
        suspects = again
    return Findings(rows_table(verdicts), mechanisms)


def _training_set(plan: Plan, name: str, suspect: Suspect) -> TrainingSet:
    terms = {*suspect.terms, *(Term(Kind.LINE, *each) for each in suspect.channels)}
    return TrainingSet.of(
        fit_terms(plan.prepared, name, terms, plan.factors), plan.prepared, suspect.channels
    )


def _judged(plan: Plan, suspect: Suspect, rows: TrainingSet, network: MixingNetwork) -> list[Verdict] | None:
    """A verdict on each cause but the required ones, or None if the network does not win."""
    mechanism, held, output = rows.mechanism, rows.held_out, network.output(rows.windows)
    before, after = (np.sum(rows.left(each)[held] ** 2) for each in (0.0, output))
    finds_a_cause = any(each.source not in suspect.known for each in suspect.channels)
    if after >= before * (1 - limits.WIN * worth(finds_a_cause)):
        return None
    target, required = plan.prepared.place(mechanism.target), plan.knowledge.required_of(mechanism.target)
    # The bar that control of false discoveries sets in a graph with about as many edges as series.
    bar, weakest = plan.settings.false_discovery_rate / len(plan.names), plan.settings.min_strength
    verdicts = []
    for cause, name in enumerate(mechanism.causes, 1):
        if name in required:
            continue
        place, lags = plan.prepared.place(name), rows.lags[rows.sources == cause]
        outcome = _pivm(rows, network, output, cause, place in suspect.known, plan.max_lag)
        stage, margin = "edge", (outcome.strength, weakest)
        if outcome.strength < weakest:
            stage = "strength"
        elif outcome.p_value > bar:
            stage, margin = "pivm", (outcome.p_value, bar)
        verdicts.append(
            {"cause": place, "effect": target, "stage": stage, "measured": margin[0], "needed": margin[1]}
            | {"lag": lags[0] if len(lags) else mechanism.effects[name].lag, "strength": outcome.strength}
            | {"p_value": outcome.p_value, "stability": outcome.stability, "direction": 1.0}
            | {"score": outcome.z**2 * (stage == "edge")}
        )
    return verdicts


def _pivm(
    rows: TrainingSet, network: MixingNetwork, output: Array, cause: int, known: bool, max_lag: int
) -> Rotation:
    """Test what the prediction loses when the cause is permuted, given what it keeps.

    A new cause must earn its place in the network, on the held-out rows. A known one also has its terms.
    """
    channels = rows.sources == cause
    own = np.array([known and cause in term.causes for term in rows.mechanism.terms] + [False])
    kept = np.zeros(len(output))
    for turn in range(1, limits.PERMUTATIONS + 1):
        rotated = np.roll(rows.windows, turn * len(output) // (limits.PERMUTATIONS + 1), 2)
        kept += network.output(np.where(channels[:, None, None], rotated, rows.windows)) / limits.PERMUTATIONS
    lost = output - kept + (rows.solver @ (rows.target - output))[own] @ rows.columns[own]
    # A cause that only the closed form reads has a few coefficients, and every row can judge it.
    tested = rows.held_out if channels.any() else slice(None)
    table = weighted(
        np.vstack([rows.target, lost, kept, rows.columns[:-1][~own[:-1]]])[:, tested], rows.scale[tested]
    )
    return rotate(table[0], table[1], table[2:], max_lag)
