"""The nightly flow, from the lake to the alert."""

from datetime import date, datetime
from functools import partial

from prefect import flow

from tcdf.flows.tuning import tuning
from tcdf.tasks.discovery import prepare_panel, train
from tcdf.tasks.drift import detect_drift
from tcdf.tasks.failure import report_failure
from tcdf.tasks.night import open_night
from tcdf.tasks.notification import alert
from tcdf.tasks.publishing import publish
from tcdf.tasks.reading import read_lake, remember_reading, validate_reading
from tcdf.tasks.tuning import tune_graph


@flow(name="tcdf-nightly", persist_result=False, on_failure=[report_failure], on_crashed=[report_failure])
def nightly(config: str, as_of: datetime | date | str | None = None) -> str:
    """Publish the causal graph of the window that ends at the as-of, and return the run's id.

    Args:
        config: The config file's path or URI.
        as_of: The window's end. By default, the time that this run was scheduled for.
    """
    with open_night(config, as_of) as night:
        reading = read_lake(night)
        validation = validate_reading(night, reading)
        plan = prepare_panel(night, reading.panel, validation.quarantined)
        graph = train(night, reading.panel, validation.quarantined, plan)
        graph, tuned = tune_graph(night, plan, graph, partial(tuning, config))
        files = validation.files() | graph.files() | tuned
        run = publish(night, reading.panel, detect_drift(night, reading.panel, plan, graph, files))
        alert(night, run)
        remember_reading(night, reading)
    return run.id
