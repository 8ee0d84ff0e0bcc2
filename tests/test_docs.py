import re
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from tcdf.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def run_python(page):
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), names)
    return names


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "tests/store/version-1", "graphs")
    assert "tcdf" in run_python(page)


def test_the_tutorial_ends_on_the_planted_change(tmp_path, monkeypatch, prefect_server, dask_address):
    monkeypatch.chdir(tmp_path)
    page, said = ROOT / "docs/tutorial.md", {}
    run_python(page)
    for line in "".join(blocks(page, "sh")).splitlines():
        arguments = shlex.split(line)[1:]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        said[arguments[0]] = result.output
        if arguments[0] == "init":
            Path("tcdf.yaml").write_text(
                Path("tcdf.yaml").read_text() + f"\ndask: {{address: '{dask_address}'}}\n"
            )
    assert re.search(
        r"checkout/requests_total now adds 0\.03\d* to checkout/cpu_seconds_total", said["backfill"]
    )
    assert re.search(r"^series .*\ncheckout/cpu_seconds_total ", said["why"], re.MULTILINE)
    assert said["explain"].startswith("db/cpu_seconds_total -> api/latency_ms: no edge")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
