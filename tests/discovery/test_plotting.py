from itertools import combinations

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from matplotlib.path import Path

from tcdf.discovery.graph import Graph
from tcdf.discovery.labels import labels, wrapped

matplotlib.use("agg")
METRICS = ["http_request_duration_seconds_p99", "http_request_duration_seconds_p50", "cpu", "errors", "depth"]


@pytest.fixture(autouse=True)
def no_figure_stays():
    yield
    pyplot.close("all")


def graph_of(names, edges, pairs=()):
    edges = pd.DataFrame(edges, columns=["cause", "effect"]).assign(lag=1, sign=1, strength=0.5)
    pairs = pd.DataFrame(pairs, columns=["first", "second"]).assign(kind="confounded", strength=0.3)
    return Graph(edges, pairs, pd.DataFrame(), tuple(names), {}, "default", 3, None)


def tangle(services):
    names = [f"prod-eu-1/service-{number}/{metric}" for number in range(services) for metric in METRICS]
    random = np.random.default_rng(0)
    links = [tuple(random.choice(names, 2, replace=False).tolist()) for _ in range(3 * len(names))]
    return graph_of(names, links[: 2 * len(names)], links[2 * len(names) :])


def outline(text):
    """A rotated text's own four corners."""
    turn = text.get_rotation()
    text.set_rotation(0)
    anchor, box = text.get_transform().transform(text.get_position()), text.get_window_extent()
    text.set_rotation(turn)
    rotation = matplotlib.transforms.Affine2D().rotate_deg_around(*anchor, turn)
    return Path(rotation.transform(box.corners()[[0, 1, 3, 2, 0]]))


def test_fifty_series_are_named_apart_with_a_legend_and_no_words_on_the_lines():
    axes = tangle(10).plot()
    axes.figure.canvas.draw()
    assert len({text.get_text() for text in axes.texts}) == len(axes.texts) == 50
    assert len(axes.patches) == 150
    outlines = [outline(text) for text in axes.texts]
    assert not any(one.intersects_path(other) for one, other in combinations(outlines, 2))
    assert all(axes.figure.bbox.contains(*corner) for each in outlines for corner in each.vertices)
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["raises", "share a hidden cause"]


def test_a_graph_too_large_to_draw_says_what_it_leaves_out():
    axes = tangle(60).plot()
    assert len(axes.texts) <= 100
    assert axes.get_title().startswith(f"The strongest {len(axes.patches)} of 900 edges and pairs")


def test_an_arrow_that_skips_a_column_passes_no_box():
    axes = graph_of("abcd", [("a", "b"), ("b", "c"), ("c", "d"), ("a", "d"), ("a", "c")]).plot()
    axes.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in axes.texts if text.get_text() in set("abcd")]
    arrows = [text.arrow_patch.get_path() for text in axes.texts if not text.get_text()]
    assert len(arrows) == 5
    curves = [np.vstack(arrow.to_polygons(closed_only=False)[:1]) for arrow in arrows]
    assert not any(Path(curve).intersects_bbox(box, filled=False) for curve in curves for box in boxes)


def test_a_graph_with_no_edges_says_so():
    assert graph_of("ab", []).plot().get_title() == "No edges between series"


@pytest.mark.parametrize(
    ("pattern", "service", "rest"),
    [
        ("prod-eu-1/{}/{}", "checkout-api", "cpu_seconds"),
        ("{}|{}", "checkout-api", "cpu_seconds"),
        ("app.{}.{}", "checkout-api", "cpu_seconds"),
        ("{}_{}", "checkout-api", "cpu_seconds"),
    ],
)
def test_names_fall_into_services(pattern, service, rest):
    metrics = ["cpu_seconds", *map(str, range(20))]
    names = [pattern.format(one, metric) for one in ("checkout-api", "db") for metric in metrics]
    assert labels(names)[names[0]] == (service, rest)


@given(st.sets(st.text("ab/|._ ", min_size=1, max_size=6) | st.text("ab/", min_size=28), max_size=12))
def test_labels_differ_and_wrapping_loses_nothing(names):
    found = labels(sorted(names))
    assert len(set(found.values())) == len(names)
    for label in found.values():
        assert label.rest
        assert "".join(wrapped(label.rest)) == label.rest
        assert all(len(line) <= 30 for line in label.lines())
