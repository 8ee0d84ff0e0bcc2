"""Pieces as a panel's values. Each member is aggregated over time, and a series' members are then joined."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import pandas as pd

from tcdf.lake.cells import kernels
from tcdf.lake.cells.axis import Axis
from tcdf.lake.cells.counters import Samples, counts_up, disorder, rates
from tcdf.lake.cells.kernels import COUNT, HIGH, LOW, REST, SKIP, SUM, VALUE, WIDTH, Floats, Groups, Integers
from tcdf.lake.cells.pieces import Rows
from tcdf.lake.cells.sentinels import Sentinels
from tcdf.lake.cells.slots import SlotTable
from tcdf.lake.settings import QUANTILES, Source

_BLOCK_CELLS = 1 << 20
# A counter resets when its process restarts. Two counters taken for one fall at every other sample.
_MOST_FALLS = 0.25


@dataclass
class Merging:
    """What aggregation met that the user should hear of."""

    held: int = 0
    """The cells with a value."""
    merged: int = 0
    """Those in which one member has differing values."""
    joined: int = 0
    """Those in which members differ."""
    clashing: list[str] = field(default_factory=list)
    """Counters that mostly have differing values at one time."""
    falling: list[str] = field(default_factory=list)
    """Counters that fall too often to be one."""
    averaged: list[str] = field(default_factory=list)
    """Counters that no setting names, and whose mean jumps as their members come and go."""


def fill(
    values: Floats, names: Sequence[str], slots: SlotTable, sentinels: Sentinels, axis: Axis, source: Source
) -> Merging:
    """Write the series' values, (series, rows)."""
    members, owners = slots.members()
    position = {name: place for place, name in enumerate(names)}
    series = np.array([position[member.name] for member in members])
    first, last = slots.spans(owners, len(members))
    rows = np.empty(len(members), np.int64)
    rows[owners] = axis.offsets(slots)
    modes = np.where(
        [(key.name, key.mark) in sentinels.dropped for key in slots.keys], SKIP, slots.modes(source)
    )
    sizes = np.maximum(np.bincount(series, last - first + 1), axis.rows)
    merging = Merging()
    for (rule, across), block in _blocks(names, sizes, source):
        inside = np.isin(series, block)
        own_modes, place = np.where(inside[owners], modes, SKIP), np.searchsorted(block, series)
        # A series of one entity starts here among the block's cells, less its first tick.
        targets = place * axis.rows + rows
        if rule == "rate":
            samples = _samples(slots, owners, own_modes)
            counts = np.bincount(series[samples.members], minlength=len(names))
            for found, faulty in zip((merging.clashing, merging.falling), disorder(samples), strict=True):
                often = np.bincount(series[faulty], minlength=len(names)) > np.maximum(
                    _MOST_FALLS * counts, 1
                )
                found += [names[each] for each in np.flatnonzero(often).tolist()]
            groups = pd.MultiIndex.from_arrays([series, [member.entity for member in members]]).factorize()[0]
            member, tick, found_values = rates(samples, groups, slots.grid)
        elif rule in QUANTILES:
            member, tick, found_values = _quantiles(
                _samples(slots, owners, own_modes), slots, QUANTILES[rule]
            )
        else:
            lengths = (last - first + 1) * inside
            offsets = lengths.cumsum() - lengths - first
            state = slots.fold(np.zeros((lengths.sum(), WIDTH)), offsets[owners], own_modes)
            cells = np.flatnonzero(state[:, COUNT] > 0)
            member = np.arange(len(members), dtype=np.int32).repeat(lengths)[cells]
            tick, found_values = cells - offsets[member], _aggregated(state, rule)[cells]
            merging.merged += int((state[:, HIGH] > state[:, LOW]).sum())
            if inside.sum() > len(block) and not all(source.has_rule(names[each]) for each in block):
                jumping = _unsteady_counters(member, series, targets[member] + tick, found_values)
                merging.averaged += [names[each] for each in jumping if not source.has_rule(names[each])]
        joined = _joined(targets[member] + tick, found_values, len(block) * axis.rows, across, merging)
        values[block] = np.where(np.isinf(joined), np.nan, joined).reshape(len(block), -1)
    for (name, _), outage in sentinels.outages.items():
        values[position[name], outage] = np.nan
    return merging


def _unsteady_counters(member: Groups, series: Integers, cells: Integers, values: Floats) -> list[int]:
    """The series whose members only rise, and are not equally many in every cell. Values go by member."""
    owner = series[member]
    moves = np.diff(values, prepend=np.nan) * (np.diff(member, prepend=-1) == 0)
    rises, falls = (np.bincount(owner[rows], minlength=series.max() + 1) for rows in (moves > 0, moves < 0))
    rows = counts_up(rises, falls)[owner]
    _, cell, sizes = np.unique(cells[rows], return_inverse=True, return_counts=True)
    kinds = pd.Series(sizes[cell]).groupby(owner[rows]).nunique()
    return list(kinds.index[kinds > 1])


def _blocks(
    names: Sequence[str], sizes: Floats, source: Source
) -> Iterator[tuple[tuple[str, str], Integers]]:
    """Series with the same rules, a few at a time, since a cell's state is five times a value's size."""
    rules = [(source.rule(name), source.across_rule(name)) for name in names]
    limit = max(_BLOCK_CELLS, sizes.sum() // 16)
    for pair, alike in groupby(sorted(range(len(names)), key=rules.__getitem__), rules.__getitem__):
        series = np.array(list(alike))
        yield from (
            (pair, block)
            for block in np.split(series, np.flatnonzero(np.diff(sizes[series].cumsum() // limit)) + 1)
        )


def _samples(slots: SlotTable, owners: Integers, modes: Integers) -> Samples:
    wanted, owners = np.append(modes != SKIP, False), np.append(owners, 0).astype(np.int32)
    found = []
    chosen = [(piece, places) for piece, places in slots.pieces if isinstance(piece, Rows) and piece.raw]
    for piece, places in sorted(chosen, key=lambda each: each[0].times[:1].tolist()):
        if wanted[places].any() and len(piece.values) == 1:
            rows = piece.take(wanted[places][piece.groups] & ~np.isnan(piece.values[0]))
            weights = np.full(len(rows.times), rows.weight, np.int8)
            found.append((owners[places][rows.groups], rows.times, rows.values[0], weights))
    found = found or [(owners[:0], np.empty(0, np.int64), np.empty(0), np.empty(0, np.int8))]
    members, times, values, weights = map(np.concatenate, zip(*found, strict=True))
    # Files mostly follow one another in time, so one radix sort puts most members' samples in order.
    order = np.argsort(members.astype(np.min_scalar_type(len(owners))), kind="stable")
    own, is_mixed = members[order], np.zeros(len(owners), bool)
    is_mixed[own[1:][(np.diff(times[order]) <= 0) & (own[1:] == own[:-1])]] = True
    rest = order[is_mixed[own]]
    order[is_mixed[own]] = rest[np.lexsort((values[rest], times[rest], members[rest]))]
    return Samples(own, times[order], values[order], weights[order])


def _quantiles(samples: Samples, slots: SlotTable, level: float) -> tuple[Groups, Integers, Floats]:
    cell = ["member", "tick"]
    table = pd.DataFrame(
        {"member": samples.members, "tick": slots.grid.ticks(samples.times), "value": samples.values}
    )
    if (samples.weights < 0).any():
        counts = table.assign(weight=samples.weights).groupby([*cell, "value"])["weight"].sum()
        table = counts.index.repeat(counts).to_frame(index=False)
    found = table.groupby(cell)["value"].quantile(level).reset_index()
    return found["member"].to_numpy(), found["tick"].to_numpy(), found["value"].to_numpy()


def _joined(cells: Integers, values: Floats, count: int, across: str, merging: Merging) -> Floats:
    """Join the members' values that fall into each of `count` cells."""
    joined = np.full(count, np.nan)
    joined[cells] = values
    held = int(np.count_nonzero(~np.isnan(joined)))
    merging.held += held
    if held == len(cells) and across != "count":
        return joined
    state, zero = np.zeros((count, WIDTH)), np.zeros(1, np.int64)
    arrays = kernels.frozen(np.zeros(len(cells), np.int32), cells, cells, values[None])
    kernels.add_rows(state, zero, zero + SUM, 1, *arrays, 1.0)
    merging.joined += int((state[:, HIGH] > state[:, LOW]).sum())
    if across in QUANTILES:
        found = pd.Series(values).groupby(cells).quantile(QUANTILES[across])
        joined[found.index] = found
        return joined
    return np.where(state[:, COUNT] > 0, _aggregated(state, across), np.nan)


def _aggregated(state: Floats, rule: str) -> Floats:
    if rule not in ("mean", "sum"):
        return state[:, {"min": LOW, "max": HIGH, "count": COUNT}.get(rule, VALUE)]
    total = state[:, VALUE] + state[:, REST]
    if rule == "sum":
        return total
    # Equal values keep their value, which dividing their rounded sum would not always give.
    return np.where(state[:, LOW] == state[:, HIGH], state[:, LOW], total / np.maximum(state[:, COUNT], 1))
