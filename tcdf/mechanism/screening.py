"""The screen: a closed-form search of every series and lag for a target's few plausible causes.

Matrix products correlate what a target's model leaves unexplained with all series at all lags. This
is the only work that grows with the square of the series. Stepwise selection weighs the best of them
against each other, and the two take turns until nothing new shows.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from tcdf.mechanism import moves
from tcdf.mechanism.moves import Move
from tcdf.mechanism.signals import Signals
from tcdf.mechanism.stepwise import TERM, Penalties, select
from tcdf.mechanism.terms import Kind, Term
from tcdf.network.products import resident, times
from tcdf.preprocessing.arrays import Floats

# A tie within the step shows faintly at other lags too. So a lagged cause pays this share of that tie.
ECHO = 0.2
ROUNDS = 5
# Each round looks closer at this many series, and this many products.
SHORTLIST, PRODUCTS = 10, 6


class Alone(NamedTuple):
    """(series,) each: z of a series, given only the target's own past and the factors."""

    diffuse: Floats
    """Of its sum over all lags, in units of that sum."""
    together: Floats
    """Of its innovation in the same step."""
    earlier: Floats
    """Of its innovation at the lag that tells most."""
    best_lags: NDArray[np.intp]


@dataclass(eq=False)
class Regression:
    """One target's model as the screen builds it, from the past alone."""

    target: int
    scale: Floats
    """(rows,): see `Signals.scale_of`."""
    allowed: NDArray[np.bool_]
    """(series,): which may be causes."""
    penalties: Penalties
    kept: tuple[Term, ...] = ()
    terms: tuple[Term, ...] = ()
    residual: Floats = field(init=False)
    """(rows,) with spread 1 on `rows`, and 0 elsewhere."""
    alone: Alone = field(init=False)
    lagged: Floats = field(init=False)
    """(series,): each series' best z at any lag, given the model."""

    @property
    def rows(self) -> NDArray[np.bool_]:
        return self.scale > 0

    @property
    def has_factors(self) -> bool:
        return any(term.kind == Kind.FACTOR for term in self.terms)


def squared_z(p_value: float) -> float:
    """Of a two-sided test."""
    return float(ndtri(min(p_value, 1) / 2) ** 2)


def penalties_for(
    target: int,
    rows: int,
    series: int,
    max_lag: int,
    min_strength: float,
    named: Iterable[int],
    rate: float = 0.05,
) -> Penalties:
    """A cause must come near the bar that control of the false-discovery `rate` will set for it.

    With about as many edges as series, that is `rate` over the series and lags that were tried.
    """
    # Long data makes any slight misfit significant. Rows count only until they show half the weakest edge.
    counted = min(max(rows, 1), 45 / max(min_strength, 0.01) ** 2)
    cause = max(squared_z(rate / (max(series - 1, 1) * max_lag)) - TERM, 0)
    return Penalties(target, counted, cause, 2 * math.log(series) + 4, frozenset(map(int, named)))


def refit(signals: Signals, model: Regression, offers: Iterable[Move]) -> tuple[tuple[Term, ...], Floats]:
    """The best model within reach of this one, and its residual."""
    offered = {*offers, *moves.nuisance(model.target, len(signals.factors.weights))}
    offered |= {(term,) for term in model.terms}
    terms = sorted({*model.kept, *(term for move in offered for term in move)})
    columns = signals.columns([*terms, Term(Kind.LINE, model.target, 0)], model.scale)
    chosen, coefficients = select(
        terms, columns @ columns.T, model.penalties, sorted(offered), model.terms, model.kept
    )
    residual = columns[-1] - coefficients @ columns[[terms.index(term) for term in chosen]]
    spread = math.sqrt(residual @ residual / max(model.rows.sum(), 1))
    return chosen, (residual / (spread + 1e-9)).astype(np.float32)


def search(signals: Signals, models: Sequence[Regression], max_lag: int, device: str = "cpu") -> None:
    """Grow each model from its target's own past. Targets go together only to share matrix products."""
    for model in models:
        model.terms, model.residual = refit(signals, model, [])
    tried: dict[int, set[Move]] = {model.target: set() for model in models}
    for turn in range(ROUNDS + 1):
        growing = []
        for model, scores, products in zip(
            models, *_correlate(signals, models, max_lag, device), strict=True
        ):
            if turn == 0:
                now, past = np.abs(scores[1, :, 0]), np.abs(scores[1, :, 1:])
                model.alone = Alone(scores[0, :, 1:].sum(1), now, past.max(1), past.argmax(1) + 1)
                model.penalties = replace(
                    model.penalties, surcharges=ECHO * now**2 / max(model.rows.sum(), 1)
                )
            best = np.abs(scores).max(0) * model.allowed[:, None]
            model.lagged = best[:, 1:].max(1)
            offered = _shortlist(model, best, scores, products, max_lag)
            if turn < ROUNDS and not offered <= tried[model.target]:
                tried[model.target] |= offered
                before = model.terms
                model.terms, model.residual = refit(signals, model, offered)
                if model.terms != before:
                    growing.append(model)
        if not (models := growing):
            return


def led(residuals: Floats, max_lag: int, age: NDArray[np.intp]) -> Floats:
    """(targets, lags from 0, rows): each residual moved earlier by each lag, within its entity."""
    rows = residuals.shape[1]
    ahead = np.zeros((len(residuals), max_lag + 1, rows), np.float32)
    for lag in range(min(max_lag + 1, rows)):
        np.multiply(residuals[:, lag:], age[lag:] >= lag, out=ahead[:, lag, : rows - lag])
    return ahead


def lagged_scores(ahead: Floats, signals: Any) -> Floats:
    """(targets, lags, signals): the products of `led` residuals with (signals, rows), on their device."""
    return times(ahead.reshape(-1, ahead.shape[2]), signals).reshape(*ahead.shape[:2], -1)


def _correlate(
    signals: Signals, models: Sequence[Regression], max_lag: int, device: str
) -> tuple[Floats, list[dict[Term, Floats]]]:
    """z of each residual with (views, series, lags); and with each series times each of the model's lines."""
    views, series, _ = signals.views.shape
    sent = resident(signals.views, device)
    ahead = led(
        np.array(
            [
                model.residual * model.scale / np.float32(math.sqrt(max(model.rows.sum(), 1)))
                for model in models
            ]
        ),
        max_lag,
        signals.age,
    )
    products = []
    for number, model in enumerate(models):
        lines = _multipliers(model, max_lag)
        weighted = (
            ahead[number, [line.lag for line in lines]] * signals.values[[line.source for line in lines]]
        )
        weighted /= np.sqrt(np.einsum("ij,ij->i", weighted, weighted))[:, None] + 1e-9
        products.append(dict(zip(lines, np.abs(times(weighted, sent[0])), strict=True)))
    scores = lagged_scores(ahead, sent.reshape(views * series, -1))
    return scores.reshape(len(models), max_lag + 1, views, series).transpose(0, 2, 3, 1), products


def _multipliers(model: Regression, max_lag: int) -> list[Term]:
    """Lines to try times every series: the model's own, and with few series, all at the shortest lags."""
    firsts = {
        cause: term.lag for term in reversed(model.terms) for cause in term.causes if 0 < term.lag <= max_lag
    }
    lines = {Term(Kind.LINE, source, lag) for source, lag in list(firsts.items())[:8]}
    for lag in range(1, min(max_lag, 32 // len(model.allowed)) + 1):
        lines |= {Term(Kind.LINE, int(source), lag) for source in np.flatnonzero(model.allowed)}
    return sorted(lines)


def _shortlist(
    model: Regression, best: Floats, scores: Floats, products: dict[Term, Floats], max_lag: int
) -> set[Move]:
    """Moves worth a closer look: the strongest lags and products, and refinements of the model's terms."""
    bar = math.sqrt(model.penalties.cause + TERM) - 1.2
    offered = {move for term in model.terms for move in moves.refinements(term, model.target, max_lag)}
    # Each series offers its best lags only, so that one smooth series does not fill the list.
    leaders = np.argsort(-model.lagged, kind="stable")[:SHORTLIST]
    for source in {*leaders[model.lagged[leaders] > bar].tolist(), *model.penalties.free}:
        _, innovations, sizes = np.abs(scores[:, source, 1:])
        for found in (best[source, 1:], innovations):
            offered |= moves.nearby(Term(Kind.LINE, source, int(found.argmax()) + 1), max_lag)
        if sizes.max() > bar:
            offered |= moves.curves(Term(Kind.LINE, source, int(sizes.argmax()) + 1))
    pairs = {}
    for line, found in products.items():
        found = found * model.allowed
        found[line.source] = 0
        close = np.flatnonzero(found > bar)
        for partner in close[np.argsort(-found[close], kind="stable")[:PRODUCTS]].tolist():
            first, second = sorted((line.source, partner))
            pairs[Term(Kind.PRODUCT, first, line.lag, second)] = found[partner]
    for product in sorted(pairs, key=lambda product: -pairs[product])[:PRODUCTS]:
        offered |= moves.with_parts(product, max_lag)
    return offered
