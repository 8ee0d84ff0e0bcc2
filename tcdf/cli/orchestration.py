"""What a command needs round a flow: a server, a cluster, progress, short messages and a clean stop."""

import logging
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from tcdf.cli.terminal import progress_bars
from tcdf.errors import TcdfError
from tcdf.redaction import redact

if TYPE_CHECKING:
    from tcdf.config import Config


@contextmanager
def orchestrated(config: "Config") -> Iterator[None]:
    """Flows that are called inside share one Prefect server and one Dask cluster."""
    with stopping_cleanly(), progress_bars() as show:
        show("Start", 0, 1)
        _quieten()
        from tcdf.flows.server import prefect_server, server_errors

        with prefect_server(), server_errors():
            from tcdf.tasks.cluster import connect
            from tcdf.tasks.stage import watched_by

            with connect(config) as cluster, watched_by(show):
                cluster.start_early()
                _reach_server(config)
                show("Start", 1, 1)
                yield


def _reach_server(config: "Config") -> None:
    """With no server there is no flow run, whose hooks would report the failure."""
    from tcdf.flows.server import wait_for_server
    from tcdf.tasks.failure import notify_failure

    try:
        wait_for_server()
    except TcdfError as error:
        notify_failure(config, config.owner.config, f"A run for {config.store} could not start.", str(error))
        raise


def fetch_secrets(config_path: str) -> None:
    """Fill the environment from a config's Secret blocks, so that every command reaches its buckets."""
    from tcdf.config import load_contacts

    try:
        contacts = load_contacts(config_path)
    except TcdfError:
        return  # The command meets the same fault, and names it.
    if not contacts.secrets:
        return
    from tcdf.flows.server import prefect_server, wait_for_server
    from tcdf.tasks.night import load_secrets

    try:
        with prefect_server():
            wait_for_server()
            load_secrets(contacts)
    except TcdfError as error:
        click.echo(f"Warning: {error}", err=True)  # A flow goes on, to report it as its failure.


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    """SIGTERM unwinds as Ctrl-C does, so that every process we started is stopped."""

    def stop(number: int, frame: object) -> None:
        raise SystemExit(128 + number)

    before = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    except KeyboardInterrupt:
        click.echo("Stopped.", err=True)
        raise SystemExit(128 + signal.SIGINT) from None
    finally:
        signal.signal(signal.SIGTERM, before)


def _quieten() -> None:
    """Show warnings only. An error ends the command with its own message; the full log goes to Prefect."""
    if os.environ.get("TCDF_DEBUG"):
        return
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    for name in ("prefect.flow_runs", "prefect.task_runs", "tcdf"):
        logging.getLogger(name).addFilter(_show_warning)


def _show_warning(record: logging.LogRecord) -> bool:
    if record.levelno == logging.WARNING:
        click.echo(f"Warning: {redact(record.getMessage())}", err=True)
    return True
