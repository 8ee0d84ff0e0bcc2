"""One chunk of a file, reduced to pieces. This is what a thread or a Dask worker runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tcdf.lake.cells.counters import thinned
from tcdf.lake.cells.offsets import about_one_a_step
from tcdf.lake.cells.pieces import Piece, Rows
from tcdf.lake.cells.sentinels import suspects
from tcdf.lake.cells.slots import Accumulator
from tcdf.lake.rows.layout import File
from tcdf.lake.rows.scanning import Scanner
from tcdf.lake.rows.sketch import Sketch
from tcdf.lake.rows.survey import Chunk
from tcdf.lake.settings import BUCKET, QUANTILES, Source
from tcdf.lake.time.grid import Grid
from tcdf.lake.time.stamps import Range


@dataclass(frozen=True)
class Reduced:
    pieces: Sequence[Piece]
    tally: dict[str, int]
    """How many rows met each fate that the user should hear of."""
    sketches: Sequence[Sketch] = ()
    excluded: Sequence[str] = ()
    """The series that `include` and `exclude` left out."""
    filled: Sequence[str] = ()
    """The labels of `series` that some row has."""


def reduce_chunk(file: File, chunk: Chunk, within: Range, grid: Grid, sketched: bool) -> Reduced:
    scanner, accumulator, sketches = Scanner(file, within), Accumulator(grid, file.source), []
    for rows, _ in scanner.rows(chunk):
        accumulator.add(sorted_out(rows, file.source, grid))
        if sketched:
            sketches.append(Sketch.of(rows, grid))
    sketches = [Sketch.join(sketches)] if sketches else []
    return Reduced(
        accumulator.shrink(), +scanner.tally, sketches, sorted(scanner.excluded), sorted(scanner.filled)
    )


def sorted_out(rows: Rows, source: Source, grid: Grid) -> Iterator[Rows]:
    """Set apart the values that cannot be merged into cells at once."""
    for kind, is_counter in _by_rule(rows, source, grid):
        if (found := suspects(kind.values, source)).any():
            kind, marked = kind.split_marks(found)
            yield marked
        if not is_counter:
            yield kind
        elif kind.weight > 0:  # A repeated sample changes no rate, so none is taken back.
            yield thinned(kind, grid)


def _by_rule(rows: Rows, source: Source, grid: Grid) -> Iterator[tuple[Rows, bool]]:
    if source.aggregate != "mean" or any(BUCKET in key.name for key in rows.keys):
        rules = {name: source.rule(name) for name in {key.name for key in rows.keys}}
        for wanted in (("rate",), QUANTILES):
            names = {name for name, rule in rules.items() if rule in wanted}
            if names:
                rows, chosen = rows.split_slots(np.array([key.name in names for key in rows.keys]))
                yield from ((each, wanted is not QUANTILES) for each in chosen if len(each.times))
    if grid.jittered and len(rows.times):
        # Which step such a sample belongs to is known only once all of its member's have been seen.
        first, last = (end[:: len(rows.values)] for end in rows.ranges(grid))
        counts = np.bincount(rows.groups, minlength=len(first))
        sparse = about_one_a_step(counts, np.maximum(last, first) - first + 1, slack=1.5)[rows.groups]
        if sparse.any():
            yield replace(rows.take(sparse), raw=True), False
            rows = rows.take(~sparse)
    if len(rows.times):
        yield rows, False
