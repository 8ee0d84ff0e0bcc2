"""The usual level of every series of a panel: blocks of series and entities, fitted apart."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tcdf.panel import Panel
from tcdf.preprocessing import thresholds as limits
from tcdf.preprocessing.arrays import Array, Flags, standardised
from tcdf.preprocessing.calendar import Calendar
from tcdf.preprocessing.seasonality import Seasonality, clock_of, fit_seasonality
from tcdf.preprocessing.summer_time import on_own_clocks

# Series are fitted this many at a time, which keeps the work in the processor's cache.
BLOCK = 64

Mapper = Callable[..., Iterable[Any]]
"""Like `map`. One that runs on threads or workers shares the blocks out."""


def fit_levels(panel: Panel, mapper: Mapper = map) -> tuple[Seasonality, ...]:
    if len(panel.starts) > 1 and panel.rows < limits.FEWEST_CYCLE_ROWS * len(panel.starts):
        return _means(panel)
    step = panel.step.total_seconds() if panel.step else None
    size = -(-len(panel.names) // -(-len(panel.names) // BLOCK))
    parts = [
        (slice(at, at + size), *entity)
        for entity in _entities(panel)
        for at in range(0, len(panel.names), size)
    ]
    jobs = [
        (panel.names[block], panel.values[block, rows], panel.times[rows], step) for block, _, rows in parts
    ]
    fitted = mapper(on_own_clocks, *zip(*jobs, strict=True))
    return tuple(
        replace(each, entity=entity)
        for (_, entity, _), some in zip(parts, fitted, strict=True)
        for each in some
    )


def refit_levels(
    levels: Sequence[Seasonality], panel: Panel, steps: Flags, mapper: Mapper = map
) -> tuple[Seasonality, ...]:
    """On the same calendars, with a step in every level at each of the (rows,) `steps`."""
    entities, names, jobs = dict(_entities(panel)), pd.Index(panel.names), []
    for each in levels:
        rows = entities.get(each.entity, slice(None))
        clock, values = (
            clock_of(panel.times[rows], each.zone),
            panel.values[names.get_indexer(each.names), rows],
        )
        jobs.append((each.names, values, clock, each.calendar.stepping_at(clock[steps[rows]])))
    fitted = mapper(fit_seasonality, *zip(*jobs, strict=True))
    return tuple(
        replace(new, entity=old.entity, zone=old.zone) for old, new in zip(levels, fitted, strict=True)
    )


def level_of(levels: Sequence[Seasonality], panel: Panel) -> Array:
    """(series, rows) at the panel's times. An entity that is new gets levels of its own."""
    level, names, entities = np.empty(panel.values.shape), pd.Index(panel.names), dict(_entities(panel))
    done = np.zeros(panel.rows, bool)
    for each in levels:
        if (rows := slice(None) if each.entity is None else entities.get(each.entity)) is not None:
            level[names.get_indexer(each.names), rows], done[rows] = each.level(panel.times[rows]), True
    if not done.all():
        new = panel.take(~done)
        level[:, ~done] = level_of(fit_levels(new), new)
    return level


def _entities(panel: Panel) -> list[tuple[str | None, slice]]:
    named = panel.index.nlevels > 1
    return [(str(panel.index[rows.start][0]) if named else None, rows) for rows in panel.entities]


def _means(panel: Panel) -> tuple[Seasonality, ...]:
    """For short entities: each one's means if those persist. If they do not, they are signal."""
    lengths = np.diff(panel.starts, append=panel.rows)
    progress, overall = panel.age / lengths.repeat(lengths), _entity_means(panel.values, np.zeros(1, np.intp))
    centred = panel.values - overall
    early, late = (
        standardised(_entity_means(np.where(rows, centred, np.nan), panel.starts))
        for rows in (progress < 0.25, progress >= 0.75)
    )
    count = len(panel.names)
    pooled = Seasonality(
        panel.names, Calendar((0.0, 0.0), 1.0), overall, np.zeros((count, 0)), np.zeros(count)
    )
    if not np.median((early * late).mean(1)) > limits.PERSISTENT:
        return (pooled,)
    means = overall + _entity_means(centred, panel.starts)
    return tuple(
        replace(pooled, coefficients=means[:, [at]], entity=entity)
        for at, (entity, _) in enumerate(_entities(panel))
    )


def _entity_means(values: Array, starts: Any) -> Array:
    sums, counts = (
        np.add.reduceat(part, starts, 1) for part in (np.nan_to_num(values), ~np.isnan(values) * 1)
    )
    return sums / np.maximum(counts, 1)
