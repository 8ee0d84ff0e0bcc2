"""What a night learnt from each file, kept so that the next night need not open it again."""

import hashlib
import io
import json
from contextlib import suppress
from dataclasses import is_dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from tcdf.lake.cells.pieces import Cells, Key, Rows
from tcdf.lake.rows.members import LabelSample
from tcdf.lake.rows.reduction import Reduced
from tcdf.lake.rows.sampling import Sample
from tcdf.lake.rows.sketch import Sketch
from tcdf.lake.rows.survey import Chunk, Survey
from tcdf.versions import versions

MEMO_FILE = "cache/reading.arrow"
_MOST_BYTES = 384 << 20
_DIGEST = 32
_KINDS: dict[str, Any] = {
    kind.__name__: kind for kind in (Cells, Chunk, LabelSample, Reduced, Rows, Sample, Survey, Sketch)
}
_SCHEMA = pa.schema(
    {"key": pa.string(), "since": pa.int64(), "size": pa.int64(), "packed": pa.large_binary()}
)


class Memo:
    """Results by a hash of all that they depend on. Only what this night used is carried forward."""

    def __init__(self, stored: bytes | None = None) -> None:
        self._earlier: dict[str, dict[str, Any]] = {}
        self._kept: dict[str, dict[str, Any]] = {}
        self._size = 0
        # Anything can be read from the lake again, so a damaged memo is an empty one.
        with suppress(ValueError, OSError):
            if stored and hashlib.sha256(memoryview(stored)[_DIGEST:]).digest() == stored[:_DIGEST]:
                table = pa.ipc.open_stream(memoryview(stored)[_DIGEST:]).read_all()
                self._earlier = {entry["key"]: entry for entry in table.to_pylist()}

    @staticmethod
    def key(*facts: object) -> str:
        return hashlib.sha256(repr((versions()["code"], facts)).encode()).hexdigest()[:32]

    def has(self, key: str, since: int) -> bool:
        """Whether a result is held that covers the rows from `since` on."""
        entry = self._kept.get(key) or self._earlier.get(key)
        return entry is not None and entry["since"] <= since

    def get(self, key: str) -> Any:
        entry = self._kept.get(key) or self._earlier[key]
        self._keep(entry)
        return _unpack(pa.decompress(entry["packed"], entry["size"], "lz4", asbytes=True))

    def put(self, key: str, since: int, result: Any) -> None:
        if self._size < _MOST_BYTES:
            content = _pack(result)
            packed = pa.compress(content, "lz4", asbytes=True)
            self._keep({"key": key, "since": since, "size": len(content), "packed": packed})

    def _keep(self, entry: dict[str, Any]) -> None:
        self._size += len(entry["packed"]) * (entry["key"] not in self._kept)
        self._kept[entry["key"]] = entry

    def stored(self) -> bytes | None:
        """The memo for the next night, or None where the stored one still holds the same."""
        if self._kept == self._earlier:
            return None
        sink = io.BytesIO()
        sink.write(bytes(_DIGEST))
        with pa.ipc.new_stream(sink, _SCHEMA) as writer:
            for entry in self._kept.values():
                writer.write(pa.RecordBatch.from_pylist([entry], _SCHEMA))
        with sink.getbuffer() as content:
            content[:_DIGEST] = hashlib.sha256(content[_DIGEST:]).digest()
        return sink.getvalue()


def _pack(result: Any) -> bytes:
    """JSON on one line, and then its arrays' bytes."""
    arrays: list[np.ndarray] = []

    def described(value: Any) -> Any:
        if is_dataclass(value):
            return {"\0": type(value).__name__, **vars(value)}
        arrays.append(np.ascontiguousarray(value))
        return {"\0": value.dtype.str, "shape": value.shape}

    return b"".join([json.dumps(result, default=described).encode(), b"\n", *(each.data for each in arrays)])


def _unpack(content: bytes) -> Any:
    position = content.index(b"\n") + 1

    def rebuilt(fields: dict[str, Any]) -> Any:
        nonlocal position
        kind = fields.pop("\0", None)
        if kind is None:
            return fields
        if kind in _KINDS:
            keys = {"keys": list(map(Key._make, fields["keys"]))} if "keys" in fields else {}
            return _KINDS[kind](**fields | keys)
        array = np.frombuffer(content, kind, int(np.prod(fields["shape"])), position)
        position += array.nbytes
        return array.reshape(fields["shape"]).copy()

    return json.loads(content[:position], object_hook=rebuilt)
