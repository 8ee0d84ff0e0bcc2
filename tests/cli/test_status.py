from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from tcdf.cli.main import main
from tcdf.config import Config
from tests.store.test_loading import VERSION_1


@pytest.mark.parametrize(
    ("keys", "now", "stale"),
    [
        ({}, (8, 7), False),
        ({}, (8, 9), True),
        ({"schedule": {"cron": "0 2 * * 1"}}, (12, 7), False),
        ({"schedule": {"cron": "0 2 * * 1"}}, (12, 9), True),
    ],
)
def test_stale_means_that_the_next_run_is_overdue(write_config, monkeypatch, keys, now, stale):
    monkeypatch.setattr(Config, "moment", lambda config, value: datetime(2026, 1, *now, tzinfo=UTC))
    result = CliRunner().invoke(main, ["status", write_config(store=str(VERSION_1), **keys)])
    assert "1 edge among 3 series" in result.output
    assert (result.exit_code, "stale" in result.output) == (stale, stale)


def test_an_empty_store_is_a_failure(write_config):
    result = CliRunner().invoke(main, ["status", write_config()])
    assert result.exit_code == 1
    assert "holds no run" in result.output


@pytest.mark.parametrize("cron", ["0 2 LW * *", "0 2 * * 5L", "0 2 30 2 *", "0 0 2 * * *"])
def test_a_cron_that_prefect_would_never_run_is_refused(write_config, cron):
    result = CliRunner().invoke(main, ["status", write_config(schedule={"cron": cron})])
    assert "is not a cron schedule" in result.output


def test_a_day_of_the_month_or_a_day_of_the_week_is_enough_as_in_prefect(write_config):
    config = write_config(store=str(VERSION_1), schedule={"cron": "0 2 */2 * 1"})
    assert "due at 2026-01-09 02:00" in CliRunner().invoke(main, ["status", config]).output
