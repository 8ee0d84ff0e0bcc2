"""The plan: everything that fitting any target needs, made once from the panel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tcdf.discovery.knowledge import Knowledge
from tcdf.discovery.settings import DiscoverySettings
from tcdf.errors import InputError
from tcdf.panel import Panel
from tcdf.preprocessing.transform import Prepared


@dataclass(frozen=True, eq=False)
class Plan:
    settings: DiscoverySettings
    knowledge: Knowledge
    series: tuple[str, ...]
    """Every series of the panel, in its order."""
    set_aside: dict[str, str]
    names: tuple[str, ...]
    """The series in use, sorted, so that nothing depends on the order of columns."""
    step: pd.Timedelta | None
    max_lag: int
    prepared: Prepared
    inputs: Any
    """The series, in the form that the method's own `prepare` gives them."""

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if name in self.knowledge.targets)

    def among(self, names: set[str] | frozenset[str]) -> NDArray[np.bool_]:
        return np.array([name in names for name in self.names]) if names else np.zeros(len(self.names), bool)


def require_rows(panel: Panel, max_lag: int) -> None:
    """Refuse data in which too few rows have `max_lag` rows of past."""
    usable = int(((panel.age >= max_lag) & ~np.isnan(panel.values).all(0)).sum())
    if usable < (needed := max(20, 3 * max_lag)):
        raise InputError(
            f"Too few rows for lags up to {max_lag}: {usable} of the {panel.rows} rows have that much past, "
            f"and {needed} are needed. Give more rows or a smaller max_lag."
        )


def spaced(values: NDArray[Any], starts: NDArray[np.intp], reach: int) -> NDArray[np.float32]:
    """Put `reach` rows of NaN between entities, so that no lag reaches from one into another."""
    return np.insert(values.astype(np.float32), np.repeat(starts[1:], reach), np.nan, axis=-1)
