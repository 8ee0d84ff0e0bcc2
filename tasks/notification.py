"""Tell of a published run: a Prefect artifact, Prefect events, and one message."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event
from pydantic import TypeAdapter

from tcdf.errors import TcdfError
from tcdf.redaction import redact
from tcdf.store.run import Run
from tcdf.tasks.failure import spare_store
from tcdf.tasks.night import Night
from tcdf.tasks.stage import stage

if TYPE_CHECKING:
    from tcdf.drift.result import News

_EVENTS = {
    "alerts": "tcdf.drift.alert",
    "reverted": "tcdf.drift.reverted",
    "data": "tcdf.notice.data",
    "config": "tcdf.notice.config",
}


def alert(night: Night, run: Run) -> None:
    """The run is published, so a failure here is no failed run. What was not sent waits for the next."""
    try:
        faults = _announce(night, run)
    except TcdfError as error:
        faults = [str(error)]
    for fault in faults:
        get_run_logger().warning("A message waits for the next run. %s", fault)
    with _optional("artifact"):
        _leave_artifact(night, run)


@stage("alert")
def _announce(night: Night, run: Run) -> list[str]:
    from tcdf.alerts.outbox import Outbox

    outbox = Outbox(night.store, night.config.report_url)
    for each, news in outbox.untold(run):
        with _optional("events"):
            _emit(night, each, news)
        outbox.queue(each, news, send=bool(night.config.notify))
    pauses = [pause.total_seconds() for pause in night.config.retries]
    addresses, spare = night.config.destinations(), Outbox(spare_store(night.config.owner.config))
    return [*spare.deliver(addresses), *outbox.deliver(addresses, pauses)]


@contextmanager
def _optional(what: str) -> Iterator[None]:
    """Prefect's copy of the news must not cost people theirs, whatever its client raises."""
    try:
        yield
    except Exception as error:
        get_run_logger().warning("Prefect did not take the run's %s. %s", what, redact(f"{error!r:.300}"))


def _leave_artifact(night: Night, run: Run) -> None:
    from tcdf.alerts import message
    from tcdf.drift.result import News

    composed = message.compose(News.read(run), run.report_link(night.config.report_url))
    create_markdown_artifact(message.markdown(composed), "tcdf-drift", f"Run {run.id}")


def _emit(night: Night, run: Run, news: "News") -> None:
    from tcdf.alerts import message

    resource = {"prefect.resource.id": f"tcdf.store.{night.store.uri}", "prefect.resource.name": "tcdf"}
    for key, (topic, item) in message.items(news).items():
        facts = TypeAdapter(type(item)).dump_python(item, mode="json")
        emit_event(
            _EVENTS[topic],
            resource | {"tcdf.kind": item.kind},
            payload={
                **facts,
                "run": run.id,
                "as_of": run.as_of.isoformat(),
                "report": run.report_link(night.config.report_url),
            },
            id=uuid.uuid5(uuid.NAMESPACE_URL, f"{night.store.uri}/{run.as_of}/{key}"),
        )
