"""A Gibbs sampler over causal orders (Friedman and Koller 2003), with a table of scores for each series.

A series may take its parents from a few candidates. A subset of them is a bit mask, and indexes its table.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tcdf.preprocessing.arrays import Array, Places

Integers = NDArray[np.int64]


@cache
def members(candidates: int) -> Array:
    """(subsets, candidates): 1 where the subset has the candidate."""
    return (np.arange(1 << candidates)[:, None] >> np.arange(candidates) & 1).astype(np.float64)


@njit(cache=True, nogil=True)
def information(matrix: Array) -> Array:
    """(subsets,): minus the log of the variance that each leaves. The correlations have the target last."""
    count = len(matrix) - 1
    found, left = np.zeros(1 << count), np.zeros((count + 1, count + 1, count + 1))
    following, masks = np.zeros(count + 1, np.int64), np.zeros(count + 1, np.int64)
    for row in range(count + 1):
        for column in range(count + 1):
            left[0, row, column] = matrix[row, column]
    depth = 0
    # Depth first, so that each subset costs one elimination from the subset before it.
    while depth >= 0:
        added = following[depth]
        if added == count:
            depth -= 1
            continue
        for row in range(added + 1, count + 1):
            ratio = left[depth, added, row] / max(left[depth, added, added], 1e-5)
            for column in range(row, count + 1):
                left[depth + 1, row, column] = left[depth, row, column] - ratio * left[depth, added, column]
        following[depth] = following[depth + 1] = added + 1
        masks[depth + 1] = masks[depth] | 1 << added
        depth += 1
        found[masks[depth]] = -np.log(max(left[depth, count, count], 1e-5))
    return found


def summed(scores: Array) -> Array:
    """For each subset, the logarithm of the summed exponentials of its own subsets' scores."""
    table = scores.copy()
    for bit in range(len(scores).bit_length() - 1):
        halves = table.reshape(-1, 2, 1 << bit)
        np.logaddexp(halves[:, 1], halves[:, 0], out=halves[:, 1])
    return table


def parent_chances(
    candidates: Sequence[Places], scores: Sequence[Array], heats: Array, kept: int, chains: int, seed: int
) -> list[Array]:
    """For each series, each candidate's chance of being its parent.

    `scores` are log posteriors of each subset. Each chain sweeps once at each of the `heats`, which divide
    the scores, and its last `kept` sweeps count.
    """
    tables = [summed(each) for each in scores]
    related: list[dict[int, list[int]]] = [{} for _ in candidates]
    for series, own in enumerate(candidates):
        for bit, other in enumerate(own.tolist()):
            related[series].setdefault(other, [0, 0])[0] = 1 << bit
            related[other].setdefault(series, [0, 0])[1] = 1 << bit
    links = np.array([(other, *bits) for each in related for other, bits in each.items()], np.int64).reshape(
        -1, 3
    )
    starts, offsets = (np.cumsum([0, *map(len, parts)]) for parts in (related, tables))
    earlier = np.zeros((len(candidates), chains * kept), np.int32)
    _sample(np.concatenate(tables), offsets, starts, links, heats, kept, seed % 2**32, earlier)
    chances = []
    for own, table, masks in zip(candidates, tables, earlier, strict=True):
        without = masks[:, None] & ~(1 << np.arange(len(own)))
        chances.append(1 - np.exp(table[without] - table[masks, None]).mean(0))
    return chances


@njit(cache=True, nogil=True)
def _sample(
    tables: Array,
    offsets: Integers,
    starts: Integers,
    links: Integers,
    heats: Array,
    kept: int,
    seed: int,
    out: NDArray[np.int32],
) -> None:
    """Fill `out` with each series' mask of earlier candidates. An order is a position in [0, 1] for each.

    A row of `links` is a related series, its bit among this series' candidates, and this one's among its.
    """
    np.random.seed(seed)  # noqa: NPY002 - Numba's own stream, one for each thread.
    count = len(out)
    positions, masks, order = np.zeros(count), np.zeros(count, np.int64), np.arange(len(links))
    for chain in range(out.shape[1] // kept):
        for series in range(count):
            positions[series] = _uniform()
        for series in range(count):
            masks[series] = 0
            for link in range(starts[series], starts[series + 1]):
                masks[series] |= links[link, 1] * (positions[links[link, 0]] < positions[series])
        for sweep in range(len(heats)):
            for series in range(count):
                _move(
                    series,
                    order[starts[series] : starts[series + 1]],
                    links,
                    positions,
                    masks,
                    tables,
                    offsets,
                    heats[sweep],
                )
            if sweep >= len(heats) - kept:
                for series in range(count):
                    out[series, chain * kept + len(heats) - 1 - sweep] = masks[series]


@njit(cache=True, nogil=True)
def _uniform() -> float:
    return np.random.random()  # noqa: NPY002


@njit(cache=True, nogil=True)
def _move(
    series: int,
    order: Integers,
    links: Integers,
    positions: Array,
    masks: Integers,
    tables: Array,
    offsets: Integers,
    heat: float,
) -> None:
    """Draw one series' place among those related to it, by the Gumbel trick."""
    for at in range(1, len(order)):
        while at and positions[links[order[at - 1], 0]] > positions[links[order[at], 0]]:
            order[at - 1], order[at] = order[at], order[at - 1]
            at -= 1
    mask, others, low, best, chosen, start, width = 0, 0.0, 0.0, -np.inf, 0, 0.0, 1.0
    for at in range(len(order) + 1):
        high = positions[links[order[at], 0]] if at < len(order) else 1.0
        score = (others + tables[offsets[series] + mask]) / heat + np.log(
            (high - low) / -np.log(_uniform()) + 1e-300
        )
        if score > best:
            best, chosen, start, width = score, at, low, high - low
        if at < len(order):
            other, bit = links[order[at], 0], links[order[at], 2]
            mask |= links[order[at], 1]
            others += (
                tables[offsets[other] + (masks[other] & ~bit)] - tables[offsets[other] + (masks[other] | bit)]
            )
        low = high
    positions[series], masks[series] = start + width * _uniform(), 0
    for at in range(len(order)):
        other, bit = links[order[at], 0], links[order[at], 2]
        masks[series] |= links[order[at], 1] * (at < chosen)
        masks[other] = masks[other] & ~bit if at < chosen else masks[other] | bit
