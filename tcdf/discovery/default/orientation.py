"""Which of two series that move within one step is the cause, and how sure that is.

Three things can tell. The true direction leaves noises further from Gaussian, since mixing noises
makes them more Gaussian. It needs fewer lagged terms. And a bent effect fits in one direction only.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, expit, ndtr

from tcdf.mechanism.screening import Regression
from tcdf.mechanism.signals import Signals
from tcdf.mechanism.terms import KNOTS, Kind, Term
from tcdf.preprocessing.arrays import unit

Array = NDArray[np.float64]

# Priors, as (mean, spread), on a mildly skewed noise and on the asymmetry that an edge then shows.
SKEW, ASYMMETRY = (0.2, 0.08), (0.04, 0.04)
# Negentropy below this is no evidence: smoothing and saturation bend Gaussian noise that much.
MILD = 0.004
# Log odds for each lagged term that a direction saves, after the first.
ODDS_PER_TERM = 3.0
# A bend counts once it takes this much off rows · log(variance). Chance gives about 5.
CLEAR_BEND = 30.0
# A pair is confounded where both directions leave noises that depend on each other, at this level and size.
DEPENDENCE_LEVEL, DEPENDENCE_SIZE = 0.005, 0.05
# The confidence that makes a pair an edge, at these numbers of rows. Short data gets the likelier
# direction. Long data that leaves it in doubt has shown that little tells it.
TELLING_ROWS, TELLING = (200, 2000), (0.515, 0.75)


class Orientation(NamedTuple):
    confidence: float
    """The probability that the first series is the cause."""
    confounded: bool = False
    needed: float = 0.5

    @property
    def told(self) -> bool:
        """Whether the first series is taken to be the cause."""
        return self.confidence >= self.needed and not self.confounded

    def reversed(self) -> "Orientation":
        return self._replace(confidence=1 - self.confidence)


class _Direction(NamedTuple):
    noise: Array
    """What the past leaves of the cause."""
    odds: float
    """Log odds from the noises' shapes and the bend gained."""
    needs: Array
    """(2, terms): from 0 to 1, how clearly the cause and the effect need each lagged term."""
    dependence: float


def orient(signals: Signals, first: Regression, second: Regression) -> Orientation:
    scale, pair = np.sqrt(first.scale * second.scale), (first.target, second.target)
    terms = sorted(
        {term for term in (*first.terms, *second.terms) if term.lag or not set(pair) & set(term.causes)}
    )

    def columns(terms: list[Term]) -> Array:
        return signals.columns(terms, scale)[:, scale > 0]

    past, now = columns(terms), columns([Term(Kind.LINE, series, 0) for series in pair])
    hinges = [columns([Term(Kind.HINGE, series, 0, knot) for knot in range(len(KNOTS))]) for series in pair]
    forward, backward = (_direction(past, now[cause], hinges[cause], now[1 - cause]) for cause in (0, 1))
    odds = (
        _skew_odds(unit(now), unit(np.array([forward.noise, backward.noise]))) + forward.odds - backward.odds
    )
    for side, cause, this, other in ((1, pair[0], forward, backward), (-1, pair[1], backward, forward)):
        # A hidden cause also changes the count, but then the effect still needs the cause's past.
        if this.needs[1, [cause in term.causes for term in terms]].sum() < 0.5:
            odds += side * ODDS_PER_TERM * max(other.needs.sum() - this.needs.sum() - 1, 0)
    least, most = sorted((forward.dependence, backward.dependence))
    needed = np.interp(math.log(now.shape[1]), np.log(TELLING_ROWS), TELLING)
    return Orientation(float(expit(odds)), least > 0.3 * most, float(needed))


def _direction(past: Array, cause: Array, hinges: Array, effect: Array) -> _Direction:
    cause_noise, cause_squares = _regress(cause, past)
    effect_noise, effect_squares = _regress(effect, np.vstack([past, cause]))
    needed = np.clip((np.array([cause_squares, effect_squares[:-1]]) - 8) / 20, 0, 1)
    bent_noise, _ = _regress(effect, np.vstack([past, cause, hinges]))
    bend = max(
        len(cause) * math.log((effect_noise @ effect_noise + 1e-12) / (bent_noise @ bent_noise + 1e-12))
        - CLEAR_BEND,
        0,
    )
    noises = unit(np.array([cause_noise, bent_noise if bend else effect_noise]))
    odds = len(cause) * _negentropy(noises) / 2 + bend / 2
    return _Direction(cause_noise, odds, needed, _dependence(*noises))


def _regress(target: Array, inputs: Array) -> tuple[Array, Array]:
    """The residual, and each input's squared t-statistic."""
    gram = inputs @ inputs.T
    inverse = np.linalg.inv(gram + np.diag(1e-9 * np.diag(gram) + 1e-12))
    coefficients = inverse @ (inputs @ target)
    residual = target - coefficients @ inputs
    return residual, coefficients**2 / (np.diag(inverse) * np.mean(residual**2) + 1e-300)


def _negentropy(noises: Array) -> float:
    """Hyvärinen's estimate, summed over (noises, rows), of how far each is from Gaussian beyond MILD."""
    odd = 7.4129 * (noises * np.exp(-(noises**2) / 2)).mean(1) ** 2
    even = 79.047 * (np.logaddexp(noises, -noises).mean(1) - math.log(2) - 0.37457) ** 2
    return float(np.maximum(odd + even - MILD - 3 / noises.shape[1], 0).sum())


def _skew_odds(levels: Array, noises: Array) -> float:
    """Log odds from E[g(x)·y - x·g(y)] with g even: only an effect inherits the other's bursts.

    Bursts are taken to go upwards unless the data clearly says otherwise. Where a sensor smooths what
    it measures, the (2, rows) levels keep more of the skew than the noises do, so both count.
    """
    rows = levels.shape[1]
    asymmetry = np.zeros(rows)
    for pair, weight in ((levels, 0.75), (noises, 0.25)):
        skew = np.mean(pair.clip(-3, 3) ** 3, axis=1)
        upward = np.where(skew > -0.2 - 3 / math.sqrt(rows), 1, -1)
        sizes = unit(np.logaddexp(pair, -pair)) * upward[:, None]
        asymmetry += weight * np.sign(pair[0] @ pair[1]) * (sizes[0] * pair[1] - sizes[1] * pair[0])
    error = asymmetry.std() / math.sqrt(rows) + 1e-12
    forward, backward = (_log_bayes_factor(side * asymmetry.mean(), error, ASYMMETRY) for side in (1, -1))
    # The noises may also be symmetric, and then nothing tells.
    symmetric = -_log_bayes_factor(np.mean(skew * upward), math.sqrt(3 / rows), SKEW)
    return float(np.logaddexp(symmetric, forward) - np.logaddexp(symmetric, backward))


def _log_bayes_factor(estimate: float, error: float, prior: tuple[float, float]) -> float:
    """Of a normal prior against zero."""
    z, mean, spread = estimate / error, prior[0] / error, prior[1] / error
    return (z**2 - (z - mean) ** 2 / (1 + spread**2) - math.log1p(spread**2)) / 2


def _dependence(first: Array, second: Array) -> float:
    """How much two uncorrelated noises still go together, in size or shape; 0 if it may be chance."""

    def views(noise: Array) -> Array:
        squashed, clipped = np.tanh(noise), noise.clip(-4, 4)
        return unit(
            np.array([clipped, np.logaddexp(clipped, -clipped), squashed - noise * np.mean(squashed * noise)])
        )

    z = views(first) @ views(second).T / math.sqrt(len(first))
    size = np.sum(z**2) - z[0, 0] ** 2
    # A heavy-tailed hidden cause shows first in the two noises being large together.
    heavy = ndtr(-z[1, 1]) < DEPENDENCE_LEVEL and z[1, 1] ** 2 > len(first) * DEPENDENCE_SIZE**2
    # Other kinds of dependence also come from a slightly wrong shape, so they must be much clearer.
    other = chdtrc(8, size) < DEPENDENCE_LEVEL**2 and size > len(first) * (4 * DEPENDENCE_SIZE) ** 2
    return float(size) if heavy or other else 0.0
