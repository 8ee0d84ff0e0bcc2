"""The plan: everything that fitting any target needs, made once from the panel."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tcdf.discovery.identities import Identity
from tcdf.discovery.knowledge import Knowledge
from tcdf.discovery.settings import DiscoverySettings
from tcdf.errors import InputError
from tcdf.mechanism.factors import Factors
from tcdf.panel import Panel
from tcdf.preprocessing.redundancy import Copy
from tcdf.preprocessing.transform import Prepared


@dataclass(frozen=True, eq=False)
class Plan:
    settings: DiscoverySettings
    knowledge: Knowledge
    series: tuple[str, ...]
    """Every series of the panel, in its order."""
    set_aside: dict[str, str]
    prepared: Prepared
    """The series in use, sorted by name, so that nothing depends on the order of columns."""
    copies: tuple[Copy, ...]
    """Exact copies, which are set aside, and near-copies, which are not."""
    # The method's own `prepare` fills in the rest.
    max_lag: int = 0
    inputs: Any = None
    factors: Factors = field(default_factory=lambda: Factors.none(0))
    identities: tuple[Identity, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return self.prepared.names

    @property
    def step(self) -> pd.Timedelta | None:
        return self.prepared.panel.step

    @cached_property
    def targets(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if name in self.knowledge.targets)

    @cached_property
    def identity_of(self) -> dict[str, Identity]:
        return {each.effect: each for each in self.identities}

    @cached_property
    def original_of(self) -> dict[str, str]:
        return {each.series: each.original for each in self.copies}

    @cached_property
    def parts(self) -> dict[int, list[int]]:
        """Each identity's effect and its parts, as places."""
        place = self.prepared.place
        return {place(each.effect): [place(part) for part in each.parts] for each in self.identities}

    def among(self, names: Collection[str]) -> NDArray[np.bool_]:
        """(series,): which of the series in use are among these."""
        found = np.zeros(len(self.names), bool)
        found[[self.prepared.place(name) for name in names if name not in self.set_aside]] = True
        return found


def has_rows(panel: Panel, max_lag: int) -> bool:
    """Whether enough rows have `max_lag` rows of past."""
    usable, needed = _rows(panel, max_lag)
    return usable >= needed


def _rows(panel: Panel, max_lag: int) -> tuple[int, int]:
    return int(((panel.age >= max_lag) & ~np.isnan(panel.values).all(0)).sum()), max(20, 3 * max_lag)


def require_rows(panel: Panel, max_lag: int) -> None:
    usable, needed = _rows(panel, max_lag)
    if usable < needed:
        raise InputError(
            f"Too few rows for lags up to {max_lag}: {usable} of the {panel.rows} rows have that much past, "
            f"and {needed} are needed. Give more rows or a smaller max_lag."
        )


def spaced(values: NDArray[Any], starts: NDArray[np.intp], reach: int) -> NDArray[np.float32]:
    """Put `reach` rows of NaN between entities, so that no lag reaches from one into another."""
    return np.insert(values.astype(np.float32), np.repeat(starts[1:], reach), np.nan, axis=-1)
