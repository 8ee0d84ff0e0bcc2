"""Forecasts through same-step links, and with planned values."""

import numpy as np
import pandas as pd
import pytest

import tcdf

DAYS = pd.date_range("2024-01-01", periods=1000, tz="Europe/Berlin")
LINKS = pd.DataFrame(
    [("promotion", "orders", 0), ("spend", "orders", 2), ("orders", "revenue", 0)],
    columns=["cause", "effect", "lag"],
)


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    promotion, spend = 1.0 * (random.random(1000) < 0.15), random.normal(50, 5, 1000)
    orders = 100 + 30 * promotion + 2 * np.roll(spend, 2) + random.normal(0, 3, 1000)
    revenue = 10 * orders + random.normal(0, 20, 1000)
    return pd.DataFrame({"promotion": promotion, "spend": spend, "orders": orders, "revenue": revenue}, DAYS)


@pytest.fixture(scope="module")
def tuned(frame):
    return tcdf.tune(frame[:800], LINKS, max_lag=3, search="grid")


def revenue(tuned, frame, **options):
    return tcdf.forecast(tuned, frame[:800], targets="revenue", **options)[800:].reset_index(drop=True)


def test_a_causes_own_causes_reach_a_same_step_effect_and_its_intervals_hold(tuned, frame):
    table = tcdf.forecast(tuned, frame, targets="revenue", steps=0, coverage=0.8)[800:]
    assert np.corrcoef(table["forecast"], frame["spend"].shift(2)[800:])[0, 1] > 0.95
    assert 0.72 < table["actual"].between(table["low"], table["high"]).mean() < 0.88


def test_a_same_step_forecast_does_not_read_its_own_row(tuned, frame):
    whole = tcdf.forecast(tuned, frame, targets="revenue")
    assert revenue(tuned, frame)["forecast"][0] == pytest.approx(whole["forecast"][800])


def test_a_planned_promotion_lifts_revenue_on_its_day_and_narrows_the_interval(tuned, frame):
    on, off = (revenue(tuned, frame, planned={"promotion": plan}) for plan in ([0, 1, 0], [0, 0, 0]))
    np.testing.assert_allclose(on["forecast"] - off["forecast"], [0, 300, 0], atol=25)
    free = revenue(tuned, frame, steps=3)
    assert ((on["high"] - on["low"])[:2] < 0.6 * (free["high"] - free["low"])[:2]).all()
    assert on["actual"].isna().all()


def test_every_way_to_write_a_plan_gives_the_same_forecast(tuned, frame):
    expected, days = revenue(tuned, frame, planned={"promotion": [1, 1]}), DAYS[800:802]
    for planned, steps in [
        ({"promotion": 1}, 2),
        ({"promotion": {str(day.date()): True for day in days}}, None),
        (pd.DataFrame({"promotion": 1}, days.tz_convert("UTC")), None),
        (pd.DataFrame({"time": days[::-1], "promotion": 1}), None),
        (pd.DataFrame({"promotion": [1, 1]}), None),
    ]:
        pd.testing.assert_frame_equal(revenue(tuned, frame, planned=planned, steps=steps), expected)


def test_each_entity_can_have_its_own_plan(frame):
    shops = pd.concat({"a": frame[:500], "b": frame[500:].set_axis(DAYS[:500])}, names=["entity", "time"])
    call = {"time": "time", "entity": "entity"}
    tuned = tcdf.tune(shops.reset_index(), LINKS, max_lag=3, search="grid", **call)
    plan = pd.DataFrame({"entity": ["a", "b"], "time": DAYS[503], "promotion": [0, 1]})
    table = tcdf.forecast(tuned, shops.reset_index(), targets="revenue", planned=plan, **call)
    assert np.diff(table.query("ahead == 4")["forecast"]) == pytest.approx(300, abs=50)


def test_a_plan_beyond_the_data_is_deferred_from_its_step_on(tuned, frame):
    reasons = revenue(tuned, frame, planned={"spend": [50, 500, 50]})["reason"]
    assert reasons.eq("planned spend is outside the training data").tolist() == [False, True, True]


def test_same_step_links_that_form_a_loop_are_forecast_from_the_past(frame):
    loop = pd.DataFrame({"cause": ["orders", "revenue"], "effect": ["revenue", "orders"], "lag": 0})
    tuned = tcdf.tune(frame, loop, max_lag=3, search="grid")
    assert tuned.recall == 1
    assert tcdf.forecast(tuned, frame, steps=2).query("ahead == 2")["forecast"].notna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"planned": {"promo": 1}}, "Did you mean 'promotion'"),
        ({"planned": {"promotion": ["yes"]}}, "must be a number"),
        ({"planned": {"promotion": [np.inf]}}, "no infinite"),
        ({"planned": {"promotion": []}}, "at least one"),
        ({"planned": {"promotion": [1, 1, 1]}, "steps": 2}, "3 values, and steps is 2"),
        ({"planned": {"promotion": {"2020-01-01": 1}}}, "no row to forecast"),
        ({"planned": {"promotion": {"soon": 1}}}, "needs times"),
        ({"planned": {"promotion": 1}, "steps": 0}, "steps is 0"),
        ({"planned": [1, 0]}, "must map series"),
        ({"events": {"holiday": ["2026-12-25"]}}, "no event 'holiday'"),
    ],
)
def test_a_wrong_plan_is_refused(tuned, frame, options, message):
    with pytest.raises(tcdf.InputError, match=message):
        revenue(tuned, frame, **options)
