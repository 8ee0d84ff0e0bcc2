"""`method="default"`: TCDF with its weaknesses repaired, from a panel to evidence on each pair.

prepare → screen the past → find and orient same-step neighbours → train → attention and PIVM → control
"""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tcdf.discovery.default import channels, false_discoveries, ranking, same_step
from tcdf.discovery.default.orientation import Orientation, orient
from tcdf.discovery.default.validation import edge_claims, pair_claims, validate
from tcdf.discovery.evidence import Evidence, blank, passed, record
from tcdf.discovery.horizon import chosen_lag, lag_in_steps
from tcdf.discovery.plan import Plan, require_rows
from tcdf.discovery.settings import DiscoverySettings
from tcdf.mechanism import factors, screening
from tcdf.mechanism.moves import curves
from tcdf.mechanism.screening import Regression
from tcdf.mechanism.signals import Signals
from tcdf.mechanism.terms import Kind, Term
from tcdf.panel import Panel
from tcdf.preprocessing.transform import Prepared

# Two series with fewer rows in common cannot be tested.
FEWEST_SHARED_ROWS = 16
# The screen holds a shifted copy of each residual for each lag: at most this many values at once.
_SCREEN_VALUES = 2**24


@dataclass(frozen=True, eq=False)
class Inputs:
    signals: Signals
    pasts: ranking.Pasts
    models: dict[int, Regression] = field(default_factory=dict)
    """Models screened so far in this process. A target's neighbours need them too."""
    orientations: dict[tuple[int, int], Orientation] = field(default_factory=dict)


def prepare(panel: Panel, prepared: Prepared, settings: DiscoverySettings) -> tuple[int, Inputs]:
    max_lag = lag_in_steps(settings.max_lag, panel.step) if settings.max_lag else chosen_lag(prepared)
    require_rows(panel, max_lag)
    signals = Signals.of(prepared)
    found = factors.find(signals.innovations, signals.values, signals.seen, signals.age, max_lag)
    return max_lag, Inputs(replace(signals, factors=found), ranking.Pasts.of(prepared.filled, max_lag))


def factors_of(plan: Plan) -> factors.Factors:
    return plan.inputs.signals.factors


def batch_size(plan: Plan, device: str) -> int:
    return 16


def fit(plan: Plan, targets: Sequence[int], device: str) -> list[Evidence]:
    signals = plan.inputs.signals
    testable = [target for target in targets if signals.seen[target].sum() >= 2 * FEWEST_SHARED_ROWS]
    models = _models(plan, testable)
    _models(plan, (source for model in models for source in same_step.suspects(model)))
    links = [_links(plan, model) for model in models]
    found = {model.target: _screened(plan, model, link) for model, link in zip(models, links, strict=True)}

    causes = [[source for source, tie in link.items() if tie.told] for link in links]
    for model, link, trained in zip(models, links, _trained(plan, models, causes, device), strict=True):
        evidence = found[model.target]
        validate(evidence, plan, model, trained, edge_claims(model, link, trained))
        record(evidence, _required(plan, model), "required")
    _validate_pairs(plan, dict(zip(models, links, strict=True)), found, device)
    return [found.get(target) or _untested(plan, target, 2 * FEWEST_SHARED_ROWS) for target in targets]


def _validate_pairs(
    plan: Plan, links: dict[Regression, dict[int, Orientation]], found: dict[int, Evidence], device: str
) -> None:
    """A neighbour that may be an effect gets networks apart: given it, true causes could look idle."""
    inputs, unsettled = {}, {}
    for model, link in links.items():
        possible = {source: tie for source, tie in link.items() if not tie.reversed().told}
        evidence = found[model.target]
        if ties := {
            source: tie for source, tie in possible.items() if not (tie.told or passed(evidence, source))
        }:
            inputs[model], unsettled[model] = possible, ties
    for model, trained in zip(inputs, _trained(plan, inputs, inputs.values(), device), strict=True):
        validate(found[model.target], plan, model, trained, pair_claims(unsettled[model], trained))


def decide(plan: Plan, evidence: pd.DataFrame) -> None:
    """Settle what needs every target's evidence."""
    false_discoveries.control(
        evidence, len(plan.targets), len(plan.names), plan.settings.false_discovery_rate
    )
    ranking.finish(evidence, plan.inputs.pasts)


def _models(plan: Plan, targets: Iterable[int]) -> list[Regression]:
    """Each series' model from the past alone."""
    signals, known, targets = plan.inputs.signals, plan.inputs.models, list(targets)
    fresh = [_unscreened(plan, target) for target in sorted(set(targets) - set(known))]
    size = max(1, min(32, _SCREEN_VALUES // (signals.seen.shape[1] * (plan.max_lag + 1))))
    for at in range(0, len(fresh), size):
        screening.search(signals, fresh[at : at + size], plan.max_lag)
    known.update((model.target, model) for model in fresh)
    return [known[target] for target in targets]


def _unscreened(plan: Plan, target: int) -> Regression:
    signals, knowledge, name = plan.inputs.signals, plan.knowledge, plan.names[target]
    scale = signals.scale_of(target)
    allowed = ~plan.among(knowledge.forbidden_of(name)) & (name not in knowledge.drivers)
    allowed &= signals.shared_rows(target) >= FEWEST_SHARED_ROWS
    allowed[target] = True
    named = np.flatnonzero(plan.among(knowledge.drivers | knowledge.required_of(name)) & allowed)
    penalties = screening.penalties_for(
        target, int(np.count_nonzero(scale)), len(plan.names), plan.max_lag, plan.settings.min_strength, named
    )
    return Regression(target, scale, allowed, penalties, kept=(Term(Kind.LINE, target, 1),))


def _links(plan: Plan, model: Regression) -> dict[int, Orientation]:
    """The target's same-step neighbours, each with the confidence that it is the cause."""
    suspects = _models(plan, same_step.suspects(model))
    near = _models(plan, same_step.neighbours(plan.inputs.signals, model, suspects))
    settled = {cause for term in model.terms if term.lag == 0 for cause in term.causes}
    return {
        other.target: _orientation(plan, other, model)
        for other in near
        if model.allowed[other.target] and other.target not in settled
    }


def _orientation(plan: Plan, cause: Regression, effect: Regression) -> Orientation:
    def standing(one: Regression, other: Regression) -> int:
        required = plan.names[one.target] in plan.knowledge.required_of(plan.names[other.target])
        return int(other.allowed[one.target]) + required

    if (forward := standing(cause, effect)) != (backward := standing(effect, cause)):
        return Orientation(float(forward > backward))
    if cause.target > effect.target:
        return _orientation(plan, effect, cause).reversed()
    known, pair = plan.inputs.orientations, (cause.target, effect.target)
    if pair not in known:
        known[pair] = orient(plan.inputs.signals, cause, effect)
    # Estimated factors leave some of a hidden driver in both, which no direction can be told from.
    return known[pair]._replace(
        confounded=known[pair].confounded or (cause.has_factors and effect.has_factors)
    )


def _required(plan: Plan, model: Regression) -> NDArray[np.bool_]:
    return plan.among(plan.knowledge.required_of(plan.names[model.target])) & model.allowed


def _trained(
    plan: Plan, models: Iterable[Regression], neighbours: Iterable[Collection[int]], device: str
) -> list[list[channels.Channel]]:
    return [_candidate(plan, *pair) for pair in zip(models, neighbours, strict=True)]


def _candidate(plan: Plan, model: Regression, neighbours: Collection[int]) -> list[channels.Channel]:
    """The model with these neighbours and its required causes in, and what they explain away out."""
    kept = [Term(Kind.LINE, source, 0) for source in neighbours]
    moves = {move for line in kept for move in curves(line) | {(line._replace(lag=1),)}}
    theirs = (term for other in _models(plan, neighbours) for term in other.terms)
    moves |= {
        (term,) for term in theirs if term.kind == Kind.LINE and term.lag and model.allowed[term.source]
    }
    for source in set(np.flatnonzero(_required(plan, model)).tolist()) - set(neighbours):
        kept.append(Term(Kind.LINE, source, int(model.alone.best_lags[source])))
    terms = model.terms
    if kept:
        terms, _ = screening.refit(plan.inputs.signals, replace(model, kept=(*model.kept, *kept)), moves)
    return channels.held_out(plan.inputs.signals, model.target, model.scale, terms)


def _untested(plan: Plan, target: int, needed: int) -> Evidence:
    evidence = blank(len(plan.names), "untested") | {"slow": np.full(len(plan.names), np.nan)}
    record(evidence, slice(None), "untested", measured=plan.inputs.signals.shared_rows(target), needed=needed)
    record(evidence, plan.among(plan.knowledge.forbidden_of(plan.names[target])), "forbidden")
    return evidence


def _screened(plan: Plan, model: Regression, links: dict[int, Orientation]) -> Evidence:
    """The evidence before training, with every cause dropped where the screen left it."""
    evidence = _untested(plan, model.target, FEWEST_SHARED_ROWS)
    faint, slow = ranking.faint_evidence(model, links, plan.inputs.pasts, plan.max_lag)
    needed = math.sqrt((model.penalties.cause + 6) * model.rows.sum() / model.penalties.rows)
    allowed = model.allowed
    record(evidence, allowed, "screen", measured=model.lagged[allowed], needed=needed, score=faint[allowed])
    evidence["slow"][allowed] = slow[allowed]
    for cause in {cause for term in model.terms for cause in term.causes}:
        record(evidence, cause, "indirect", measured=np.nan, needed=np.nan)
    for source, link in links.items():
        record(
            evidence,
            source,
            "direction",
            measured=link.confidence,
            needed=link.needed,
            direction=link.confidence,
        )
    return evidence
