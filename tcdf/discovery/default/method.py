"""`method="default"`, from a plan to the verdict on each pair.

screen the past, by target → settle the same step → validate and fit, by target → control false discoveries
→ train networks where a closed form has left structure over
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tcdf.discovery.default import false_discoveries, past, ranking, same_step, time_scale
from tcdf.discovery.default import thresholds as limits
from tcdf.discovery.default.known_causes import cyclic_drivers, known_causes
from tcdf.discovery.default.network_stage import Validated, with_networks
from tcdf.discovery.default.validation import Structure, Verdict, regression_of, validate
from tcdf.discovery.evidence import EDGES, PAIRS, TWIN, Findings, named, rows_table, updated
from tcdf.discovery.fanning import Fan, Stage
from tcdf.discovery.horizon import chosen_lag, lag_in_steps
from tcdf.discovery.identities import find_identities
from tcdf.discovery.plan import Plan, require_rows
from tcdf.mechanism.factors import find_factors
from tcdf.mechanism.fitting import fit_terms
from tcdf.mechanism.mechanism import Mechanism
from tcdf.mechanism.screening import squared_z
from tcdf.mechanism.signals import Signals
from tcdf.mechanism.terms import Kind, Term
from tcdf.panel import Panel
from tcdf.preprocessing.arrays import Flags
from tcdf.preprocessing.pursuit import correlations
from tcdf.preprocessing.redundancy import near_copies


@dataclass(frozen=True, eq=False)
class SearchInputs:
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
    plan = replace(plan, max_lag=max_lag, identities=tuple(find_identities(prepared, plan.knowledge)))
    if coarse := time_scale.coarser(prepared, max_lag):
        searched = _with_inputs(replace(plan, prepared=coarse, max_lag=time_scale.in_strides(max_lag)))
        return replace(plan, inputs=searched, copies=searched.copies)
    return _with_inputs(plan)


def _with_inputs(plan: Plan) -> Plan:
    prepared, panel, max_lag = plan.prepared, plan.prepared.panel, plan.max_lag
    signals = Signals.of(prepared)
    matrix = correlations(signals.innovations)
    members = {name for each in plan.identities for name in (each.effect, *each.parts)}
    repeats = near_copies(matrix, plan.names, [*sorted(members), *plan.knowledge.preferred], members)
    distinct, screened = ~plan.among({each.series for each in repeats}), plan.among(plan.knowledge.targets)
    for _ in range(2 * (not screened.all())):
        screened |= (matrix[screened] ** 2 > squared_z(0.01) / panel.rows).any(0)
    factors = find_factors(signals.innovations, signals.values, signals.seen, signals.age, max_lag, distinct)
    del matrix
    inputs = SearchInputs(
        replace(signals, factors=factors),
        ranking.Pasts.of(prepared.filled, max_lag),
        distinct,
        tuple(plan.names[each] for each in np.flatnonzero(screened)),
    )
    return replace(plan, inputs=inputs, factors=factors, copies=(*plan.copies, *repeats))


def find(plan: Plan, fan: Fan, *, networks: bool = True) -> Findings:
    if isinstance(plan.inputs, Plan):
        # The mechanisms are then fitted on the rows as they came, when the graph is assembled.
        evidence = find(plan.inputs, fan, networks=False).evidence
        time_scale.in_steps(evidence, plan)
        return Findings(evidence, {})
    screened = past.Screened.join(fan(SCREEN, plan, plan.inputs.screened))
    links, ties, twins, misfit = same_step.settle(plan, screened)
    proxies = frozenset(series for twin in twins for series in twin[:2] if misfit > limits.CLEAN)
    parents: dict[int, dict[int, same_step.SameStepLink]] = {}
    for link in links:
        parents.setdefault(link.effect, {})[link.cause] = link
    validated = Validated.join(
        fan(VALIDATE, Structure(plan, screened.terms, parents, ties, proxies), plan.targets)
    )
    found = validated.findings

    reversed_links = rows_table([*map(_reversed, [*links, *twins]), *(_twin(plan, twin) for twin in twins)])
    # What speaks for a link speaks for its reverse too, as far as the direction is in doubt.
    tested = found.evidence.set_index(["effect", "cause"])
    doubt = tested["score"] * (1 / tested["direction"].clip(lower=0.5) - 1)
    reversed_links["score"] = doubt.reindex(
        pd.MultiIndex.from_frame(reversed_links[["cause", "effect"]])
    ).to_numpy(np.float32)
    evidence = updated(screened.evidence, updated(reversed_links, found.evidence))
    if len(plan.targets) < len(plan.inputs.screened):
        evidence = evidence[plan.among(plan.knowledge.targets)[evidence["effect"]]].reset_index(drop=True)
    evidence = named(evidence, plan.names)
    false_discoveries.control(
        evidence, len(plan.targets), len(plan.names), plan.settings.false_discovery_rate
    )
    found = with_networks(plan, fan, evidence, validated) if networks else Findings(evidence, {})
    ranking.finish(found.evidence)
    return found


def _reversed(link: same_step.SameStepLink) -> Verdict:
    ends = {"cause": link.effect, "effect": link.cause, "stage": "direction"}
    return ends | {"measured": 1 - link.direction, "needed": limits.SURE, "direction": 1 - link.direction}


def _twin(plan: Plan, link: same_step.SameStepLink) -> Verdict:
    cause, effect = plan.inputs.signals.innovations[[link.cause, link.effect]]
    measures = {
        "lag": 0,
        "strength": abs(cause @ effect) / len(cause),
        "p_value": 0,
        "direction": link.direction,
    }
    return {"cause": link.cause, "effect": link.effect, "stage": TWIN, **measures}


def _validate(structure: Structure, names: Sequence[str], device: str) -> Validated:
    found = {name: _target(structure, structure.plan.prepared.place(name)) for name in names}
    verdicts = [verdict for own, _ in found.values() for verdict in own]
    mechanisms = {name: mechanism for name, (_, mechanism) in found.items()}
    return Validated.of(structure.plan, Findings(rows_table(verdicts), mechanisms))


def _target(structure: Structure, target: int) -> tuple[list[Verdict], Mechanism]:
    plan = structure.plan
    if known := known_causes(plan, target):
        return known
    regression = regression_of(structure, target)
    verdicts = validate(structure, regression)
    cyclic = {each["cause"]: each for each in cyclic_drivers(plan, target)}
    verdicts = [each for each in verdicts if each["cause"] not in cyclic] + list(cyclic.values())
    # The bar that control will set, if the graph has about as many edges as series. Else the fit is repeated.
    bar = plan.settings.false_discovery_rate / len(plan.names)
    causes = {target} | {
        each["cause"]
        for each in verdicts
        if each["stage"] == "required" or (each["stage"] in (*EDGES, *PAIRS) and each["p_value"] <= bar)
    }
    terms = [term for term in regression.terms if causes.issuperset(term.causes)]
    terms += [Term(Kind.LINE, driver, each["lag"]) for driver, each in cyclic.items()]
    return verdicts, fit_terms(plan.prepared, plan.names[target], terms, plan.factors, scale=regression.scale)


SCREEN = Stage(
    "Screen", past.screen, past.Screened, True, past.batch_size, progress=(0, 0.5), interpreted=True
)
VALIDATE = Stage("Validate", _validate, Validated, progress=(0.5, 1), interpreted=True)
