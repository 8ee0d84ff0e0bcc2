"""Grid, random and Bayesian search over (δ, ρ) (TCTI paper, Algorithm 1)."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tcdf.tcti.thresholds import MOST_DELTAS, RHOS, ROUNDS


class Point(NamedTuple):
    delta: int
    rho: float


class Score(NamedTuple):
    """Scores compare field by field, so evidence only breaks ties in recall."""

    recall: float
    """w(δ, ρ), Eq. 2."""
    evidence: float
    deferred: float


Trials = dict[Point, Score]


def best(trials: Trials) -> Point:
    return max(trials, key=lambda point: _order(point, trials[point]))


def deltas_between(first: int, last: int) -> list[int]:
    """Every δ, or where there are too many to train, an even spread."""
    return np.unique(np.linspace(first, last, MOST_DELTAS).round().astype(int)).tolist()


def search(
    method: str,
    score: Callable[[Point], Score],
    deltas: Sequence[int],
    budget: int | None,
    random: np.random.Generator,
) -> Trials:
    """Score points of the lattice `deltas` × `RHOS`, and return them in the order they were scored."""
    lattice = [Point(delta, rho) for delta in deltas for rho in RHOS]
    budget = min(budget or len(lattice) // 4, len(lattice))
    trials: Trials = {}

    def run(batch: Sequence[int] | NDArray[np.intp]) -> None:
        # In order of δ, so that each model starts from the one before.
        trials.update((lattice[place], score(lattice[place])) for place in sorted(batch))

    if method == "grid":
        run(range(len(lattice)))
        return trials
    size = max(2, math.ceil(budget / ROUNDS))
    shuffled = random.permutation(len(lattice))
    if method == "bayes":
        run(_opening(len(deltas), min(size, budget), random))
    while (left := min(size, budget - len(trials))) > 0:
        run(_acquire(lattice, trials, left, random) if method == "bayes" else shuffled[len(trials) :][:left])
    return trials


def _order(point: Point, score: Score) -> tuple[float, ...]:
    return score.recall, score.evidence, -point.delta, point.rho


def _opening(deltas: int, count: int, random: np.random.Generator) -> NDArray[np.intp]:
    """Windows spread from the widest down. Every other one defers nothing; the rest draw their ρ."""
    windows = np.linspace(deltas - 1, 0, count).round().astype(np.intp)
    return windows * len(RHOS) + random.integers(1, len(RHOS), count) * (np.arange(count) % 2)


def _acquire(lattice: list[Point], trials: Trials, count: int, random: np.random.Generator) -> list[int]:
    """The batch with the largest expected improvement, built greedily on joint draws from the GP."""
    places = np.array(lattice)
    places = (places - places.min(0)) / np.maximum(np.ptp(places, axis=0), 1e-9)
    worst_first = sorted(trials, key=lambda point: _order(point, trials[point]))
    seen = [lattice.index(point) for point in worst_first]
    # The GP models ranks: recall, then evidence, is an order and has no scale.
    draws = _posterior(places, seen, np.linspace(0, 1, len(seen)), random)
    to_beat, batch = draws[seen].max(0), list[int]()
    for _ in range(count):
        # Where nothing promises to improve, the likeliest to come close is next.
        promise = np.maximum(draws - to_beat, 0).mean(1) + 1e-6 * draws.mean(1)
        promise[seen + batch] = -np.inf
        batch.append(int(promise.argmax()))
        to_beat = np.maximum(to_beat, draws[batch[-1]])
    return batch


def _posterior(
    places: NDArray[np.float64], seen: list[int], values: NDArray[np.float64], random: np.random.Generator
) -> NDArray[np.float64]:
    """(places, draws) from a GP with an ARD Matérn 5/2 kernel, fitted by marginal likelihood."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import Matern

    kernel = Matern(length_scale=[0.2, 0.5], length_scale_bounds=(0.03, 3), nu=2.5)
    process = GaussianProcessRegressor(kernel, alpha=1e-2, normalize_y=True)
    with warnings.catch_warnings():
        # A length scale at its bound only means that δ or ρ hardly matters to this link.
        warnings.simplefilter("ignore", ConvergenceWarning)
        process.fit(places[seen], values)
    mean, covariance = process.predict(places, return_cov=True)
    covariance[np.diag_indices(len(places))] += 1e-9
    return random.multivariate_normal(mean, covariance, 256, method="cholesky").T
