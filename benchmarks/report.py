"""The report's size, and how long Chromium takes to open it: python -m benchmarks.report [SERIES ...]

The series are simulated services with long names: 14 days at five minutes, in which one service in ten
began to cost twice the CPU a day and a half ago. Each link's trace is given its full 90 periods.
"""

import shutil
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

from benchmarks.simulators import queueing
from tcdf.discovery.pipeline import find_graph, prepare
from tcdf.discovery.settings import DiscoverySettings
from tcdf.drift.comparison import Context, compare
from tcdf.panel import Panel
from tcdf.report.page import render

DAY, PERIODS, OPENINGS = 288, 90, 5


def night(series):
    frame = queueing(0, services=series // 6 + 1, days=16)[0].iloc[:, :series]
    frame.loc[frame.index[-3 * DAY // 2] :, frame.filter(regex="0/cpu$").columns] *= 2
    frame.columns = [f"prod-eu-1/checkout-api-{name}_http_server_seconds" for name in frame]
    drift = None
    for rows in (frame[: -2 * DAY], frame[2 * DAY :]):
        panel = Panel.from_frame(rows)
        plan = prepare(panel, DiscoverySettings.of({"max_lag": 6}), {})
        graph = find_graph(plan)
        drift = compare(panel, plan, graph, drift, Context())
    return replace(drift, trace=lengthened(drift.trace)), graph, panel


def lengthened(trace):
    """Earlier copies have noise of their own, so that they do not compress away."""
    times, random = np.unique(trace["time"]), np.random.default_rng(0)
    span, figures = times[-1] - times[0] + times[1] - times[0], ["strength", "slope", "level"]
    copies = [trace.assign(time=trace["time"] - turn * span) for turn in range(PERIODS // len(times) + 1)]
    trace = pd.concat(copies, ignore_index=True)
    trace[figures] *= random.normal(1, 0.1, (len(trace), len(figures)))
    return trace[trace["time"].isin(np.unique(trace["time"])[-PERIODS:])]


def opening(browser, path):
    """Seconds until the graph and the first chart are drawn: on the clock, and of the page's own CPU."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        tools = context.new_cdp_session(page)
        tools.send("Performance.enable")
        page.goto(path.as_uri())
        page.wait_for_selector("body.ready")
        if page.locator(".incident").count():
            page.wait_for_selector("canvas")
        clock = page.evaluate("performance.now()") / 1000
        metrics = {each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]}
        return clock, metrics["ProcessTime"]


def measure(drift, graph, panel):
    start = time.process_time()
    page = render(drift, graph, panel, {}, store="graphs").encode()
    writing = time.process_time() - start
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        (path := Path(folder, "report.html")).write_bytes(page)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        openings = [opening(browser, path) for _ in range(OPENINGS)]
    clock, cpu = map(statistics.median, zip(*openings, strict=True))
    counts = len(graph.series), len(graph.edges) + len(graph.pairs), len(drift.open)
    print(
        *counts, f"{len(page) / 1e6:.2f} MB", *(f"{each:.2f} s" for each in (writing, clock, cpu)), sep=" | "
    )


if __name__ == "__main__":
    print("series | edges and pairs | open alerts | size | CPU to write | to open | CPU to open")
    for count in sys.argv[1:] or (50, 1000):
        measure(*night(int(count)))
