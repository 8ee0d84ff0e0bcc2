import pytest
from click.testing import CliRunner
from prefect.blocks.system import Secret
from prefect.settings import PREFECT_API_URL, temporary_settings

from tcdf.cli.main import main
from tests.services import free_port


@pytest.fixture(autouse=True)
def _restore_logging(monkeypatch):
    monkeypatch.setenv("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")


def test_a_missing_lake_is_one_line(prefect_server, dask_address, write_config, tmp_path):
    result = CliRunner().invoke(main, ["run", write_config(dask={"address": dask_address})])
    assert result.exit_code == 1
    assert result.output.splitlines()[-1].startswith(f"Error: There is no data at {tmp_path}/lake")
    assert not (tmp_path / "graphs").exists()


def test_a_prefect_server_that_is_down_is_reported_without_its_password(write_config, webhook):
    with temporary_settings({PREFECT_API_URL: f"http://me:hush@127.0.0.1:{free_port()}/api"}):
        result = CliRunner().invoke(
            main, ["run", write_config(notify=webhook.url, dask={"address": "127.0.0.1:1"})]
        )
    assert result.exit_code == 1
    assert "No Prefect server answers" in result.output
    assert "No Prefect server answers" in webhook.received[0]["message"]
    assert "hush" not in result.output + str(webhook.received)


def test_every_command_gets_its_credentials_from_blocks(prefect_server, s3_bucket, write_config, monkeypatch):
    Secret(value="key-id-of-the-tests").save("bucket-key-id", overwrite=True)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    assert "No credentials" in CliRunner().invoke(main, ["prune", write_config(store=s3_bucket)]).output
    config = write_config(store=s3_bucket, secrets={"AWS_ACCESS_KEY_ID": "bucket-key-id"})
    assert "Deleted 0 runs" in CliRunner().invoke(main, ["prune", config]).output
