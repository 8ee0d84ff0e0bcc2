import json

import matplotlib
import networkx
import pandas as pd
import pytest

import tcdf
from tcdf.errors import InputError
from tcdf.planted import Link, System, as_metrics

matplotlib.use("agg")
ODD = '<b>"$\\frac$" -> x'


@pytest.fixture(scope="module")
def graph():
    system = System(dict.fromkeys([ODD, "load", "wait"], 0.3), [Link(ODD, "load", 2, -0.8)])
    return tcdf.discover(
        as_metrics(system.simulate(1000, 0), 0)[["wait", ODD, "load"]].assign(flat=1.0), max_lag=3
    )


def test_a_stored_graph_comes_back_whole(graph):
    loaded = tcdf.Graph.from_files(graph.files())
    for table in ("edges", "pairs", "evidence", "scores"):
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(graph, table))
    assert (loaded.series, loaded.set_aside, loaded.step) == (
        graph.series,
        graph.set_aside,
        pd.Timedelta("5min"),
    )


def test_scores_keep_the_datas_order_and_rank_the_edge_first(graph):
    assert list(graph.scores.index) == list(graph.scores.columns) == ["wait", ODD, "load", "flat"]
    pairs = graph.scores.stack()
    assert pairs[[cause != effect for cause, effect in pairs.index]].idxmax() == (ODD, "load")


def test_networkx_loads_the_stored_form(graph):
    stored = networkx.node_link_graph(json.loads(graph.files()["graph.json"], parse_constant=pytest.fail))
    assert networkx.utils.graphs_equal(stored, graph.to_networkx())
    assert stored.edges[ODD, "load"]["lag_seconds"] == 600
    assert stored.edges[ODD, "load"]["sign"] == -1


def test_every_pair_has_an_explanation_that_agrees_with_the_edges(graph):
    edges = set(zip(graph.edges["cause"], graph.edges["effect"], strict=True))
    for cause, effect in graph.scores.stack().index:
        explanation = graph.explain(cause, effect)
        assert (explanation.verdict == "edge") == ((cause, effect) in edges)
        assert (explanation.verdict == "could not be tested") == ("flat" in (cause, effect))
        assert "nan" not in explanation.reason
        if explanation.stage in ("screen", "strength"):
            assert explanation.measured < explanation.needed
    with pytest.raises(InputError, match="Did you mean 'load'"):
        graph.explain("laod", "wait")


def test_names_stay_text_in_every_picture(graph):
    assert r'"<b>\"$\\frac$\" -> x" -> "load" [label="− lag 2"' in graph.to_dot()
    assert "<b>" not in graph._repr_html_()
    axes = graph.plot(around="load")
    axes.figure.canvas.draw()
    assert {ODD, "load", "lag 2"} <= {text.get_text() for text in axes.texts}
