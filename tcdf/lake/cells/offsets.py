"""Members that are sampled once a step, just where one step ends and the next begins."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tcdf.lake.cells.pieces import Piece, Rows
from tcdf.lake.cells.slots import SlotTable
from tcdf.lake.time.grid import Grid

# Samples within this share of a step of its edge are about the edge.
_NEAR = 0.2


def about_one_a_step(counts: np.ndarray, steps: np.ndarray, slack: float) -> np.ndarray:
    """Jitter may put one sample outside either end of their steps."""
    return counts <= slack * steps + 2


def aligned(pieces: Sequence[Piece], grid: Grid) -> list[Piece]:
    """Move such a member's samples by half a step, so that jitter no longer puts two in one step."""
    slots = SlotTable.of(pieces, grid)
    members, owners = slots.members()
    counts, early, late = np.zeros((3, len(members) + 1))
    owners = np.append(owners, len(members))
    for piece, places in slots.pieces:
        if piece.keys[0].mark is not None:
            continue
        if not (isinstance(piece, Rows) and piece.raw):
            counts[owners[places]] = np.inf
            continue
        phase, columns = grid.phases(piece.times), len(piece.values)
        for total, weights in ((counts, None), (early, phase > 1 - _NEAR), (late, phase < _NEAR)):
            own = np.bincount(piece.groups, weights, len(places) // columns)
            np.add.at(total, owners[places], piece.weight * own.repeat(columns))
    first, last = slots.spans(owners[:-1], len(members) + 1)
    steps = np.maximum(last, first) - first + 1
    straddles = (early > 0) & (late > 0) & (early + late >= 0.95 * counts)
    straddles &= about_one_a_step(counts, steps, slack=1.1) & (counts >= steps / 2)
    straddles[-1] = False
    # The samples belong to the step that starts there, unless nearly all come before it.
    ways = np.where(late >= 0.1 * counts, 1, -1) * straddles
    moved = []
    for piece, places in slots.pieces:
        if isinstance(piece, Rows) and ways[owners[places]].any():
            way = np.sign(ways[owners[places]].reshape(-1, len(piece.values)).sum(axis=1))
            piece = replace(piece, times=piece.times + way[piece.groups] * (grid.step // 2))
        moved.append(piece)
    return moved
