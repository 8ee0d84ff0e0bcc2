"""The panel: series on one regular time grid, as every stage after reading takes them."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Panel:
    """Series side by side. Entities (hosts, stores, runs) follow one another along the rows."""

    values: NDArray[np.float64]
    """(series, rows), NaN for a gap."""
    names: tuple[str, ...]
    index: pd.Index
    """Each row's time stamp or step number. With entities, a MultiIndex of (entity, time)."""
    step: pd.Timedelta | None
    """The time from one row to the next, or None where rows only count steps."""
    infinite: Mapping[str, int] = field(default_factory=dict)
    """How many infinite values each series held before they became gaps."""
    derived: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each series that a formula gave, the series of this panel that the formula reads."""

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        """Take a frame that is already regular, as `tcdf.read` returns it."""
        times = frame.index.get_level_values(-1)
        step = None
        if isinstance(times, pd.DatetimeIndex) and len(times) > 1:
            spacing = times[1:] - times[:-1]
            step = spacing[spacing > pd.Timedelta(0)].median()
        values = np.ascontiguousarray(frame.to_numpy(np.float64).T)
        names = tuple(map(str, frame.columns))
        derived = derived_among(frame.attrs.get("derived", {}), names)
        return cls(values, names, frame.index, None if pd.isna(step) else step, derived=derived)

    def to_frame(self) -> pd.DataFrame:
        frame = pd.DataFrame(self.values.T, index=self.index, columns=list(self.names))
        if self.derived:
            frame.attrs["derived"] = dict(self.derived)
        return frame

    @property
    def rows(self) -> int:
        return self.values.shape[1]

    @property
    def times(self) -> pd.Index:
        return self.index.get_level_values(-1)

    @cached_property
    def starts(self) -> NDArray[np.intp]:
        """The first row of each entity."""
        if not isinstance(self.index, pd.MultiIndex):
            return np.zeros(1, np.intp)
        return np.flatnonzero(np.diff(self.index.codes[0], prepend=-2))

    @property
    def entities(self) -> list[slice]:
        """The rows of each entity."""
        return [slice(*ends) for ends in zip(self.starts, [*self.starts[1:], self.rows], strict=True)]

    @cached_property
    def age(self) -> NDArray[np.intp]:
        """(rows,): how many rows of the same entity come before. No lag may reach further back."""
        return np.arange(self.rows) - np.repeat(self.starts, np.diff(self.starts, append=self.rows))

    @cached_property
    def states(self) -> dict[str, tuple[str, ...]]:
        """Each column of text that was read as a state, with its series: `mode=read`, `mode=write` and so on.

        They are the shares of each step spent in each state, so they depend on one another by construction.
        """
        states: dict[str, tuple[str, ...]] = {}
        for name, series in zip(self.names, self.values, strict=True):
            if (column := name.rpartition("=")[0]) and not ((series < 0) | (series > 1)).any():
                states[column] = (*states.get(column, ()), name)
        return states

    def select(self, names: Sequence[str]) -> Self:
        position = {name: row for row, name in enumerate(self.names)}
        values = self.values[[position[name] for name in names]]
        return replace(self, values=values, names=tuple(names), derived=derived_among(self.derived, names))

    def take(self, rows: slice | NDArray[np.bool_]) -> Self:
        """Keep some rows. They must be one unbroken stretch of each entity."""
        return replace(self, values=self.values[:, rows], index=self.index[rows])

    def fingerprint(self) -> str:
        """A hash of the names, formulas' inputs, times and values."""
        digest = hashlib.sha256(repr(self.names).encode())
        if self.derived:
            digest.update(repr(sorted(self.derived.items())).encode())
        digest.update(pd.util.hash_pandas_object(self.index).to_numpy().tobytes())
        digest.update(np.where(np.isnan(self.values), np.nan, self.values).tobytes())
        return digest.hexdigest()


def derived_among(derived: Mapping[str, Sequence[str]], names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """The derived series among `names`, each with those of its inputs that are among them too."""
    kept = set(names)
    inputs = {name: tuple(one for one in own if one in kept) for name, own in derived.items() if name in kept}
    return {name: own for name, own in inputs.items() if own}
