"""Hidden drivers that many series share, found by factor analysis of their innovations or recent means."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from tcdf.mechanism import thresholds as limits
from tcdf.mechanism.least_squares import partialled, regress
from tcdf.mechanism.terms import lagged
from tcdf.preprocessing import gaps
from tcdf.preprocessing.arrays import Floats, Places, unit

# An effect of one series on another that is taken out before the factors are read: lag and coefficient.
Correction = tuple[int, int, int, float]


@dataclass(frozen=True, eq=False)
class Factors:
    weights: Floats
    """(factors, series)"""
    span: int = 0
    """Slow factors are read from the means of this many earlier rows, and the others from the same row."""
    corrections: tuple[Correction, ...] = ()
    """(effect, cause, lag, coefficient). A factor that held these would tie the cause to every series."""
    _last: list[tuple[Floats, Floats, Floats]] = field(default_factory=list, init=False, repr=False)

    @classmethod
    def none(cls, series: int) -> Self:
        return cls(np.zeros((0, series), np.float32))

    def scores(self, filled: Floats, age: Places, without: int | list[int]) -> Floats:
        """(factors, rows), from every series but the targets."""
        last = self._last[:]
        if not last or not np.may_share_memory(last[0][0], filled):
            parts = self.parts(filled, age)
            self._last[:] = last = [(filled, parts, self.weights @ parts)]
        _, parts, scores = last[0]
        return scores - self.weights[:, np.atleast_1d(without)] @ parts[np.atleast_1d(without)]

    def parts(self, filled: Floats, age: Places) -> Floats:
        """(series, rows): what the weights apply to."""
        if self.span:
            return uniform_filter1d(np.roll(filled, 1, 1), self.span, origin=(self.span - 1) // 2)
        parts = filled.copy()
        for effect, cause, lag, coefficient in self.corrections:
            parts[effect] -= coefficient * lagged(filled[cause], lag, age)
        return parts

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_last": []}


def find_factors(
    innovations: Floats,
    values: Floats,
    seen: NDArray[np.bool_],
    age: NDArray[np.intp],
    max_lag: int,
    used: NDArray[np.bool_],
) -> Factors:
    """A factor that held edges' effects would tie their causes to every series, so those come out."""
    if not used.all():
        innovations, values = innovations * used[:, None], values * used[:, None]
    factors, parts = Factors(_hidden(innovations, values, max_lag)), values
    for _ in range(3):
        if len(factors.weights):
            corrections = _lagged_effects(values, factors.weights @ parts, max_lag)
            parts = Factors(factors.weights, 0, corrections).parts(values, age)
            weights = _hidden(gaps.innovations(parts, seen, age), values, max_lag) / (parts.std(1) + 1e-9)
            factors = Factors(weights, 0, corrections)
    return factors if len(factors.weights) else _slow(values, age, max_lag)


def _slow(values: Floats, age: NDArray[np.intp], max_lag: int) -> Factors:
    """Factors too slow to show in the innovations, such as a holiday or a busy week."""
    if len(values) >= limits.FEWEST_SLOWED and age.max() >= 40 * limits.SLOW_ROWS:
        raw = Factors(values[:0], limits.SLOW_ROWS).parts(values, age)
        means = unit(raw)
        sizes, directions = leading_directions(means, 3)
        moved = (np.abs(directions) * np.sqrt(np.maximum(sizes - 1, 0)) > limits.CLEAR_LOADING).sum(0)
        clear = moved >= np.clip(0.6 * len(values), limits.FEWEST_SLOWED, limits.FEWEST_MOVED)
        weights = _unobserved((directions[:, clear] / np.sqrt(sizes[clear])).T, means, means, max_lag)
        if len(weights):
            return Factors(weights / (raw.std(1) + 1e-9), limits.SLOW_ROWS)
    return Factors.none(len(values))


def leading_directions(series: Floats, count: int) -> tuple[Floats, Floats]:
    """The covariance's largest eigenvalues and their (series, count) vectors, by subspace iteration."""
    basis = (
        np.random.default_rng(0).normal(size=(len(series), min(count + 8, len(series)))).astype(np.float32)
    )
    for _ in range(4):
        basis = np.linalg.qr(series @ (basis.T @ series).T)[0]
    projected = basis.T @ series
    values, vectors = np.linalg.eigh(projected @ projected.T / series.shape[1])
    return values[::-1][:count], (basis @ vectors)[:, ::-1][:, :count]


def _hidden(innovations: Floats, values: Floats, max_lag: int) -> Floats:
    """(factors, series) weights of the factors that stand out from chance, and are no series in disguise."""
    count, rows = innovations.shape
    none = np.zeros((0, count), np.float32)
    if count < limits.FEWEST_MOVED:
        return none
    chance = (1 + np.sqrt(count / rows)) ** 2  # the edge of the Marchenko–Pastur law
    own = np.ones(count, np.float32)  # the share of each series' variance that no factor explains
    for attempt in range(6):
        sizes, directions = leading_directions(
            innovations * own[:, None] ** np.float32(-0.5), min(limits.MOST_FACTORS, count // 5)
        )
        loadings = directions * np.sqrt(own[:, None] * np.maximum(sizes - 1, 0))
        if attempt == 0 and not _pervasive(loadings, sizes / chance, rows):
            return none
        clear = sizes > limits.CLEAR_SIZE * chance
        weights = (directions[:, clear] / np.sqrt(own[:, None] * sizes[clear])).T
        own = np.maximum(1 - (loadings[:, clear] ** 2).sum(1), 0.05)
    return _unobserved(weights, innovations, values, max_lag)


def _unobserved(weights: Floats, innovations: Floats, values: Floats, max_lag: int) -> Floats:
    if len(weights) and _measured_share(weights, innovations) > limits.MEASURED:
        return weights[:0]
    found = weights @ innovations
    hidden = [
        not _observed(factor, np.delete(found, at, 0), innovations, values, max_lag)
        for at, factor in enumerate(found)
    ]
    return weights[np.array(hidden, bool)]


def _measured_share(weights: Floats, series: Floats) -> float:
    """Of those that the factors move: what the closest series adds to the factors, over what they add to it.

    Under a hidden cause every series is a noisy reading of it, and many tell more than any one. Under a
    measured hub, or along a chain, one series tells all that the rest could.
    """
    scores = weights @ series
    moved = np.argsort(-np.abs(unit(scores) @ series.T).max(0), kind="stable")[: limits.SAMPLED_SERIES]
    ties, added = np.abs(series[moved] @ series.T), np.zeros(2)
    ties[np.arange(len(moved)), moved] = 0
    for place, closest in zip(moved, ties.argmax(1), strict=True):
        own = series[place].astype(np.float64)
        inputs = np.vstack([series[closest], scores - weights[:, [place]] * own])
        hidden, near, both = (partialled(own, each).var() + 1e-9 for each in (inputs[1:], inputs[:1], inputs))
        added += np.log([hidden / both, near / both]) * (
            hidden < (1 - limits.CLEAR_CORRELATION**2) * own.var()
        )
    return float(added[0] / (added[1] + 1e-12))


def _pervasive(loadings: Floats, sizes: Floats, rows: int) -> bool:
    """Whether a direction moves many series much, or moves many a little and is all the structure there is.

    `sizes` are eigenvalues over the largest that chance gives. Edges among a few series make several.
    """
    needed = np.clip(0.8 * len(loadings), limits.FEWEST_MOVED, max(limits.MANY_MOVED, limits.FEWEST_MOVED))
    strongly = (np.abs(loadings) > limits.STRONG_LOADING).sum(0).max() >= needed
    first = np.abs(loadings[:, 0])
    moved = first[first > 4 / np.sqrt(rows)]
    clearly = len(moved) >= needed and np.median(moved) < 0.5
    return bool(strongly or (clearly and sizes[0] > limits.LONE_SIZE and sizes[1] < limits.NEXT_SIZE))


def _observed(factor: Floats, rivals: Floats, innovations: Floats, values: Floats, max_lag: int) -> bool:
    """Whether the series that best predicts the factor also explains away what the others have in common."""
    ahead = np.array([np.roll(factor, -lag) for lag in range(max_lag + 1)])
    lag, source = divmod(int(np.abs(ahead @ np.vstack([innovations, values]).T).argmax()), 2 * len(values))
    source %= len(values)
    past = np.array([np.roll(values[source], back) for back in range(max(lag - 1, 0), lag + 4)])
    # An innovation is the same constant throughout a series' gaps, where it can explain nothing.
    rows = np.roll(np.diff(innovations[source], prepend=0) != 0, lag)
    others, past, rivals, factor = (
        np.delete(innovations, source, 0)[:, rows],
        past[:, rows],
        rivals[:, rows],
        factor[rows],
    )

    def left(inputs: Floats) -> Floats:
        basis = np.linalg.qr(inputs.T)[0]
        return unit(others - others @ basis @ basis.T)

    before = left(rivals)
    direction = before @ factor / np.linalg.norm(before @ factor)
    shared = [np.var(direction @ series) - 1 for series in (before, left(np.vstack([rivals, past])))]
    return bool(shared[1] < limits.OBSERVED * shared[0])


def _lagged_effects(values: Floats, factors: Floats, max_lag: int) -> tuple[Correction, ...]:
    """What each series clearly gets from what the factors leave of the others."""
    shifted = np.vstack([np.roll(factors, lag, 1) for lag in range(limits.FACTOR_LAGS + 1)])
    basis = np.linalg.qr(shifted.T)[0]
    left = values - values @ basis @ basis.T
    own = unit(left)

    def correlations(targets: Floats) -> Floats:
        products = [targets[:, lag:] @ own[:, :-lag].T for lag in range(1, max_lag + 1)]
        return np.abs(np.stack(products, 2)).reshape(len(targets), -1) / own.shape[1]

    blocks = (correlations(own[at : at + 256]) for at in range(0, len(own), 256))
    effects: list[Correction] = []
    for target, found in enumerate(row for block in blocks for row in block):
        clear = np.flatnonzero(found > limits.CLEAR_CORRELATION)
        if len(best := clear[np.argsort(-found[clear])[:6]]):
            links = [(at // max_lag, at % max_lag + 1) for at in best.tolist()]
            causes = np.array([np.roll(left[cause], lag) for cause, lag in links], np.float64)
            fit = regress(values[target], causes - causes @ basis @ basis.T)
            effects += [
                (target, *link, float(size)) for link, size in zip(links, fit.coefficients, strict=True)
            ]
    return tuple(effects)
