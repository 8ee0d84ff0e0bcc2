import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from tcdf.panel import Panel
from tcdf.planted import System, as_metrics
from tcdf.preprocessing.arrays import unit
from tcdf.preprocessing.gaps import bridged
from tcdf.preprocessing.pursuit import correlations, pursue
from tcdf.preprocessing.scale import choose_floors, scaled, unscaled
from tcdf.preprocessing.transform import Transform, preprocess


def test_cycles_carry_on_past_the_fitted_rows_and_survive_storage():
    index = pd.date_range("2026-01-05", periods=24 * 35, freq="h", tz="UTC")
    level = 100 + 8.0 * ((index.hour // 8 == 1) & (index.day_of_week < 5))
    noisy = level + np.random.default_rng(0).normal(0, 0.3, len(index))
    noisy[[50, 300]], noisy[100:140] = 400, np.nan
    panel = Panel.from_frame(pd.DataFrame({"load": noisy}, index))
    transform = Transform.from_files(preprocess(panel.take(slice(24 * 28))).transform.files())
    assert np.abs(transform.apply(panel).usual[0] - level)[24 * 28 :].max() < 1


@pytest.mark.parametrize("step", ["5min", "1h"])
@pytest.mark.parametrize("stamps", [True, False])
def test_the_anomalies_are_what_the_cycles_and_trends_were_added_to(step, stamps):
    plain = System.random(6, 0).simulate(4032, 0)
    metrics = as_metrics(plain, 0, step=step)
    prepared = preprocess(Panel.from_frame(metrics if stamps else metrics.reset_index(drop=True)))
    assert (unit(prepared.filled) * plain.to_numpy().T).mean(1).min() > 0.9
    np.testing.assert_allclose(prepared.in_units(prepared.anomalies), prepared.panel.values, rtol=1e-5)


def test_applying_the_transform_to_its_own_rows_repeats_the_fit():
    panel = Panel.from_frame(as_metrics(System.random(70, 1).simulate(900, 1), 1))
    prepared = preprocess(panel)
    some = prepared.transform.select(["s69", "s03"]).apply(panel, mask_breaks=False)
    np.testing.assert_allclose(some.anomalies, prepared.anomalies[[69, 3]], atol=1e-5)


def test_only_noise_that_grows_with_the_level_gets_a_logarithm():
    random = np.random.default_rng(0)
    wander = lfilter([0.2], [1, -0.9], random.normal(size=3000))
    skewed = lfilter([1], [1, -0.7], random.exponential(size=3000))
    assert np.isnan(choose_floors(np.array([np.exp(wander), 10 + wander, skewed]))).tolist() == [
        False,
        True,
        True,
    ]


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=9), st.floats(1e-3, 1e3), st.sampled_from([-1, 1]))
def test_a_scale_has_an_inverse_everywhere(values, floor, sign):
    values, floors = np.array([values]), np.array([sign * floor])
    np.testing.assert_allclose(unscaled(scaled(values, floors), floors), values, rtol=1e-9, atol=1e-9)


def test_a_gap_reads_only_the_past_of_its_own_entity():
    values, age = np.array([[4, np.nan, np.nan, np.nan, 8.0]]), np.array([0, 1, 2, 0, 1])
    assert bridged(values, np.array([0.5]), age).tolist() == [[4, 2, 1, 0, 8]]


@given(st.integers(0, 1000))
def test_pursuit_leaves_what_least_squares_on_its_choice_leaves(seed):
    random = np.random.default_rng(seed)
    series = unit(random.normal(size=(7, 7)) @ random.normal(size=(7, 200))).astype(np.float32)
    chosen, left = pursue(correlations(series), 0, 3, 0)
    assert left == pytest.approx(np.linalg.lstsq(series[chosen].T, series[0])[1].item() / 200, abs=1e-3)


@pytest.mark.parametrize(("zone", "rest"), [("Australia/Brisbane", [5, 6]), ("Asia/Riyadh", [4, 5])])
def test_a_weekend_that_is_not_the_stamps_own_is_found(zone, rest):
    index = pd.date_range("2026-01-05", periods=24 * 28, freq="h", tz="UTC")
    local = index.tz_convert(zone)
    level = 100 + 8.0 * ((local.hour // 8 == 1) & ~local.day_of_week.isin(rest))
    noisy = level[:, None] + np.random.default_rng(0).normal(0, 0.5, (len(index), 3))
    assert np.abs(preprocess(Panel.from_frame(pd.DataFrame(noisy, index))).usual - level).max() < 1.5
