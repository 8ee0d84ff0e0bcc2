"""What a change in one series has cost the series downstream of it."""

import numpy as np
import pandas as pd

from tcdf.mechanism.equation import Equation
from tcdf.mechanism.mechanism import Inputs
from tcdf.mechanism.simulation import links_of, replay, strongest_paths
from tcdf.mechanism.stored import Mechanisms
from tcdf.preprocessing.arrays import Array
from tcdf.preprocessing.transform import Prepared
from tcdf.wording import path_text

# A series that moved by less than this share of its own spread has not been reached.
SMALLEST_MOVE = 0.01


def downstream_cost(mechanisms: Mechanisms, prepared: Prepared, series: str, excess: Array) -> pd.DataFrame:
    """A row for each other series that directed edges lead to, with the largest share first.

    `excess` is (rows,): what the change added to `series` one step ahead, in its units, and 0 before it
    began. From then on, `change` is a series' mean rise a row and `total` its sum, both in its own units.
    `share` is the rise over what the series would have been, and `path` the strongest way there.
    """
    excess, rows = np.nan_to_num(excess), []
    if excess.any():
        since = slice(np.flatnonzero(excess)[0], None)
        paths = strongest_paths(links_of(mechanisms.values(), undirected=False), [series])
        equations = {}
        for mechanism in (mechanisms[name] for name in paths):
            values, usual, _ = Inputs.of(prepared, mechanism.inputs)
            equation = Equation(mechanism, values, usual, prepared.panel.age, held=mechanism.undirected)
            equations[mechanism.target] = equation.bounded(values[0])
        without = replay(equations, {}, {series: _undoing(equations[series], excess)})
        for name in sorted(paths.keys() - {series}):
            actual, usual = equations[name].baseline[0, since], equations[name].usual[0, since]
            rise, level = actual - without[name][0, since], without[name][0, since].mean()
            if abs(rise.mean()) > SMALLEST_MOVE * (actual - usual).std():
                share = rise.mean() / level if level > 0 else np.nan
                rows.append((name, rise.mean(), rise.sum(), share, path_text(paths[name])))
    table = pd.DataFrame(rows, columns=["series", "change", "total", "share", "path"])
    return table.sort_values("share", key=abs, ascending=False, ignore_index=True)


def _undoing(equation: Equation, excess: Array) -> Array:
    """(rows,): the noise that takes the excess out of the target again."""
    form, lowered = equation.mechanism.form, equation.baseline.copy()
    lowered[0] -= excess
    return form.standard(lowered, equation.usual)[0] - form.standard(equation.baseline, equation.usual)[0]
