"""Candidates for new causes: series that have lately come to explain what a mechanism leaves over."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from tcdf.drift.baseline import Watch
from tcdf.drift.examination import Examination
from tcdf.drift.measurement import probe
from tcdf.drift.thresholds import (
    BLOCKS,
    FEW_SERIES,
    FILTER_VARIANCE,
    MOST_ARRIVALS,
    OUTLYING,
    SCREEN_ROWS,
    THIRD,
)
from tcdf.drift.window import Window, high_passed
from tcdf.mechanism.least_squares import partialled
from tcdf.mechanism.mechanism import HIDDEN
from tcdf.mechanism.screening import lagged_scores, led
from tcdf.mechanism.thresholds import SHORTLIST
from tcdf.preprocessing.arrays import Flags, Floats, unit


def _tamed(values: NDArray[Any]) -> Floats:
    return unit(unit(values).clip(-OUTLYING, OUTLYING)).astype(np.float32)


class _Span(NamedTuple):
    rows: Flags
    sign: int
    """1 where the signals are the series' values, and 0 where they are their sizes, for curves that turn."""
    signals: Floats
    """(series, rows of the span)"""
    squares: Floats


class ArrivalScreen:
    def __init__(self, window: Window, names: Sequence[str], max_lag: int) -> None:
        self.window, self.names, self.max_lag = window, names, max_lag
        self._places = {name: place for place, name in enumerate(names)}

    @cached_property
    def _spans(self) -> list[_Span]:
        """A short span, for strong arrivals, straight or curved; and a long one, for weak straight ones."""
        window, short = self.window, BLOCKS + BLOCKS // 4
        long = max(min(SCREEN_ROWS * window.blocks // window.panel.rows, window.blocks // 2), short)
        places, spans = [window.prepared.place(name) for name in self.names], []
        for length, sign in sorted({(short, 1), (long, 1), (short, 0)}, key=lambda each: (-each[1], each[0])):
            if not (rows := window.block >= window.blocks - length).all():
                values = window.prepared.filled[:, rows][places]
                signals = _tamed(high_passed(values if sign else np.abs(values), np.ones(rows.sum(), bool)))
                spans.append(_Span(rows, sign, signals, signals**2))
        return spans

    def candidates(
        self,
        examinations: Sequence[Examination],
        barred: Sequence[Collection[str]],
        tied: Sequence[Collection[str]],
    ) -> list[list[Watch]]:
        """For each target. Targets go together only to share matrix products.

        A series that is `tied` to it within the step may only share a hidden driver, and is tried at lags.
        """
        found: list[dict[str, Watch]] = [{} for _ in examinations]
        residuals = np.array([each.residual for each in examinations])
        for span in self._spans:
            ahead = led(_tamed(residuals[:, span.rows]), self.max_lag, self.window.panel.take(span.rows).age)
            correlations = lagged_scores(ahead, span.signals) / span.rows.sum()
            for at, (examination, out) in enumerate(zip(examinations, barred, strict=True)):
                allowed, free = self._without(out), self._without({*out, *tied[at]})
                correlations[at, 0] *= free
                leads = self._leads(examination, span, correlations[at] * (allowed if span.sign else free))
                if span.sign:
                    leads += self._product(examination, span, ahead[at], free)
                for watch in islice(self._new(examination, span, leads), MOST_ARRIVALS):
                    found[at].setdefault(watch.cause, watch)
                    if watch.partner and watch.partner not in {*out, *tied[at]}:
                        mirrored = replace(watch, cause=watch.partner, partner=watch.cause)
                        found[at].setdefault(watch.partner, mirrored)
        return [list(each.values()) for each in found]

    def _without(self, names: Collection[str]) -> Flags:
        flags = np.ones(len(self.names), bool)
        flags[[self._places[name] for name in names if name in self._places]] = False
        return flags

    def _bar(self, examination: Examination, span: _Span) -> float:
        """The span may begin before the onset, so it shows less than the test will."""
        thresholds, error = examination.thresholds, np.sqrt(FILTER_VARIANCE / span.rows.sum())
        return float(max(thresholds.least_strength / 2, (thresholds.scores["arrival"] - 2) * error))

    def _leads(
        self, examination: Examination, span: _Span, correlations: Floats
    ) -> list[tuple[Watch, float]]:
        """The series with the largest of the (lags, series) correlations, each at its best lag."""
        sizes, lags = np.abs(correlations).max(0), np.abs(correlations).argmax(0)
        leads = np.flatnonzero(sizes > self._bar(examination, span))
        return [
            (
                Watch(self.names[place], "absent", int(lags[place]), span.sign),
                correlations[lags[place], place],
            )
            for place in leads[np.argsort(-sizes[leads], kind="stable")[:SHORTLIST]]
        ]

    def _product(
        self, examination: Examination, span: _Span, ahead: Floats, allowed: Flags
    ) -> list[tuple[Watch, float]]:
        """The best product of a series with one of the target's causes or, among few series, with any.

        Within a step a product predicts each of its factors too, so only lagged ones are tried.
        """
        inputs = (each for each in examination.target.inputs if each.cause in self._places)
        lines = [(self._places[each.cause], each.lag) for each in inputs if 0 < each.lag <= self.max_lag]
        if len(self.names) <= FEW_SERIES:
            lines += product(np.flatnonzero(allowed).tolist(), range(1, self.max_lag + 1))
        if not lines:
            return []
        sources, lags = np.array(lines).T
        gated = ahead[lags] * span.signals[sources]
        # Each is over its own spread, since series that are volatile together have large products by chance.
        spreads = np.sqrt(gated**2 @ span.squares.T * span.rows.sum()) + 1e-9
        correlations = gated @ span.signals.T / spreads * allowed
        correlations[np.arange(len(lines)), sources] = 0
        line, place = np.unravel_index(np.abs(correlations).argmax(), correlations.shape)
        watch = Watch(self.names[place], "absent", int(lags[line]), partner=self.names[sources[line]])
        best = float(correlations[line, place])
        return [(watch, best)] * (abs(best) > self._bar(examination, span))

    def _new(
        self, examination: Examination, span: _Span, leads: Sequence[tuple[Watch, float]]
    ) -> Iterator[Watch]:
        """Those that were not there before the span, the strongest first."""
        if not leads:
            return
        earlier = np.flatnonzero(~span.rows)[-SCREEN_ROWS:]
        residual, usable = _tamed(examination.residual[earlier]), examination.columns.usable[earlier]
        for watch, correlation in sorted(leads, key=lambda each: -abs(each[1])):
            signal = high_passed(probe(self.window, watch)[earlier], usable)
            before = residual @ signal / np.sqrt(signal @ signal * len(signal) + 1e-30)
            if before / correlation < 0.5:
                yield watch


def is_scheduled(examination: Examination, watch: Watch, onset: int, max_lag: int) -> bool:
    """Whether a new link is as strong at far lags, as between two series with new scheduled jobs."""
    columns, rows = examination.columns, examination.window.block >= onset
    known = {HIDDEN, *examination.mechanism.causes} - {watch.cause}
    others = [column for key, column in columns.contributions.items() if key in known]
    series = high_passed(
        np.array([columns.response, columns.contributions[watch.cause], *others]), columns.usable
    )[:, rows]
    response, signal = fft.rfft(_tamed(partialled(series[:2], series[2:])))
    products, near = fft.irfft(response * signal.conj(), rows.sum()), 2 * max_lag + 1
    far = np.sort(products[near:-near] / products[0])
    # Chance may give one. A job that runs at least every eight hours gives more.
    return bool(len(far) > 2 and far[-2] > 1 - THIRD)
