"""Real services on loopback, shared by the whole suite: a Prefect server, a Dask cluster and an S3 server."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
import uuid
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.flaky import flaky_proxy


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "Timed out."
        time.sleep(0.05)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(*command, **options):
    """A process of this environment's Python, stopped on the way out."""
    with subprocess.Popen([sys.executable, *map(str, command)], **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()


@contextmanager
def own_prefect_server(home):
    """Yields the API's URL, which this process and those that it starts then use."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_HOME", str(home))
        from prefect.settings import PREFECT_API_URL, PREFECT_HOME, get_current_settings, temporary_settings

        from tcdf.flows.server import prefect_server, wait_for_server

        with temporary_settings({PREFECT_API_URL: None, PREFECT_HOME: home}), prefect_server(scheduling=True):
            patch.setenv("PREFECT_API_URL", get_current_settings().api.url)
            patch.setenv("PREFECT_API_AUTH_STRING", get_current_settings().api.auth_string.get_secret_value())
            wait_for_server()
            yield get_current_settings().api.url


def dask_worker(address, folder, *options):
    """A single-threaded worker process whose working folder is not the client's."""
    loopback = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    command = ["-m", "distributed.cli.dask_worker", address, "--nthreads", 1, "--memory-limit", 0, *loopback]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return running(*command, *options, cwd=folder, env=environment, stderr=subprocess.DEVNULL)


@contextmanager
def own_dask_cluster(folder, workers=2):
    """Yields the address of a scheduler process with worker processes, each restarted if it is killed."""
    from distributed import Client

    from tcdf.versions import versions

    address = f"tcp://127.0.0.1:{free_port()}"
    options = ["--host", address, "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    with ExitStack() as stack:
        stack.enter_context(
            running("-m", "distributed.cli.dask_scheduler", *options, stderr=subprocess.DEVNULL)
        )
        if workers:
            stack.enter_context(dask_worker(address, folder, "--nworkers", workers))
        with Client(address, timeout=120, set_as_default=False) as client:
            if workers:
                client.wait_for_workers(workers, timeout=120)
            # Each process hashes the source once, so an edit during the tests splits none from the rest.
            client.run(versions)
            versions()
        yield address


@pytest.fixture(scope="session")
def prefect_server(tmp_path_factory):
    with own_prefect_server(tmp_path_factory.mktemp("prefect")) as url:
        yield url


@pytest.fixture(scope="session")
def dask_address(tmp_path_factory):
    with own_dask_cluster(tmp_path_factory.mktemp("workers")) as address:
        yield address


@pytest.fixture(scope="session")
def s3_endpoint():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def s3_bucket(s3_endpoint, monkeypatch):
    """The URI of a new, empty bucket. This process's environment holds the endpoint and credentials."""
    import httpx

    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "key-id-of-the-tests")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret-of-the-tests")
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    name = f"bucket-{uuid.uuid4().hex[:12]}"
    httpx.put(f"{s3_endpoint}/{name}", trust_env=False).raise_for_status()
    return f"s3://{name}"


@pytest.fixture
def flaky_s3(s3_endpoint, s3_bucket, monkeypatch):
    """A `flaky_proxy` through which this process reaches `s3_bucket`."""
    with flaky_proxy(s3_endpoint) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        yield proxy


@pytest.fixture
def write_config(tmp_path):
    """Writes tcdf.yaml for the lake in `tmp_path / "lake"` and the store `tmp_path / "graphs"`."""

    def write(**keys):
        smallest = {
            "source": {"uri": "lake", "time": "time"},
            "window": "14d",
            "max_lag": 6,
            "store": "graphs",
        }
        path = Path(tmp_path, "tcdf.yaml")
        path.write_text(json.dumps(smallest | {"retries": ["10ms", "10ms"]} | keys))
        return str(path)

    return write


@pytest.fixture
def webhook():
    """A server that keeps what is posted to it in `.received`. `.url` is its address for `notify`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.received += [body] * (server.status == 200)
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.status = [], 200
        server.url = f"json://127.0.0.1:{server.server_port}/token-of-the-webhook"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
