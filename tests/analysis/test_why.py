import numpy as np
import pandas as pd
import pytest

import tcdf
from tests.known import CHAIN, graph_of, linear

# The callers amplify their callee, so that they are further off than it is.
CALLS = {("db", "api", 1): 1.5, ("api", "web", 1): 1.2, ("db", "db", 1): 0.3, ("other", "other", 1): 0.5}
FAULT = slice(1500, 1510)


def ask(frame, rows=FAULT, **options):
    return tcdf.why(frame, frame.index[rows][0], frame.index[rows][-1], **options)


def by_series(found, column):
    return found.causes.set_index("series")[column]


@pytest.mark.parametrize("broken", ["db", "api", "web"])
@pytest.mark.parametrize("target", [None, "web"])
def test_the_origin_comes_before_what_it_moved(broken, target):
    firsts = []
    for seed in range(5):
        frame = linear(CALLS, seed, shocks=[(broken, FAULT, 12)])
        firsts.append(ask(frame, target=target, reference=graph_of(frame[:1400], CALLS)).causes["series"][0])
    assert firsts == [broken] * 5


def test_contributions_are_the_planted_ones_and_add_up():
    shocks = {"a": ("a", FAULT, 10), "c": ("c", FAULT, 5), "other": ("other", FAULT, 200)}
    frame = linear(CHAIN, shocks=shocks.values())
    found = ask(frame, target="c", max_lag=3)
    planted = {
        name: (linear(CHAIN, shocks=[shock]) - linear(CHAIN))["c"][FAULT].mean()
        for name, shock in shocks.items()
    }
    assert by_series(found, "contribution")[list(planted)].to_dict() == pytest.approx(planted, abs=0.8)
    assert found.causes["contribution"].sum() == pytest.approx(found.deviation)
    assert found.deviation == pytest.approx(frame["c"][FAULT].mean() - 100, abs=0.3)
    assert by_series(found, "path").to_dict() == {"a": "a -> b -> c", "b": "b -> c", "c": "c", "other": ""}


def test_a_wilder_series_that_is_unrelated_does_not_come_first_for_a_target():
    frame = linear(CHAIN, shocks=[("a", FAULT, 10), ("other", FAULT, 200)])
    assert ask(frame, target="c", max_lag=3).causes["series"][0] == "a"
    assert ask(frame, max_lag=3).causes["series"][:2].tolist() == ["other", "a"]


def test_an_origin_is_found_before_the_period_that_it_spoiled():
    found = ask(linear(CHAIN, shocks=[("a", 1500, 20)]), slice(1503, 1504), target="c", max_lag=3)
    assert found.causes["series"][0] == "a"
    # The slopes are extrapolated to seven times the range that they were fitted on.
    assert found.causes["contribution"][0] == pytest.approx(-0.4 * 21, rel=0.3)
    assert found.causes.loc[0, ["lag", "actual"]].tolist() == pytest.approx([3, 120], abs=3)


def test_the_factors_of_a_product_share_their_interaction():
    orders, basket = np.exp(np.random.default_rng(0).normal([[6], [4]], 0.02, (2, 500)))
    usual = np.exp(10)
    orders[400], basket[400] = np.exp(6) / 2, np.exp(4) * 0.8
    frame = pd.DataFrame({"orders": orders, "basket": basket, "revenue": orders * basket})
    graph = graph_of(frame[:400], [("orders", "revenue", 0), ("basket", "revenue", 0)])
    shares = by_series(tcdf.why(frame, 400, target="revenue", reference=graph), "contribution") / usual
    assert shares.to_dict() == pytest.approx({"orders": -0.45, "basket": -0.15, "revenue": 0}, abs=0.01)


@pytest.mark.parametrize("level", [0, 100])
def test_a_series_that_was_idle_or_constant_can_be_the_origin(level):
    rows = slice(1500, 1503)
    frame = linear(CHAIN, shocks=[("other", rows, 8)]).assign(quiet=float(level))
    frame.loc[frame.index[rows], "quiet"] += 30
    for options in ({}, {"target": "other"}):
        assert ask(frame, rows, max_lag=3, **options).causes["series"][0] == "quiet"


def test_a_flicker_of_a_constant_and_a_familiar_burst_are_no_origins():
    frame = linear(CHAIN, shocks=[("a", FAULT, 6)]).assign(memory=4e8, job=0.0)
    frame.loc[frame.index[1500] :, "memory"] += 4096
    frame.loc[np.arange(2000) % 100 < 10, "job"] = 1e6
    assert ask(frame, max_lag=3).causes["series"][0] == "a"


def test_a_short_fault_is_found_in_a_long_period():
    frame = linear(CHAIN, shocks=[("other", slice(1600, 1604), 25)])
    assert ask(frame, slice(1500, 1788), max_lag=3).causes["series"][0] == "other"


def test_an_earlier_and_larger_incident_hides_nothing():
    frame = linear(CHAIN, shocks=[("other", slice(300, 303), 1e4), ("other", FAULT, 8), ("a", FAULT, 2)])
    assert ask(frame, max_lag=3).causes["series"][0] == "other"


def test_a_calm_period_is_called_calm():
    headlines = [
        ask(frame, reference=graph_of(frame[:1400], CHAIN)).headline()
        for frame in (linear(CHAIN, seed) for seed in range(10))
    ]
    assert sum("no series stands out" in headline for headline in headlines) >= 9


def test_three_rows_are_enough_with_any_reference(tmp_path):
    frame = linear(CALLS, shocks=[("api", FAULT, 30)])
    normal = frame[:1400]
    normal.to_parquet(tmp_path / "normal.parquet")
    for reference in (normal, tmp_path / "normal.parquet", graph_of(normal, CALLS)):
        found = ask(frame[1501:1504], slice(None), target="web", reference=reference)
        assert found.causes["series"][0] == "api"
        assert found.causes["contribution"].sum() == pytest.approx(found.deviation)


def test_too_few_rows_for_a_graph_still_give_a_ranking():
    found = ask(linear(CHAIN, rows=20, shocks=[("other", slice(15, 18), 30)]), slice(15, 18), target="other")
    assert found.causes["series"][0] == "other"
    assert "judged alone" in found.notes[0]


def test_an_undirected_pair_is_blamed_on_its_more_abnormal_end():
    frame = linear({("x", "y", 0): 1.0}, shocks=[("x", FAULT, 20)])
    found = ask(frame, target="y", reference=graph_of(frame[:1400], [], [("x", "y")]))
    assert found.causes.loc[0, ["series", "path"]].tolist() == ["x", "x -> y"]


def test_entities_are_pooled():
    hosts = [linear(CHAIN, seed, 600, [("b", slice(500, 510), 8)]).assign(host=seed) for seed in range(3)]
    found = tcdf.why(
        pd.concat(hosts).reset_index(), *hosts[0].index[[500, 509]], "c", entity="host", max_lag=3
    )
    assert (found.causes["series"][0], found.period.sum()) == ("b", 30)
    found.plot()


def test_silent_and_new_series_are_named():
    frame = linear(CHAIN).assign(new=np.nan)
    frame.loc[frame.index[FAULT], ["other", "new"]] = [np.nan, 1]
    assert ask(frame, max_lag=3).notes == (
        "Usually present, but with no value in the period: other.",
        "With values in the period, but no normal ones: new.",
    )


def test_names_stay_text_in_the_table_and_the_plot():
    name = "<b>$\\x$\x1b"
    found = ask(linear(CHAIN, shocks=[("a", FAULT, 10)]).rename(columns={"a": name}), target="c", max_lag=3)
    assert "\x1b" not in repr(found)
    assert "<b>" not in found._repr_html_()
    figure = found.plot(2)
    figure.canvas.draw()
    assert [axes.get_title("left") for axes in figure.axes][:2] == ["c", "<b>$\\x$\\x1b"]


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"start": "2026-02-01", "target": "othr"}, "Did you mean 'other'"),
        ({"start": "2027-01-01"}, "It runs from 2026-01-01"),
        ({"start": "2026-02-02", "end": "2026-02-01"}, "before its start"),
        ({"start": "Tuesday"}, "is not a date"),
        ({"start": "2026-01-01", "end": "2027-01-01"}, "No row lies outside the period"),
        ({"start": "2026-02-01", "reference": linear(CHAIN)[::2]}, "same step"),
        ({"start": "2026-02-01", "reference": linear(CHAIN).add_prefix("x")}, "no series in common"),
        ({"start": "2026-02-01", "maxlag": 3}, "max_lag"),
    ],
)
def test_bad_questions_are_named(question, message):
    with pytest.raises(tcdf.InputError, match=message):
        tcdf.why(linear(CHAIN), **question)


def test_a_copy_of_an_effect_is_no_origin():
    frame = linear(CALLS, shocks=[("db", FAULT, 12)])
    found = ask(frame.assign(web_copy=2 * frame["web"]), max_lag=3)
    assert by_series(found, "z_own")["web_copy"] < 4 < by_series(found, "z")["web_copy"]


def test_a_sum_contributes_nothing_itself():
    frame = linear(CHAIN, shocks=[("other", FAULT, 8)])
    frame["total"] = frame["c"] + frame["other"]
    found = ask(frame, target="total", max_lag=3)
    assert by_series(found, "contribution")["total"] == pytest.approx(0, abs=1e-3)
    assert found.causes["series"][0] == "other"


def test_contributions_stay_in_bounds_when_a_curve_is_extrapolated():
    random = np.random.default_rng(0)
    load = random.standard_normal(1000)
    frame = pd.DataFrame({"load": load, "latency": np.exp(load + 0.1 * random.standard_normal(1000))})
    graph = graph_of(frame[:900], [("load", "latency", 0)])
    frame.loc[950] = [100, 50]
    found = tcdf.why(frame, 950, target="latency", reference=graph)
    assert found.causes["series"][0] == "load"
    assert found.causes["contribution"].abs().max() < 2 * found.deviation


def test_an_origin_is_suspected_where_the_graph_has_no_edges():
    frame = linear(CHAIN, shocks=[("a", slice(1500, 1503), 20)])
    found = ask(frame, slice(1500, 1506), target="c", reference=graph_of(frame[:1400], []))
    assert found.causes["series"].tolist()[-1] == "other"
    assert found.causes["series"][0] in ("a", "b")
    assert by_series(found, "contribution")["c"] == pytest.approx(found.deviation)
    assert "no known edge" in repr(found)


def test_a_deviation_that_fills_the_period_comes_before_a_lone_spike():
    rows = slice(1500, 1503)
    frame = linear({("x", "x", 1): 0, ("y", "y", 1): 0}, shocks=[("x", rows, 10), ("y", 1501, 39)])
    assert ask(frame, rows, max_lag=3).causes["series"].tolist() == ["x", "y"]


def test_a_graph_that_has_seen_a_lasting_shift_does_not_take_it_for_usual():
    frame = linear(CHAIN, shocks=[("a", slice(1500, None), 10)])
    found = ask(frame, slice(1500, 1600), target="c", reference=tcdf.discover(frame, max_lag=3))
    assert found.causes["series"][0] == "a"
    assert found.deviation == pytest.approx(-8, rel=0.15)
