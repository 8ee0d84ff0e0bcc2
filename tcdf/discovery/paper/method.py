"""`method="paper"`: TCDF as published, from a panel to evidence on each pair (Section 4)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tcdf.discovery.evidence import EDGES, Evidence, Findings, blank, named, record, table
from tcdf.discovery.fanning import Fan, Stage
from tcdf.discovery.horizon import lag_in_steps
from tcdf.discovery.paper import attention, delays, pivm
from tcdf.discovery.paper.confounders import mark_confounded
from tcdf.discovery.plan import Plan, require_rows, spaced
from tcdf.discovery.settings import DiscoverySettings
from tcdf.errors import InputError
from tcdf.mechanism.effects import sign
from tcdf.mechanism.fitting import fit_mechanism
from tcdf.mechanism.mechanism import Mechanism
from tcdf.network.devices import engine, networks_per_batch
from tcdf.network.training import TrainingSchedule, train
from tcdf.network.weights import Floats, Weights, Wiring, stream
from tcdf.panel import Panel
from tcdf.preprocessing.arrays import standardised
from tcdf.preprocessing.counters import as_rates

# The kernel unrolls its taps, so a longer one would take minutes to compile.
MOST_TAPS = 256


class Networks(NamedTuple):
    wiring: Wiring
    weights: Weights
    first_loss: Floats
    predictions: Floats


def _shape(settings: DiscoverySettings, step: pd.Timedelta | None) -> tuple[int, int]:
    """The kernel size and the dilation coefficient."""
    taps = settings.kernel_size or 4
    if settings.max_lag and not (settings.kernel_size or settings.hidden_layers):
        taps = lag_in_steps(settings.max_lag, step) + 1
    return taps, settings.dilation_coefficient or taps


def prepare(plan: Plan, panel: Panel) -> Plan:
    """Its inputs are (series, rows) standardised values, with NaN in gaps and between entities."""
    settings = plan.settings
    taps, dilation = _shape(settings, panel.step)
    reach = sum(
        (taps - 1) * dilation**layer for layer in range(settings.hidden_layers + 1)
    )  # Eq. 2, less one
    require_rows(panel, taps - 1)
    if taps > MOST_TAPS:
        raise InputError(
            f"A kernel has at most {MOST_TAPS} taps, not {taps}. Reach further with hidden_layers."
        )
    if reach > 4 * panel.rows:
        raise InputError(
            f"The network would look {reach} steps back, at {panel.rows} rows. Use fewer hidden_layers."
        )
    values = as_rates(panel.values, plan.prepared.transform.cumulative, panel.age)
    return replace(plan, max_lag=reach, inputs=spaced(standardised(values), panel.starts, reach + 1))


def batch_size(plan: Plan, device: str) -> int:
    taps, _ = _shape(plan.settings, plan.step)
    return networks_per_batch(
        device, plan.inputs.shape[1], len(plan.names), 1, plan.settings.hidden_layers + 1, taps
    )


def train_networks(
    plan: Plan, targets: Sequence[int], device: str, rows: NDArray[np.bool_] | bool = True
) -> Networks:
    """Train one network a target on `rows`, and predict every row."""
    settings, count = plan.settings, len(plan.names)
    taps, dilation = _shape(settings, plan.step)
    names = [plan.names[target] for target in targets]
    absent = np.array([~plan.knowledge.allowed_of(name, plan.names) for name in names])
    # A network sees its own target one step late (Section 4.1.2).
    lags = np.arange(taps) + (np.arange(count) == np.array(targets)[:, None])[..., None]
    wiring = Wiring(np.nan_to_num(plan.inputs), np.where(absent, -1, np.arange(count)), lags, dilation)
    weights = Weights.join(
        [
            Weights.initial(stream(settings.seed, name), count, 1, settings.hidden_layers + 1, taps)
            for name in names
        ]
    )
    weights.attention[absent & ~absent.all(1, keepdims=True)] = -np.inf

    runner = engine(device, wiring, weights)
    schedule = TrainingSchedule(settings.epochs, settings.learning_rate, settings.optimiser)
    fitted = ~np.isnan(plan.inputs[targets]) & rows
    with np.errstate(over="ignore", invalid="ignore"):
        weights, first_loss = train(runner, weights, schedule, wiring.series[targets], fitted)
    predictions = runner.predict(weights)
    if not np.isfinite(predictions).all():
        raise InputError(f"Training diverged at learning_rate {settings.learning_rate}. Use a smaller one.")
    return Networks(wiring, weights, first_loss, predictions)


def find(plan: Plan, fan: Fan) -> Findings:
    found = Findings.join(fan(Stage("Train", _fit, Findings, True, batch_size), plan, plan.targets))
    evidence = named(found.evidence.sort_values(["cause", "effect"], ignore_index=True), plan.names)
    mark_confounded(evidence)
    return Findings(evidence, found.mechanisms)


def _fit(plan: Plan, names: Sequence[str], device: str) -> Findings:
    targets = [plan.prepared.place(name) for name in names]
    networks = train_networks(plan, targets, device)
    found = {target: _interpret(plan, networks, at, target, device) for at, target in enumerate(targets)}
    return Findings(
        table(found), {plan.names[target]: _mechanism(plan, target, own) for target, own in found.items()}
    )


def _mechanism(plan: Plan, target: int, evidence: Evidence) -> Mechanism:
    """The paper has no slopes, so they come from least squares on the causes that it found."""
    found = np.flatnonzero(evidence["stage"] < len(EDGES))
    causes = {plan.names[cause]: int(evidence["lag"][cause]) for cause in found if cause != target}
    return fit_mechanism(plan.prepared, plan.names[target], causes, plan.max_lag)


def _interpret(plan: Plan, networks: Networks, network: int, target: int, device: str) -> Evidence:
    """Attention, PIVM and delays for one trained network."""
    wiring, weights, first_loss, predictions = networks
    name, scores = plan.names[target], weights.attention[network]
    present, required = wiring.sources[network] >= 0, plan.among(plan.knowledge.required_of(name))
    needed = attention.threshold(scores[present], plan.settings.candidate_cap)
    evidence = blank(len(plan.names), "forbidden")
    # Scores order pairs by how far they got, then by attention.
    rank = 0.5 + np.arctan(scores[present]) / np.pi
    record(
        evidence,
        present,
        "attention",
        measured=scores[present],
        needed=needed,
        attention=scores[present],
        score=rank,
    )
    candidates = np.flatnonzero(present & (scores >= needed) | required)
    if not len(candidates):
        return evidence

    terms, permuted_terms = _terms(plan, networks, network, name, candidates, device)
    seen = ~np.isnan(plan.inputs[target])
    errors = predictions[network] - wiring.series[target]
    for cause, term, permuted_term in zip(candidates, terms, permuted_terms, strict=True):
        result = pivm.intervene(
            errors[seen], (errors - term + permuted_term)[seen], float(first_loss[network])
        )
        valid = result.retained <= plan.settings.significance
        lag = delays.delay(weights.taps[network, cause, 0], wiring.lags[network, cause], wiring.dilation)
        record(
            evidence,
            cause,
            "required" if required[cause] else "edge" if valid else "pivm",
            measured=result.retained,
            needed=plan.settings.significance,
            score=evidence["score"][cause] + valid,
            lag=lag,
            sign=sign(np.roll(wiring.series[cause], lag)[seen], term[seen]),
            strength=result.strength,
            p_value=result.p_value,
        )
    return evidence


def _terms(
    plan: Plan, networks: Networks, network: int, name: str, causes: NDArray[np.intp], device: str
) -> list[Floats]:
    """Each cause's term of the prediction, as it is and permuted. Channels add, so no other changes."""
    shuffled = [
        pivm.permuted(plan.inputs[cause], stream(plan.settings.seed, name, plan.names[cause]))
        for cause in causes
    ]
    twice = np.tile(causes, 2)
    wiring = networks.wiring._replace(
        series=np.vstack([networks.wiring.series[causes], *shuffled]),
        sources=np.arange(len(twice))[:, None],
        lags=networks.wiring.lags[network, twice, None],
    )
    weights = networks.weights.isolate(np.full(len(twice), network), twice)
    return np.split(engine(device, wiring, weights).predict(weights), 2)
