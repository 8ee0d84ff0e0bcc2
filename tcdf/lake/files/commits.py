"""Which files of a folder Spark has committed, by the records that it leaves beside them."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any
from urllib.parse import unquote

from tcdf.errors import InputError
from tcdf.lake.files.parts import Part
from tcdf.lake.jobs import ReadJob

STREAM_LOG = "_spark_metadata"
Run = Callable[[Sequence[ReadJob]], list[Any]]
"""Gives jobs' results in order, and may remember them between nights."""
_MARKER = re.compile(r"(.*/)?_(started|committed)_([^/]+)")
_BATCH = re.compile(rf"(.*/)?{STREAM_LOG}/(\d+)(\.compact)?")
_TRANSACTION = re.compile(r"-tid-(\d+)-[^/]*$")


def committed(names: Sequence[str], found: Mapping[str, Part], run: Run) -> list[str]:
    """Those of `names` that Databricks' markers and a stream's log allow, where `found` holds any."""
    names = _by_markers(names, found, run)
    for folder, logged in streamed(found, run).items():
        names = [name for name in names if not name.startswith(folder) or name.rpartition("/")[2] in logged]
    return list(names)


def _by_markers(names: Sequence[str], found: Mapping[str, Part], run: Run) -> list[str]:
    """A file of a transaction that has markers counts only if its commit added it, and none removed it."""
    markers = [match for name in found if (match := _MARKER.fullmatch(name))]
    commits = [match for match in markers if match[2] == "committed"]
    changes = run(
        [ReadJob(partial(_commit, found[match[0]]), [found[match[0]]], ("commit",)) for match in commits]
    )
    added, removed = (
        {
            (match[1] or "") + name
            for match, change in zip(commits, changes, strict=True)
            for name in change[key]
        }
        for key in ("added", "removed")
    )
    marked = {((match[1] or "").rstrip("/"), match[3]) for match in markers}

    def is_visible(name: str) -> bool:
        transaction = _TRANSACTION.search(name)
        return name in added or not transaction or (name.rpartition("/")[0], transaction[1]) not in marked

    return [name for name in names if name not in removed and is_visible(name)]


def _commit(part: Part) -> dict[str, list[str]]:
    try:
        change = json.loads(part.content())
        return {key: list(map(str, change.get(key, []))) for key in ("added", "removed")}
    except (ValueError, AttributeError, TypeError):
        # A marker that is still being written commits nothing.
        return {"added": [], "removed": []}


def streamed(found: Mapping[str, Part], run: Run) -> dict[str, set[str]]:
    """For each folder that a stream writes, the names of the files that it has committed."""
    logs: dict[str, list[tuple[int, bool, Part]]] = {}
    for name, part in found.items():
        if match := _BATCH.fullmatch(name):
            logs.setdefault(match[1] or "", []).append((int(match[2]), bool(match[3]), part))
    logged = {}
    for folder, batches in logs.items():
        # A compacted batch holds all that came before it.
        start = max((number for number, compact, _ in batches if compact), default=0)
        parts = [part for number, _, part in batches if number >= start]
        actions = run([ReadJob(partial(_batch, part), [part], ("batch",)) for part in parts])
        added, deleted = ({name for each in actions for name in each[key]} for key in ("add", "delete"))
        logged[folder] = added - deleted
    return logged


def _batch(part: Part) -> dict[str, list[str]]:
    """Paths are those of the writer's machine, and a file's own name holds a UUID, so that name is enough."""
    actions: dict[str, list[str]] = {"add": [], "delete": []}
    try:
        for entry in map(json.loads, part.content().splitlines()[1:]):
            actions[entry.get("action", "add")].append(unquote(entry["path"].rpartition("/")[2]))
    except (ValueError, KeyError, AttributeError):
        raise InputError(f"{part.uri} is damaged, so the stream's committed files are not known.") from None
    return actions
