"""A Prefect server: the user's own, or one on loopback that lives no longer than this process."""

import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx
from prefect.client.orchestration import get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    get_current_settings,
    temporary_settings,
)

from tcdf.errors import TcdfError
from tcdf.redaction import keep_secret, redact
from tcdf.tasks.environment import restoring

_START_SECONDS = 300


@contextmanager
def prefect_server(*, scheduling: bool = False) -> Iterator[None]:
    """Point Prefect at a new server, unless it has one. The server is still starting: see `wait_for_server`.

    `scheduling` runs its background services too, which deployments need.
    """
    if get_current_settings().api.url:
        yield
        return
    # Other users of this machine reach its loopback too, and whoever can call the API can have code run.
    password = f"tcdf:{keep_secret(secrets.token_urlsafe())}"
    # Requests queue on this socket until the server is up, and no other program can take the port first.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "tcdf.flows.server_process", str(listener.fileno())],
            env=os.environ | _server_environment(origin, password, scheduling),
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            start_new_session=True,  # Ctrl-C must leave it up until the run's end is recorded.
        )
    settings: dict[Any, str] = {PREFECT_API_URL: f"{origin}/api", PREFECT_API_AUTH_STRING: password}
    with process, temporary_settings(settings), restoring("no_proxy"):
        exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
        os.environ["no_proxy"] = exempt if exempt == "*" else f"127.0.0.1,{exempt}"
        try:
            yield
        finally:
            APILogWorker.drain_all(timeout=5)
            EventsWorker.drain_all(timeout=5)


def _server_environment(origin: str, password: str, scheduling: bool) -> dict[str, str]:
    return {
        "PREFECT__SERVER_EPHEMERAL": "" if scheduling else "1",
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        # By default any web page that the user has open could call the API.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": origin,
        "PREFECT_SERVER_LOGGING_LEVEL": "CRITICAL",
        "PREFECT_SERVER_UI_ENABLED": "false",
        # One write for each task event would take more CPU than a small night does.
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "2",
        # A block registers its own type when it is saved. The memo would mislead later servers.
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    }


def wait_for_server() -> None:
    patience = {"timeout": httpx.Timeout(_START_SECONDS, connect=10)}
    with server_errors(), get_client(patience, sync_client=True) as client:
        client.hello()


@contextmanager
def server_errors() -> Iterator[None]:
    try:
        yield
    except httpx.HTTPError as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise TcdfError(
            redact(f"No Prefect server answers at {get_current_settings().api.url} ({cause}). ")
            + "Check PREFECT_API_URL, or unset it to have one started."
        ) from None
