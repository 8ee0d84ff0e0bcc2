"""Tell the config's contacts of a run that failed."""

import logging
from contextlib import suppress
from typing import Any

from prefect.client.schemas.objects import FlowRun
from prefect.states import State

from tcdf.config import Contacts, load_contacts
from tcdf.errors import TcdfError
from tcdf.redaction import redact
from tcdf.tasks.night import load_secrets


def report_failure(flow: Any, flow_run: FlowRun, state: State[Any]) -> None:
    """A flow's `on_failure` and `on_crashed` hook. For a killed process, whatever started it calls this."""
    cause = (state.message or "The process ended.").removeprefix("Flow run encountered an exception: ")
    if "interrupt signal" in cause:
        return  # Whoever pressed Ctrl-C knows.
    path = flow_run.parameters["config"]
    as_of = flow_run.parameters.get("as_of") or flow_run.expected_start_time
    contacts = load_contacts(path)
    with suppress(TcdfError):  # A missing block may be the very failure.
        load_secrets(contacts)
    notify_failure(contacts, f"The run of {path} as of {as_of} failed.\n\n{cause}")


def notify_failure(contacts: Contacts, text: str) -> None:
    """Sent at once and not through the store's outbox, since the store may be what failed."""
    if not contacts.notify:
        return
    from tcdf.alerts.delivery import Message, send

    try:
        faults = send(contacts.destinations(), Message("tcdf: a run failed", (redact(text),)))
    except TcdfError as error:
        faults = [str(error)]
    for fault in faults:
        logging.getLogger("tcdf").warning("The failure could not be reported: %s", redact(str(fault)))
