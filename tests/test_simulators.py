import numpy as np
import pandas as pd
import pytest

from benchmarks.simulators import SIMULATORS, business


@pytest.mark.parametrize("name", SIMULATORS)
def test_a_seed_fixes_the_system_and_seeds_differ_in_structure(name):
    simulate, max_lag = SIMULATORS[name]
    systems = [simulate(seed) for seed in range(6)]
    pd.testing.assert_frame_equal(systems[0][0], simulate(0)[0])
    assert len({frozenset(zip(truth["cause"], truth["effect"], strict=True)) for _, truth in systems}) == 6
    for frame, truth in systems:
        assert np.isfinite(frame).all(axis=None)
        assert {*truth["cause"], *truth["effect"]} <= set(frame)
        assert not truth.duplicated(["cause", "effect"]).any()
        assert truth["lag"].max() <= max_lag
        assert 0 < truth["major"].sum() <= len(truth)


def test_revenue_is_sales_times_price():
    frame, _ = business(0)
    np.testing.assert_allclose(frame["line0_revenue"], frame["line0_sales"] * frame["line0_price"])
