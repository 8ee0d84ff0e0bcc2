"""Candidates for new causes: series that have lately come to explain what a mechanism leaves over."""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import islice

import numpy as np
from scipy import fft

from tcdf.drift.baseline import Watch
from tcdf.drift.examination import Examination
from tcdf.drift.thresholds import BLOCKS, FILTER_VARIANCE, OUTLYING, SCREEN_ROWS, THIRD
from tcdf.drift.window import Window, high_passed
from tcdf.mechanism.screening import SHORTLIST, lagged_scores, led
from tcdf.mechanism.terms import lagged
from tcdf.preprocessing.arrays import Flags, Floats, unit

# Candidates that one span may propose for a target. They are then measured together.
_MOST = 2


def _tamed(values: Floats) -> Floats:
    return unit(unit(values).clip(-OUTLYING, OUTLYING)).astype(np.float32)


class ArrivalScreen:
    def __init__(self, window: Window, names: Sequence[str], max_lag: int) -> None:
        self.window, self.names, self.max_lag = window, names, max_lag
        self._places = {name: place for place, name in enumerate(names)}

    @cached_property
    def _signals(self) -> Floats:
        prepared = self.window.prepared
        places = [prepared.place(name) for name in self.names]
        return high_passed(prepared.filled[places], np.ones(prepared.panel.rows, bool))

    @cached_property
    def _spans(self) -> list[tuple[Flags, Floats]]:
        """The rows and the signals of a short span, for strong arrivals, and of a long one, for weak ones."""
        window = self.window
        longest = min(SCREEN_ROWS * window.blocks // window.panel.rows, window.blocks // 2)
        lengths = {BLOCKS + BLOCKS // 4, max(longest, BLOCKS + BLOCKS // 4)}
        masks = [window.block >= window.blocks - length for length in sorted(lengths)]
        return [(rows, _tamed(self._signals[:, rows])) for rows in masks if not rows.all()]

    def candidates(
        self, examinations: Sequence[Examination], barred: Sequence[Collection[str]]
    ) -> list[list[Watch]]:
        """For each target. Targets go together only to share matrix products."""
        found: list[dict[str, Watch]] = [{} for _ in examinations]
        residuals = np.array([each.residual for each in examinations])
        for rows, signals in self._spans if examinations else ():
            recent = _tamed(residuals[:, rows])
            ahead = led(recent, self.max_lag, self.window.panel.take(rows).age)
            correlations = lagged_scores(ahead, signals) / rows.sum()
            for number, examination in enumerate(examinations):
                sizes = np.abs(correlations[number])
                sizes[:, [self._places[name] for name in barred[number] if name in self._places]] = 0
                # The span may begin before the onset, so it shows less than the test will.
                least = max(
                    examination.thresholds.least_strength / 2,
                    (examination.thresholds.scores["arrival"] - 2) * np.sqrt(FILTER_VARIANCE / rows.sum()),
                )
                best = np.argsort(-sizes.max(0), kind="stable")[:SHORTLIST]
                leads = [
                    (int(place), int(sizes[:, place].argmax()))
                    for place in best
                    if sizes[:, place].max() > least
                ]
                new = (
                    lead
                    for lead in leads
                    if self._is_new(residuals[number], rows, *lead, correlations[number, lead[1], lead[0]])
                )
                for place, lag in islice(new, _MOST):
                    found[number].setdefault(
                        self.names[place], Watch(self.names[place], "absent", lag, sign=1)
                    )
        return [list(each.values()) for each in found]

    def _is_new(self, residual: Floats, rows: Flags, place: int, lag: int, correlation: float) -> bool:
        signal = lagged(self._signals[place], lag, self.window.panel.age)
        return bool((_tamed(residual[~rows]) * _tamed(signal[~rows])).mean() / correlation < 1.5 * THIRD)


def is_scheduled(examination: Examination, watch: Watch, onset: int, max_lag: int) -> bool:
    """Whether a new link is as strong at far lags, as between two series with new scheduled jobs."""
    columns, rows = examination.columns, examination.window.block >= onset
    both = high_passed(np.array([columns.response, columns.contributions[watch.cause]]), columns.usable)
    response, signal = fft.rfft(_tamed(both[:, rows]))
    products, near = fft.irfft(response * signal.conj(), rows.sum()), 2 * max_lag + 1
    far = np.sort(products[near:-near] / products[0])
    # Chance may give one. A job that runs at least every eight hours gives more.
    return bool(len(far) > 2 and far[-2] > 1 - THIRD)
