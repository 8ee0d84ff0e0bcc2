"""A store belongs to one job. Two would supersede each other's runs, and drop each other's open alerts."""

import hashlib
import json
import posixpath
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from tcdf.config_file import Placement, beside
from tcdf.errors import InputError, TcdfError
from tcdf.store.run import FORMAT, parse_json, to_json
from tcdf.store.runs import Store

_FILE = "owner.json"
# The keys of a source that choose a job's part of a lake.
_CHOOSING = ("where", "include")


@dataclass(frozen=True)
class Owner:
    """What is known of a job, by which it is recognised after its config was edited or moved."""

    config: str
    """The config's path or URI."""
    name: str | None
    settings: str
    """A hash of all that decides its results."""
    data: list[str]
    """Two hashes of what it reads: by the lake's address, and by the way there from the store."""

    @classmethod
    def of(cls, config: str, name: str | None, store: str, settings: Mapping[str, Any]) -> Self:
        choices = [[source.get(key) for key in _CHOOSING] for source in settings["source"]]
        uris = [source["uri"] for source in settings["source"]]
        ways = [posixpath.relpath(f"/{uri}", f"/{store}") for uri in uris]
        return cls(config, name, _hash(settings), [_hash([uris, choices]), _hash([ways, choices])])

    def __str__(self) -> str:
        return f"the job {self.name!r} of {self.config}" if self.name else f"the job of {self.config}"


def check_owner(store: Store, job: Owner) -> None:
    """Raise if the store belongs to another job. Nothing is written."""
    _next_owner(store, store.state.get(_FILE), job)


def claim(store: Store, job: Owner, *, take_over: bool = False) -> None:
    """As `check_owner`, and record the job. A store that has no owner yet, as in format 1, goes to it."""

    def claimed(content: bytes | None) -> bytes | None:
        owner = job if take_over else _next_owner(store, content, job)
        after = to_json({"format": FORMAT, **asdict(owner)})
        return None if after == content else after

    store.check_format()
    store.state.update_file(_FILE, claimed)


def _next_owner(store: Store, content: bytes | None, job: Owner) -> Owner:
    if content is None:
        return job
    keys = tuple(asdict(job))
    stored = parse_json(content, f"{store.state.uri}/{_FILE}", keys)
    owner = Owner(*(stored[key] for key in keys))
    if owner.name in (None, job.name):
        if job.config == owner.config:
            return job  # Edited.
        if _still_names(owner.config, store):
            if job.settings == owner.settings:
                return owner  # A copy, which would publish the same runs.
        elif owner.name or {*job.data} & {*owner.data}:
            return job  # Moved.
    raise InputError(
        f"The store {store.uri} belongs to {owner}, and this is {job}. Give each job its own store. "
        "To hand the store over on purpose, run the new config once with `tcdf run --take-over`."
    )


def _still_names(config: str, store: Store) -> bool:
    try:
        return beside(config, Placement.read(config).store) == store.uri
    except TcdfError:
        return False


def _hash(values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]
