"""The cheap test for structure that a closed form has left: products of series that predict its residual.

Causes that act only together have no effect on their own. But each moves the residual's size, and with
all but one of them multiplied in, the residual correlates with the last.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from tcdf.mechanism import network_thresholds as limits
from tcdf.mechanism.fitting import weighted_design
from tcdf.mechanism.least_squares import partialled, weighted
from tcdf.mechanism.mechanism import Inputs, Mechanism
from tcdf.mechanism.screening import lagged_scores, led
from tcdf.mechanism.signals import Signals
from tcdf.mechanism.terms import lagged
from tcdf.preprocessing.arrays import Array, Flags, Floats, Places, unit
from tcdf.preprocessing.transform import Prepared


class Channel(NamedTuple):
    source: int
    """A place among the prepared series."""
    lag: int


class Leftover(NamedTuple):
    channels: tuple[Channel, ...]
    share: float
    """Of the residual's variance, that their products explain."""


def blocks_of(scale: Array) -> Places:
    """(rows,): each row's block of time, or -1 for a row that does not count."""
    counted = scale > 0
    return np.where(counted, (counted.cumsum() - 1) * limits.BLOCKS // max(counted.sum(), 1), -1)


def held_out(blocks: Places) -> Flags:
    """The rows that neither this test nor the training sees."""
    return (blocks >= 0) & (blocks % 4 == 3)


def find_leftover(
    mechanism: Mechanism, prepared: Prepared, signals: Signals, allowed: Flags, max_lag: int
) -> Leftover | None:
    """What a network should read, if one is worth training. `allowed` marks the series that may be causes."""
    columns, target, scale = weighted_design(mechanism, prepared)
    if np.count_nonzero(scale) < limits.FEWEST_ROWS:
        return None
    blocks = blocks_of(scale)
    scale = scale * ~held_out(blocks)
    left = weighted(target - mechanism.coefficients @ columns, scale)
    spread = np.sqrt(left @ left / np.count_nonzero(scale)) + 1e-12
    residual = (left / spread).clip(-limits.CLIP, limits.CLIP).astype(np.float32)

    effects = [(cause, mechanism.effects[cause]) for cause in mechanism.causes if cause in mechanism.effects]
    effects.sort(key=lambda each: -each[1].strength)
    known = [Channel(prepared.place(cause), effect.lag) for cause, effect in effects]
    own, causes = prepared.place(mechanism.target), {channel.source for channel in known}
    probe = _Probe(signals, own, residual, scale > 0, max_lag)
    known = known[: limits.CANDIDATES_OF_A_KIND + 1]
    # A known cause may gate another at a lag other than its own.
    pool = np.flatnonzero(allowed & (np.arange(len(allowed)) != own))
    candidates = list(dict.fromkeys([Channel(own, 1), *known, *probe.candidates(known, pool)]))
    values = np.array([probe.column(each) for each in candidates])
    # A curve of the level does not show in the anomalies, so known causes are read as the mechanism does.
    standard = mechanism.form.standard(*Inputs.of(prepared, mechanism.inputs)[:2]).clip(
        -limits.CLIP, limits.CLIP
    )
    for out, each in zip(values[1:], known, strict=False):
        out[:] = lagged(standard[mechanism.inputs.index(prepared.names[each.source])], each.lag, signals.age)
    products = _products(residual, values, len(known) + 1, columns, scale, blocks)

    # A network does not read the target's past. Those products only keep others from standing in for it.
    joint = [(members, share) for members, share in products if 0 not in members]
    channels = tuple(dict.fromkeys(candidates[at] for members, _ in joint for at in members))
    channels, share = channels[: limits.MOST_CHANNELS], sum(share for _, share in joint)
    finds_a_cause = any(channel.source not in causes for channel in channels)
    return Leftover(channels, share) if share >= worth(finds_a_cause) else None


def worth(finds_a_cause: bool) -> float:
    return limits.WORTH_A_CAUSE if finds_a_cause else limits.WORTH_A_FIT


@dataclass(frozen=True, eq=False)
class _Probe:
    """The residual, alone and times some series, against every series at every lag."""

    signals: Signals
    target: int
    residual: Floats
    rows: Flags
    max_lag: int

    def column(self, channel: Channel) -> Floats:
        values = self.signals.values[channel.source].clip(-limits.CLIP, limits.CLIP)
        return lagged(values, channel.lag, self.signals.age)

    def candidates(self, known: list[Channel], allowed: Places) -> list[Channel]:
        """Series with no effect on their own that move the residual's size, and the partners of products."""
        size, count = self._centred(np.abs(self.residual)), limits.CANDIDATES_OF_A_KIND
        gated = [self.residual * self.column(each) for each in known[:count]]
        pool = self._pool(allowed, size, gated)
        values, innovations, sizes = self.signals.views[:, pool]
        # By the residual's sign, since a product's heavy tails correlate with its factors by chance.
        alone, by_level = self._scores([np.sign(self.residual), size], values)
        bar = max(limits.OWN_EFFECT * np.sqrt(self.rows.sum()), limits.CLEAR_AMONG_KNOWN)
        # An effect that answers only the target's peaks misses the sign, and shows in the innovations.
        moving = self._scores([self.signals.innovations[self.target]], innovations)[0, 0] >= bar
        idle = (alone.max(0) < bar) & (~moving | np.isin(pool, [each.source for each in known]))
        if not idle.any():
            return []
        sizing = _best(np.maximum(by_level, self._scores([size], sizes)[0]) * idle, pool, count)
        leaders = [*known[: count - 1], *sizing]
        gated += [self.residual * self.column(each) for each in sizing]
        gated += [
            self.residual * self.column(one) * self.column(two) for one, two in combinations(leaders, 2)
        ]
        partners = _best(self._scores(gated, values).max(0) * idle, pool, count)
        return list(dict.fromkeys([*partners, *sizing]))

    def _pool(self, places: Places, size: Floats, gated: list[Floats]) -> Places:
        """One product for all lags at once: each probe is summed over the steps that follow a row."""
        if len(places) <= limits.POOL:
            return places
        summed = unit(led(self._centred(np.array([size, *gated])), self.max_lag, self.signals.age).sum(1))
        values, _, sizes = self.signals.views
        scores = np.abs(np.hstack([values @ summed.T, sizes @ summed[:1].T])).max(1)[places]
        return np.sort(places[np.argsort(-scores, kind="stable")[: limits.POOL]])

    def _centred(self, probes: Floats) -> Floats:
        return (probes - probes.mean(-1, keepdims=True, where=self.rows)) * self.rows

    def _scores(self, probes: Sequence[Floats], signals: Floats) -> Floats:
        """(probes, lags, signals): |z|, were the rows independent."""
        centred = self._centred(np.array(probes))
        centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9
        return np.abs(lagged_scores(led(centred, self.max_lag, self.signals.age), signals))


def _best(scores: Floats, pool: Places, count: int) -> list[Channel]:
    """The series with the largest of the (lags, pool) scores, each at its best lag."""
    order = np.argsort(-scores.max(0), kind="stable")[:count]
    return [Channel(int(pool[at]), int(scores[:, at].argmax())) for at in order if scores[:, at].any()]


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
