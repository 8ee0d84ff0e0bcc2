"""What each series would usually have been: the values that deviations are measured from."""

from dataclasses import replace
from graphlib import TopologicalSorter

import numpy as np

from tcdf.analysis.deviations import Deviations
from tcdf.analysis.question import Question
from tcdf.mechanism.stored import Mechanisms
from tcdf.panel import Panel
from tcdf.preprocessing.seasonality import clock_of
from tcdf.preprocessing.thresholds import SHORT_LEVEL


def deviations_of(question: Question) -> tuple[Deviations, Deviations]:
    """Of the rows around the period, and of the normal rows."""
    levels = _medians(question.normal)
    now = Deviations.of(question.panel, _before_the_period(question), levels)
    normally = Deviations.of(question.normal, question.mechanisms, levels)
    flat = _better_flat(question, now, normally)
    return _consistent(now.with_usual(flat), question), _consistent(normally.with_usual(flat), question)


def _before_the_period(question: Question) -> Mechanisms | None:
    """Without the shared shifts of level that were fitted from the period on: they may be the incident."""
    if (mechanisms := question.mechanisms) is None:
        return None
    levels = []
    for each in mechanisms.transform.levels:
        # A shift is placed only to within a few rows.
        start = (
            clock_of(question.panel.times[question.period], each.zone).min()
            - SHORT_LEVEL * each.calendar.spacing
        )
        shifts = np.array(each.calendar.span[1:-1])
        levels.append(
            replace(each, calendar=each.calendar.stepping_at(np.where(shifts < start, shifts, np.inf)))
        )
    return replace(mechanisms, transform=replace(mechanisms.transform, levels=tuple(levels)))


def _better_flat(question: Question, now: Deviations, normally: Deviations) -> dict[str, float]:
    """The plain levels that fit the rows around the period twice as well as the clock does.

    A clock that was fitted on a few days can be far off on another.
    """
    levels = {name: each.levels[0] for name, each in question.by_target.items()}
    if normally.prepared and not question.given:
        levels = _medians(normally.prepared.panel)
    flat = {}
    for name, level in levels.items():
        if (rows := ~question.period & ~np.isnan(now[name])).any():
            errors = np.abs([now[name][rows], now.actual[name][rows] - level])
            by_clock, by_level = np.quantile(errors, 0.5, axis=1, method="lower")
            if 2 * by_level < by_clock:
                flat[name] = level
    return flat


def _consistent(deviations: Deviations, question: Question) -> Deviations:
    """A sum is usually the sum of its usual parts. With its own clock it would seem to contribute."""
    effects = set(question.graph.identities["effect"] if question.graph else ()) & question.by_target.keys()
    parts = {name: effects.intersection(question.by_target[name].causes) for name in sorted(effects)}
    for name in TopologicalSorter(parts).static_order():
        assert deviations.prepared is not None
        deviations = deviations.with_usual({name: question.by_target[name].predict(deviations.prepared).base})
    return deviations


def _medians(panel: Panel) -> dict[str, float]:
    """Of the series that have any value."""
    known = [values[~np.isnan(values)] for values in panel.values]
    return {name: float(np.median(own)) for name, own in zip(panel.names, known, strict=True) if len(own)}
