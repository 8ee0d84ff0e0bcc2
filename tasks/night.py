"""A night: one config and one as-of, with the store and the cluster that its stages use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context
from datetime import date, datetime

from prefect import get_run_logger
from prefect.blocks.system import Secret
from prefect.runtime import flow_run

from tcdf.config import Config, Contacts, load_config
from tcdf.errors import InputError, TcdfError
from tcdf.redaction import keep_secret
from tcdf.report.index import Index
from tcdf.store.checkpoints import clear_checkpoints
from tcdf.store.ownership import check_owner
from tcdf.store.retention import delete_runs, expired
from tcdf.store.run import Run
from tcdf.store.runs import Store
from tcdf.tasks.cluster import Cluster, connect
from tcdf.tasks.stage import stage


class Night:
    """No dataclass, so that Prefect does not walk through it at every task."""

    def __init__(self, config: Config, as_of: datetime, cluster: Cluster) -> None:
        self.config = config
        self.as_of = as_of
        self.cluster = cluster
        self.store = Store(config.store)
        self.previous: Run | None = None
        """The newest run with an earlier as-of."""
        self.timings: dict[str, float] = {}
        """Seconds, for each stage that has finished."""
        self.reused: dict[str, int] = {}
        """For each fan-out, how many of its items an earlier attempt had finished."""
        self.checkpoint_keys: set[str] = set()
        self.flow_context = copy_context()
        """Work goes to Dask from here. From within a task, Prefect would send that task's inputs along."""


@contextmanager
def open_night(config_path: str, as_of: date | str | None) -> Iterator[Night]:
    """Without an as-of, take the time that the flow run was scheduled for, however late it starts."""
    config = load_config(config_path)
    load_secrets(config)
    with connect(config) as cluster:
        night = Night(config, config.moment(as_of or flow_run.scheduled_start_time), cluster)
        _begin(night)
        yield night
        _finish(night)


def load_secrets(config: Contacts) -> None:
    for variable, block in config.secrets.items():
        try:
            os.environ[variable] = keep_secret(str(Secret.load(block).get()))  # type: ignore[union-attr]
        except ValueError:
            raise InputError(
                f"secrets.{variable}: the Prefect server has no Secret block {block!r}."
            ) from None


@stage("connect")
def _begin(night: Night) -> None:
    """Meet a wrong store or cluster before any work is done."""
    night.store.check_format()
    check_owner(night.store, night.config.owner)
    night.previous = night.store.latest(before=night.as_of)
    night.cluster.check()


@stage("clean up")
def _finish(night: Night) -> None:
    """The night's work is done, so a failure here is no failed run. The next night makes up for it."""
    try:
        clear_checkpoints(night.store, night.checkpoint_keys)
        if night.config.retention:
            old = expired(night.store, night.config.retention, until=night.as_of)
            Index(night.store, night.config.zone).drop(old)
            delete_runs(night.store, old)
    except TcdfError as error:
        get_run_logger().warning("Old files were not deleted. %s", error)
