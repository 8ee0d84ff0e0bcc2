"""The cheap test for structure that a closed form has left: products of series that predict its residual."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from tcdf.mechanism import network_thresholds as limits
from tcdf.mechanism.fitting import weighted_design
from tcdf.mechanism.idle_causes import Channel, ResidualScreen, pools
from tcdf.mechanism.least_squares import partialled, weighted
from tcdf.mechanism.mechanism import Inputs, Mechanism
from tcdf.mechanism.signals import Signals
from tcdf.mechanism.terms import lagged
from tcdf.preprocessing.arrays import Array, Flags, Floats, Places, unit
from tcdf.preprocessing.transform import Prepared


class _Left(NamedTuple):
    """What one closed form leaves, on the rows that are not held out."""

    mechanism: Mechanism
    screen: ResidualScreen
    columns: Array
    scale: Array
    blocks: Places


def blocks_of(scale: Array) -> Places:
    """(rows,): each row's block of time, or -1 for a row that does not count."""
    counted = scale > 0
    return np.where(counted, (counted.cumsum() - 1) * limits.BLOCKS // max(counted.sum(), 1), -1)


def held_out(blocks: Places) -> Flags:
    """The rows that neither this test nor the training sees."""
    return (blocks >= 0) & (blocks % 4 == 3)


def worth(finds_a_cause: bool) -> float:
    return limits.WORTH_A_CAUSE if finds_a_cause else limits.WORTH_A_FIT


def find_leftovers(
    mechanisms: Sequence[Mechanism],
    prepared: Prepared,
    signals: Signals,
    allowed: Sequence[Flags],
    max_lag: int,
) -> dict[str, tuple[Channel, ...]]:
    """For each target that is worth a network, what that should read.

    `allowed` marks, for each mechanism, the series that may be causes.
    """
    lefts, others = [], []
    for mechanism, own in zip(mechanisms, allowed, strict=True):
        if left := _left(mechanism, prepared, signals, max_lag):
            lefts.append(left)
            others.append(own & (np.arange(len(own)) != left.screen.target))
    tried = zip(lefts, pools([left.screen for left in lefts], others), strict=True)
    return {
        left.mechanism.target: found for left, pool in tried if (found := _channels(left, prepared, pool))
    }


def _left(mechanism: Mechanism, prepared: Prepared, signals: Signals, max_lag: int) -> _Left | None:
    columns, target, scale = weighted_design(
        mechanism, prepared, signals.scale_of(prepared.place(mechanism.target))
    )
    if np.count_nonzero(scale) < limits.FEWEST_ROWS:
        return None
    blocks = blocks_of(scale)
    scale = scale * ~held_out(blocks)
    left = weighted(target - mechanism.coefficients @ columns, scale)
    spread = np.sqrt(left @ left / np.count_nonzero(scale)) + 1e-12
    residual = (left / spread).clip(-limits.CLIP, limits.CLIP).astype(np.float32)
    effects = [(cause, mechanism.effects[cause]) for cause in mechanism.causes if cause in mechanism.effects]
    effects = sorted(effects, key=lambda each: -each[1].strength)[: limits.CANDIDATES_OF_A_KIND + 1]
    known = [Channel(prepared.place(cause), effect.lag) for cause, effect in effects]
    screen = ResidualScreen(signals, prepared.place(mechanism.target), known, residual, scale > 0, max_lag)
    return _Left(mechanism, screen, columns, scale, blocks)


def _channels(left: _Left, prepared: Prepared, pool: Places) -> tuple[Channel, ...]:
    mechanism, screen, *_ = left
    candidates = list(dict.fromkeys([Channel(screen.target, 1), *screen.known, *screen.candidates(pool)]))
    values = np.array([screen.column(each) for each in candidates])
    # A curve of the level does not show in the anomalies, so known causes are read as the mechanism does.
    standard = mechanism.form.standard(*Inputs.of(prepared, mechanism.inputs)[:2])
    for out, (source, lag) in zip(values[1:], screen.known, strict=False):
        series = standard[mechanism.inputs.index(prepared.names[source])]
        out[:] = lagged(series, lag, prepared.panel.age).clip(-limits.CLIP, limits.CLIP)
    products = _products(
        screen.residual, values, len(screen.known) + 1, left.columns, left.scale, left.blocks
    )

    # A network does not read the target's past. Those products only keep others from standing in for it.
    joint = [(members, share) for members, share in products if 0 not in members]
    channels = tuple(dict.fromkeys(candidates[at] for members, _ in joint for at in members))
    channels, share = channels[: limits.MOST_CHANNELS], sum(share for _, share in joint)
    finds_a_cause = any(prepared.names[each.source] not in mechanism.causes for each in channels)
    return channels if share >= worth(finds_a_cause) else ()


def _products(
    residual: Floats, values: Floats, known: int, columns: Array, scale: Array, blocks: Places
) -> list[tuple[tuple[int, ...], float]]:
    """Greedily, the clear products of (candidates, rows) values, each with the share that it explains.

    Among the first `known`, the distance between two counts as well: it shows the larger of them.
    """
    rows = scale > 0
    values, left, scale, blocks = (
        values[:, rows],
        residual[rows].astype(np.float64),
        scale[rows],
        blocks[rows],
    )
    places, factors = range(len(values)), np.vstack([values, np.ones_like(values[:1])])
    pairs = [*combinations(places, 2), *((at, at) for at in range(known))]
    distances = [*combinations(range(known), 2), *((at,) for at in range(known))]
    features = [values[one] * values[two] for one, two in pairs]
    features += [np.abs(values[ends[0]] - (values[ends[1]] if ends[1:] else 0)) for ends in distances]
    stems, members = unit(np.array(features)) * scale.astype(np.float32), [*pairs, *distances]
    squares, total, given = (stems**2, factors**2), left @ left, weighted(columns[:, rows], scale)
    among_known = np.outer([max(each) < known for each in members], [at < known for at in places] + [True])
    bars = np.where(among_known, limits.CLEAR_AMONG_KNOWN, limits.CLEAR)
    sizes = np.sqrt(squares[0] @ squares[1].T + 1e-9)
    found: list[tuple[tuple[int, ...], float]] = []
    while len(found) < limits.MOST_CHANNELS:
        single = left.astype(np.float32)
        pulls = np.abs(stems @ (factors * single).T)
        z = pulls / np.sqrt(squares[0] @ (squares[1] * single**2).T + 1e-9)
        z[len(pairs) :, :-1] = 0
        # z says whether a product is real, but levels off. What it explains tells a cause from its proxy.
        stem, factor = np.unravel_index((pulls / sizes * (z >= bars)).argmax(), z.shape)
        if z[stem, factor] < bars[stem, factor]:
            break
        feature = (stems[stem] * factors[factor]).astype(np.float64)
        feature = partialled(feature - feature.mean(), given)
        sums = np.bincount(blocks, feature * left)[np.unique(blocks)]
        if abs(sums.mean()) <= limits.STEADY * bars[stem, factor] * sums.std(ddof=1) / np.sqrt(len(sums)):
            break
        slope = feature @ left / (feature @ feature)
        left, given = left - slope * feature, np.vstack([given, feature])
        own = {*members[stem], int(factor)} - {len(values)}
        found.append((tuple(sorted(own)), float(slope**2 * (feature @ feature) / total)))
    return found
