"""Sources to a panel: list, survey, choose the grid, reduce, assemble."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import compress

import numpy as np
import pandas as pd

from tcdf.errors import InputError
from tcdf.lake.cells.assembly import fill
from tcdf.lake.cells.axis import Axis
from tcdf.lake.cells.offsets import aligned
from tcdf.lake.cells.sentinels import find_sentinels
from tcdf.lake.cells.slots import SlotTable
from tcdf.lake.derivation import with_derived
from tcdf.lake.files.parts import Part
from tcdf.lake.gathering import Gatherer
from tcdf.lake.histograms import usual_names
from tcdf.lake.jobs import Spread, on_threads
from tcdf.lake.memo import Memo
from tcdf.lake.notes import (
    no_rows,
    on_averaged,
    on_columns,
    on_counters,
    on_merging,
    on_rows,
    on_sentinels,
    patterns_of,
    unmatched,
)
from tcdf.lake.rows.layout import Layout
from tcdf.lake.settings import BUCKET, Source
from tcdf.lake.time.cadence import common_grids
from tcdf.lake.time.grid import Grid
from tcdf.lake.time.stamps import DAY, Range, microseconds
from tcdf.panel import Panel
from tcdf.patterns import matches
from tcdf.wording import listed


@dataclass(frozen=True)
class Reading:
    panel: Panel
    grid: Grid
    notes: tuple[str, ...] = ()
    """What was left out, merged or taken as missing."""
    left_out: tuple[str, ...] = ()
    types: dict[str, str] = field(default_factory=dict)
    """Each column's type in the newest file that has it."""
    within: Range = field(default_factory=Range)
    files: int = 0
    """How many files hold rows of the window."""
    opened: dict[str, int] = field(default_factory=dict)
    """The size of each file that was opened."""
    memo: Memo | None = None
    patterns: tuple[str, ...] = ()
    """The settings' names and patterns of series, such as `zero: errors`."""
    unmatched: dict[str, str] = field(default_factory=dict)
    """Those that fit no series, each with a message."""
    doubtful: tuple[float, ...] = ()
    """Numbers that were kept, and could stand for a missing value."""
    unsettled: tuple[str, ...] = ()
    """The notes that stop a read by hand. A nightly run goes on, since a series may arrive any night."""


def read_window(
    sources: Source | Sequence[Source],
    as_of: datetime,
    window: timedelta,
    memo: Memo | None = None,
    spread: Spread = on_threads,
) -> Reading:
    """Read [as_of - window, as_of), moved back by the sources' longest delay. Naive stamps are in UTC."""
    sources = [sources] if isinstance(sources, Source) else sources
    end = microseconds(as_of) - max(source.delay for source in sources) // timedelta(microseconds=1)
    gatherer = Gatherer(Range(end - window // timedelta(microseconds=1), end), memo, spread)
    reading = read_sources([(source, None) for source in sources], gatherer, zoned=True)
    if np.isnan(reading.panel.values).all():
        raise InputError(
            f"The window of {listed([source.uri for source in sources])} holds only missing values."
        )
    return replace(reading, panel=trimmed(reading.panel))


def read_sources(
    sources: Sequence[tuple[Source, Part | None]], gatherer: Gatherer, *, zoned: bool = False
) -> Reading:
    """Join sources on one grid. A source comes with its table where that is in memory."""
    notes, layouts = [], []
    for source, table in sources:
        parts, passed_over = ([table], []) if table else gatherer.parts(source)
        layouts.append(gatherer.with_roles(gatherer.layout(parts, source)))
        notes += passed_over + on_columns(layouts[-1])
    if len({(layout.counting, layout.source.entity is None) for layout in layouts}) > 1:
        raise InputError(
            "Sources can be joined only if all have dates or none, and all have an entity or none."
        )
    bases = [Grid(1, zone=layout.zone or "UTC", counting=layout.counting) for layout in layouts]
    grids = common_grids([(each.source.step, gatherer.stamps(each)) for each in layouts], bases)
    gathered = [_slots(layout, grid, gatherer, notes) for layout, grid in zip(layouts, grids, strict=True)]
    slots, settings = [own for own, _ in gathered], [source for source, _ in sources]
    names = [_names(layout, own) for layout, own in zip(layouts, slots, strict=True)]
    zoned = zoned or any(each.zone for each in layouts)
    panel, doubtful, unsettled = _panel(layouts, slots, names, gatherer.within, zoned, notes)
    panel, unbound = with_derived(panel, settings, names)
    seen = [
        {*(name.partition(BUCKET)[0] for name in own), *excluded}
        | {each for name in own if BUCKET in name for each in usual_names(name.partition(BUCKET)[0])}
        for own, (_, excluded) in zip(names, gathered, strict=True)
    ]
    patterns = [pair for source in settings for pair in patterns_of(source)]
    patterns += [("derived", name) for source in settings for name in source.derived]
    return Reading(
        panel,
        grids[0],
        (*notes, *unsettled),
        tuple(name for layout in layouts for name in layout.left_out),
        {layout.source.prefix + name: kind for layout in layouts for name, kind in layout.types.items()},
        gatherer.within,
        sum(len(layout.files) for layout in layouts),
        gatherer.opened,
        gatherer.memo,
        tuple(f"{setting}: {pattern}" for setting, pattern in patterns),
        unmatched(settings, seen) | unbound,
        doubtful,
        unsettled,
    )


def _slots(layout: Layout, grid: Grid, gatherer: Gatherer, notes: list[str]) -> tuple[SlotTable, list[str]]:
    """A source's values, and the series and columns that its settings may name though they are left out."""
    source, within, reduced = layout.source, gatherer.within, gatherer.pieces(layout, grid)
    if blank := [name for name in source.series if name not in reduced.filled]:
        raise InputError(f"`series` names the label {blank[0]!r}, and no row has it.")
    notes += on_rows(reduced.tally)
    # A memo may hold rows from before the window.
    pieces = [piece.since(within.start) for piece in reduced.pieces]
    pieces = aligned(pieces, grid) if grid.jittered else pieces
    if within != Range():
        # An open end is closed a week and two steps past the data, where a calendar can place it.
        spans, margin = np.array([file.survey.span for file in layout.files]), 7 * DAY + 2 * grid.step
        ticks = grid.within(max(within.start, spans.min() - margin), min(within.end, spans.max() + margin))
        pieces = [piece.within(grid, ticks) for piece in pieces]
    slots = SlotTable.of(pieces, grid)
    if not slots.keys:
        raise InputError(f"{no_rows(source, within)} A step of {grid} counts only when it is whole.")
    states = [f"{name}={each}" for name, own in layout.states.items() for each in own]
    return slots, [*reduced.excluded, *([] if source.series else [*layout.types, *states])]


def _panel(
    layouts: Sequence[Layout],
    sources: Sequence[SlotTable],
    names: Sequence[list[str]],
    within: Range,
    zoned: bool,
    notes: list[str],
) -> tuple[Panel, tuple[float, ...], tuple[str, ...]]:
    """The panel, the numbers in it that could stand for a missing value, and what needs a setting."""
    axis = Axis.of(sources)
    full = [layout.source.prefix + name for layout, own in zip(layouts, names, strict=True) for name in own]
    if twice := [name for name, count in Counter(full).items() if count > 1]:
        raise InputError(f"Two sources have a series called {twice[0]!r}. Give one of them a `prefix`.")
    for slots in sources:
        axis.check_filled(slots, strays=not within.closed)
    values, done, doubtful = np.empty((len(full), axis.rows)), 0, set()
    infinite: Counter[str] = Counter()
    unsettled: list[str] = []
    for layout, slots, own in zip(layouts, sources, names, strict=True):
        sentinels = find_sentinels(slots, axis, layout.source)
        block = values[done : (done := done + len(own))]
        merging = fill(block, own, slots, sentinels, axis, layout.source)
        constant = np.fmin.reduce(block, 1) == np.fmax.reduce(block, 1)
        notes += on_counters(merging) + on_merging(
            layout, list(compress(own, constant)), merging, slots.grid.native
        )
        notes += on_sentinels(sentinels)
        unsettled += on_averaged(merging)
        doubtful |= {mark for _, mark in sentinels.doubtful}
        for name, series in zip(own, block, strict=True):
            if matches(name, layout.source.zero):
                series[np.isnan(series)] = 0
        for (name, mark), count in sentinels.dropped.items():
            infinite[layout.source.prefix + name] += count if np.isinf(mark) else 0
    grid, newest = axis.grid, layouts[0].files[0]
    index = axis.index(newest.survey.time_name, newest.source.entity, zoned)
    step = None if grid.counting else pd.Timedelta(microseconds=grid.step)
    return Panel(values, tuple(full), index, step, dict(+infinite)), tuple(sorted(doubtful)), tuple(unsettled)


def _names(layout: Layout, slots: SlotTable) -> list[str]:
    """A wide table's series keep their order. A long table's are sorted."""
    names = {key.name for key in slots.keys}
    return [name for name in layout.values if name in names] if not layout.source.series else sorted(names)


def trimmed(panel: Panel) -> Panel:
    """Without the empty rows at each entity's ends, which depend on how the data was stored."""
    filled = np.isfinite(panel.values).sum(axis=0) > 0
    if filled.all() or not filled.any():
        return panel
    for rows in panel.entities:
        filled[rows] = np.maximum.accumulate(filled[rows]) & np.maximum.accumulate(filled[rows][::-1])[::-1]
    kept = panel.take(filled)
    return replace(kept, values=np.ascontiguousarray(kept.values))
