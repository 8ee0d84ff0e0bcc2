"""The inner loop of stepwise selection, on a correlation matrix that has the chosen terms swept out.

Once a set of terms is swept (Goodnight 1979), their block holds minus their inverse, their entries for the
target its coefficients, and the rest what they leave of the covariances. The target is the last row.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tcdf.mechanism.least_squares import RIDGE
from tcdf.preprocessing.arrays import Array, Flags

Integers = NDArray[np.int64]
"""Rows of numbers, each filled up with -1."""


@njit(cache=True, nogil=True)
def descend(
    gram: Array,
    chosen: Flags,
    offers: Integers,
    removals: Integers,
    costs: Array,
    owed: Integers,
    fees: Array,
    rows: float,
    most: int,
) -> Array:
    """Take the best offer, or else the best removal, until none pays. `chosen` changes in place.

    Each term has a cost, and owes some `fees`, which are paid once. Returns the swept matrix.
    """
    swept, done = gram.copy(), np.zeros(len(chosen), np.bool_)
    block, members = np.zeros((len(gram), len(gram))), np.zeros(len(gram), np.int64)
    for _ in range(4 * most + 1):
        owing, size = np.zeros(len(fees), np.int64), 0
        for term in range(len(chosen)):
            if chosen[term]:
                size += 1
                _charge(term, 1, owed, fees, owing)
                if not done[term]:
                    done[term] = True
                    _sweep(swept, term)
        noise, best, found = max(swept[-1, -1], 1e-8), 1e-6, -1
        for entering in (1, -1):
            groups = offers if entering == 1 else removals
            for group in range(len(groups)):
                count, cost = 0, 0.0
                for term in groups[group]:
                    if term >= 0 and chosen[term] == (entering == -1):
                        members[count] = term
                        count += 1
                        cost += entering * costs[term] + _charge(term, entering, owed, fees, owing)
                for at in range(count):
                    _charge(members[at], -entering, owed, fees, owing)
                if count and (entering == -1 or size + count <= most):
                    explained = entering * _quadratic_form(swept, members, count, entering, block) / noise
                    profit = -rows * np.log1p(-min(explained, 1 - 1e-9)) - cost
                    if profit > best:
                        best, found = profit, group
            if found >= 0:
                for term in groups[found]:
                    if term >= 0:
                        chosen[term] = entering == 1
                if entering == -1:
                    # Sweeping back would carry on the rounding of a nearly redundant term.
                    swept, done = gram.copy(), np.zeros(len(chosen), np.bool_)
                break
        if found < 0:
            break
    for term in range(len(chosen)):
        if chosen[term] and not done[term]:
            _sweep(swept, term)
    return swept


@njit(cache=True, nogil=True)
def _charge(term: int, step: int, owed: Integers, fees: Array, owing: Integers) -> float:
    """Count a term in or out of those that owe its fees, and return the change in what is paid."""
    change = 0.0
    for fee in owed[term]:
        if fee >= 0:
            change -= fees[fee] * (owing[fee] > 0)
            owing[fee] += step
            change += fees[fee] * (owing[fee] > 0)
    return change


@njit(cache=True, nogil=True, fastmath=True)
def _sweep(matrix: Array, term: int) -> None:
    pivot, own = max(matrix[term, term], 0) + RIDGE, matrix[term].copy()
    for row in range(len(matrix)):
        ratio = own[row] / pivot
        for column in range(len(matrix)):
            matrix[row, column] -= ratio * own[column]
    for row in range(len(matrix)):
        matrix[row, term] = matrix[term, row] = own[row] / pivot
    matrix[term, term] = -1 / pivot


@njit(cache=True, nogil=True)
def _quadratic_form(swept: Array, members: Integers, count: int, sign: int, block: Array) -> float:
    """The variance that these terms would explain, or that the model would lose without them."""
    for row in range(count):
        for column in range(count):
            block[row, column] = sign * swept[members[row], members[column]]
        block[row, count] = swept[members[row], -1]
    total = 0.0
    for row in range(count):
        pivot = max(block[row, row], 0) + 100 * RIDGE
        total += block[row, count] ** 2 / pivot
        for later in range(row + 1, count):
            ratio = block[row, later] / pivot
            for column in range(later, count + 1):
                block[later, column] -= ratio * block[row, column]
    return total
