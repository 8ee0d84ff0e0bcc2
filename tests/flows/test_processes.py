"""`tcdf run` with nothing configured: what it starts, and what is left when it stops."""

import os
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from tests.services import running, wait_until


def listeners(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [link.laddr.ip for link in process.net_connections() if link.status == "LISTEN"]
    return found


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [process.cmdline()] * (process.is_running() and process.status() != "zombie")
    return found


@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name
)
def test_a_signal_leaves_no_process_behind(prefect_server, configure, webhook, tmp_path, number):
    config = configure(dask={"workers": 1}, method="paper", epochs=10**6, notify=webhook.url)
    # Only the shared server's home is kept, since its database is ready.
    environment = {name: value for name, value in os.environ.items() if name != "PREFECT_API_URL"}
    options = {"env": environment, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with running("-m", "tcdf", "run", config, "--as-of", "2026-01-07", **options) as process:
        next(line for line in process.stderr if line.startswith("Train:"))
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
        assert len(family) >= 3
        assert set(listeners(family)) == {"127.0.0.1"}
        # A terminal sends Ctrl-C to the whole group, and a supervisor signals only the first process.
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        assert process.wait(60) in (128 + number, -number)
        wait_until(lambda: not alive(family), seconds=10 if number == signal.SIGKILL else 2)
        assert "Traceback" not in process.stderr.read()
    assert not (tmp_path / "graphs/latest.json").exists()
    assert len(webhook.received) == (number == signal.SIGTERM)
