import subprocess
import sys
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import tcdf
from tcdf.planted import Link, System, as_metrics
from tcdf.tcti.pipeline import merge, tune_targets
from tcdf.tcti.tuning import job_of


def tune(frame, links, max_lag=6, **options):
    return tcdf.tune(frame, links, max_lag=max_lag, **{"search": "grid"} | options)


def test_planted_links_are_significant_at_their_lag(tuned, system):
    assert tuned.recall == 1 and tuned.evaluations == 80
    assert (tuned.links["delta"] - system.truth["lag"]).between(0, 3).all()
    assert (tuned.links["lasts"] == tuned.links["delta"].astype(int) * pd.Timedelta("5min")).all()
    assert (tuned.links["deferred"] < 0.1).all() and (tuned.links["conover"] > 0).all()


def test_the_default_search_has_the_grids_recall_with_a_quarter_of_its_points(tuned, system, metrics):
    found = tcdf.tune(metrics[:4032], system.truth, max_lag="40min")
    assert (found.recall, found.evaluations) == (tuned.recall, tuned.evaluations / 4)


def test_decoys_fail_though_their_confounder_is_not_listed(metrics):
    decoys = [("cpu", "latency"), ("load", "errors"), ("errors", "cpu"), ("weather", "load")]
    assert tune(metrics, decoys).recall == 0
    assert tune(metrics, decoys[:2], covariates=0).recall == 1


def test_decoys_among_mostly_zero_series_pass_at_no_more_than_alpha():
    random, pairs = np.random.default_rng(0), list(permutations(range(12), 2))
    events = (random.random((3000, 12)) < 0.02) * random.exponential(size=(3000, 12))
    assert tune(events, pairs).recall <= 0.05


def test_a_copy_of_a_cause_does_not_hide_it(system):
    frame = system.simulate(1000, 0)
    for cause, copy in (("load", "percent"), ("load", "also_load")):
        assert tune(frame.assign(**{copy: 100 * frame[cause]}), [(cause, "cpu")]).recall == 1


def test_a_very_rare_event_keeps_its_size(system):
    frame = system.simulate(4000, 0).assign(deploy=np.arange(4000) % 700 == 300)
    frame["cpu"] += 6 * frame["deploy"].shift(2, fill_value=False)
    assert tcdf.baseline(frame, "cpu", max_lag=3).model_links["cause"].eq("deploy").any()


def test_a_short_series_can_still_be_tested(system):
    found = [tune(system.simulate(200, seed), [("load", "cpu")], max_lag=3) for seed in range(10)]
    assert np.mean([each.recall for each in found]) >= 0.5


def test_a_decoy_that_shares_a_u_shaped_cause_fails():
    links = [Link("a", "b", 1, 1.0, "u"), Link("a", "c", 3, 1.0, "u")]
    frame = System({"a": 0.3, "b": 0.2, "c": 0.2}, links).simulate(3000, 0)
    assert tune(frame, [("a", "c"), ("b", "c")]).links["significant"].tolist() == [True, False]
    assert tune(frame, [("a", "c")], curves=False, covariates=0).recall == 0


def test_a_same_step_link_and_a_self_cause():
    frame = System({"a": 0.0, "b": 0.6}, [Link("a", "b", 0, 0.8)]).simulate(2000, 0)
    links = pd.DataFrame({"cause": ["a", "b", "a"], "effect": ["b", "b", "a"], "lag": [0, 1, 1]})
    found = tune(frame, links).links
    assert found["significant"].tolist() == [True, True, False] and found["delta"][:2].tolist() == [0, 1]


def test_one_point_for_a_target_covers_its_longest_link():
    links = [Link("a", "c", 1, 0.6), Link("b", "c", 4, 0.6)]
    frame = System({"a": 0.2, "b": 0.2, "c": 0.3}, links).simulate(3000, 0)
    found = tune(frame, [("a", "c"), ("b", "c")], per="target")
    assert found.recall == 1 and found.links["delta"].tolist() == [4, 4] and len(found.trials) == 60


def test_rho_defers_the_conditions_in_which_a_link_is_off():
    random = np.random.default_rng(0)
    cause, noise, other = random.normal(size=(3, 8000))
    busy = np.repeat(random.random(400) < 0.1, 20)
    effect = np.where(busy, 0.0, 1.0) * np.roll(cause, 1) + 0.5 * noise
    frame = pd.DataFrame({"cause": cause, "effect": effect, "mode": 6 * busy + other})
    found = tune(frame, [("cause", "effect"), ("mode", "effect")], max_lag=2)
    link, slices = found.links.iloc[0], found.slices.query("cause == 'cause'")
    assert link["significant"] and link["rho"] < 1 and 0.05 < link["deferred"] < 0.3
    assert slices.query("not kept")["slice"].str.contains("mode high").any()
    table = tcdf.forecast(found, frame, targets="effect", steps=0)
    assert table["deferred"][busy].mean() > 0.85
    assert table["reason"][busy].str.startswith("variance above ρ").mean() > 0.5


def test_nothing_that_is_chosen_depends_on_the_test_rows(system):
    frame = as_metrics(system.simulate(2000, 0), 0, gaps=0)
    other = frame.copy()
    other.iloc[1510:] = as_metrics(system.simulate(2000, 1).sample(frac=1, random_state=0), 0, gaps=0)[
        1510:
    ].to_numpy()
    other.iloc[1510:] += np.linspace(0, 1, 490)[:, None] * frame.std().to_numpy()
    before, after = (tune(each, system.truth) for each in (frame, other))
    pd.testing.assert_frame_equal(before.trials, after.trials)
    pd.testing.assert_frame_equal(before.model_links, after.model_links)
    assert before.recall == 1 and after.recall < 0.5


def test_links_are_tested_on_series_that_keep_rising(system):
    found = tune(system.simulate(3000, 0) + np.linspace(0, 15, 3000)[:, None], system.truth)
    assert found.recall == 1 and (found.links["deferred"] < 0.2).all()


def test_a_shared_outage_makes_no_link_and_does_not_widen_forecasts(system):
    clean = as_metrics(system.simulate(4000, 0), 0, gaps=0)
    broken = clean.copy()
    for start in (900, 2400, 3500):
        broken.iloc[start : start + 30, [0, 1, 2]] = 0
        broken.iloc[start + 1 : start + 31, [3, 4]] = 0
    links = [("cpu", "weather"), ("errors", "weather"), ("load", "cpu")]
    results = [tune(frame, links) for frame in (clean, broken)]
    assert results[1].links["significant"].tolist() == [False, False, True]
    usual, after = (tcdf.forecast(each, broken, targets="cpu", coverage=0.98) for each in results)
    np.testing.assert_allclose(
        (after["high"] - after["low"]).mean(), (usual["high"] - usual["low"]).mean(), 0.1
    )
    assert after["deferred"][3510:3530].all() and (after["forecast"][3510:3540] > clean["cpu"].min()).all()


def test_a_graphs_edges_keep_their_lag_sign_and_strength_and_their_windows_hold_the_lag():
    links = [Link("a", "b", 7, 0.3), Link("a", "c", 0, 1.0), Link("c", "d", 2, -0.8)]
    system, passed = System(dict.fromkeys("abcd", 0.3), links), []
    for seed in range(4):
        frame = system.simulate(730, seed, tails=3)
        graph = tcdf.discover(frame, max_lag=10, required=["a -> c"], forbidden=["c -> a"])
        found, shared = (
            tcdf.tune(frame, graph, search="grid").links,
            ["cause", "effect", "lag", "sign", "strength"],
        )
        pd.testing.assert_frame_equal(found[shared], graph.edges[shared], check_dtype=False)
        assert (found["delta"] >= found["lag"]).all()
        passed += found.query("cause != effect")["significant"].tolist()
    assert len(passed) >= 11 and np.mean(passed) > 0.8


def test_a_long_table_with_events_is_tuned_and_forecast():
    random, days = np.random.default_rng(0), pd.date_range("2024-07-01", periods=730)
    holidays, spend = days[np.sort(random.choice(730, 25, replace=False))], random.normal(size=730)
    orders = np.roll(spend, 1) - 4 * days.isin(holidays) + random.normal(size=730)
    rows = pd.DataFrame({"day": days, "spend": spend, "orders": orders}).melt("day", var_name="metric")
    events, call = {"holiday": [str(day.date()) for day in holidays]}, {"series": "metric"}
    graph = tcdf.Graph.from_files(tcdf.discover(rows, max_lag=3, events=events, **call).files())
    for tuned in (
        tcdf.tune(rows, graph, search="grid", **call),
        tcdf.baseline(rows, max_lag=3, events=events, **call),
    ):
        coming = {"holiday": ["2026-07-03"]}
        future = tcdf.forecast(tuned, rows, targets="orders", steps=4, events=coming, **call).tail(3)
        np.testing.assert_allclose(future["forecast"], [0, -4, 0], atol=1)
    scores = tcdf.predict(rows, max_lag=3, events=events, **call).mase
    assert scores["orders"] < 0.6 and "holiday" not in scores


def test_no_window_reaches_into_another_entity():
    random = np.random.default_rng(0)
    cause = random.normal(size=3000)
    # Only the first row of each run follows the row before it, which belongs to another run.
    effect = np.where(np.arange(3000) % 2, 0, 1.5 * np.roll(cause, 1)) + random.normal(size=3000)
    frame = pd.DataFrame({"run": np.arange(3000) // 2, "step": np.arange(3000) % 2, "a": cause, "b": effect})
    assert tune(frame[["a", "b"]], [("a", "b")], max_lag=1).recall == 1
    assert tune(frame, [("a", "b")], max_lag=1, time="step", entity="run").recall == 0


def test_results_do_not_depend_on_order_units_or_batches(tuned, system, metrics):
    frame, links = metrics[:4032].iloc[:, ::-1] * 1e6, system.truth[["cause", "effect"]]
    job = job_of(frame, links, max_lag=8, search="grid")
    found = merge(job, [tune_targets(job, [target]) for target in reversed(job.targets)])
    pd.testing.assert_frame_equal(found.links, tuned.links, rtol=0.05)


def test_processes_tune_as_one_thread_does(tuned, system, metrics, monkeypatch):
    monkeypatch.setattr("tcdf.discovery.cores.WORTH_PROCESSES", 2)
    for name, value in {"CPU_BATCH": 2, "usable_cores": lambda: 2}.items():
        monkeypatch.setattr(f"tcdf.tcti.pipeline.{name}", value)
    counts = []
    apart = tune(
        metrics[:4032], system.truth[["cause", "effect"]], 8, progress=lambda *count: counts.append(count)
    )
    pd.testing.assert_frame_equal(apart.links, tuned.links)
    assert counts == [(2, 4), (4, 4)]


def test_one_wild_value_changes_no_verdict(system):
    frame = system.simulate(3000, 0)
    frame.loc[[100, 2900], "load"] = [1e5, 2e5]
    assert tune(frame, system.truth).recall == 1


def test_granger_proposes_links_and_the_test_keeps_the_direct_ones(system, metrics):
    found = tune(metrics, None)
    pairs = found.links["cause"] + ">" + found.links["effect"]
    assert "cpu>latency" in set(pairs)
    assert set(pairs[found.links["significant"]]) == {"load>cpu", "load>latency", "cpu>errors"}
    read = found.model_links.query("cause != effect")
    strong = read[read["weight"] > 0.2]
    assert set(strong["cause"] + ">" + strong["effect"]) == {"load>cpu", "load>latency", "cpu>errors"}


def test_a_baseline_finds_the_links_with_more_parameters(tuned, metrics):
    plain = tcdf.baseline(metrics[:4032], ["latency"], max_lag=8)
    weights = plain.model_links.set_index("cause")["weight"]
    assert weights.idxmax() == "load" and "weather" not in weights
    assert plain.parameters == 5 * 8 + 1 > tuned.forecasters["latency"].fit.parameters
    assert not tcdf.forecast(plain, metrics.interpolate().bfill())["deferred"][8:].any()


def test_a_stored_result_loads_as_it_was(tuned, metrics):
    loaded = tcdf.Tuned.from_files(tuned.files())
    for name in ("links", "trials", "slices", "model_links"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(tuned, name))
    pd.testing.assert_frame_equal(*(tcdf.forecast(one, metrics, steps=3) for one in (loaded, tuned)))


def test_a_link_outside_all_support_gets_a_note_and_no_p_value(system):
    frame = system.simulate(2000, 0)
    frame.loc[1480:, "load"] *= 1000
    link = tune(frame, [("load", "cpu")]).links.iloc[0]
    assert link["deferred"] == 1 and np.isnan(link["p_value"]) and "support" in link["note"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"links": [("lod", "cpu")]}, "Did you mean 'load'"),
        ({"model": "arima"}, "model"),
        ({"serach": "grid"}, "Did you mean 'search'"),
        ({"max_lag": 0}, "max_lag"),
        ({"max_lag": 10**9}, "Too few rows"),
        ({"links": [("flat", "cpu")]}, "flat: it does not vary"),
        ({"max_lag": 2, "links": pd.DataFrame({"cause": ["load"], "effect": "cpu", "lag": -1})}, "lag"),
    ],
)
def test_bad_input_is_refused(system, change, message):
    call = {"data": system.simulate(400, 0).assign(flat=1.0), "links": [("load", "cpu")], "max_lag": 3}
    with pytest.raises(tcdf.InputError, match=message):
        tcdf.tune(**call | change)


def test_the_default_model_does_not_import_torch():
    code = "tcdf.tune(numpy.random.default_rng(0).normal(size=(300, 2)), [(0, 1)], max_lag=2)"
    subprocess.run(
        [sys.executable, "-c", f"import sys, numpy, tcdf; {code}; assert 'torch' not in sys.modules"],
        check=True,
    )
