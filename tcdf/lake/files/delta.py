"""A Delta table's live files and rows, as its log gives them."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import unquote
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tcdf.lake.files.parts import Part
from tcdf.lake.files.tables import library_errors, logged_period, time_column
from tcdf.lake.settings import Source
from tcdf.lake.time.stamps import microseconds


def delta_parts(uri: str, source: Source) -> list[Part]:
    with library_errors("Delta", uri):
        from deltalake import DeltaTable

        table = DeltaTable(uri)
        actions = pa.table(table.get_add_actions()).to_pylist()
        time = time_column(pa.schema(table.schema().to_arrow()), source)
        mode = table.metadata().configuration.get("delta.columnMapping.mode", "none")
        fields = list(_fields(json.loads(table.schema().to_json())))
        has_vectors = "deletionVectors" in (table.protocol().reader_features or ())
        deleted = dict(_deleted_rows(table)) if has_vectors else {}
    renames = {stored: name for name, stored, _ in fields} if mode != "none" else None
    stored_time = time and next(stored for name, stored, _ in fields if name == time.name)
    if renames and mode == "id":
        renames |= {f"#{number}": name for name, _, number in fields}
    parts = []
    for action in actions:
        path = _located(action["path"], uri)
        ends = [(action.get(end) or {}).get(stored_time) for end in ("min", "max")]
        rows = deleted.get(path.rpartition("/")[2])
        partitions = action.get("partition") or {}
        part = Part(
            path,
            repr(
                (action["size_bytes"], action["modification_time"], renames, rows is None or crc32(rows.data))
            ),
            action["size_bytes"],
            {name: _text(value) for name, value in partitions.items()},
            logged_period([microseconds(end) for end in ends if end], time, source),
            renames=renames,
            deleted=None if rows is None else partial(np.asarray, rows),
        )
        parts.append(part)
    return parts


def _text(value: object) -> str | None:
    return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _located(path: str, table: str) -> str:
    path = unquote(path)
    return path.removeprefix("file://") if "://" in path or path.startswith("/") else f"{table}/{path}"


def _fields(struct: dict[str, Any], name: str = "", stored: str = "") -> Iterator[tuple[str, str, int]]:
    """Each column's name, its path in the files and its id."""
    for field in struct["fields"]:
        mapping = field.get("metadata") or {}
        own = name + field["name"], stored + mapping.get("delta.columnMapping.physicalName", field["name"])
        yield *own, mapping.get("delta.columnMapping.id", 0)
        if isinstance(field["type"], dict) and field["type"]["type"] == "struct":
            yield from _fields(field["type"], f"{own[0]}.", f"{own[1]}.")


def _deleted_rows(table: Any) -> Iterator[tuple[str, np.ndarray]]:
    """The positions that deletion vectors drop, under each file's name, which the protocol keeps unique."""
    for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors()):
        for path, kept in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True):
            yield unquote(path).rpartition("/")[2], pc.indices_nonzero(pc.invert(kept.values)).to_numpy()
