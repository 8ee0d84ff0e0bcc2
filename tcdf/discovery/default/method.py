"""`method="default"`, from a plan to the verdict on each pair.

screen the past, by target → settle the same step → validate and fit, by target → control false discoveries
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tcdf.discovery.default import false_discoveries, past, ranking, same_step
from tcdf.discovery.default import thresholds as limits
from tcdf.discovery.default.known_causes import known_causes
from tcdf.discovery.default.validation import Structure, Verdict, regression_of, validate
from tcdf.discovery.evidence import EDGES, PAIRS, Findings, named, rows_table, updated
from tcdf.discovery.fanning import Fan, Stage
from tcdf.discovery.horizon import chosen_lag, lag_in_steps
from tcdf.discovery.identities import find_identities
from tcdf.discovery.plan import Plan, require_rows
from tcdf.mechanism.factors import find_factors
from tcdf.mechanism.fitting import fit_terms
from tcdf.mechanism.mechanism import Mechanism
from tcdf.mechanism.screening import squared_z
from tcdf.mechanism.signals import Signals
from tcdf.panel import Panel
from tcdf.preprocessing.arrays import Flags
from tcdf.preprocessing.pursuit import correlations
from tcdf.preprocessing.redundancy import near_copies


@dataclass(frozen=True, eq=False)
class Inputs:
    signals: Signals
    pasts: ranking.Pasts
    distinct: Flags
    """(series,): all but the near-copies, for which their originals stand."""
    screened: tuple[str, ...]
    """The targets, and the series that move with one of them within a step."""


def prepare(plan: Plan, panel: Panel) -> Plan:
    prepared, settings = plan.prepared, plan.settings
    max_lag = lag_in_steps(settings.max_lag, panel.step) if settings.max_lag else chosen_lag(prepared)
    require_rows(panel, max_lag)
    signals = Signals.of(prepared)
    matrix = correlations(signals.innovations)
    repeats = near_copies(matrix, plan.names, plan.knowledge.preferred)
    distinct, screened = ~plan.among({each.series for each in repeats}), plan.among(plan.knowledge.targets)
    for _ in range(2 * (not screened.all())):
        screened |= (matrix[screened] ** 2 > squared_z(0.01) / panel.rows).any(0)
    factors = find_factors(signals.innovations, signals.values, signals.seen, signals.age, max_lag, distinct)
    del matrix
    inputs = Inputs(
        replace(signals, factors=factors),
        ranking.Pasts.of(prepared.filled, max_lag),
        distinct,
        tuple(plan.names[each] for each in np.flatnonzero(screened)),
    )
    identities = tuple(find_identities(prepared, distinct, plan.knowledge))
    return replace(
        plan,
        max_lag=max_lag,
        inputs=inputs,
        factors=factors,
        copies=(*plan.copies, *repeats),
        identities=identities,
    )


def find(plan: Plan, fan: Fan) -> Findings:
    screened = past.Screened.join(fan(SCREEN, plan, plan.inputs.screened))
    links, ties = same_step.settle(plan, screened)
    parents: dict[int, dict[int, same_step.Link]] = {}
    for link in links:
        parents.setdefault(link.effect, {})[link.cause] = link
    found = Findings.join(fan(VALIDATE, Structure(plan, screened.terms, parents, ties), plan.targets))

    reversed_links = rows_table([_reversed(link) for link in links])
    evidence = updated(updated(screened.evidence, reversed_links), found.evidence)
    if len(plan.targets) < len(plan.inputs.screened):
        evidence = evidence[plan.among(plan.knowledge.targets)[evidence["effect"]]].reset_index(drop=True)
    evidence = named(evidence, plan.names)
    false_discoveries.control(
        evidence, len(plan.targets), len(plan.names), plan.settings.false_discovery_rate
    )
    ranking.finish(evidence, plan.inputs.pasts)
    return Findings(evidence, found.mechanisms)


def _reversed(link: same_step.Link) -> Verdict:
    ends = {"cause": link.effect, "effect": link.cause, "stage": "direction"}
    return ends | {"measured": 1 - link.direction, "needed": limits.SURE, "direction": 1 - link.direction}


def _validate(structure: Structure, names: Sequence[str], device: str) -> Findings:
    found = {name: _target(structure, structure.plan.prepared.place(name)) for name in names}
    verdicts = [verdict for own, _ in found.values() for verdict in own]
    return Findings(rows_table(verdicts), {name: mechanism for name, (_, mechanism) in found.items()})


def _target(structure: Structure, target: int) -> tuple[list[Verdict], Mechanism]:
    plan = structure.plan
    if known := known_causes(plan, target):
        return known
    regression = regression_of(structure, target)
    verdicts = validate(structure, regression)
    # The bar that control will set, if the graph has about as many edges as series. Else the fit is repeated.
    bar = plan.settings.false_discovery_rate / len(plan.names)
    causes = {target} | {
        each["cause"]
        for each in verdicts
        if each["stage"] == "required" or (each["stage"] in (*EDGES, *PAIRS) and each["p_value"] <= bar)
    }
    terms = [term for term in regression.terms if causes.issuperset(term.causes)]
    return verdicts, fit_terms(plan.prepared, plan.names[target], terms, plan.factors)


SCREEN = Stage("Screen", past.screen, past.Screened, largest=past.batch_size, progress=(0, 0.5))
VALIDATE = Stage("Validate", _validate, Findings, progress=(0.5, 1))
