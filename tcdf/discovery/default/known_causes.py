"""Targets whose causes need no search: the effect of an identity, and a near-copy.

And causes that no search of anomalies could find: declared drivers that are all cycle.
"""

import numpy as np

from tcdf.discovery.default import thresholds as limits
from tcdf.discovery.default.validation import Verdict
from tcdf.discovery.plan import Plan
from tcdf.mechanism.fitting import fit_mechanism, fit_terms
from tcdf.mechanism.mechanism import Mechanism
from tcdf.mechanism.terms import Kind, Term, lagged
from tcdf.preprocessing.arrays import unit


def known_causes(plan: Plan, target: int) -> tuple[list[Verdict], Mechanism] | None:
    name, place = plan.names[target], plan.prepared.place
    identity, original = plan.identity_of.get(name), plan.original_of.get(name)
    if identity:
        parts, direction = identity.parts, identity.direction
    elif original:
        parts, direction = (original,), 0.5
    else:
        return None
    required = plan.knowledge.required_of(name) & set(plan.names) - {name}
    causes = dict.fromkeys(sorted(required), 1) | dict.fromkeys(parts, 0)
    if len(causes) > len(parts) or (identity and identity.kind == "formula"):
        mechanism = fit_mechanism(plan.prepared, name, causes, plan.max_lag)
    else:
        mechanism = fit_terms(plan.prepared, name, [Term(Kind.LINE, place(part), 0) for part in parts])
    stage = "identity" if direction >= limits.SURE else "undirected"
    sure = {"effect": target, "stage": stage, "direction": direction, "p_value": 0, "stability": 1}
    verdicts = [
        sure
        | {"cause": place(cause), "lag": lag, "score": direction * plan.prepared.panel.rows}
        | ({"stage": "required", "direction": 1} if cause in required else {})
        | ({} if cause in parts else {"p_value": float("nan"), "stability": float("nan"), "score": 0})
        for cause, lag in causes.items()
    ]
    return verdicts, mechanism


def cyclic_drivers(plan: Plan, target: int) -> list[Verdict]:
    """Those that, at some lag, have the very shape of the target's cycles."""
    prepared, age, verdicts = plan.prepared, plan.prepared.panel.age, []
    drivers = np.flatnonzero(plan.among(plan.knowledge.drivers) & (prepared.transform.limit == 0))
    for driver in drivers.tolist():
        level = prepared.level[target] / prepared.transform.spread[target]
        shifted = unit(
            np.array([lagged(prepared.level[driver], lag, age) for lag in range(plan.max_lag + 1)])
        )
        ties = np.abs(shifted @ unit(level)) / len(age)
        strength = ties.max() * np.sqrt(level.var() / (1 + level.var()))
        clear = ties.max() > limits.SAME_SHAPE and strength > limits.STRONG
        if clear and plan.knowledge.allows(plan.names[driver], plan.names[target]):
            found = {"lag": int(ties.argmax()), "strength": strength, "score": strength**2 * len(age)}
            verdicts.append(
                {"cause": driver, "effect": target, "stage": "edge", "direction": 1, "p_value": 0} | found
            )
    return verdicts
