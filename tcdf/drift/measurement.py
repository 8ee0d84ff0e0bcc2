"""A target's links measured over any span of blocks: its response regressed on its causes' contributions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse.csgraph import connected_components

from tcdf.drift.baseline import PERIOD, Figures, Target, Watch
from tcdf.drift.coherence import Coherence
from tcdf.drift.thresholds import (
    BLOCKS,
    FILTER_VARIANCE,
    LONG_SMOOTHING,
    LOUDEST,
    OUTLYING,
    SMOOTHING,
    TWINS,
    WHITE,
)
from tcdf.drift.window import Levelled, Window, high_passed
from tcdf.mechanism.least_squares import ridged
from tcdf.mechanism.mechanism import HIDDEN, Mechanism
from tcdf.mechanism.terms import lagged
from tcdf.preprocessing.arrays import Array, Flags


@dataclass(frozen=True, eq=False)
class Columns:
    """Each array is (rows,), in the target's units."""

    response: Array
    """What the clock and the target's own past leave."""
    contributions: dict[Any, Array]
    usable: Flags
    growth: Mapping[Any, Array]
    """See `Levelled.growth`. The response's is under None."""
    coherences: Mapping[str, Coherence]
    width: int
    """Of the moving mean that is taken out of each."""

    @classmethod
    def of(
        cls,
        window: Window,
        levelled: Levelled,
        mechanism: Mechanism,
        target: Target,
        coherences: Mapping[str, Coherence],
    ) -> Self:
        """With a column for each of the target's causes that is in the mechanism and has data tonight."""
        view, age = levelled.prepared, window.panel.age
        if mechanism.mixed:
            # A gate acts by its level, so a network reads the series where they are.
            places, values = [view.place(name) for name in mechanism.inputs], view.panel.values.copy()
            values[places] = view.in_units(view.anomalies[places] + levelled.drift[places], places)
            view = replace(view, panel=replace(view.panel, values=values))
        actual, _, base, parts = mechanism.predict(view)
        usable = levelled.seen[view.place(target.name)]
        growth: dict[str | None, Array] = {None: levelled.growth[view.place(target.name)]}
        contributions = {HIDDEN: parts[HIDDEN]} if HIDDEN in parts else {}
        for watch in target.inputs:
            if watch.cause in parts and watch.cause in window.live:
                contributions[watch.cause] = moved(parts[watch.cause], watch.shift, window)
                usable = usable & lagged(levelled.seen[view.place(watch.cause)], watch.lag, age)
                growth[watch.cause] = levelled.growth[view.place(watch.cause)]
        response = actual - base - parts.get(target.name, 0)
        earlier = usable & (window.block < window.blocks - 2 * BLOCKS)
        width = LONG_SMOOTHING if _is_white(response - sum(contributions.values()), earlier) else SMOOTHING
        return cls(response, contributions, usable, growth, coherences, width)

    def plus(self, more: Mapping[Any, Array]) -> "Columns":
        return replace(self, contributions=self.contributions | dict(more))


def _is_white(residual: Array, rows: Flags) -> bool:
    """Whether it has no more slow moves than white noise has, between the two widths of the filter."""
    quick, slower = (high_passed(residual, rows, width) for width in (SMOOTHING, LONG_SMOOTHING))
    return bool(
        np.abs(slower - quick).sum()
        < WHITE * np.sqrt(1 / SMOOTHING - 1 / LONG_SMOOTHING) * np.abs(quick).sum()
    )


def moved(series: Array, steps: int, window: Window) -> Array:
    """A (rows,) series as it would be with a lag that is longer, or shorter, by `steps`."""
    return lagged(series, steps, window.panel.age) if steps >= 0 else np.roll(series, steps)


def probe(window: Window, watch: Watch) -> Array:
    """(rows,): the column of a link that no mechanism holds. Of a curve that turns, the cause's size."""
    filled = window.prepared.filled[[window.prepared.place(name) for name in watch.reads]].prod(0, np.float64)
    return lagged(filled if watch.sign or watch.partner else np.abs(filled), watch.lag, window.panel.age)


class Measurement:
    """Each block's Gram matrix, summed along the window, so that a span costs one small inverse."""

    def __init__(self, window: Window, columns: Columns) -> None:
        self.window, self.columns = window, columns
        keys = [None, *columns.contributions]
        series = high_passed(
            np.array([columns.response, *columns.contributions.values()]), columns.usable, columns.width
        )
        for row, key in zip(series, keys, strict=True):
            row *= columns.growth.get(key, 1)
        sizes = np.abs(series).mean(1)
        twins = _twins(series / (sizes[:, None] + 1e-300))
        self._places = dict(zip(keys, twins.tolist(), strict=True))
        series = np.array([series[twins == place].sum(0) for place in range(twins.max() + 1)])
        self._sizes = np.abs(series).mean(1) + 1e-300
        self.series = series / self._sizes[:, None]
        """(1 + columns, rows): the response and the columns, filtered and of like size."""

        cells, rows = window.by_block(self.series, 0), window.by_block(columns.usable, 0).sum(-1)
        loudness = np.abs(cells).sum(-1) / np.maximum(rows, 1)
        wildness = (np.abs(cells) / (OUTLYING * loudness[..., None] + 1e-300)).max(0)
        weights = 1 / np.maximum((loudness**2).max(0) / LOUDEST, 1)
        cells = (cells * (np.sqrt(weights)[:, None] / np.maximum(wildness, 1))).transpose(1, 0, 2)
        self._parts = cells @ cells.transpose(0, 2, 1), rows, rows * weights
        self._sums = [np.concatenate([0 * each[:1], each.cumsum(0)]) for each in self._parts]

    def over(self, starts: Any, ends: Any) -> dict[Any, Figures]:
        """Each link's figures over these spans of blocks, with no `level`."""
        starts, ends = np.broadcast_arrays(np.atleast_1d(starts), ends)
        found = self._figures(*(sums[ends] - sums[starts] for sums in self._sums))
        for cause, coherence in self.columns.coherences.items():
            together = coherence.over(starts, ends)
            if cause in found:
                del together["rows"]
            else:
                found[cause], together["strength"] = np.zeros(len(starts), PERIOD), together["correlation"]
            for name, values in together.items():
                found[cause][name] = values
        for figures in found.values():
            figures["time"] = self.window.edges[starts]
        return found

    def among(self, weights: Array) -> dict[Any, Figures]:
        """Each column's figures over sets of blocks, given as (sets, blocks) weights."""
        return self._figures(*(np.tensordot(weights, parts, 1) for parts in self._parts))

    def _figures(self, grams: Array, rows: Array, weights: Array) -> dict[Any, Figures]:
        # The last term keeps a column that is flat throughout a span from making the inverse fail.
        inverse = np.linalg.inv(
            grams / np.maximum(weights, 1)[:, None, None] + 1e-6 * np.eye(len(self.series))
        )
        precisions = np.diagonal(inverse, axis1=1, axis2=2)
        strength = -inverse[:, 0] / np.sqrt(precisions * precisions[:, :1])
        left, sizes = np.maximum(1 - strength**2, 1e-12), np.log(self._sizes)
        figures = np.zeros(strength.shape, PERIOD)
        figures["rows"], figures["strength"] = rows[:, None], strength
        figures["cause_unique"] = sizes - np.log(precisions * left) / 2
        figures["effect_unique"] = sizes[0] - np.log(precisions[:, :1] * left) / 2
        return {key: figures[:, place].copy() for key, place in self._places.items() if key is not None}

    def residual(self, start: int, end: int) -> Array:
        """(rows,): what the gains of this span leave of the response, in the target's units."""
        gram = ridged(self._sums[0][end] - self._sums[0][start])
        return self._sizes[0] * (
            self.series[0] - np.linalg.solve(gram[1:, 1:], gram[0, 1:]) @ self.series[1:]
        )


def _twins(series: Array) -> Any:
    """(series,): a number for each, which near-identical contributions share. The response has 0."""
    gram = series @ series.T
    alike = gram >= TWINS * np.sqrt(np.outer(np.diag(gram), np.diag(gram))) + 1e-300
    alike[0], alike[:, 0] = False, False
    return connected_components(alike)[1] if np.triu(alike, 1).any() else np.arange(len(series))


def measured(figures: Figures, measure: str) -> tuple[Any, Any]:
    """A measure of a link, and its standard error if the rows were independent.

    The gain is the slope of the effect on the cause's contribution, and `reverse` the slope the other way.
    """
    correlation = figures["correlation" if measure == "correlation" else "strength"]
    error = np.sqrt(FILTER_VARIANCE * (1 - correlation**2) / np.maximum(figures["rows"], 1))
    if measure in ("correlation", "strength"):
        return correlation, error * np.sqrt(1 - correlation**2)
    # A contribution that is flat throughout has a spread of next to nothing.
    ratio = np.exp(
        np.clip(figures["effect_unique"] - figures["cause_unique"], -300, 300)
        * (1 if measure == "gain" else -1)
    )
    return correlation * ratio, error * ratio
