"""Publish a night's results as one run."""

import hashlib
from collections.abc import Mapping

from prefect import get_run_logger

from tcdf.errors import TcdfError
from tcdf.panel import Panel
from tcdf.store.checkpoints import digest
from tcdf.store.ownership import claim
from tcdf.store.run import Run
from tcdf.tasks.night import Night
from tcdf.tasks.stage import stage


@stage("publish")
def publish(night: Night, panel: Panel, files: Mapping[str, bytes]) -> Run:
    fingerprint = panel.fingerprint()
    previous = None if night.previous is None else night.previous.id
    # These also follow from what was accepted or muted, which no other input tells.
    drift = [hashlib.sha256(files[name]).hexdigest() for name in sorted(files) if name.startswith("drift")]
    claim(night.store, night.config.owner)
    run = night.store.publish(
        files,
        night.as_of,
        digest(fingerprint, night.config.decisive(), previous, drift),
        previous=previous,
        fingerprint=fingerprint,
        config=night.config.public(),
        timings=night.timings,
        reused=night.reused,
    )
    _list_in_index(night, run)
    return run


def _list_in_index(night: Night, run: Run) -> None:
    """A failure here must not keep the run's alerts back. The next night makes up for it."""
    from tcdf.report.index import Index

    try:
        Index(night.store, night.config.zone).add(*filter(None, [night.previous, run]))
    except TcdfError as error:
        get_run_logger().warning("The store's index.html was not updated. %s", error)
