"""The fitted transform, and the prepared panel that it gives.

counters → scale → cycles and trend → shared breaks → spread → outliers and gaps
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d

from tcdf.panel import Panel
from tcdf.preprocessing import stored
from tcdf.preprocessing import thresholds as limits
from tcdf.preprocessing.arrays import Array, Flags, Floats, Places
from tcdf.preprocessing.breaks import find_breaks
from tcdf.preprocessing.counters import as_rates, is_cumulative
from tcdf.preprocessing.gaps import bridged, winsor_limit, winsorised
from tcdf.preprocessing.levels import Mapper, fit_levels, level_of, refit_levels
from tcdf.preprocessing.scale import choose_floors, scaled, unscaled
from tcdf.preprocessing.seasonality import Seasonality, clock_of

_BY_SERIES = ("driver", "cumulative", "floor", "centre", "spread", "limit", "memory")


@dataclass(frozen=True, eq=False)
class Transform:
    """Each array has one value for each series."""

    names: tuple[str, ...]
    levels: tuple[Seasonality, ...]
    driver: Flags
    cumulative: Flags
    """Counters, which are read as their increase in a step."""
    floor: Array
    """Of the logarithmic scale, or NaN for the series' own units. See `scale.py`."""
    centre: Array
    """Added to the level, so that the anomalies have mean 0."""
    spread: Array
    """Of what the level leaves, on the series' scale."""
    limit: Array
    """The anomaly beyond which `Prepared.filled` levels off. It is 0 for a series that is all cycle."""
    memory: Array
    """The correlation of one step's anomaly with the next."""

    def apply(self, panel: Panel, *, mask_breaks: bool = True) -> "Prepared":
        """Prepare any rows, with no fitting. A series that the panel lacks is all gaps.

        With `mask_breaks`, a shared outage and the rows around a shared shift of level become gaps.
        """
        places = pd.Index(panel.names).get_indexer(list(self.names))
        values = np.where((places >= 0)[:, None], panel.values[places], np.nan)
        panel = replace(panel, values=as_rates(values, self.cumulative, panel.age), names=self.names)
        level = level_of(self.levels, _on_scales(panel, self.floor)) + self.centre[:, None]
        prepared = Prepared(self, panel, level)
        if not mask_breaks:
            return prepared
        gaps = find_breaks(panel, prepared.anomalies, self.driver).gaps
        return Prepared(self, _masked(panel, gaps), level) if gaps.any() else prepared

    def select(self, names: Sequence[str]) -> Self:
        places, kept = pd.Index(self.names).get_indexer(list(names)), set(names)
        levels = (each.select(np.array([name in kept for name in each.names])) for each in self.levels)
        columns = {column: getattr(self, column)[places] for column in _BY_SERIES}
        return replace(
            self, names=tuple(names), levels=tuple(each for each in levels if each.names), **columns
        )

    @property
    def rates(self) -> tuple[str, ...]:
        return tuple(self.names[place] for place in np.flatnonzero(self.cumulative))

    @cached_property
    def freedom(self) -> dict[str, float]:
        """The share of each series' degrees of freedom that its level took."""
        return {
            name: share for each in self.levels for name, share in zip(each.names, each.freedom, strict=True)
        }

    def files(self) -> dict[str, bytes]:
        table = pd.DataFrame(
            {"series": self.names} | {column: getattr(self, column) for column in _BY_SERIES}
        )
        return stored.files(table, self.levels)

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        table, levels = stored.read(files)
        return cls(
            tuple(table["series"]), levels, **{column: table[column].to_numpy() for column in _BY_SERIES}
        )


@dataclass(frozen=True, eq=False)
class Prepared:
    """A panel and its transform. Each array is (series, rows)."""

    transform: Transform
    panel: Panel
    """In the series' own units. A counter is its increase in a step, and a shared outage is a gap."""
    level: Array
    """The cycles and trend, on each series' scale."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.transform.names

    def place(self, name: str) -> int:
        return self._places[name]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @cached_property
    def usual(self) -> Array:
        """What the clock and the trend alone expect, in the series' units."""
        return unscaled(self.level, self.transform.floor)

    @cached_property
    def anomalies(self) -> Floats:
        """What the level leaves, in spreads, with NaN for a gap."""
        left = scaled(self.panel.values, self.transform.floor) - self.level
        left /= self.transform.spread[:, None]
        return left.clip(-1e15, 1e15, out=left).astype(np.float32)

    @cached_property
    def slots(self) -> Places:
        """(rows,): each row's time of day, or its place in another period. All 0 where nothing repeats."""
        for each in self.transform.levels[:1]:
            if periods := each.calendar.periods:
                return each.calendar.slots(clock_of(self.panel.times, each.zone))[0] % periods[0]
        return np.zeros(self.panel.rows, np.intp)

    @cached_property
    def seen(self) -> Flags:
        return ~np.isnan(self.panel.values)

    @cached_property
    def informative(self) -> Flags:
        """Where a series is seen and not at rest, as one is that moves only within opening hours."""
        moves = np.diff(self.panel.values, prepend=np.nan) != 0
        lively = (moves & self.seen).sum(1, keepdims=True) > limits.LIVELY * self.seen.sum(1, keepdims=True)
        return self.seen & (maximum_filter1d(moves, limits.REST_ROWS) | ~lively)

    @cached_property
    def filled(self) -> Floats:
        """The anomalies with outliers levelled off and gaps bridged from the past."""
        bounds = self.transform.limit[:, None].astype(np.float32)
        return bridged(winsorised(self.anomalies, bounds), self.transform.memory, self.panel.age)

    def in_units(self, anomalies: Any, places: Any = slice(None)) -> Array:
        """(places, rows) anomalies as values in those series' units."""
        spread, floor = self.transform.spread[places], self.transform.floor[places]
        return unscaled(self.level[places] + spread[:, None] * anomalies, floor)

    def __getstate__(self) -> dict[str, Any]:
        # Work on a few targets reads neither of these for all series.
        return {name: value for name, value in vars(self).items() if name not in ("usual", "anomalies")}


def preprocess(panel: Panel, drivers: Collection[str] = (), mapper: Mapper = map) -> Prepared:
    """Fit the transform on exactly these rows, and apply it. A break that a driver explains is kept."""
    driver = np.array([name in drivers for name in panel.names])
    cumulative = is_cumulative(panel.values, panel.age) & ~driver
    panel = replace(panel, values=as_rates(panel.values, cumulative, panel.age))
    floor = choose_floors(panel.values)

    def fitted(levels: tuple[Seasonality, ...]) -> Prepared:
        on_scales = _on_scales(panel, floor)
        level = level_of(levels, on_scales)
        moments = np.array([_moments(*each) for each in zip(on_scales.values, level, strict=True)]).T
        transform = Transform(panel.names, levels, driver, cumulative, floor, *moments)
        return Prepared(transform, panel, level + transform.centre[:, None])

    prepared = fitted(fit_levels(_on_scales(panel, floor), mapper))
    steps = np.zeros(panel.rows, bool)
    # A large break hides a smaller one beside it, until it is out.
    for _ in range(2):
        breaks = find_breaks(panel, prepared.anomalies, driver)
        if not (breaks.gaps & prepared.seen).any():
            break
        panel, steps = _masked(panel, breaks.gaps), steps | breaks.steps
        floor = choose_floors(panel.values)
        prepared = fitted(refit_levels(prepared.transform.levels, _on_scales(panel, floor), steps, mapper))
    return prepared


def _on_scales(panel: Panel, floor: Array) -> Panel:
    return replace(panel, values=scaled(panel.values, floor))


def _masked(panel: Panel, gaps: Flags) -> Panel:
    return replace(panel, values=np.where(gaps, np.nan, panel.values))


def _repeats(series: Array) -> bool:
    """Whether it takes turns exactly, over so few steps that the spectrum's search does not see it."""
    head = series[:64]
    periods = (period for period in range(2, 5) if np.array_equal(head[period:], head[:-period]))
    return any(np.array_equal(series[period:], series[:-period]) for period in periods)


def _moments(series: Array, level: Array) -> tuple[float, float, float, float]:
    """The centre, spread, limit and memory of what the level leaves."""
    seen = ~np.isnan(series)
    known, left = series[seen], (series - level)[seen]
    size = float(np.abs(known - known[:1]).max(initial=0))
    if not size:
        return 0.0, float(np.abs(known[:1]).sum()) or 1.0, 0.0, 0.0
    left /= size
    if left.std() < limits.ALL_CYCLE * (level[seen] / size).std() or _repeats(series):
        return 0.0, size * float((known / size).std()), 0.0, 0.0
    limit = winsor_limit(left)
    left = winsorised(left, limit)
    centre, spread = left.mean(), left.std() or 1.0
    left -= centre
    return (
        size * centre,
        size * spread,
        limit / spread,
        float(np.clip(left[1:] @ left[:-1] / (left @ left + 1e-300), 0, 1)),
    )
