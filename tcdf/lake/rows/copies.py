"""Rows that a retried write repeats in a second file.

Two files are copies where they overlap in time and, over that stretch, one holds every row of the other.
Equal rows within one file, or a few in two files, are real events and stay.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tcdf.lake.cells.kernels import Hashes
from tcdf.lake.cells.slots import Accumulator
from tcdf.lake.files.periods import is_date
from tcdf.lake.rows.labels import hashed_together
from tcdf.lake.rows.layout import LABEL_TYPE, File
from tcdf.lake.rows.reduction import Reduced, sorted_out
from tcdf.lake.rows.scanning import Scanner
from tcdf.lake.rows.sketch import Sketch, row_hashes
from tcdf.lake.rows.survey import STORED_INDEX
from tcdf.lake.time.grid import Grid
from tcdf.lake.time.stamps import Range, Times


def _place(file: File) -> frozenset[tuple[str, str | None]]:
    """Rows under host=a or web1/ are no copies of those beside them. A retry may land under another day."""
    partitions = (item for item in file.part.partitions.items() if not is_date(*item))
    return frozenset([*partitions, ("", file.part.folder)])


def overlapping(files: Sequence[File]) -> list[int]:
    """The files that share some time with another of their partition."""
    spans = sorted((file.survey.span, number) for number, file in enumerate(files) if file.survey.span)
    reach: dict[frozenset, tuple[int, int]] = {}
    found = set()
    for (first, last), number in spans:
        end, holder = reach.get(_place(files[number]), (first - 1, number))
        if first <= end:
            found |= {number, holder}
        if last > end:
            reach[_place(files[number])] = last, number
    return sorted(found)


def suspect_pairs(files: Sequence[File], sketches: Mapping[int, Sketch]) -> list[tuple[int, int]]:
    """The pairs of files whose sketches leave it open whether they are copies."""
    places: dict[frozenset, dict[int, Sketch]] = defaultdict(dict)
    for number, sketch in sketches.items():
        places[_place(files[number])][number] = sketch
    return sorted(pair for alike in places.values() if len(alike) > 1 for pair in _suspect_pairs(alike))


def _suspect_pairs(sketches: Mapping[int, Sketch]) -> list[tuple[int, int]]:
    own = {number: np.union1d(each.least, each.ends) for number, each in sketches.items()}
    holders = pd.Series(
        np.repeat(list(own), [len(hashes) for hashes in own.values()]), np.concatenate([*own.values()])
    )
    shared = holders[holders.index.duplicated(keep=False)]
    sharing = {tuple(sorted(shared.array[rows])) for rows in shared.groupby(level=0).indices.values()}
    pairs = []
    for one, other in sorted({pair for numbers in sharing for pair in combinations(numbers, 2)}):
        mine, theirs = sketches[one], sketches[other]
        inner = max(mine.ticks[0], theirs.ticks[0]), min(mine.ticks[-1], theirs.ticks[-1])
        if mine.could_be_in(theirs, *inner) or theirs.could_be_in(mine, *inner):
            pairs.append((int(one), int(other)))
    return pairs


def take_back(file: File, earlier: Sequence[File], within: Range, grid: Grid) -> Reduced:
    """The rows of a file that repeat earlier files' rows, as pieces that take them away again."""
    times, hashes = _identities(file, within)
    repeated, originals = np.zeros(len(times), bool), []
    for other in earlier:
        if (rows := _repeats(times, hashes, *_identities(other, within))).any():
            repeated |= rows
            originals.append(other.part.uri)
    if not originals:
        return Reduced([], {})
    accumulator, done = Accumulator(grid, file.source), 0
    for chunk in file.survey.chunks_in(within):
        for batch, _ in Scanner(file, within).rows(chunk):
            again = batch.take(repeated[done : (done := done + len(batch.times))])
            if len(again.times):
                accumulator.add(sorted_out(replace(again, weight=-1.0), file.source, grid))
    fate = f"Repeats of {originals[0]} in {file.part.uri}, counted once"
    return Reduced(accumulator.shrink(), {fate: int(repeated.sum())})


def _identities(file: File, within: Range) -> tuple[Times, Hashes]:
    """Each row's time, and a hash of its columns but for other stamps, such as the time of writing."""
    survey = file.survey
    known = {*survey.time, *file.values, *file.labels, *file.part.partitions}
    others = [
        name
        for name, kind in sorted(survey.types.items())
        if name not in known
        and not kind.startswith(("timestamp", "list", "large_list", "fixed_size_list", "null"))
        if not name.startswith(STORED_INDEX) and (LABEL_TYPE.match(kind) or not kind.startswith("map<"))
    ]
    times, hashes = [np.empty(0, np.int64)], [np.empty(0, np.uint64)]
    for chunk in survey.chunks_in(within):
        for rows, table in Scanner(file, within).rows(chunk, others):
            times.append(rows.times)
            # A map is hashed as a label. Any other column may hold what is no text, such as a binary id.
            maps = [name for name in others if survey.types[name].startswith("map<")]
            hashes.append(row_hashes(rows) + (hashed_together(table, maps) if maps else np.uint64(0)))
            if len(maps) < len(others):
                frame = table.drop_columns(maps).to_pandas(ignore_metadata=True)
                hashes[-1] += pd.util.hash_pandas_object(frame, index=False).to_numpy()
    # The second of two equal rows repeats only a second one.
    joined = np.concatenate(hashes)
    return np.concatenate(times), joined + pd.Series(joined).groupby(joined).cumcount().to_numpy(np.uint64)


def _repeats(times: Times, hashes: Hashes, other_times: Times, other_hashes: Hashes) -> NDArray[np.bool_]:
    if not (len(times) and len(other_times)):
        return np.zeros(len(times), bool)
    first, last = max(times.min(), other_times.min()), min(times.max(), other_times.max())
    mine, theirs = (int(((each >= first) & (each <= last)).sum()) for each in (times, other_times))
    shared = pd.Index(hashes).isin(other_hashes)
    # Files that only touch may each hold a real event at that instant.
    overlap = first < last or mine == len(times) or theirs == len(other_times)
    return shared & (overlap and shared.sum() == min(mine, theirs))
