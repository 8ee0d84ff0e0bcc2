"""Two plain methods that any other should beat on real systems. Each returns a set of (cause, effect)."""

from functools import cache

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.stats import rankdata

from benchmarks.scoring import links


def innovations(frame, order=3):
    """The names, and (series, rows): what each one's own past leaves of its logarithm."""
    frame = frame.drop(columns="time", errors="ignore").interpolate(limit_direction="both")
    frame = frame.loc[:, frame[order:].nunique() > 1]
    left = []
    for _, series in frame.items():
        values = np.log(series + series[series > 0].min()) if series.min() >= 0 else series
        past = np.lib.stride_tricks.sliding_window_view(values - values.mean(), order + 1)
        left.append(past[:, -1] - past[:, :-1] @ np.linalg.lstsq(past[:, :-1], past[:, -1])[0])
    return frame.columns, np.array(left)


def tail_advantage(series):
    """(causes, effects): how much more surely the effect shares the cause's bursts than the reverse."""
    ranks, count = rankdata(series, axis=1) / series.shape[1], int(series.shape[1] ** 0.5)
    coefficients = np.array([ranks[:, np.argsort(-own)[:count]].mean(1) for own in series])
    return coefficients - coefficients.T


def tree(frame):
    """The strongest spanning tree on the ranks of the innovations, pointed by the tail coefficient."""
    names, series = innovations(frame)
    first, second = minimum_spanning_tree(2 - np.abs(np.corrcoef(rankdata(series, axis=1)))).nonzero()
    forward = tail_advantage(series)[first, second] > 0
    return links(names[np.where(forward, first, second)], names[np.where(forward, second, first)])


def order_search(frame, charge=0.15, bonus=0.02):
    """Move each series to its best place in a causal order, scored by penalised least squares."""
    names, series = innovations(frame)
    matrix, charges = (
        np.corrcoef(series) + 1e-6 * np.eye(len(names)),
        charge - bonus * np.sign(tail_advantage(series)),
    )

    @cache
    def cost(effect, causes):
        given = list(causes)
        left = (
            1
            + 1e-6
            - matrix[effect, given] @ np.linalg.solve(matrix[np.ix_(given, given)], matrix[given, effect])
        )
        return np.log(max(left, 1e-6)) + charges[given, effect].sum()

    @cache
    def parents(effect, earlier):
        chosen = frozenset()
        while True:
            best = min(
                [chosen, *(chosen ^ {each} for each in earlier)], key=lambda causes: cost(effect, causes)
            )
            if best == chosen:
                return chosen
            chosen = best

    def graph(order):
        return {effect: parents(effect, frozenset(order[:at])) for at, effect in enumerate(order)}

    order = list(range(len(names)))
    for moved in 2 * list(range(len(names))):
        rest = [each for each in order if each != moved]
        tried = ([*rest[:at], moved, *rest[at:]] for at in range(len(order)))
        order = min(
            [order, *tried], key=lambda each: round(sum(cost(*item) for item in graph(each).items()), 9)
        )
    found = np.array([(cause, effect) for effect, causes in graph(order).items() for cause in causes], int)
    return links(*(names[ends] for ends in found.reshape(-1, 2).T))


YARDSTICKS = {"tree": tree, "order search": order_search}
