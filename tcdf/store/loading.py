"""Find a stored run from whatever a user has at hand, and load its graph."""

import os
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from tcdf.config_file import Placement, beside
from tcdf.errors import InputError
from tcdf.moments import end_of
from tcdf.store.run import MANIFEST, Run
from tcdf.store.runs import RUN_ID, Store

if TYPE_CHECKING:
    from tcdf.discovery.graph import Graph


def find_store(place: str | os.PathLike[str]) -> tuple[Store, str]:
    """The store at `place`, or the one that a config file names, and the zone of dates that go with it."""
    if os.fspath(place).endswith((".yaml", ".yml")) or Path(place).is_file():
        placement = Placement.read(place)
        return Store(beside(place, placement.store)), placement.zone
    return Store(place), "UTC"


def open_run(place: str | os.PathLike[str], as_of: str | date | None = None) -> Run:
    """The run in a run's own folder, or one from a store or from the store that a config file names.

    `as_of` is a run's id, or a time or a date: the run that stood then, or at the end of that day.
    """
    store, zone = find_store(place)
    if MANIFEST in store.root:
        if as_of is not None:
            raise InputError(f"{place} is one run. To choose a run by its date or id, give the store.")
        return Run(store.root)
    if isinstance(as_of, str) and RUN_ID.fullmatch(as_of):
        with suppress(KeyError):
            return Run(store.folder(as_of))
        raise InputError(f"{store.uri} holds no run {as_of}.")
    run = store.latest(until=None if as_of is None or as_of == "latest" else end_of(as_of, zone))
    if run is None:
        raise InputError(f"{store.uri} holds no run{'' if as_of is None else f' as of {as_of}'}.")
    return run


def load(store: str | os.PathLike[str], as_of: str | date | None = None) -> "Graph":
    """The latest published graph, or the one that stood at `as_of`. Takes what `open_run` takes."""
    from tcdf.discovery.graph import Graph

    return Graph.from_files(open_run(store, as_of))
