"""The measurements against naive versions, and the calibration on known distributions."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

from tcdf.drift.calibration import Usual
from tcdf.drift.measurement import Columns, Measurement, measured
from tcdf.drift.settings import DriftSettings
from tcdf.drift.thresholds import BLOCKS, SHARES, SMOOTHING, Thresholds
from tcdf.drift.window import Window, end_of, high_passed, period_for
from tcdf.panel import Panel
from tcdf.preprocessing.transform import preprocess


def panel_of(rows, step):
    return Panel.from_frame(
        pd.DataFrame(
            {"x": np.sin(np.arange(rows) ** 2)}, pd.date_range("2026-01-05", periods=rows, freq=step)
        )
    )


@pytest.fixture(scope="module")
def window():
    panel = panel_of(288 * 40, "5min")
    return Window.of(preprocess(panel), end_of(panel), period_for(panel))


def measurement(window, seed):
    a, b, noise = np.random.default_rng(seed).normal(size=(3, window.panel.rows))
    b += a
    return Measurement(
        window, Columns(2 * a - b + noise, {"a": a, "b": b}, np.ones(len(a), bool), {}, {}, SMOOTHING)
    )


def test_a_spans_gains_are_those_of_least_squares_on_its_rows(window):
    found = measurement(window, 0)
    rows = (window.block >= 30) & (window.block < 90)
    response, *columns = high_passed(
        np.array([found.columns.response, *found.columns.contributions.values()]), found.columns.usable
    )[:, rows]
    naive = np.linalg.lstsq(np.transpose(columns), response)[0]
    assert [measured(found.over(30, 90)[name], "gain")[0][0] for name in "ab"] == pytest.approx(
        naive, abs=0.02
    )


def test_a_gains_standard_error_is_its_spread_from_day_to_day(window):
    days = [
        measurement(window, seed).over(window.periods, window.periods + BLOCKS)["a"] for seed in range(10)
    ]
    gains, errors = measured(np.concatenate(days), "gain")
    assert np.std((gains - 2) / errors) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("swing", [0, 3])
def test_a_new_day_seldom_scores_past_three_however_much_the_link_swings(swing):
    days = np.random.default_rng(0).normal(0, np.hypot(1, swing), (3000, 15))
    scores = []
    for *earlier, today in days:
        usual = Usual.of(np.array(earlier), np.ones(14), np.zeros(14, int))
        scores.append(usual.score(today - usual.centre, 1, 1))
    assert np.mean(np.array(scores) > 3) < 0.006
    assert np.mean(np.array(scores) > 1) > 0.2


def test_thresholds_widen_with_earlier_nights_extremes_and_never_narrow():
    def slope(*extremes):
        return Thresholds.calibrated(
            DriftSettings(), dict.fromkeys(SHARES, 20), {"slope": extremes}, {}
        ).scores["slope"]

    assert slope() == slope(*[1.0] * 50) == slope(9.0) > -ndtri(0.01 / 20)
    assert slope(*[4.0] * 10) > 1.2 * slope()


@pytest.mark.parametrize(
    ("rows", "step", "period"),
    [(4032, "5min", "1D"), (2160, "1h", "2D"), (730, "1D", "49D"), (2880, "1min", "6h")],
)
def test_a_period_is_whole_days_or_weeks_where_the_window_allows(rows, step, period):
    assert pd.Timedelta(microseconds=period_for(panel_of(rows, step))) == pd.Timedelta(period)
