"""Sums, products and ratios among the series, and which series of each is made of the others."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from tcdf.discovery import thresholds as limits
from tcdf.discovery.knowledge import Knowledge
from tcdf.mechanism.least_squares import regress
from tcdf.preprocessing.arrays import Array
from tcdf.preprocessing.pursuit import correlations, pursue
from tcdf.preprocessing.redundancy import changes
from tcdf.preprocessing.thresholds import FEWEST_EXACT_ROWS
from tcdf.preprocessing.transform import Prepared


class Identity(NamedTuple):
    effect: str
    parts: tuple[str, ...]
    kind: str
    """sum, product, or formula for a series that was derived in reading."""
    formula: str
    direction: float
    """The confidence that the effect is made of the parts, and not one of them of the rest."""


def find_identities(prepared: Prepared, knowledge: Knowledge) -> list[Identity]:
    """Each has an effect of its own, and no effect leads back to itself."""
    panel, names = prepared.panel, prepared.names
    found = {
        name: Identity(name, tuple(parts), "formula", f"{name} = f({', '.join(parts)})", 1.0)
        for name, parts in panel.derived.items()
        if {name, *parts} <= set(names)
    }
    usable = (prepared.transform.limit > 0) & np.array([name not in found for name in names])
    one_signed = (np.fmin.reduce(panel.values, 1) >= 0) | (np.fmax.reduce(panel.values, 1) <= 0)
    for kind, places in (("sum", np.flatnonzero(usable)), ("product", np.flatnonzero(usable & one_signed))):
        values = panel.values[places]
        if kind == "product":
            values = np.log(np.abs(np.where(values == 0, np.nan, values)))
        for members, weights in _relations(values, panel.age):
            # A product's powers are whole. Others are a sum of steady series in disguise, or a power law.
            powers = weights / np.abs(weights).min()
            if kind == "product" and np.abs(np.abs(powers) - 1).max() > 0.05:
                continue
            identity = _directed(prepared, places[members], weights, kind, knowledge)
            if identity and identity.effect not in found and not _reaches(found, identity):
                found[identity.effect] = identity
    return sorted(found.values())


def _relations(values: Array, age: np.ndarray) -> Iterator[tuple[list[int], Array]]:
    """Independent sets of three series or more, the smallest first, and the weights that sum them to 0."""
    if len(values) < 3:
        return
    moves = changes(values, age)
    matrix, rows, exact = correlations(moves), moves.shape[1], {}
    most = min(limits.MOST_PARTS, rows // 4)
    for target in range(len(values)):
        parts, left = pursue(matrix, target, most, 2 * math.log(len(values) + 10) / rows)
        if left < limits.SUSPECT and len(parts) > 1 and (relation := _exact(values, [target, *parts], age)):
            exact[tuple(sorted(relation[0]))] = relation
    basis: list[dict[int, float]] = []
    for members, weights in sorted(exact.values(), key=lambda each: (len(each[0]), sorted(each[0]))):
        sizes = weights * np.nanstd(values[members], axis=1)
        rest = dict(zip(members, sizes / np.linalg.norm(sizes), strict=True))
        for other in basis:
            if share := sum(size * other.get(member, 0) for member, size in rest.items()):
                rest = {member: rest.get(member, 0) - share * other.get(member, 0) for member in rest | other}
        if (length := math.hypot(*rest.values())) > 0.05:
            basis.append({member: size / length for member, size in rest.items()})
            yield members, weights


def _exact(values: Array, members: list[int], age: np.ndarray) -> tuple[list[int], Array] | None:
    """The members that an exact relation needs, and its weights, from the rows in which all are known."""
    moves = np.diff(values[members])[:, age[1:] > 0]
    moves = moves[:, ~np.isnan(moves).any(0) & (moves != 0).any(0)]
    if moves.shape[1] < FEWEST_EXACT_ROWS + 2 * len(members):
        return None
    sizes = np.abs(moves).mean(1) + 1e-300
    moves /= sizes[:, None]
    moves /= np.sqrt(1 + np.mean(moves**2, 0))
    fit = regress(moves[0], moves[1:])
    # A few glitches do not undo an identity.
    usual = np.abs(fit.residual) <= np.quantile(np.abs(fit.residual), 0.98)
    fit = regress(moves[0, usual], moves[1:, usual])
    # Leaving a needed part out makes the error several times as large.
    needed = np.r_[True, (fit.squared_t > 10 * usual.sum()) & (np.abs(fit.coefficients) > 1e-5)]
    if needed.sum() < 3 or fit.residual.std() > limits.EXACT * moves[0, usual].std():
        return None
    kept = [member for member, keep in zip(members, needed, strict=True) if keep]
    return (kept, np.r_[-1, fit.coefficients] / sizes) if needed.all() else _exact(values, kept, age)


def _directed(
    prepared: Prepared, members: np.ndarray, weights: Array, kind: str, knowledge: Knowledge
) -> Identity | None:
    names, values = [prepared.names[member] for member in members], prepared.panel.values[members]
    mixed = (np.fmin.reduce(values, 1) < 0) & (np.fmax.reduce(values, 1) > 0)
    sides = np.sign(weights) * (np.sign(np.nanmean(values, 1)) if kind == "sum" else 1)
    counts = np.array([_is_count(series) for series in values])
    matrix = correlations(np.diff(prepared.filled[members])).astype(np.float64)
    others = ~np.eye(len(members), dtype=bool)
    dependence = [
        np.linalg.slogdet(matrix[np.ix_(rest, rest)] + 1e-6 * np.eye(rest.sum()))[1] for rest in others
    ]
    odds = (
        limits.LONE * ((sides[:, None] == sides).sum(1) == 1) * (not mixed.any())
        + limits.DIFFERENCE * mixed * (mixed.sum() == 1)
        + limits.COUNT * counts * (not counts.all())
        + np.maximum(
            limits.INDEPENDENT * (dependence - np.max(dependence)),
            limits.MOST_DEPENDENT - math.log(len(members) / 3),
        )
    )
    possible = np.array(
        [all(knowledge.allows(part, name) for part in names if part != name) for name in names]
    )
    odds += 50 * np.array([bool(knowledge.required_of(name) & set(names)) for name in names])
    if not possible.any():
        return None
    chances = softmax(np.where(possible, odds, -np.inf))
    effect = int(chances.argmax())
    parts = sorted((names[at], -weights[at] / weights[effect]) for at in np.flatnonzero(others[effect]))
    formula = f"{names[effect]} = {_formula(parts, kind, values[effect], prepared)}"
    return Identity(names[effect], tuple(name for name, _ in parts), kind, formula, float(chances[effect]))


def _is_count(series: Array) -> bool:
    """Whether the values lie on a coarse lattice, in whatever units."""
    known = series[~np.isnan(series)]
    gaps = np.diff(np.unique(known))
    steps = gaps / gaps.min()
    return bool(np.median(steps) < 10 and np.abs(steps - steps.round()).max() < 0.01)


def _formula(parts: Sequence[tuple[str, float]], kind: str, effect: Array, prepared: Prepared) -> str:
    values = prepared.panel.values[[prepared.place(name) for name, _ in parts]]
    weights = np.array([weight for _, weight in parts])
    ordered = sorted(parts, key=lambda part: part[1] < 0)
    if kind == "product":
        with np.errstate(divide="ignore", invalid="ignore"):
            factor = f"{np.nanmedian(effect / np.prod(values ** np.sign(weights)[:, None], 0)):.3g}"
        text = factor + "".join(f" {'×' if weight > 0 else '/'} {name}" for name, weight in ordered)
        return text.removeprefix("1 × ")
    signed = [(weight, f"{abs(weight):.3g} × {name}".removeprefix("1 × ")) for name, weight in ordered]
    if abs(constant := np.nanmedian(effect - weights @ values)) > 10 * limits.EXACT * np.nanstd(effect):
        signed.append((constant, f"{abs(constant):.3g}"))
    return " ".join(f"{'+' if size > 0 else '−'} {text}" for size, text in signed).removeprefix("+ ")


def _reaches(found: dict[str, Identity], identity: Identity) -> bool:
    """Whether one of the identity's parts is already made, in the end, of its effect."""
    waiting = list(identity.parts)
    while waiting:
        if (part := waiting.pop()) == identity.effect:
            return True
        waiting += found[part].parts if part in found else ()
    return False
