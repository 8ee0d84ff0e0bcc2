from dataclasses import replace

import numpy as np
import pytest

from tcdf.intervention.cost import downstream_cost
from tcdf.panel import Panel
from tests.known import CHAIN, graph_of, linear


def test_the_cost_is_the_difference_from_the_world_without_the_change():
    calm, shocked = linear(CHAIN), linear(CHAIN, shocks=[("b", slice(1900, None), 3)])
    mechanisms = graph_of(calm[:1900], CHAIN).mechanisms
    prepared = mechanisms.read(Panel.from_frame(shocked))
    [row] = downstream_cost(mechanisms, prepared, "b", 3.0 * (np.arange(2000) >= 1900)).itertuples()
    assert (row.series, row.path) == ("c", "b -> c")
    assert row.total == pytest.approx((shocked - calm)["c"].sum(), rel=0.08)
    assert (row.change, row.share) == pytest.approx((row.total / 100, row.total / 1e4), rel=0.01)
    assert downstream_cost(mechanisms, prepared, "c", np.ones(2000)).empty
    assert downstream_cost(mechanisms, prepared, "b", np.full(2000, np.nan)).empty


def test_a_controller_takes_most_of_the_cost_back():
    weights = {("a", "b", 1): 1, ("b", "c", 1): 0.5, ("c", "c", 1): 0.9, ("c", "b", 1): -0.5}
    calm, shocked = (
        linear(weights, rows=4000),
        linear(weights, rows=4000, shocks=[("a", slice(2000, None), 2)]),
    )
    mechanisms = graph_of(calm, weights).mechanisms
    cost = downstream_cost(
        mechanisms, mechanisms.read(Panel.from_frame(shocked)), "a", 2.0 * (np.arange(4000) >= 2000)
    )
    assert cost.set_index("series")["change"].to_dict() == pytest.approx(
        (shocked - calm)[2000:].mean()[1:].to_dict(), rel=0.15
    )


def test_a_loop_that_was_fitted_unstable_gives_a_bounded_cost():
    weights = {("a", "b", 1): 1, ("b", "c", 1): 0.7, ("c", "b", 1): 0.7}
    mechanisms = graph_of(frame := linear(weights), weights).mechanisms
    looped = replace(mechanisms["c"], coefficients=3 * mechanisms["c"].coefficients)
    mechanisms = replace(mechanisms, by_target={**mechanisms, "c": looped})
    cost = downstream_cost(mechanisms, mechanisms.read(Panel.from_frame(frame)), "a", np.full(2000, 0.1))
    assert cost["change"].between(0.1, 1).tolist() == [True, True]
