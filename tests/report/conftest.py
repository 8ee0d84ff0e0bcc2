"""Headless Chromium, which may fetch nothing but the store's own pages."""

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 740}


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("There is no Chromium on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.getbasetemp()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield lambda path: f"http://127.0.0.1:{http.server_port}/{path.relative_to(root)}"
        http.shutdown()


@pytest.fixture(params=["desktop, from a file", "phone, served"])
def visit(request, browser, server):
    is_phone, faults = request.param.startswith("phone"), []
    context = browser.new_context(
        viewport=PHONE if is_phone else DESKTOP,
        timezone_id="America/Denver",
        permissions=["clipboard-read", "clipboard-write"],
    )

    def visit(place, part=""):
        """`place` is a run or a page's path."""
        path = place if isinstance(place, Path) else Path(place.report_link())
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda asked: asked.is_navigation_request() or faults.append(asked.url))
        page.goto((server(path) if is_phone else path.as_uri()) + part)
        if path.name == "report.html":
            page.wait_for_selector("body.ready")
        return page

    yield visit
    for page in context.pages:
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), (
            "The page scrolls sideways."
        )
    context.close()
    assert faults == []
