"""Series that add nothing, or next to nothing: constants, copies and near-copies."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tcdf.panel import Panel
from tcdf.preprocessing import thresholds as limits
from tcdf.preprocessing.arrays import Array, Floats, Places
from tcdf.preprocessing.pursuit import correlations


class Copy(NamedTuple):
    series: str
    original: str
    correlation: float


def redundant(panel: Panel, preferred: Sequence[str] = ()) -> dict[str, str]:
    """Series to set aside, with the reason."""
    return constants(panel) | {
        each.series: f"is a copy of {each.original}" for each in copies(panel, preferred)
    }


def constants(panel: Panel) -> dict[str, str]:
    high, low = np.fmax.reduce(panel.values, 1), np.fmin.reduce(panel.values, 1)
    return {
        name: "has no values" if np.isnan(most) else "is constant"
        for name, most, least in zip(panel.names, high, low, strict=True)
        if not most > least
    }


def copies(panel: Panel, preferred: Sequence[str] = ()) -> list[Copy]:
    """Series that are another in other units. The original is the first by name, after the preferred."""
    matrix, found = correlations(changes(panel.values, panel.age)), []
    for copy, original in _alike(matrix, panel.names, preferred, 0.9):
        both = panel.values[[copy, original]]
        both = both[:, ~np.isnan(both).any(0)]
        both = np.diff(both / (np.abs(both).max(1, keepdims=True, initial=0) + 1e-300))
        if (
            both.shape[1] >= limits.FEWEST_EXACT_ROWS
            and both.std(1).all()
            and (r := np.corrcoef(both)[0, 1]) ** 2 > 1 - limits.EXACT_COPY
        ):
            found.append(Copy(panel.names[copy], panel.names[original], float(np.sign(r))))
            matrix[copy] = matrix[:, copy] = 0
    return found


def near_copies(
    matrix: Floats, names: Sequence[str], preferred: Sequence[str], kept: Collection[str]
) -> list[Copy]:
    """From the correlations of the innovations, in which each one found is cleared. The `kept` are none."""
    found = []
    for copy, original in _alike(matrix, names, preferred, limits.NEAR_COPY):
        if names[copy] not in kept:
            found.append(Copy(names[copy], names[original], float(matrix[copy, original])))
            matrix[copy] = matrix[:, copy] = 0
    return found


def changes(values: Array, age: Places) -> Floats:
    """(series, some rows) from row to row, so that a steep shared trend does not pass as a relation.

    A gap is 0. Rows in which much moves count for less, which keeps every exact relation exact.
    """
    rows = np.flatnonzero(age > 0)
    rows = rows[:: -(-len(rows) // limits.SEARCHED_ROWS) or 1]
    moves = np.nan_to_num(values[:, rows] - values[:, rows - 1])
    moves = (moves / (np.abs(moves).mean(1, keepdims=True) + 1e-300)).astype(np.float32)
    return moves / np.sqrt(1 + np.mean(moves**2, 0))


def _alike(
    matrix: Floats, names: Sequence[str], preferred: Sequence[str], bar: float
) -> Iterator[tuple[int, int]]:
    """Pairs of a later series and an earlier one, for as long as the caller leaves their entries set."""
    first = {name: place for place, name in reversed(list(enumerate(preferred)))}
    order = np.array(
        sorted(range(len(names)), key=lambda at: (first.get(names[at], len(preferred)), names[at]))
    )
    for rank, later in enumerate(order.tolist()):
        sizes = np.abs(matrix[later, order[:rank]])
        close = np.flatnonzero(sizes > bar)
        for earlier in order[close[np.argsort(-sizes[close].round(5), kind="stable")[:3]]].tolist():
            if matrix[later, earlier]:
                yield later, earlier
