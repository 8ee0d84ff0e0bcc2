"""The tuning flow: find and test each link's δ and ρ. The nightly flow runs it as a subflow."""

from datetime import date, datetime
from typing import Any

from prefect import flow
from prefect.client.schemas.objects import FlowRun
from prefect.states import State

from tcdf.tasks.failure import report_failure
from tcdf.tasks.night import open_night
from tcdf.tasks.reading import read_lake, validate_reading
from tcdf.tasks.tuning import assign, handed_over, save_tuning, tune_links


def _report(flow: Any, flow_run: FlowRun, state: State[Any]) -> None:
    """A subflow's failure is the nightly flow's, which reports it."""
    if not handed_over():
        report_failure(flow, flow_run, state)


@flow(name="tcdf-tuning", persist_result=False, on_failure=[_report], on_crashed=[_report])
def tuning(
    config: str, as_of: datetime | date | str | None = None, links: list[tuple[str, str]] | None = None
) -> str:
    """Tune links on the window that ends at the as-of, and return the folder that holds the result.

    Args:
        config: The config file's path or URI.
        as_of: The window's end. By default, the time that this run was scheduled for.
        links: [cause, effect] pairs. By default, the edges of the run that stood at the as-of.
    """
    if assignment := handed_over():
        # The night has read the window already, and publishes the result with its run.
        tune_links(assignment)
        return assignment.night.store.uri
    with open_night(config, as_of) as night:
        reading = read_lake(night)
        validation = validate_reading(night, reading)
        assignment = assign(night, reading.panel, validation.quarantined, links)
        tune_links(assignment)
        run = save_tuning(night, reading.panel, assignment.tuned)
    return run.uri
