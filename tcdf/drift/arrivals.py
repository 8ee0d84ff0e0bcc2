"""Candidates for new causes: series that have lately come to explain what a mechanism leaves over."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from tcdf.drift.baseline import Watch
from tcdf.drift.examination import Examination
from tcdf.drift.measurement import probe
from tcdf.drift.thresholds import BLOCKS, FILTER_VARIANCE, OUTLYING, SCREEN_ROWS, THIRD
from tcdf.drift.window import Window, high_passed
from tcdf.mechanism.screening import lagged_scores, led
from tcdf.mechanism.thresholds import SHORTLIST
from tcdf.preprocessing.arrays import Flags, Floats, unit

# Candidates that one span may propose for a target. They are then measured together.
_MOST = 2


def _tamed(values: NDArray[Any]) -> Floats:
    return unit(unit(values).clip(-OUTLYING, OUTLYING)).astype(np.float32)


class _Span(NamedTuple):
    rows: Flags
    sign: int
    """1 where the signals are the series' values, and 0 where they are their sizes, for curves that turn."""
    signals: Floats
    """(series, rows of the span)"""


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
                signals = high_passed(values if sign else np.abs(values), np.ones(rows.sum(), bool))
                spans.append(_Span(rows, sign, _tamed(signals)))
        return spans

    def candidates(
        self, examinations: Sequence[Examination], barred: Sequence[Collection[str]]
    ) -> list[list[Watch]]:
        """For each target. Targets go together only to share matrix products."""
        found: list[dict[str, Watch]] = [{} for _ in examinations]
        residuals = np.array([each.residual for each in examinations])
        for span in self._spans:
            ahead = led(_tamed(residuals[:, span.rows]), self.max_lag, self.window.panel.take(span.rows).age)
            correlations = lagged_scores(ahead, span.signals) / span.rows.sum()
            for examination, own, out, watches in zip(examinations, correlations, barred, found, strict=True):
                own[:, [self._places[name] for name in out if name in self._places]] = 0
                for watch in islice(self._new(examination, span, own), _MOST):
                    watches.setdefault(watch.cause, watch)
        return [list(each.values()) for each in found]

    def _new(self, examination: Examination, span: _Span, correlations: Floats) -> Iterator[Watch]:
        """Of (lags, series) correlations, the largest that were not there before the span."""
        thresholds, sizes = examination.thresholds, np.abs(correlations).max(0)
        # The span may begin before the onset, so it shows less than the test will.
        error = np.sqrt(FILTER_VARIANCE / span.rows.sum())
        leads = np.flatnonzero(
            sizes > max(thresholds.least_strength / 2, (thresholds.scores["arrival"] - 2) * error)
        )
        if not len(leads):
            return
        earlier = np.flatnonzero(~span.rows)[-SCREEN_ROWS:]
        residual, usable = _tamed(examination.residual[earlier]), examination.columns.usable[earlier]
        for place in leads[np.argsort(-sizes[leads], kind="stable")[:SHORTLIST]]:
            watch = Watch(
                self.names[place], "absent", int(np.abs(correlations[:, place]).argmax()), span.sign
            )
            signal = high_passed(probe(self.window, watch)[earlier], usable)
            before = residual @ signal / np.sqrt(signal @ signal * len(signal) + 1e-30)
            if before / correlations[watch.lag, place] < 0.5:
                yield watch


def is_scheduled(examination: Examination, watch: Watch, onset: int, max_lag: int) -> bool:
    """Whether a new link is as strong at far lags, as between two series with new scheduled jobs."""
    columns, rows = examination.columns, examination.window.block >= onset
    both = high_passed(np.array([columns.response, columns.contributions[watch.cause]]), columns.usable)
    response, signal = fft.rfft(_tamed(both[:, rows]))
    products, near = fft.irfft(response * signal.conj(), rows.sum()), 2 * max_lag + 1
    far = np.sort(products[near:-near] / products[0])
    # Chance may give one. A job that runs at least every eight hours gives more.
    return bool(len(far) > 2 and far[-2] > 1 - THIRD)
