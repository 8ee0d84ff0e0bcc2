"""The screen: a closed-form search of every series and lag for a target's few plausible causes.

Matrix products correlate what a target's model leaves unexplained with all series at all lags.
Stepwise selection weighs the best of them against each other, and the two take turns until
nothing new shows.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from tcdf.mechanism import moves
from tcdf.mechanism import thresholds as limits
from tcdf.mechanism.moves import Move
from tcdf.mechanism.signals import Signals
from tcdf.mechanism.stepwise import Penalties, select
from tcdf.mechanism.terms import Kind, Term
from tcdf.network.products import resident, times
from tcdf.preprocessing.arrays import Floats, Places


class Alone(NamedTuple):
    """(series,) each: z of a series, given only the target's own past and the factors."""

    diffuse: Floats
    """Of its sum over all lags, in units of that sum."""
    together: Floats
    """Of its innovation in the same step."""
    earlier: Floats
    """Of its innovation at the lag that tells most."""


class _Correlations(NamedTuple):
    series: Places
    """Those that were looked at, in order."""
    scores: Floats
    """(views, series, lags): z of the residual with each."""
    products: dict[Term, Floats]
    """(series,): |z| with each series times one of the model's lines."""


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
    counted = min(max(rows, 1), limits.ENOUGH_EVIDENCE / max(min_strength, 0.01) ** 2)
    cause = max(squared_z(rate / (max(series - 1, 1) * max_lag)) - limits.TERM_PENALTY, 0)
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
    pools = _pools(signals, models, max_lag, device) if len(signals.seen) > limits.WIDE else {}
    tried: dict[int, set[Move]] = {model.target: set() for model in models}
    for turn in range(limits.ROUNDS + 1):
        growing = []
        for model, found in zip(models, _correlate(signals, models, max_lag, device, pools), strict=True):
            if turn == 0:
                _note_alone(model, found.scores, found.series)
            best = np.abs(found.scores).max(0) * model.allowed[found.series, None]
            model.lagged[found.series] = best[:, 1:].max(1)
            offered = _shortlist(model, best, found, max_lag)
            if turn < limits.ROUNDS and not offered <= tried[model.target]:
                tried[model.target] |= offered
                before = model.terms
                model.terms, model.residual = refit(signals, model, offered)
                if model.terms != before:
                    growing.append(model)
        if not (models := growing):
            return


def _note_alone(model: Regression, scores: Floats, series: Places) -> None:
    """From (views, series, lags) scores against the first residual. Other series keep what they had."""
    if len(series) == len(model.allowed):
        blank = np.zeros((4, len(series)), np.float32)
        model.alone, model.lagged = Alone(*blank[:3]), blank[3]
    model.alone.diffuse[series], model.alone.together[series] = (
        scores[0, :, 1:].sum(1),
        np.abs(scores[1, :, 0]),
    )
    model.alone.earlier[series] = np.abs(scores[1, :, 1:]).max(1)
    surcharges = limits.ECHO * model.alone.together**2 / max(model.rows.sum(), 1)
    model.penalties = replace(model.penalties, surcharges=surcharges)


def _pools(signals: Signals, models: Sequence[Regression], max_lag: int, device: str) -> dict[int, Places]:
    """Each target's likeliest causes, from one pass over all series on a sample of the rows.

    This is all the work that grows with the square of the series.
    """
    views, series, _ = signals.views.shape
    rows, sample = signals.sample
    ahead = _ahead(signals, models, max_lag).take(rows, 2) * np.float32(
        math.sqrt(len(signals.age) / len(rows))
    )
    scores = lagged_scores(ahead, resident(sample, device)).reshape(len(models), max_lag + 1, views, series)
    pools = {}
    for model, own in zip(models, scores, strict=True):
        _note_alone(model, own.transpose(1, 2, 0), np.arange(series))
        model.lagged[:] = np.abs(own[1:]).max((0, 1)) * model.allowed
        # Rounded, since batches of different sizes round their products differently.
        likeliest = np.argsort(-model.lagged.round(3), kind="stable")[: limits.POOL]
        pools[model.target] = np.union1d(likeliest, [model.target, *model.penalties.free]).astype(np.intp)
    return pools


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


def _ahead(signals: Signals, models: Sequence[Regression], max_lag: int) -> Floats:
    """The residuals, `led`, at the size that makes their products with the signals z-scores."""
    residuals = [
        each.residual * each.scale / np.float32(math.sqrt(max(each.rows.sum(), 1))) for each in models
    ]
    return led(np.array(residuals), max_lag, signals.age)


def _correlate(
    signals: Signals, models: Sequence[Regression], max_lag: int, device: str, pools: Mapping[int, Places]
) -> Iterator[_Correlations]:
    """Each residual against its pool, or against all series."""
    (views, count, rows), ahead = signals.views.shape, _ahead(signals, models, max_lag)
    if not pools:
        together = lagged_scores(ahead, resident(signals.views, device).reshape(-1, rows))
    for number, model in enumerate(models):
        series = pools[model.target] if pools else np.arange(count)
        own = signals.views.take(series, 1) if pools else signals.views
        scores = lagged_scores(ahead[[number]], own.reshape(-1, rows))[0] if pools else together[number]
        lines = _multipliers(model, max_lag)
        weighted = (
            ahead[number, [line.lag for line in lines]] * signals.values[[line.source for line in lines]]
        )
        weighted /= np.sqrt(np.einsum("ij,ij->i", weighted, weighted))[:, None] + 1e-9
        products = dict(zip(lines, np.abs(weighted @ own[0].T), strict=True))
        yield _Correlations(series, scores.reshape(max_lag + 1, views, -1).transpose(1, 2, 0), products)


def _multipliers(model: Regression, max_lag: int) -> list[Term]:
    """Lines to try times every series: the model's own, and with few series, all at the shortest lags."""
    firsts = {
        cause: term.lag for term in reversed(model.terms) for cause in term.causes if 0 < term.lag <= max_lag
    }
    lines = {Term(Kind.LINE, source, lag) for source, lag in list(firsts.items())[:8]}
    for lag in range(1, min(max_lag, 32 // len(model.allowed)) + 1):
        lines |= {Term(Kind.LINE, int(source), lag) for source in np.flatnonzero(model.allowed)}
    return sorted(lines)


def _shortlist(model: Regression, best: Floats, found: _Correlations, max_lag: int) -> set[Move]:
    """Moves worth a closer look: the strongest lags and products, and refinements of the model's terms."""
    bar, series = math.sqrt(model.penalties.cause + limits.TERM_PENALTY) - limits.SLACK, found.series
    offered = {move for term in model.terms for move in moves.refinements(term, model.target, max_lag)}
    # Each series offers its best lags only, so that one smooth series does not fill the list.
    for at in {
        *_leaders(model.lagged[series], bar, limits.SHORTLIST),
        *series.searchsorted(list(model.penalties.free)),
    }:
        source, (_, innovations, sizes) = int(series[at]), np.abs(found.scores[:, at, 1:])
        for scores in (best[at, 1:], innovations):
            offered |= moves.nearby(Term(Kind.LINE, source, int(scores.argmax()) + 1), max_lag)
        if sizes.max() > bar:
            offered |= moves.curves(Term(Kind.LINE, source, int(sizes.argmax()) + 1))
    pairs = {}
    for line, scores in found.products.items():
        for at in _leaders(scores * model.allowed[series] * (series != line.source), bar, limits.PRODUCTS):
            first, second = sorted((line.source, int(series[at])))
            pairs[Term(Kind.PRODUCT, first, line.lag, second)] = scores[at]
    for product in sorted(pairs, key=lambda product: -pairs[product])[: limits.PRODUCTS]:
        offered |= moves.with_parts(product, max_lag)
    return offered


def _leaders(scores: Floats, bar: float, most: int) -> list[int]:
    above = np.flatnonzero(scores > max(bar, 0))
    return above[np.argsort(-scores[above], kind="stable")[:most]].tolist()
