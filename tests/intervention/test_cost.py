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
