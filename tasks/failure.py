"""Tell the config's contacts of a run that failed."""

import hashlib
import logging
import secrets
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from prefect.client.schemas.objects import FlowRun
from prefect.settings import get_current_settings
from prefect.states import State

from tcdf.buckets import absolute
from tcdf.config import Contacts, load_config, load_contacts
from tcdf.errors import TcdfError
from tcdf.redaction import redact
from tcdf.store.ownership import check_owner
from tcdf.store.runs import Store, stamp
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
    notify_failure(contacts, absolute(path), f"The run of {path} as of {as_of} failed.", cause)


def notify_failure(contacts: Contacts, config_uri: str, *paragraphs: str) -> None:
    """Sent at once, since the store may be what failed. An address that does not take it is tried again."""
    if not contacts.notify:
        return
    try:
        faults = _send_or_keep(contacts, config_uri, paragraphs)
    except TcdfError as error:
        faults = [str(error)]
    for fault in faults:
        logging.getLogger("tcdf").warning("The failure could not be reported yet: %s", redact(fault))


def _send_or_keep(contacts: Contacts, config_uri: str, paragraphs: tuple[str, ...]) -> list[str]:
    from tcdf.alerts.delivery import Message, send_to
    from tcdf.alerts.outbox import Outbox

    message, addresses = (
        Message("tcdf: a run failed", tuple(map(redact, paragraphs))),
        contacts.destinations(),
    )
    taken_by = [address for address in addresses if not send_to(address, message)]
    key = f"{stamp(datetime.now(UTC))}-{secrets.token_hex(3)}"
    pauses = [pause.total_seconds() for pause in contacts.retries]

    def deliver_from(store: Store) -> list[str]:
        if taken_by != addresses:
            Outbox(store).keep(key, message, taken_by)
        return Outbox(store).deliver(addresses, pauses)

    try:
        config = load_config(config_uri)
        store = Store(config.store)
        store.check_format()
        check_owner(store, config.owner)
        return deliver_from(store)
    except TcdfError:
        return deliver_from(spare_store(config_uri))


def spare_store(config_uri: str) -> Store:
    """On this machine. Its outbox holds the messages that the job's own store could not."""
    return Store(get_current_settings().home / "tcdf" / hashlib.sha256(config_uri.encode()).hexdigest()[:16])
