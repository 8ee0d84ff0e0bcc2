"""The files under a path or glob that hold data, and those that do not."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

from tcdf.buckets import absolute
from tcdf.errors import InputError, TcdfError
from tcdf.lake.files.commits import STREAM_LOG, Run, committed, streamed
from tcdf.lake.files.delta import delta_parts
from tcdf.lake.files.iceberg import METADATA, catalog_parts, folder_parts, metadata_parts
from tcdf.lake.files.objects import files_under, single_file
from tcdf.lake.files.parts import Part, open_bucket
from tcdf.lake.files.periods import undated_folder, with_declared_period
from tcdf.lake.files.text import read_text
from tcdf.lake.settings import Source

_PARQUET = re.compile(r"(^|/)[^./]*$|\.(parquet|parq|pq|c000)$", re.IGNORECASE)
_TEXT = re.compile(r"\.(csv|tsv|tab|txt|dat)(\.(gz|bz2|zst))?$", re.IGNORECASE)
_TABLE_LOG = re.compile(r"(^|/)(_delta_log/|\.hoodie/|metadata/[^/]*\.metadata\.json(\.gz)?$)")
# Writers keep unfinished output and their own records under such names. `_day=1` is a partition.
# Redshift's UNLOAD adds `manifest` to the prefix of its files.
_HIDDEN = re.compile(r"(^|/)(\.|_[^=/]*(/|$))|(_\$folder\$|manifest|\.(tmp|inprogress|_COPYING_))$")


def list_parts(source: Source, run: Run) -> tuple[list[Part], list[str]]:
    """A source's data files, and notes on those that were passed over."""
    open_bucket.cache_clear()
    parts, notes = (catalog_parts(source), []) if source.catalog else _at(absolute(source.uri), source, run)
    if unknown := [name for name in source.time_partition if all(name not in p.partitions for p in parts)]:
        raise InputError(
            f"`time_partition` names {unknown[0]!r}, and no file of {source.uri} has that partition."
        )
    return [with_declared_period(part, source) for part in parts], notes


def _at(uri: str, source: Source, run: Run) -> tuple[list[Part], list[str]]:
    if METADATA.search(uri):
        return metadata_parts(uri, source), []
    root, pattern = _split_glob(uri)
    if not pattern and (table := _table(root, source)) is not None:
        return table, []
    found = files_under(root, partial(_worth_entering, pattern=pattern))
    if not found and not pattern and (file := single_file(uri)):
        _refuse_loose_files([], _parents(root, is_file=True))
        return [_described(file, "", source)], []
    if not found:
        raise InputError(f"There is no data at {uri}: the path does not exist, or holds no files.")
    names = [name for name in sorted(found) if _is_wanted(name, pattern)]
    logged = {name[: log.end(1)] for name in found if (log := _TABLE_LOG.search(name))}
    inner = [f"{root}/{folder}" for folder in logged if any(name.startswith(folder) for name in names)]
    _refuse_loose_files(inner, _parents(root))
    names = [name for name in names if found[name].size or "." in name.rpartition("/")[2]]
    data = [name for name in names if _PARQUET.search(name) and not name.endswith(("README", "LICENSE"))]
    data = data or [name for name in names if _TEXT.search(name) and "readme" not in name.lower()]
    if not data:
        raise InputError(f"There is no Parquet, CSV or TSV file at {uri}.")
    if odd := next((name for name in data if "//" in f"/{name}"), None):
        raise InputError(
            f"{root}/{odd} has // in its key, and cannot be read. Rename it, or pass it by with a glob."
        )
    live = committed(data, found, run)
    for parent in _parents(root):
        for streams in streamed(_log(parent, STREAM_LOG), run).values():
            live = [name for name in live if name.rpartition("/")[2] in streams]
    passed_over = {
        "Files of another kind": {*names} - {*data},
        "Uncommitted or replaced files": {*data} - {*live},
    }
    notes = [
        f"{kind} were not read: {min(own)} ({len(own):,} in all)." for kind, own in passed_over.items() if own
    ]
    return [_described(found[name], name, source) for name in live], notes


def _split_glob(uri: str) -> tuple[str, list[str]]:
    steps = uri.split("/")
    for depth, step in enumerate(steps):
        if re.search(r"[*?\[]", step) and not Path("/".join(steps[: depth + 1])).exists():
            return "/".join(steps[:depth]), steps[depth:]
    return uri, []


def _fits(name: str, pattern: Sequence[str]) -> bool:
    """A pattern that fits a folder takes all that is in it."""
    if not pattern or not name:
        return not pattern
    step, _, rest = name.partition("/")
    if pattern[0] == "**":
        return _fits(name, pattern[1:]) or _fits(rest, pattern)
    return fnmatchcase(step, pattern[0]) and _fits(rest, pattern[1:])


def _worth_entering(folder: str, pattern: Sequence[str]) -> bool:
    is_log = folder.rpartition("/")[2] in ("_delta_log", ".hoodie", "metadata", STREAM_LOG)
    steps = pattern[: folder.count("/") + 1]
    return is_log or _is_wanted(folder, () if "**" in steps else steps)


def _is_wanted(name: str, pattern: Sequence[str]) -> bool:
    return not _HIDDEN.search(name) and _fits(name, pattern)


def _table(root: str, source: Source) -> list[Part] | None:
    """A table's log names its files, so its data is never listed."""
    if files_under(f"{root}/_delta_log"):
        return delta_parts(root, source)
    metadata = files_under(f"{root}/metadata", lambda _: False)
    return folder_parts(root, metadata, source) if any(map(METADATA.search, metadata)) else None


def _refuse_loose_files(inner: Sequence[str], parents: Iterator[str]) -> None:
    """A table's folder also holds the rows that it has deleted or replaced."""
    logs = ("_delta_log", "metadata")
    outer = (
        each for each in parents if any(_TABLE_LOG.search(name) for log in logs for name in _log(each, log))
    )
    if table := next(chain(inner, outer), ""):
        raise InputError(
            f"{table.rstrip('/')} is a Delta, Iceberg or Hudi table, whose loose files hold deleted rows. "
            "Give a Delta or Iceberg table's own folder as the source, and pick rows with `where`."
        )


def _parents(root: str, is_file: bool = False) -> Iterator[str]:
    """The folders that could be the table of which `root` is a file or a partition."""
    parent, _, name = root.rpartition("/")
    if parent.strip("/") and not parent.endswith(":/") and (is_file or "=" in name or name == "data"):
        yield parent
        yield from _parents(parent)


def _log(folder: str, log: str) -> dict[str, Part]:
    # Rights may end at the source's own prefix.
    with suppress(TcdfError):
        return {f"{log}/{name}": part for name, part in files_under(f"{folder}/{log}").items()}
    return {}


def _described(part: Part, name: str, source: Source) -> Part:
    pairs = (step.partition("=") for step in part.uri.split("/")[:-1] if "=" in step)
    partitions = {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, _, value in pairs
    }
    load = partial(read_text, part, source) if _TEXT.search(part.uri) else None
    return replace(part, partitions=partitions, load=load, folder=undated_folder(name))
