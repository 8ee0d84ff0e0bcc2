"""What two series that move within one step say by themselves of which is the cause.

Nothing here but containment depends on a series' units or sign.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr

from tcdf.discovery.default import thresholds as limits
from tcdf.discovery.plan import Plan
from tcdf.mechanism.least_squares import LeastSquares, regress_within
from tcdf.mechanism.terms import KNOTS, Kind, Term
from tcdf.mechanism.thresholds import FEWEST_SHARED_ROWS, VOLATILITY_ROWS
from tcdf.preprocessing.arrays import Array, unit
from tcdf.preprocessing.scale import units_per_step


class Asymmetry(NamedTuple):
    """Each measure is positive where it speaks for the first series as the cause."""

    tail: float = 0.0
    """The effect shares the cause's bursts more surely than the cause shares the effect's."""
    lead: float = 0.0
    """The cause's past tells more of the effect than the other way round."""
    volatility: float = 0.0
    """It leaves noises that are each volatile at their own times."""
    independence: float = 0.0
    """It leaves independent noises, where the other direction does not."""
    parsimony: float = 0.0
    """It needs fewer lagged terms."""
    instruments: float = 0.0
    """It needs fewer other series' pasts. Like a collider, that is evidence from the graph's structure."""
    containment: int = 0
    """The effect is always the larger, and follows the cause about one for one."""
    confounded: bool = False
    """Both directions leave noises that depend on each other."""
    misfit: float = 0.0
    """From 0 to 1: how clearly even the better direction leaves them dependent."""

    @property
    def odds(self) -> float:
        """Log odds, without containment."""
        weights = limits.TAIL, limits.LEAD, limits.VOLATILITY, limits.INDEPENDENCE, limits.PARSIMONY
        return float(np.dot(weights, self[:5]))


class _Direction(NamedTuple):
    tail: float
    lead: float
    shape: float
    volatility: float
    needs: float
    instruments: float
    contained: bool
    dependence: float
    confounded: bool


def asymmetry(
    plan: Plan, terms: Mapping[int, Sequence[Term]], first: int, second: int, context: Sequence[int]
) -> Asymmetry:
    """Given both series' lagged terms, and the `context` of series that drive both within the step."""
    signals, pair = plan.inputs.signals, (first, second)
    scale = np.sqrt(signals.scale_of(first) * signals.scale_of(second))
    rows = np.flatnonzero(scale)
    if len(rows) < 2 * FEWEST_SHARED_ROWS:
        return Asymmetry()
    recent = [Term(Kind.LINE, series, lag) for series in pair for lag in range(4)]
    given = {
        *terms[first],
        *terms[second],
        *(Term(Kind.LINE, each, lag) for each in context for lag in (0, 1)),
    }
    hinges = [Term(Kind.HINGE, series, 0, knot) for series in pair for knot in range(len(KNOTS))]
    columns = signals.columns([*recent, *hinges, *sorted(given)], scale).take(rows, 1)
    gram = columns @ columns.T
    own, curves, past = (
        np.arange(8).reshape(2, 4),
        np.arange(8, 18).reshape(2, 5),
        np.arange(18, len(columns)),
    )

    of_others: dict[int, list[int]] = {}
    for at, term in enumerate(sorted(given)):
        if term.lag and term.causes and not {*pair, *context} & set(term.causes):
            of_others.setdefault(term.source, []).append(at)

    def fitted(target: int, *inputs: Any) -> LeastSquares:
        return regress_within(columns, gram, target, np.hstack(inputs))

    fits = [fitted(each[0], past) for each in own]
    plain = unit(np.array([fit.residual for fit in fits]) / scale[rows])
    tie = float(plain[0] @ plain[1] / len(rows))
    # Bursts are looked for in the tail that is the longer.
    plain[1] *= math.copysign(1, tie)
    plain *= math.copysign(1, np.sum(plain * plain * plain))
    tie = abs(tie)

    def direction(cause: int) -> _Direction:
        effect = 1 - cause
        fit = fitted(own[effect, 0], past, own[cause, 0])
        bent = fitted(own[effect, 0], past, own[cause, 0], curves[cause]).residual
        # Five hinges take about five squared z by chance, and seldom fifteen.
        bend = max(math.log((fit.residual.var() + 1e-12) / (bent.var() + 1e-12)) - 15 / len(rows), 0) / 2
        noises = unit(np.array([fits[cause].residual, bent if bend else fit.residual]))
        alone, led = (fitted(own[effect, 0], each).residual for each in (own[effect, 1:], own[:, 1:].ravel()))
        needs = np.array([_needed(each)[: len(past)] for each in (fits[cause], fit)])
        return _Direction(
            _tail_coefficient(plain[cause], plain[effect]),
            math.log((alone.var() + 1e-12) / (led.var() + 1e-12)) / 2,
            bend + _negentropy(noises),
            _volatile_likelihood(plain[cause]) + _volatile_likelihood(plain[effect] - tie * plain[cause]),
            float(needs.sum()),
            sum(needs[:, terms].max(1).sum() for terms in of_others.values()),
            _contains(plan, pair[cause], pair[effect], float(fit.coefficients[-1])),
            *_dependence(*noises),
        )

    def tempered(gain: float, misfit: float) -> float:
        """A log-likelihood ratio, over a dispersion that grows with the link's own information."""
        return math.asinh(len(rows) * gain / (limits.DISPERSION + len(rows) * misfit * tie**2))

    forward, backward = direction(0), direction(1)
    least, most = sorted((forward.dependence, backward.dependence))
    # Where neither series has bursts, their largest values are chance. Two to five standard errors tell.
    skew, kurtosis = (
        np.abs(np.mean(plain * plain * plain, 1)).max(),
        np.mean((plain * plain) ** 2, 1).max() - 3,
    )
    bursty = float(
        np.clip(max(skew / math.sqrt(6), kurtosis / math.sqrt(24)) * math.sqrt(len(rows)) / 3 - 2 / 3, 0, 1)
    )
    # The shapes are trusted as far as the better direction leaves the noises independent.
    clean = limits.MOST_INDEPENDENCE * ((most - least + 5) / (most + least + 10)) ** 2
    return Asymmetry(
        # A rank's spread is 0.29, and the coefficient averages the root of the rows.
        bursty
        * math.asinh((forward.tail - backward.tail) * len(rows) ** 0.25 / 0.29 / math.sqrt(1.02 - tie**2)),
        tempered(forward.lead - backward.lead, limits.LEAD_MISFIT),
        bursty * tempered(forward.volatility - backward.volatility, limits.VOLATILITY_MISFIT),
        float(np.clip(len(rows) * (forward.shape - backward.shape) / limits.DISPERSION, -clean, clean)),
        math.asinh(backward.needs - forward.needs),
        float(np.clip(backward.instruments - forward.instruments, -1, 1)),
        forward.contained - backward.contained,
        forward.confounded and backward.confounded and least > 0.3 * most,
        least / (least + 10),
    )


def _tail_coefficient(cause: Array, effect: Array) -> float:
    """The effect's mean rank in the cause's largest rows (Gnecco et al. 2021)."""
    count = math.isqrt(len(cause))
    largest = np.argpartition(-cause, count)[:count]
    return float(np.sort(effect).searchsorted(effect[largest]).mean() / len(cause))


def _negentropy(noises: Array) -> float:
    """Hyvärinen's estimate, summed over (noises, rows), of how far each is from Gaussian beyond chance."""
    sizes = np.abs(noises)
    odd = 7.4129 * (noises * np.exp(-(noises**2) / 2)).mean(1) ** 2
    even = 79.047 * ((sizes + np.log1p(np.exp(-2 * sizes))).mean(1) - math.log(2) - 0.37457) ** 2
    return float(np.maximum(odd + even - 2 / noises.shape[1], 0).sum())


def _volatile_likelihood(noise: Array) -> float:
    """The mean log-likelihood under Student's t with 5 degrees of freedom, scaled by the rows around."""
    around = np.r_[np.ones(VOLATILITY_ROWS), 0, np.ones(VOLATILITY_ROWS)]
    variance = (np.convolve(noise**2, around, "same") + 4 * noise.var() + 1e-12) / (around.sum() + 4)
    return float(-np.mean(np.log(variance) + 6 * np.log1p(noise**2 / variance / 3)) / 2)


def _needed(fit: LeastSquares) -> Array:
    """From 0 to 1: how clearly each term is needed."""
    return np.clip((fit.squared_t - 8) / (20 + len(fit.residual) / 100), 0, 1)


def _contains(plan: Plan, cause: int, effect: int, slope: float) -> bool:
    """Whether the effect is nearly always the larger, and the anomalies' slope is about one for one."""
    prepared, ends = plan.prepared, [cause, effect]
    values = prepared.panel.values[ends]
    values = values[:, ~np.isnan(values).any(0)]
    if values.min() < 0 or np.mean(values[1] >= values[0]) < limits.NEARLY_ALWAYS:
        return False
    transform = prepared.transform
    units = transform.spread[ends] * units_per_step(np.median(values, 1), transform.floor[ends])
    return bool(units[0] / limits.ONE_FOR_ONE < slope * units[1] < units[0] * limits.ONE_FOR_ONE)


def _dependence(first: Array, second: Array) -> tuple[float, bool]:
    """The squared z, beyond chance, by which two uncorrelated noises go together; and if it is clear."""

    def views(noise: Array) -> Array:
        squashed, clipped = np.tanh(noise), noise.clip(-4, 4)
        return unit(
            np.array([clipped, np.sqrt(1 + clipped**2), squashed - noise * np.mean(squashed * noise)])
        )

    z = views(first) @ views(second).T / math.sqrt(len(first))
    size = np.sum(z**2) - z[0, 0] ** 2
    # A heavy-tailed hidden cause shows first in the two noises being large together.
    heavy = ndtr(-z[1, 1]) < limits.DEPENDENCE_LEVEL and z[1, 1] ** 2 > len(first) * limits.DEPENDENCE_SIZE**2
    # Other kinds of dependence also come from a slightly wrong shape, so they must be much clearer.
    other = (
        chdtrc(8, size) < limits.DEPENDENCE_LEVEL**2 and size > len(first) * (4 * limits.DEPENDENCE_SIZE) ** 2
    )
    # Chance gives eight, give or take four.
    return max(float(size) - 12, 0), bool(heavy or other)
