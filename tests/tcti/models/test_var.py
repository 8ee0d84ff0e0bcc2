import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tcdf.tcti.inputs import LaggedInputs
from tcdf.tcti.models.var import Var, group_lasso
from tcdf.tcti.settings import TuningSettings


@given(st.integers(0, 1000))
def test_the_lasso_meets_its_conditions_of_optimality(seed):
    random = np.random.default_rng(seed)
    raw = random.normal(size=(200, 12)) + random.normal(size=(200, 1))
    inputs = np.hstack([np.linalg.qr(group)[0] for group in np.split(raw, 4, axis=1)]) * 200**0.5
    target = inputs @ (random.normal(size=12) * np.repeat(random.random(4) < 0.5, 3)) + random.normal(
        size=200
    )
    found, moments = np.zeros(12), (inputs.T @ inputs / 200, inputs.T @ target / 200, target @ target / 200)
    group_lasso(*moments, np.arange(0, 12, 3), np.full(4, 3), np.full(4, 0.2), found)

    errors = target - inputs @ found
    slopes = inputs.T @ errors / 200 / np.sqrt(np.mean(errors**2))
    for group, slope in zip(found.reshape(4, 3), slopes.reshape(4, 3), strict=True):
        if group.any():
            np.testing.assert_allclose(slope, 0.2 * group / np.linalg.norm(group), atol=1e-3)
        else:
            assert np.linalg.norm(slope) <= 0.2 + 1e-3


def test_a_fit_is_least_squares_on_the_series_it_keeps_from_any_start(system):
    series, rows = system.simulate(2000, 0)[["cpu", "load", "weather"]].to_numpy().T, np.arange(4, 2000)
    inputs = LaggedInputs(series, np.ones(3, int), np.zeros(3, bool), 4, np.zeros(3, bool))
    train, windows = Var().trainer(inputs, rows, TuningSettings(), 0), np.array([3, 2, 4])
    lags = [series[one, rows - lag] for one, lag in [(0, 1), (0, 2), (0, 3), (1, 1), (1, 2)]]
    table = np.column_stack([np.ones(len(rows)), *lags])
    for start in (None, train(inputs.widest, None)):
        fit = train(windows, start)
        assert (fit.strengths > 0).tolist() == [True, True, False]
        expected = table @ np.linalg.lstsq(table, series[0, rows])[0]
        np.testing.assert_allclose(Var().predictor(inputs, rows)(fit), expected, atol=1e-6)
