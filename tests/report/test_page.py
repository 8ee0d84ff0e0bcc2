"""An on-call engineer's journeys through the demo's nights."""

import shlex
import subprocess
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

import tcdf
from tcdf.cli.main import main
from tcdf.drift.result import News
from tcdf.example import pod_metrics
from tcdf.example.pods import DEPLOYED_AT
from tcdf.report.status import DataStatus, headline
from tcdf.store.runs import Store
from tests.report.nights import publish, window

REQUESTS, CPU = "checkout/requests_total", "checkout/cpu_seconds_total"
STUCK = {"db/latency_ms": "It is stuck at 8."}


@pytest.fixture(scope="module")
def frame():
    return tcdf.read(pod_metrics(), series=["service", "metric"], aggregate={"*_total": "rate"})


@pytest.fixture(scope="module")
def runs(frame, tmp_path_factory):
    """The baseline's night, a quiet one with a broken series, and the deploy's."""
    store = Store(tmp_path_factory.mktemp("pods") / "it's  my\N{NO-BREAK SPACE}$store")
    return [
        publish(store, window(frame, "2026-03-15")),
        publish(store, window(frame, "2026-03-16"), STUCK),
        publish(store, window(frame, "2026-03-18")),
    ]


def plotted(place):
    """A chart's columns, once it is drawn."""
    place.scroll_into_view_if_needed()
    place.locator("canvas").wait_for()
    return [np.array(column, float) for column in place.evaluate("holder => holder.plot.data")]


def test_an_alert_opens_on_its_values_and_its_cost(visit, runs, frame):
    [incident] = News.read(runs[-1]).incidents
    page = visit(runs[-1], f"#incident={incident.id}")
    card = page.locator(".incident.chosen")
    assert page.inner_text("h1") == "1 new incident"
    expect(card.locator("h3")).to_be_in_viewport()
    assert f"{CPU}, at about {incident.onset + timedelta(hours=9):%Y-%m-%d %H:%M} JST" in card.inner_text()
    assert "api/latency_ms +" in card.locator(".cost").first.inner_text()

    charts = card.locator(".plot")
    times, expected, actual = plotted(charts.nth(0))
    since = times >= DEPLOYED_AT.timestamp()
    assert actual == pytest.approx(frame[CPU].to_numpy()[-len(times) :], abs=0.01)
    assert np.mean(actual[~since] / expected[~since]) == pytest.approx(1, abs=0.05)
    assert np.mean(actual[since] / expected[since]) == pytest.approx(1.6, abs=0.1)
    assert plotted(charts.nth(1))[1] == pytest.approx(frame[REQUESTS].to_numpy()[-len(times) :], abs=0.1)
    cause, *parts = plotted(charts.nth(2))[:3]
    slopes = [np.polyfit(cause[~np.isnan(part)], part[~np.isnan(part)], 1)[0] for part in parts]
    assert slopes == pytest.approx([0.02, 0.032], rel=0.15)

    charts.nth(0).locator(".u-over").hover(position={"x": 1, "y": 20})
    left = frame.index[-len(times)].tz_convert("Asia/Tokyo")
    expect(charts.nth(0).locator(".u-value").first).to_contain_text(f"{left:%Y-%m-%d %H}"[:-1])


def test_the_accept_line_works_as_it_is_pasted(visit, runs):
    page = visit(runs[-1])
    page.click("text=Copy")
    expect(page.locator(".copy")).to_have_text("Copied")
    line = page.evaluate("navigator.clipboard.readText()")
    assert line == page.evaluate("getSelection().toString()")
    words = subprocess.check_output(["sh", "-c", 'tcdf() { printf "%s\\n" "$@"; }; ' + line], text=True)
    assert words.splitlines() == shlex.split(line)[1:]
    result = CliRunner().invoke(main, words.splitlines())
    assert result.exit_code == 0, result.output
    assert CPU in result.output


def test_a_night_leads_to_the_one_before_and_to_the_others(visit, runs):
    page = visit(runs[-1])
    page.click("text=The night before")
    expect(page.locator("h1")).to_have_text("1 of 9 series broken")
    page.click("text=The night before")
    expect(page.locator("#changed")).to_contain_text("This run made the baseline")
    page.click("text=All nights")
    expect(page.locator("#nights td:nth-child(2)")).to_have_text(
        ["1 new incident", "1 of 9 series broken", "No relationship has changed"]
    )
    page.click("#incidents a")
    expect(page.locator(".incident.chosen")).to_contain_text(CPU)
    index = visit(Path(runs[0].uri).parent.parent / "index.html")
    index.click("nav >> text=2026-03")
    index.click("#nights >> text=2026-03-16 09:00 JST")
    expect(index.locator("h1")).to_have_text("1 of 9 series broken")


def test_a_choice_keeps_the_scroll_and_the_focus_and_outlives_a_reload(visit, runs):
    page = visit(runs[-1])
    links, titles = page.locator("#edges tbody a"), []
    for link in (links.nth(3), links.nth(4)):
        link.focus()
        page.evaluate("document.querySelector('#graph').scrollBy(30, 30)")
        scrolls = "[scrollY, ...['Left', 'Top'].map(way => document.querySelector('#graph')['scroll' + way])]"
        before = page.evaluate(scrolls)
        page.keyboard.press("Enter")
        titles.append(link.inner_text())
        expect(page.locator("#detail h3")).to_have_text(titles[-1])
        expect(page.locator("#detail h3")).to_be_in_viewport()
        expect(link).to_be_focused()
        assert page.evaluate(scrolls) == before
    page.reload()
    expect(page.locator("#detail h3")).to_have_text(titles[1])
    page.go_back()
    expect(page.locator("#detail h3")).to_have_text(titles[0])
    expect(page.locator(".edge.chosen title")).to_contain_text(titles[0])


def test_the_figures_are_those_of_the_edges_file_and_none_is_hidden(visit, runs):
    page = visit(runs[0])
    edges = tcdf.Graph.from_files(runs[0]).edges.query("cause != effect")
    assert len(edges) >= 8
    for edge in edges.itertuples():
        cells = page.locator("#edges tr", has_text=f"{edge.cause} → {edge.effect}").locator("td")
        _, state, lag, slope, strength = cells.all_text_contents()
        assert (state, lag) == ("steady", "same step")
        assert float(slope) == pytest.approx(edge.slope, rel=0.01)
        assert float(strength) == pytest.approx(edge.strength, abs=0.006)
    assert page.eval_on_selector_all(
        "#edges td", "cells => cells.every(cell => cell.getBoundingClientRect().right <= innerWidth)"
    )


def test_a_series_shows_its_causes_effects_values_and_state(visit, runs, frame):
    page = visit(runs[1])
    page.click(f".node:has(title:text-is('{CPU}'))")
    assert page.locator("#detail h4 + ul a").all_inner_texts() == [REQUESTS, "checkout/latency_ms"]
    assert page.locator("#detail h4").all_inner_texts() == ["Causes", "Effects"]
    _, expected, actual = plotted(page.locator("#detail .plot").first)
    assert np.mean(actual) == pytest.approx(window(frame, "2026-03-16")[CPU].mean(), rel=0.01)
    assert 0 < np.nanstd(actual - expected) < 0.2 * np.std(actual)

    page.click(".close")
    page.click("#quality a")
    expect(page.locator("#detail")).to_contain_text("was left out of this run: It is stuck at 8.")
    expect(page.locator("#detail li")).to_contain_text(["not tested", "not tested"])
    assert len(plotted(page.locator("#detail .plot").first)) == 2


def test_the_headline_tells_of_all_that_is_open(runs):
    news, data = News.read(runs[-1]), DataStatus.read(News.read(runs[1]), runs[1])
    later = replace(news, as_of=news.as_of.replace(day=19), alerts=(), open=news.open[:1] * 6)
    assert headline(later, data) == "1 incident still open, with 6 earlier alerts; 1 of 9 series broken"
    muted = replace(later, incidents=(replace(news.incidents[0], raised=None),))
    assert headline(muted, replace(data, broken={})) == "1 muted incident"
