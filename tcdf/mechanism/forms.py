"""The forms in which a mechanism may read its inputs."""

from collections.abc import Iterator, Sequence

import numpy as np

from tcdf.mechanism import thresholds as limits
from tcdf.mechanism.mechanism import Form, Inputs
from tcdf.preprocessing.gaps import winsor_limit, winsorised
from tcdf.preprocessing.scale import scaled
from tcdf.preprocessing.transform import Prepared


def forms_of(prepared: Prepared, names: Sequence[str], inputs: Inputs) -> Iterator[tuple[Form, bool]]:
    """Each series on its own scale; sums, in own units; and power laws, in logarithms, which are marked."""
    values, usual, _ = inputs
    own = prepared.transform.floor[[prepared.place(name) for name in names]]
    lowest, units = values.min(1), np.full(len(names), np.nan)
    logarithms = np.where(lowest > 0, lowest / limits.DEEPEST_FALL, own)
    caused, positive = len(names) > 1, not np.isnan(logarithms[0])
    choices = [(False, units)] * caused + [(False, logarithms)] * (caused and positive)
    if not has_cyclic_cause(prepared, names):
        choices.insert(0, (True, own))
        if caused and not np.isnan(own).all():
            choices.append((True, units))
        if caused and positive and (np.isnan(own) & (lowest > 0)).any():
            choices.append((True, logarithms))
    for deseasonalised, floors in choices:
        left = np.sort(scaled(values, floors) - (scaled(usual, floors) if deseasonalised else 0))
        middle = np.median(left, axis=1)
        tamed = np.array([winsorised(each, winsor_limit(each)) for each in left - middle[:, None]])
        spreads = tamed.std(1)
        form = Form(deseasonalised, floors, middle + tamed.mean(1), np.where(spreads > 0, spreads, 1))
        yield form, floors is logarithms


def has_cyclic_cause(prepared: Prepared, names: Sequence[str]) -> bool:
    """Whether a cause is all cycle, as a scheduled job is. Without the clock, nothing is left of it."""
    return any(not prepared.transform.limit[prepared.place(name)] for name in names[1:])
