"""Candidates that have no effect on their own, for a network to read.

Each cause of a product moves the residual's size, and with all but one of them multiplied in, the residual
correlates with the last.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from tcdf.mechanism import network_thresholds as limits
from tcdf.mechanism.screening import lagged_scores, led
from tcdf.mechanism.signals import Signals
from tcdf.mechanism.terms import lagged
from tcdf.preprocessing.arrays import Flags, Floats, Places, unit


class Channel(NamedTuple):
    source: int
    """A place among the prepared series."""
    lag: int


@dataclass(frozen=True, eq=False)
class ResidualScreen:
    """One target's residual, alone and times some series, against other series at every lag."""

    signals: Signals
    target: int
    known: list[Channel]
    """Its strongest causes, the strongest first."""
    residual: Floats
    rows: Flags
    max_lag: int

    def column(self, channel: Channel) -> Floats:
        values = self.signals.values[channel.source].clip(-limits.CLIP, limits.CLIP)
        return lagged(values, channel.lag, self.signals.age)

    @cached_property
    def probes(self) -> list[Floats]:
        """The residual's size, and the residual times each of the strongest causes."""
        gated = (self.residual * self.column(each) for each in self.known[: limits.CANDIDATES_OF_A_KIND])
        return [np.abs(self.residual), *gated]

    def candidates(self, pool: Places) -> list[Channel]:
        """The pool's series that move the residual's size, and those that complete a product."""
        (size, *gated), count = self.probes, limits.CANDIDATES_OF_A_KIND
        values, innovations, sizes = self.signals.views[:, pool]
        # By the residual's sign, since a product's heavy tails correlate with its factors by chance.
        alone, by_level = self._scores([np.sign(self.residual), size], values)
        bar = max(limits.OWN_EFFECT * np.sqrt(self.rows.sum()), limits.CLEAR_AMONG_KNOWN)
        # An effect that answers only the target's peaks misses the sign, and shows in the innovations.
        moving = np.abs(innovations @ self._centred([self.signals.innovations[self.target]])[0]) >= bar
        idle = (alone.max(0) < bar) & (~moving | np.isin(pool, [each.source for each in self.known]))
        if not idle.any():
            return []
        sizing = _best(np.maximum(by_level, self._scores([size], sizes)[0]) * idle, pool, count)
        if not (self.known or sizing):
            return []
        leaders = [self.column(each) for each in [*self.known[: count - 1], *sizing]]
        gated += [self.residual * self.column(each) for each in sizing]
        gated += [self.residual * one * two for one, two in combinations(leaders, 2)]
        return [*_best(self._scores(gated, values).max(0) * idle, pool, count), *sizing]

    def over_all_lags(self) -> Floats:
        """(probes, rows): each summed over the steps that follow a row, so one product tries every lag."""
        return unit(led(self._centred(self.probes), self.max_lag, self.signals.age).sum(1))

    def _centred(self, probes: Sequence[Floats]) -> Floats:
        """With a norm of 1 on the rows that count."""
        centred = np.array(probes) * self.rows
        centred -= centred.sum(1, keepdims=True) / np.float32(self.rows.sum()) * self.rows
        return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + np.float32(1e-9))

    def _scores(self, probes: Sequence[Floats], signals: Floats) -> Floats:
        """(probes, lags, signals): |z|, were the rows independent."""
        return np.abs(lagged_scores(led(self._centred(probes), self.max_lag, self.signals.age), signals))


def pools(screens: Sequence[ResidualScreen], allowed: Sequence[Flags]) -> list[Places]:
    """For each target, the series to try at every lag. The targets share one pass over all the series.

    A known cause is among them, since it may gate another at a lag other than its own.
    """
    found = [np.flatnonzero(each) for each in allowed]
    wide = [at for at, places in enumerate(found) if len(places) > limits.POOL]
    if not wide:
        return found
    values, _, sizes = screens[0].signals.views
    probes = [screens[at].over_all_lags() for at in wide]
    by_size = np.abs(np.array([each[0] for each in probes]) @ sizes.T)
    by_level = np.abs(np.vstack([each[1:] for each in probes]) @ values.T)
    ends = np.cumsum([len(each) - 1 for each in probes])
    for at, size, levels in zip(wide, by_size, np.split(by_level, ends[:-1]), strict=True):
        scores = np.maximum(size, levels.max(0, initial=0))
        scores[[each.source for each in screens[at].known]] = np.inf
        found[at] = np.sort(found[at][np.argpartition(-scores[found[at]], limits.POOL)[: limits.POOL]])
    return found


def _best(scores: Floats, pool: Places, count: int) -> list[Channel]:
    """The series with the largest of the (lags, pool) scores, each at its best lag."""
    order = np.argsort(-scores.max(0), kind="stable")[:count]
    return [Channel(int(pool[at]), int(scores[:, at].argmax())) for at in order if scores[:, at].any()]
