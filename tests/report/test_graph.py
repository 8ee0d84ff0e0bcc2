"""The graph of odd names with a loop and a cut edge, and that of many services."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import tcdf
from tcdf.discovery.pipeline import find_graph, prepare
from tcdf.discovery.settings import DiscoverySettings
from tcdf.drift.comparison import Context, compare
from tcdf.panel import Panel
from tcdf.planted import Link, System, as_metrics
from tcdf.report.page import render
from tcdf.store.runs import Store
from tcdf.wording import shown
from tests.report.nights import publish

DAY, SIDES = 288, (("left", "right"), ("top", "bottom"))
A, B = "</script><img src=x onerror=\"document.title='broken'\">", "{{ 7 * 7 }} &  'b' <!-- #a=1+%"
C, D, E = "__proto__", "größe\n温度", "<b>e</b>"
METRICS = [f"http_request_duration_seconds_p{rank}" for rank in range(90, 100)]
NAMES = [f"prod-eu-1/checkout-api-{number}/{metric}" for number in range(15) for metric in METRICS]


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """A and B drive each other. C drives D until the last day and a half. E follows D."""
    values = np.random.default_rng(0).standard_t(6, (16 * DAY, 5))
    for row in range(3, len(values)):
        values[row, :2] += 0.5 * values[row - 1, 1], -0.5 * values[row - 2, 0]
        values[row, 3:] += 0.9 * values[row - 1, 2] * (row < 14.5 * DAY), 0.6 * values[row - 1, 3]
    frame = as_metrics(pd.DataFrame(values, columns=[A, B, C, D, E]), 0)
    store = Store(tmp_path_factory.mktemp("odd"))
    publish(store, frame[: 14 * DAY])

    def tuned(graph):
        return tcdf.tune(frame[:1000], graph.edges.query("cause == @B and effect == @A"), max_lag=2).files()

    return publish(store, frame[2 * DAY :], more=tuned)


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """The first series of each service drives the others, and the first service's drives the other firsts."""
    links = [
        Link(NAMES[0 if place % 10 == 0 else place // 10 * 10], NAMES[place], 1, 1) for place in range(1, 150)
    ]
    frame = System(dict.fromkeys(NAMES, 0.1), links).simulate(500, 0)
    return publish(
        Store(tmp_path_factory.mktemp("many")), as_metrics(frame, 0, cycles=0, trends=0), max_lag=1
    )


on_desktop = pytest.mark.parametrize("visit", ["desktop, from a file"], indirect=True)


def titles(page, selector=".node"):
    return page.locator(f"{selector} > title").all_text_contents()


@on_desktop
def test_names_stay_text_and_travel_in_the_address(visit, odd):
    page = visit(odd)
    assert sorted(titles(page)) == sorted(map(shown, (A, B, C, D, E)))
    assert page.locator("#tuning tbody a").all_inner_texts() == [f"{B} → {A}"]
    for place, name in enumerate(titles(page)):
        page.locator(".node").nth(place).dispatch_event("click")
        page.reload()
        page.wait_for_selector("body.ready")
        assert page.inner_text("#detail h3") == name
    assert (page.locator("img, b").count(), page.title()[:14]) == (0, "1 new incident")


def test_each_of_two_opposite_edges_can_be_clicked(visit, odd):
    page = visit(odd)
    middle = """line => {
        const point = line.getPointAtLength(line.getTotalLength() / 2).matrixTransform(line.getScreenCTM());
        return [point.x, point.y];
    }"""
    for cause, effect, label in ((A, B, "lowers, 10 min"), (B, A, "5 min")):
        edge = page.locator(".edge").nth(titles(page, ".edge").index(f"{cause} → {effect}: steady"))
        edge.evaluate("edge => edge.scrollIntoView({block: 'center', inline: 'center'})")
        page.mouse.click(*edge.locator(".line").evaluate(middle))
        assert page.inner_text("#detail h3") == f"{cause} → {effect}"
        assert edge.locator("text").text_content() == label
        page.click(".close")


@on_desktop
def test_a_vanished_edge_has_one_story(visit, odd):
    assert len(tcdf.Graph.from_files(odd).edges.query("cause == @C and effect == @D")) == 1
    page = visit(odd)
    page.click(".alert >> text=Show in the graph")
    details = page.inner_text("#detail")
    assert "no longer drives" in details
    assert not any(word in details for word in ("p-value", "sure", "Stability"))
    assert page.locator("#detail thead th").all_inner_texts() == ["before", "since"]
    expect(page.locator(".edge.gone.chosen")).to_have_count(1)


@on_desktop
def test_an_edge_that_the_baseline_lacks_is_drawn_and_explained(visit, tmp_path):
    """Also of data with entities and no times, outside any store."""
    frame = System(dict.fromkeys("abc", 0.3), [Link("a", "b", 1, 0.8)]).simulate(1200, 0)
    panel = Panel.from_frame(frame.set_axis(pd.MultiIndex.from_product([["x", "y"], range(600)])))
    plan = prepare(panel, DiscoverySettings.of({"max_lag": 2}), {})
    graph = find_graph(plan)
    drift = compare(panel, plan, graph, None, Context())
    drift = replace(drift, baseline=drift.baseline[:0], links=drift.links[:0], trace=drift.trace[:0])
    (tmp_path / "report.html").write_text(render(drift, graph, panel, {}), encoding="utf-8")
    page = visit(tmp_path / "report.html", "#cause=a&effect=b")
    assert titles(page, ".edge.fresh") == ["a → b: this window only"]
    expect(page.locator("#detail")).to_contain_text("the baseline does not have it")
    expect(page.locator("#detail figcaption").first).to_contain_text("means over 2 entities")
    expect(page.locator("#detail canvas").first).to_be_visible()


@on_desktop
def test_services_open_into_series_whose_labels_differ_and_stand_clear(visit, many):
    page = visit(many)
    assert sorted(titles(page)) == sorted(f"checkout-api-{number}" for number in range(15))
    page.click(".node:has(title:text-is('checkout-api-0'))")
    assert sorted(titles(page, ".node:not(.service)")) == NAMES[:10]
    for view in ("services", "all"):
        if view == "all":
            page.select_option("#view", view)
            assert len(titles(page)) == 150
        labels = page.eval_on_selector_all(
            ".node",
            "nodes => nodes.map(node => [...node.querySelectorAll('text')].map(text => text.textContent))",
        )
        assert len(set(map(tuple, labels))) == len(labels)
        boxes = page.eval_on_selector_all(
            ".node rect", "all => all.map(one => one.getBoundingClientRect().toJSON())"
        )
        assert min(box["height"] for box in boxes) > 30
        assert all(
            any(one[start] >= two[end] or two[start] >= one[end] for start, end in SIDES)
            for one, two in combinations(boxes, 2)
        )
        crossed = """() => [...document.querySelectorAll(".edge .line")].filter(line =>
            [0.1, 0.3, 0.5, 0.7, 0.9].some(share => [...document.querySelectorAll(".node rect")].some(box =>
                box.isPointInFill(line.getPointAtLength(share * line.getTotalLength()))))).length"""
        assert page.evaluate(crossed) == 0
        inside = """picture => {
            const [drawn, frame] = [picture.getBBox(), picture.viewBox.baseVal];
            return [["x", "width"], ["y", "height"]].every(([start, size]) =>
                drawn[start] >= frame[start] && drawn[start] + drawn[size] <= frame[start] + frame[size]);
        }"""
        assert page.locator("#graph svg").evaluate(inside)


def test_a_search_takes_words_and_patterns_and_clearing_it_brings_the_graph_back(visit, many):
    page = visit(many)
    before = titles(page)
    page.fill("#search", "P99  api-14")
    assert page.locator("#matches a").all_inner_texts() == [NAMES[-1]]
    assert NAMES[-1] in titles(page)
    page.fill("#search", "*api-?/*_p9?")
    page.click("#matches >> text=And 88 more")
    assert page.locator("#matches a").all_inner_texts() == NAMES[:100]
    page.fill("#search", "nothing (like it")
    expect(page.locator("#showing")).to_contain_text("No series matches.")
    page.fill("#search", "")
    assert (titles(page), page.inner_text("#matches")) == (before, "")
    page.locator("#edges button").click()
    assert page.locator("#edges tbody tr").count() >= 149
