"""Targets whose causes need no search: the effect of an identity, and a near-copy."""

from tcdf.discovery.default import thresholds as limits
from tcdf.discovery.default.validation import Verdict
from tcdf.discovery.plan import Plan
from tcdf.mechanism.fitting import fit_mechanism, fit_terms
from tcdf.mechanism.mechanism import Mechanism
from tcdf.mechanism.terms import Kind, Term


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
