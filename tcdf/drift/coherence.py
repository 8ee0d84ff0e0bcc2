"""How closely two series move together from step to step, whatever the mechanisms make of them.

Among near-copies a link's own slope is poorly known, but that the two move together at all is plain.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tcdf.drift.thresholds import COMPANIONS, OUTLYING, RELATED, WIGGLE
from tcdf.drift.window import Window, high_passed, step_ticks
from tcdf.mechanism.terms import lagged
from tcdf.preprocessing.arrays import Array, Flags, Floats

# Series whose companions are sought in one matrix product, which bounds the memory.
_TOGETHER = 512
# The search for companions reads this many rows, which tell a correlation to within 0.03.
_SEARCHED_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Wiggles:
    """A series' quick moves, with each block as loud as any other, so that no burst decides."""

    values: Floats
    """(rows,) with a spread of 1, and 0 where it is not known."""
    known: Flags
    loudness: Array
    """(blocks,): the logarithm of each block's spread, over the usual one."""

    @classmethod
    def of(cls, window: Window, name: str) -> Self:
        place = window.prepared.place(name)
        known = window.prepared.seen[place]
        moves = high_passed(window.prepared.anomalies[place], known, WIGGLE).astype(np.float64)
        moves /= np.abs(moves).mean() + 1e-300
        # What recurs at the same time of every period would keep two unrelated series together.
        slots = (window.times - window.anchor) % window.period // step_ticks(window.panel)
        recurring = np.bincount(slots, moves.clip(-OUTLYING, OUTLYING)) / np.maximum(
            np.bincount(slots, known), 1
        )
        moves -= recurring[slots] * known
        counts = np.maximum(np.bincount(window.block, known), 1)
        sizes = np.bincount(window.block, np.abs(moves)) / counts + 1e-6
        moves = (moves / sizes[window.block]).clip(-OUTLYING, OUTLYING)
        moves /= np.sqrt(np.bincount(window.block, moves**2) / counts)[window.block] + 1e-300
        return cls(moves.astype(np.float32), known, np.log(sizes / np.median(sizes)))


class Coherence:
    """Of an effect with a cause at its lag, summed along the window."""

    def __init__(self, window: Window, cause: Wiggles, effect: Wiggles, lag: int) -> None:
        age = window.panel.age
        rows = np.bincount(window.block, lagged(cause.known, lag, age) & effect.known)
        products = np.bincount(window.block, lagged(cause.values, lag, age) * effect.values)
        parts = np.array([rows, products, rows * cause.loudness, rows * effect.loudness])
        self._sums = np.hstack([np.zeros((4, 1)), parts.cumsum(1)])

    def over(self, starts: Any, ends: Any) -> dict[str, Array]:
        rows, *sums = self._sums[:, ends] - self._sums[:, starts]
        correlation, cause, effect = sums / np.maximum(rows, 1)
        return {
            "rows": rows,
            "correlation": correlation.clip(-0.999, 0.999),
            "cause_spread": cause,
            "effect_spread": effect,
        }


def companions(
    window: Window, names: Sequence[str], among: Sequence[str]
) -> Iterator[tuple[str, str, float]]:
    """Each of `names`, the few of `among` that it moves with most closely, and their correlation."""
    stride, places = -(-window.panel.rows // _SEARCHED_ROWS), {name: at for at, name in enumerate(among)}
    values = np.array([Wiggles.of(window, name).values[::stride] for name in among])
    for batch in (names[at : at + _TOGETHER] for at in range(0, len(names), _TOGETHER)):
        own = [places[name] for name in batch]
        correlations = values[own] @ values.T / values.shape[1]
        correlations[np.arange(len(own)), own] = 0
        for name, row in zip(batch, correlations, strict=True):
            close = np.flatnonzero(np.abs(row) >= RELATED)
            for place in close[np.argsort(-np.abs(row[close]), kind="stable")[:COMPANIONS]]:
                yield name, among[place], float(row[place])
