"""Train AD-DSTCN with a mixing layer beside a closed form, and make it a term of the mechanism."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from threadpoolctl import threadpool_limits

from tcdf.mechanism import network_thresholds as limits
from tcdf.mechanism.effects import sign_of
from tcdf.mechanism.equation import NOISE
from tcdf.mechanism.fitting import refit, weighted_design
from tcdf.mechanism.idle_causes import Channel
from tcdf.mechanism.least_squares import regress, ridged, weighted
from tcdf.mechanism.leftover import blocks_of, held_out
from tcdf.mechanism.mechanism import Inputs, Mechanism
from tcdf.mechanism.network_term import TAPS, MixingNetwork, NetworkTerm, windows_of
from tcdf.mechanism.terms import design
from tcdf.network.layers import MixedWeights
from tcdf.network.training import TrainingSchedule, train
from tcdf.network.weights import stream
from tcdf.preprocessing.arrays import Array, Flags, Floats, Places
from tcdf.preprocessing.transform import Prepared

_SCHEDULE = TrainingSchedule(limits.EPOCHS, limits.LEARNING_RATE, patience=limits.PATIENCE, tolerance=1e-3)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """One target's rows that count. The closed form has a line for each of the network's channels."""

    mechanism: Mechanism
    sources: Places
    """(channels,): places among the mechanism's inputs."""
    lags: Places
    bounds: Array
    windows: Floats
    columns: Array
    """The closed form's design matrix, and a constant."""
    target: Array
    scale: Array
    blocks: Places

    @classmethod
    def of(cls, mechanism: Mechanism, prepared: Prepared, channels: Sequence[Channel]) -> Self:
        columns, target, scale = weighted_design(mechanism, prepared)
        blocks, rows = blocks_of(scale), np.flatnonzero(scale)
        rows = rows[:: -(-len(rows) // limits.MOST_ROWS) or 1]
        sources = np.array([mechanism.inputs.index(prepared.names[each.source]) for each in channels])
        lags, standard = np.array([each.lag for each in channels]), _standard(mechanism, prepared)
        windows = windows_of(standard, sources, lags, prepared.panel.age)[..., rows]
        # A few wildest values are no range to have learnt.
        bounds = np.quantile(windows[:, 0].astype(np.float64), [0.001, 0.999], axis=1)
        windows = windows.clip(*bounds[:, :, None, None].astype(np.float32))
        columns = np.vstack([columns[:, rows], np.ones(len(rows))])
        return cls(
            mechanism, sources, lags, bounds, windows, columns, target[rows], scale[rows], blocks[rows]
        )

    @property
    def held_out(self) -> Flags:
        return held_out(self.blocks)

    @property
    def stopping(self) -> Flags:
        return np.isin(self.blocks, limits.STOPPING_BLOCKS)

    @cached_property
    def solver(self) -> Array:
        """(columns, rows): takes values to their least-squares coefficients on the fitted rows."""
        pulls = self.columns * self.scale**2 * ~(self.held_out | self.stopping)
        return np.linalg.inv(ridged(pulls @ self.columns.T)).astype(np.float64) @ pulls

    def left(self, output: Array | float = 0.0) -> Array:
        """(rows,): the weighted errors of the closed form, refitted beside a network's output."""
        rest = self.target - output
        return (rest - self.solver @ rest @ self.columns) * self.scale


def train_networks(sets: Sequence[TrainingSet], seed: int, device: str) -> list[MixingNetwork]:
    """On a card, together. On the CPU that gains little, and one at a time keeps each result its own."""
    # Each of the caller's threads has a target of its own.
    with threadpool_limits(1, "openmp"):
        batches = [[each] for each in sets] if device == "cpu" else [sets] * bool(sets)
        return [network for batch in batches for network in _trained(batch, seed, device)]


def _trained(sets: Sequence[TrainingSet], seed: int, device: str) -> list[MixingNetwork]:
    from tcdf.network.model import MixingEngine

    # In units of the closed form's error, so that one learning rate serves every target.
    spreads = [float(each.left().std()) + 1e-12 for each in sets]
    initial = [
        MixedWeights.initial(stream(seed, each.mechanism.target), len(each.sources), TAPS, limits.UNITS)
        for each in sets
    ]
    weights = MixedWeights(
        *map(_stacked, zip(*([part[0] for part in each] for each in initial), strict=True))
    )
    weights.attention[weights.attention == 0] = -np.inf
    inputs = ([getattr(each, name) for each in sets] for name in ("windows", "columns", "solver"))
    windows, columns, solver = map(_stacked, inputs)
    rests = [each.target - each.solver @ each.target @ each.columns for each in sets]
    trained = train(
        MixingEngine(windows, columns, solver, device),
        weights,
        _SCHEDULE,
        _stacked([rest / spread for rest, spread in zip(rests, spreads, strict=True)]),
        _stacked([each.scale**2 * ~(each.held_out | each.stopping) for each in sets]),
        _stacked([each.scale**2 * each.stopping for each in sets]),
    ).weights
    networks = []
    for at, (each, start, spread) in enumerate(zip(sets, initial, spreads, strict=True)):
        own = MixedWeights(
            *(part[at:][tuple(map(slice, like.shape))] for part, like in zip(trained, start, strict=True))
        )
        own = own._replace(readout=own.readout * np.float32(spread))
        lags, level = each.lags - each.lags.min(), np.zeros(len(each.lags))
        network = MixingNetwork(each.sources, lags, each.bounds, _hollows(each.windows[:, 0]), level, own)
        lines = weighted(each.windows[:, 0].astype(np.float64), each.scale)
        linear = regress(weighted(network.output(each.windows), each.scale), lines).coefficients
        networks.append(replace(network, linear=linear))
    return networks


def _hollows(values: Floats) -> Array:
    """(2, channels): the ends of the widest stretch with no value, where that is wide."""
    ordered = np.sort(values).astype(np.float64)
    ends = np.take_along_axis(ordered, np.diff(ordered).argmax(1)[:, None] + np.arange(2), 1).T
    return ends * (ends[1] - ends[0] > limits.HOLLOW)


def _stacked(arrays: Sequence[np.ndarray]) -> Floats:
    """Padded with zeros to one shape."""
    stack = np.zeros((len(arrays), *np.max([each.shape for each in arrays], axis=0)), np.float32)
    for out, each in zip(stack, arrays, strict=True):
        out[tuple(map(slice, each.shape))] = each
    return stack


def with_network(rows: TrainingSet, network: MixingNetwork, prepared: Prepared) -> Mechanism:
    """The mechanism with the network among its terms, and its coefficients fitted on all rows."""
    closed, lag = rows.mechanism, int(rows.lags.min())
    now, before = NetworkTerm.of(network, lag), NetworkTerm.of(network, lag + 1)
    mechanism = refit(replace(closed, terms=(*closed.terms, now, before)), prepared)
    # Where the target's memory is only its noise's, the output a step before takes its part out again.
    if mechanism.coefficients[-1] ** 2 < limits.CLEAR_AMONG_KNOWN**2 * mechanism.covariance[-1, -1]:
        mechanism = refit(replace(closed, terms=(*closed.terms, now)), prepared)
    effects = dict(mechanism.effects)
    for cause in now.causes:
        name, own_lag = mechanism.inputs[cause], int(rows.lags[rows.sources == cause][0])
        effects[name] = effects[name]._replace(lag=own_lag, sign=_sign(mechanism, prepared, cause))
    return replace(mechanism, effects=effects)


def _sign(mechanism: Mechanism, prepared: Prepared, cause: int) -> int:
    """Whether more of the cause raises the target (1) or lowers it (-1), or 0 where that depends."""
    standard, age = _standard(mechanism, prepared), prepared.panel.age
    acting = [
        at for at, term in enumerate(mechanism.terms) if cause in term.causes and term.kind not in NOISE
    ]
    terms, above = [mechanism.terms[at] for at in acting], standard[cause] > standard[cause].mean()
    responses = []
    # The means of its upper and lower values, which for a flag are its two values.
    for level in [standard[cause, rows].mean() for rows in (above, ~above)]:
        standard[cause] = level
        responses.append(mechanism.coefficients[acting] @ design(terms, standard, age))
    rises = responses[0] - responses[1]
    return sign_of(rises)


def _standard(mechanism: Mechanism, prepared: Prepared) -> Array:
    values, usual, _ = Inputs.of(prepared, mechanism.inputs)
    return mechanism.form.standard(values, usual)
