"""Training, development and test rows: disjoint, and in that order in time."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tcdf.panel import Panel
from tcdf.tcti.thresholds import CUTS

Rows = NDArray[np.intp]


class Splits(NamedTuple):
    """Each holds its rows in order of time."""

    train: Rows
    development: Rows
    test: Rows

    @classmethod
    def of(cls, ticks: Rows, usable: NDArray[np.bool_]) -> Self:
        """Cut the usable rows at two ticks of the clock, so that no tick lies in two splits."""
        rows = np.flatnonzero(usable)[np.argsort(ticks[usable], kind="stable")]
        if not len(rows):
            return cls(rows, rows, rows)
        part = np.searchsorted(np.quantile(ticks[rows], CUTS, method="lower"), ticks[rows])
        return cls(*(rows[part == number] for number in range(3)))

    @property
    def untested(self) -> Rows:
        """All that a model may learn from, once nothing is left to choose."""
        return np.concatenate([self.train, self.development])

    def where(self, usable: NDArray[np.bool_]) -> Self:
        return type(self)(*(rows[usable[rows]] for rows in self))


def clock(panel: Panel) -> Rows:
    """(rows,): the order in which rows are split and resampled.

    Entities share the clock, since they may share shocks. Many short runs that only count steps
    share none, and a cut across them would part their beginnings from their ends: each is one tick.
    """
    if panel.step is None and len(panel.starts) > panel.age.max():
        return np.cumsum(panel.age == 0)
    return pd.factorize(panel.times, sort=True)[0]
