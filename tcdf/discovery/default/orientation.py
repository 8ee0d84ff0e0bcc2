"""What two series that move within one step say by themselves of which is the cause.

Nothing here but containment depends on a series' units or sign.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr

from tcdf.discovery.default import thresholds as limits
from tcdf.discovery.plan import Plan
from tcdf.mechanism.least_squares import LeastSquares, partialled, regress
from tcdf.mechanism.signals import VOLATILITY_ROWS
from tcdf.mechanism.terms import KNOTS, Kind, Term
from tcdf.preprocessing.arrays import Array, unit

LOG = None


class Asymmetry(NamedTuple):
    """Each measure is positive where it speaks for the first series as the cause."""

    tail: float = 0.0
    """The effect shares the cause's bursts more surely than the cause shares the effect's."""
    lead: float = 0.0
    """The cause's past tells more of the effect than the other way round."""
    shape: float = 0.0
    """The true direction leaves noises further from Gaussian, and a curve fits it alone."""
    volatility: float = 0.0
    """It leaves noises that are each volatile at their own times."""
    parsimony: float = 0.0
    """It needs fewer lagged terms."""
    cycle: float = 0.0
    """Its slope also carries the cause's cycles into the effect's."""
    containment: int = 0
    """The effect is always the larger, and follows the cause about one for one."""
    confounded: bool = False
    """Both directions leave noises that depend on each other."""

    @property
    def odds(self) -> float:
        """Log odds, without containment."""
        weights = limits.TAIL, limits.LEAD, limits.SHAPE, limits.VOLATILITY, limits.PARSIMONY, limits.CYCLE
        return float(np.dot(weights, self[:6]))


class _Direction(NamedTuple):
    tail: float
    lead: float
    shape: float
    volatility: float
    needs: float
    cycle: float
    contained: bool
    dependence: float


def asymmetry(
    plan: Plan, terms: Mapping[int, Sequence[Term]], first: int, second: int, context: Sequence[int]
) -> Asymmetry:
    """Given both series' lagged terms, and the `context` of series that drive both within the step."""
    signals, pair = plan.inputs.signals, (first, second)
    scale = np.sqrt(signals.scale_of(first) * signals.scale_of(second))
    rows = np.flatnonzero(scale)
    if len(rows) < 2 * limits.FEWEST_SHARED_ROWS:
        return Asymmetry()
    recent = [Term(Kind.LINE, series, lag) for series in pair for lag in range(4)]
    given = {
        *terms[first],
        *terms[second],
        *(Term(Kind.LINE, each, lag) for each in context for lag in (0, 1)),
    }
    hinges = [Term(Kind.HINGE, series, 0, knot) for series in pair for knot in range(len(KNOTS))]
    columns = signals.columns([*recent, *hinges, *sorted(given)], scale).take(rows, 1)
    own, curves, past = columns[:8].reshape(2, 4, -1), columns[8:18].reshape(2, 5, -1), columns[18:]
    fits = [regress(each[0], past) for each in own]
    plain = unit(np.array([fit.residual for fit in fits]) / scale[rows])
    tie = float(plain[0] @ plain[1] / len(rows))
    # Bursts are looked for in the tail that is the longer.
    plain[1] *= math.copysign(1, tie)
    plain *= math.copysign(1, np.sum(plain**3))
    tie = abs(tie)

    def direction(cause: int) -> _Direction:
        effect, inputs = 1 - cause, np.vstack([past, own[cause, :1]])
        fit = regress(own[effect, 0], inputs)
        bent = partialled(own[effect, 0], np.vstack([inputs, curves[cause]]))
        # Five hinges take about five squared z by chance, and seldom fifteen.
        bend = max(math.log((fit.residual.var() + 1e-12) / (bent.var() + 1e-12)) - 15 / len(rows), 0) / 2
        noises = unit(np.array([fits[cause].residual, bent if bend else fit.residual]))
        alone, led = (
            partialled(own[effect, 0], each) for each in (own[effect, 1:], own[:, 1:].reshape(6, -1))
        )
        return _Direction(
            _tail_coefficient(plain[cause], plain[effect]),
            math.log((alone.var() + 1e-12) / (led.var() + 1e-12)) / 2,
            bend + _negentropy(noises),
            _volatile_likelihood(plain[cause]) + _volatile_likelihood(plain[effect] - tie * plain[cause]),
            _needed(fits[cause], len(past)) + _needed(fit, len(past)),
            *_in_units(plan, pair[cause], pair[effect], float(fit.coefficients[-1])),
            _dependence(*noises),
        )

    def tempered(gain: float, misfit: float) -> float:
        """A log-likelihood ratio, over a dispersion that grows with the link's own information."""
        return math.asinh(len(rows) * gain / (limits.DISPERSION + len(rows) * misfit * tie**2))

    forward, backward = direction(0), direction(1)
    least, most = sorted((forward.dependence, backward.dependence))
    found = Asymmetry(
        # A rank's spread is 0.29, and the coefficient averages the root of the rows.
        math.asinh((forward.tail - backward.tail) * len(rows) ** 0.25 / 0.29 / math.sqrt(1.02 - tie**2)),
        tempered(forward.lead - backward.lead, limits.LEAD_MISFIT),
        tempered(forward.shape - backward.shape, limits.SHAPE_MISFIT),
        tempered(forward.volatility - backward.volatility, limits.SHAPE_MISFIT),
        math.asinh(backward.needs - forward.needs),
        math.asinh(forward.cycle - backward.cycle),
        forward.contained - backward.contained,
        least > 0.3 * most,
    )
    if LOG is not None:
        LOG.append((plan.names[first], plan.names[second], found, tie, len(rows), least))
    return found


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


def _needed(fit: LeastSquares, count: int) -> float:
    """How many of the first terms are clearly needed. One that is nearly so counts in part."""
    return float(np.clip((fit.squared_t[:count] - 8) / (20 + len(fit.residual) / 100), 0, 1).sum())


def _in_units(plan: Plan, cause: int, effect: int, slope: float) -> tuple[float, bool]:
    """How much of the effect's cycles the anomalies' slope explains, and whether it is containment."""
    prepared, ends = plan.prepared, [cause, effect]
    spreads, floors = prepared.transform.spread[ends], prepared.transform.floor[ends]
    levels = prepared.level[ends] / spreads[:, None]
    explained = math.log((levels[1].var() + 0.1) / ((levels[1] - slope * levels[0]).var() + 0.1))
    values = prepared.panel.values[ends]
    values = values[:, ~np.isnan(values).any(0)]
    units = spreads * np.where(np.isnan(floors), 1, np.median(values, 1))
    follows = units[0] / 4 < slope * units[1] < 4 * units[0]
    return max(explained - 1.5, 0), bool(
        follows and values.min() >= 0 and np.mean(values[1] >= values[0]) > 0.9
    )


def _dependence(first: Array, second: Array) -> float:
    """How much two uncorrelated noises still go together, in size or shape; 0 if it may be chance."""

    def views(noise: Array) -> Array:
        squashed, clipped = np.tanh(noise), noise.clip(-4, 4)
        return unit(
            np.array([clipped, np.sqrt(1 + clipped**2), squashed - noise * np.mean(squashed * noise)])
        )

    z = views(first) @ views(second).T / math.sqrt(len(first))
    size = np.sum(z**2) - z[0, 0] ** 2
    # A heavy-tailed hidden cause shows first in the two noises being large together.
    heavy = ndtr(-z[1, 1]) < 0.005 and z[1, 1] ** 2 > len(first) * 0.05**2
    # Other kinds of dependence also come from a slightly wrong shape, so they must be much clearer.
    other = chdtrc(8, size) < 0.005**2 and size > len(first) * 0.2**2
    return float(size) if heavy or other else 0.0
