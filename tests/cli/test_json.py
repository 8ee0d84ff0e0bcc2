import json

from click.testing import CliRunner

from tcdf.cli.main import main
from tests.store.test_loading import VERSION_1


def answer(*arguments, status=0):
    result = CliRunner().invoke(main, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout, parse_constant=int)  # NaN is no JSON.


def test_history():
    runs = answer("history", VERSION_1, "load", "latency")["runs"]
    assert [(run["as_of"], run["lag"]) for run in runs] == [
        ("2026-01-06T02:00:00Z", 2),
        ("2026-01-07T02:00:00Z", 2),
    ]
    assert answer("history", VERSION_1, "noise", "latency")["runs"][0]["lag"] is None


def test_diff():
    found = answer("diff", VERSION_1)
    assert (found["first"]["run"][:8], found["second"]["run"][:8]) == ("20260106", "20260107")
    assert found["edges"] == []


def test_status_prints_its_answer_even_when_it_fails(write_config):
    found = answer("status", write_config(store=str(VERSION_1)), status=1)
    assert (found["stale"], found["next_run"], found["undelivered"]) == (True, "2026-01-08T02:00:00Z", 0)
    assert found["drift"]["open"] == []


def test_explain():
    edge = answer("explain", "load", "latency", VERSION_1)["edge"]
    assert (edge["lag"], edge["lag_time"]) == (2, "PT10M")
    absent = answer("explain", "noise", "latency", VERSION_1)
    assert (absent["edge"], absent["evidence"]["cause"]) == (None, "noise")
    assert "no edge" in absent["explanation"]
