import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from tcdf.mechanism.effects import spreads_in_units
from tcdf.mechanism.fitting import fit_terms
from tcdf.mechanism.stored import Mechanisms
from tcdf.mechanism.terms import Kind, Term
from tcdf.panel import Panel
from tcdf.preprocessing.transform import preprocess
from tests.known import CHAIN, graph_of, linear


def pair(seed, noise_memory=0.0, wander=0.0):
    """y is twice x, in noise that may be correlated or have a wandering level."""
    shocks = np.random.default_rng(seed).standard_normal((3, 2000))
    x = lfilter([1], [1, -0.6], shocks[0])
    noise = lfilter([2], [1, -noise_memory], shocks[1]) + lfilter([wander], [1, -0.99], shocks[2])
    return pd.DataFrame({"x": x, "y": 2 * x + noise})


@pytest.mark.parametrize("noise", [{}, {"noise_memory": 0.6}, {"wander": 0.3}], ids=str)
def test_slopes_are_unbiased_and_their_intervals_hold(noise):
    effects = [
        graph_of(pair(seed, **noise), [("x", "y", 0)]).mechanisms["y"].effects["x"] for seed in range(20)
    ]
    assert np.mean([effect.slope for effect in effects]) == pytest.approx(2, rel=0.05)
    assert sum(effect.slope_low < 2 < effect.slope_high for effect in effects) >= 16


def test_a_slope_is_lasting_and_in_the_series_units():
    frame = linear(CHAIN) * [1e-3, 1e4, 1, 1]
    effect = graph_of(frame, CHAIN).mechanisms["b"].effects["a"]
    assert (effect.lag, effect.sign) == (1, 1)
    assert effect.slope == pytest.approx(1.6e7, rel=0.08)


def test_ranges_and_noise_are_stored():
    mechanisms = graph_of(frame := linear(CHAIN), CHAIN).mechanisms
    stored = Mechanisms.from_files(mechanisms.files())["c"]
    expected = [frame[["c", "b"]].min(), [100, 100], frame[["c", "b"]].max()]
    np.testing.assert_allclose(stored.ranges, expected, atol=0.2)
    assert stored.noise * spreads_in_units(stored)[0] == pytest.approx(1, rel=0.05)
    assert stored.effects["b"] == mechanisms["c"].effects["b"]


def test_a_curved_own_past_carries_by_its_mean_slope():
    def run(lift):
        x, y = np.random.default_rng(0).standard_normal((2, 6000))
        for row in range(1, len(y)):
            y[row] += x[row] + lift + 0.8 * max(y[row - 1], 0)
        return pd.DataFrame({"y": y, "x": x})

    terms = {
        Term(Kind.LINE, 0, 1),
        Term(Kind.LINE, 1, 0),
        *(Term(Kind.HINGE, 0, 1, knot) for knot in range(5)),
    }
    slope = fit_terms(preprocess(Panel.from_frame(run(0))), "y", terms).effects["x"].slope
    assert slope == pytest.approx((run(0.1) - run(-0.1))["y"].mean() / 0.2, rel=0.2)


def test_a_cause_that_is_all_cycle_is_measured_with_its_cycle():
    wave, noise = np.sin(2 * np.pi * np.arange(4032) / 288), np.random.default_rng(0).standard_normal(4032)
    times = pd.date_range("2026-01-05", periods=4032, freq="5min")
    frame = pd.DataFrame({"job": wave, "cpu": 3 * np.roll(wave, 2) + noise}, times)
    effect = graph_of(frame, [("job", "cpu", 2)]).mechanisms["cpu"].effects["job"]
    assert effect.slope_low < 3 < effect.slope_high < 3.2
    assert effect.strength > 0.5


def test_each_factor_of_a_product_contributes_its_own_move():
    random, times = np.random.default_rng(0), pd.date_range("2026-01-05", periods=2016, freq="5min")
    usual = 100 * (1 - 0.8 * np.cos(2 * np.pi * np.arange(2016) / 288))
    orders, basket = usual + random.normal(0, 3, 2016), random.normal(0, 1, 2016)
    frame = pd.DataFrame({"basket": basket, "orders": orders, "sales": orders * basket}, times)
    prepared = preprocess(Panel.from_frame(frame))
    terms = [Term(Kind.LINE, 0, 0), Term(Kind.LINE, 1, 0), Term(Kind.PRODUCT, 0, 0, 1)]
    parts = fit_terms(prepared, "sales", terms).predict(prepared).contributions
    assert np.std(parts["basket"] - basket * (usual + orders) / 2) < 0.15 * frame["sales"].std()
    assert parts["orders"].std() < 0.05 * frame["sales"].std()
