"""Fitting a mechanism whose causes are known: its form, its lags and curves, and its coefficients."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from tcdf.mechanism import moves
from tcdf.mechanism import thresholds as limits
from tcdf.mechanism.effects import effects_of
from tcdf.mechanism.equation import NOISE
from tcdf.mechanism.factors import Factors
from tcdf.mechanism.forms import forms_of
from tcdf.mechanism.least_squares import clustered_covariance, regress, weighted
from tcdf.mechanism.mechanism import Inputs, Mechanism
from tcdf.mechanism.signals import counted, row_scale
from tcdf.mechanism.stepwise import Penalties, select
from tcdf.mechanism.terms import Kind, Term, complete, design
from tcdf.preprocessing.arrays import Array, Flags, Floats
from tcdf.preprocessing.gaps import innovations
from tcdf.preprocessing.scale import scaled, units_per_step
from tcdf.preprocessing.thresholds import WINSOR_SPREADS
from tcdf.preprocessing.transform import Prepared


class _Sample(NamedTuple):
    prepared: Prepared
    inputs: Inputs
    scale: Array
    """(rows,): the square root of each row's weight."""


def fit_mechanism(
    prepared: Prepared,
    target: str,
    causes: Mapping[str, int],
    max_lag: int,
    factors: Factors | None = None,
    rows: Flags | None = None,
) -> Mechanism:
    """The mechanism with exactly these causes, each at about its lag. Further lags and curves are chosen."""
    lines = [Term(Kind.LINE, prepared.place(cause), lag) for cause, lag in causes.items()]
    terms = {Term(Kind.LINE, prepared.place(target), 1), *lines}
    return fit_terms(prepared, target, terms, factors, rows, refine_to=max_lag)


def fit_terms(
    prepared: Prepared,
    target: str,
    terms: Collection[Term],
    factors: Factors | None = None,
    rows: Flags | None = None,
    *,
    refine_to: int | None = None,
    scale: Floats | None = None,
) -> Mechanism:
    """The mechanism with these terms, which number the series as `prepared` does, in its best form.

    `scale` is the target's `Signals.scale_of`, where that is at hand.
    """
    place = prepared.place(target)
    places = [place, *sorted({cause for term in terms for cause in term.causes} - {place})]
    names = tuple(prepared.names[each] for each in places)
    own = tuple(sorted(term.renumbered({each: at for at, each in enumerate(places)}) for term in terms))
    sample, nothing = _sample(prepared, names, rows, scale), np.zeros(0)
    factors = factors or Factors.none(len(prepared.names))
    straight = tuple(term for term in own if not (term.source and term.kind == Kind.HINGE))
    straight = straight if {term.source for term in straight} == {term.source for term in own} else own
    # Fitted cycles take some of the noise with them, which is no merit of the form.
    allowance = np.sqrt(1 - min(prepared.transform.freedom[target], 0.5))
    a_term, fits = np.exp(limits.TERM_PENALTY / 2 / (int(np.count_nonzero(sample.scale)) or 1)), []
    for form, power_law in forms_of(prepared, names, sample.inputs):
        # Logarithms may straighten a curve, and a smooth one has a surer slope than one with kinks.
        for kept in dict.fromkeys([own, straight] if power_law else [own]):
            fitted, error = _fitted(Mechanism(names, form, kept, nothing, 0.0, nothing, factors), sample)
            charge = a_term ** (len(kept) + power_law) * (1 if form.deseasonalised else allowance)
            fits.append((error * charge, fitted))
    _, best = min(fits, key=lambda fit: fit[0])
    chosen = _mirrored(best.terms if refine_to is None else _refined(best, sample, refine_to))
    if chosen != best.terms:
        best, _ = _fitted(replace(best, terms=chosen), sample)
    return _with_effects(best, sample)


def refit(mechanism: Mechanism, prepared: Prepared, rows: Flags | None = None) -> Mechanism:
    """The same form and terms, on other rows."""
    sample = _sample(prepared, mechanism.inputs, rows)
    return _with_effects(_fitted(mechanism, sample)[0], sample)


def weighted_design(
    mechanism: Mechanism, prepared: Prepared, scale: Floats | None = None
) -> tuple[Array, Array, Array]:
    """The design matrix, the target, and the square root of each row's weight, as the fit takes them."""
    return _weighted(mechanism, _sample(prepared, mechanism.inputs, None, scale))


def _sample(
    prepared: Prepared, names: tuple[str, ...], rows: Flags | None, scale: Floats | None = None
) -> _Sample:
    if scale is None:
        target, age = [prepared.place(names[0])], prepared.panel.age
        [shocks] = innovations(prepared.filled[target], prepared.seen[target], age)
        scale = row_scale(shocks, prepared.informative[target[0]], age, prepared.slots)
    return _Sample(
        prepared, Inputs.of(prepared, names), scale.astype(np.float64) * (True if rows is None else rows)
    )


def _weighted(mechanism: Mechanism, sample: _Sample) -> tuple[Array, Array, Array]:
    """The design matrix, the target, and each row's scale, which is small where an input is wild."""
    prepared, (values, usual, seen), scale = sample
    columns = mechanism.columns(prepared, values, usual)
    scale = scale * counted(scale > 0, complete(mechanism.terms, seen, prepared.panel.age))
    floor, target = (
        prepared.transform.floor[prepared.place(mechanism.target)],
        mechanism.form.standard(values, usual)[0],
    )
    if np.isnan(mechanism.form.floors[0]) and not np.isnan(floor):
        # The noise grows with the level, though the form is a sum.
        levels = units_per_step(usual[0], floor)
        scale = scale * np.median(levels) / levels
    wildest = np.maximum(np.abs(columns).max(0, initial=0), np.abs(target))
    return columns, target, scale * np.minimum(2 * WINSOR_SPREADS / (wildest + 1e-300), 1) ** 2


def _fitted(mechanism: Mechanism, sample: _Sample) -> tuple[Mechanism, float]:
    """With coefficients; and its mean error on the target's own scale, by which forms are compared."""
    prepared, (values, usual, _), weights = sample
    columns, target, scale = _weighted(mechanism, sample)
    centred = weighted(columns.copy(), scale)
    fit = regress(weighted(target.copy(), scale), centred)
    predicted = fit.coefficients @ columns
    intercept = float((target - predicted) @ scale**2 / (scale @ scale + 1e-300))
    length = int(np.clip(np.count_nonzero(scale) // 50, 1, limits.CLUSTER_ROWS))
    # The terms and the fitted cycles have taken some of the noise. A spread that is measured on few clusters
    # is itself unsure, which widens a 95% interval as Student's t does.
    count = int(np.count_nonzero(scale)) or 1
    taken = min(len(columns) / count + prepared.transform.freedom[mechanism.target], 0.5)
    covariance = clustered_covariance(fit, centred, length) * (1 + 3.5 * length / count) / (1 - taken)

    place = prepared.place(mechanism.target)
    both = np.array([values[0], mechanism.form.in_units(predicted + intercept, usual[0])])
    errors = np.abs(np.diff(scaled(both, prepared.transform.floor[[place, place]]), axis=0))[0]
    error = np.minimum(errors / prepared.transform.spread[place], WINSOR_SPREADS) @ weights
    return replace(
        mechanism, coefficients=fit.coefficients, intercept=intercept, covariance=covariance
    ), float(error)


def _refined(mechanism: Mechanism, sample: _Sample, max_lag: int) -> tuple[Term, ...]:
    offered = moves.nuisance(0, len(mechanism.factors.weights))
    lines = [term for term in mechanism.terms if term.source]
    for line in lines:
        offered |= moves.nearby(line, max(max_lag, 1)) | moves.curves(line)
        offered |= {
            (Term(Kind.PRODUCT, other.source, line.lag, line.source),)
            for other in lines
            if other < line and other.lag == line.lag
        }
    terms = tuple(sorted({*mechanism.terms, *(term for move in offered for term in move)}))
    columns, target, scale = _weighted(replace(mechanism, terms=terms), sample)
    columns = weighted(np.vstack([columns, target]), scale)
    penalties = Penalties(
        0, float(np.clip(np.count_nonzero(scale), 1, limits.MOST_ROWS)), 0, limits.TERM_PENALTY
    )
    return select(terms, columns @ columns.T, penalties, sorted(offered), (), mechanism.terms)[0]


def _mirrored(terms: tuple[Term, ...]) -> tuple[Term, ...]:
    """With each cause's running mean beside each of the target's.

    The target's means are there for its noise's wandering level, and the causes' take their part out again.
    On planted systems with such noise, that cuts the slopes' error from 28% to 10%.
    """
    spans = {term.detail for term in terms if term.kind == Kind.MEAN}
    lines = [term for term in terms if term.source and term.kind == Kind.LINE]
    earliest = {line.source: line.lag for line in sorted(lines, reverse=True)}
    means = {Term(Kind.MEAN, cause, lag + 1, span) for cause, lag in earliest.items() for span in spans}
    return tuple(sorted({*terms, *means}))


def _with_effects(mechanism: Mechanism, sample: _Sample) -> Mechanism:
    values, usual, _ = sample.inputs
    columns, target, scale = _weighted(mechanism, sample)
    measured = np.array([term.kind not in NOISE for term in mechanism.terms], bool)
    left = weighted(target - mechanism.coefficients[measured] @ columns[measured], scale)
    mechanism = replace(
        mechanism,
        ranges=np.array([values.min(1), np.median(usual, axis=1), values.max(1)]),
        noise=float(np.sqrt(left @ left / (scale @ scale + 1e-300))),
        persistence=_persistence(mechanism, sample),
    )
    effects = effects_of(mechanism, sample.prepared, sample.inputs, columns, target, scale)
    return replace(mechanism, effects=effects)


def _persistence(mechanism: Mechanism, sample: _Sample) -> Array:
    """A curve's slope is its mean secant over a spread to either side of the target's values."""
    own = np.array([term.kind not in NOISE and 0 in term.causes for term in mechanism.terms], bool)
    curved, slopes = (
        own & np.array([term.kind != Kind.LINE for term in mechanism.terms], bool),
        own.astype(np.float64),
    )
    if curved.any():
        terms, age = list(compress(mechanism.terms, curved)), sample.prepared.panel.age
        standard, nudge = mechanism.form.standard(*sample.inputs[:2]), np.eye(len(mechanism.inputs), 1)
        slopes[curved] = (design(terms, standard + nudge, age) - design(terms, standard - nudge, age)).mean(
            1
        ) / 2
    return slopes
