import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

import tcdf
from tcdf.discovery.paper.attention import threshold
from tcdf.discovery.paper.delays import delay
from tcdf.planted import Link, System
from tests.discovery.test_default import between


def candidates(scores, cap=0.5):
    scores = np.float32(scores)
    return np.flatnonzero(scores >= threshold(scores, cap)).tolist()


def test_the_threshold_is_at_the_largest_gap_but_never_the_first():
    assert candidates([9, 3, 2.9, 1.2, 1.1, 0, 0, 0, 0, 0]) == [0, 1, 2]
    assert candidates([9, 3, 2.9, 2.8, 2.5, 0, 0, 0, 0, 0], cap=0.4) == [0, 1, 2, 3]


def test_with_five_series_every_risen_score_is_a_candidate():
    assert candidates([9, 8, 1.1, 1.05, 0.9]) == [0, 1, 2, 3]


@given(st.lists(st.floats(-3, 5, width=32), min_size=6, max_size=30, unique=True), st.floats(0.2, 1))
def test_candidates_have_risen_and_keep_to_the_cap(scores, cap):
    chosen = candidates(scores, cap)
    assert all(scores[place] > 1 for place in chosen)
    assert len(chosen) <= cap * len(scores)
    assert bool(chosen) == (max(scores) > 1)


def test_a_delay_follows_the_largest_absolute_weight_through_each_layer():
    taps = np.float32([[0.1, -0.9], [0.0, 2.0], [0.2, 0.9], [-1.0, -0.5]])
    assert delay(taps, np.arange(2), 2) == 1 + 2 + 0 + 8


def test_other_and_own_causes_with_their_delays_and_signs():
    memory = {"a": 0.0, "b": 0.0, "c": 0.0, "d": 0.9, "e": 0.0, "f": 0.0}
    system = System(memory, [Link("a", "b", 3, -2.0), Link("b", "c", 1, 2.0)])
    edges = tcdf.discover(system.simulate(1500, 0), method="paper", max_lag=3, targets=["b", "c", "d"]).edges
    found = {tuple(edge) for edge in edges[["cause", "effect", "lag", "sign"]].to_numpy()}
    assert found == {("a", "b", 3, -1), ("b", "c", 1, 1), ("d", "d", 1, 1)}


def test_hidden_layers_reach_past_the_kernel():
    system = System(dict.fromkeys("abc", 0.0), [Link("a", "b", 9, 3.0)])
    graph = tcdf.discover(system.simulate(1500, 1), method="paper", hidden_layers=1, targets="b")
    assert graph.max_lag == 15
    assert between(graph) == {("a", "b"): 9}


def test_a_hidden_confounder_with_equal_delays_is_suspected():
    system = System(dict.fromkeys("habc", 0.0), [Link("h", "a", 1, 2.0), Link("h", "b", 1, 2.0)])
    graph = tcdf.discover(system.simulate(1500, 2).drop(columns="h"), method="paper", targets=["a", "b"])
    assert not between(graph)
    assert graph.pairs[["first", "second", "kind"]].to_numpy().tolist() == [["a", "b", "confounded"]]


def test_significance_sets_how_much_a_cause_must_matter():
    frame = System(dict.fromkeys("abcde", 0.0), [Link("a", "c", 1, 3.0), Link("b", "c", 2, 2.0)]).simulate(
        2000, 3
    )
    strict, lenient = (
        tcdf.discover(frame, method="paper", targets="c", significance=level) for level in (0.1, 0.8)
    )
    assert between(strict) == {("a", "c"): 1}
    assert strict.explain("b", "c").stage == "pivm"
    assert between(lenient) == {("a", "c"): 1, ("b", "c"): 2}


def test_prediction_is_in_the_datas_units_and_never_trains_on_the_tail():
    frame = System(dict.fromkeys("ab", 0.0), [Link("a", "b", 2, 10.0)]).simulate(1000, 4) * 50 + 1000
    prediction = tcdf.predict(frame, epochs=400)
    assert prediction.values.index.tolist() == list(range(800, 1000))
    errors = (prediction.values - frame[800:]).abs().mean()
    pd.testing.assert_series_equal(
        prediction.mase, errors / frame[:800].diff().abs().mean(), check_names=False
    )
    assert prediction.mase["b"] < 0.15 < 0.6 < prediction.mase["a"]

    frame.loc[900:, "b"] = frame.loc[900:, "b"].to_numpy()[::-1] + 30
    pd.testing.assert_frame_equal(tcdf.predict(frame, epochs=400).values[:100], prediction.values[:100])
