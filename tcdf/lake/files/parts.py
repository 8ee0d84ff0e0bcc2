"""One file of a source, and how to open it."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tcdf.buckets import bucket_errors, is_remote, open_store
from tcdf.errors import InputError, TransientError
from tcdf.lake.files.columns import extract, holder, leaves
from tcdf.lake.files.numbers import without_views

# A label that every part has: its folder, less any dates and partitions.
FOLDER = "their folder"
open_bucket = lru_cache(maxsize=8)(open_store)


def in_bucket(uri: str) -> tuple[Any, str]:
    """A bucket and a key. The key stays out of the bucket's URL, where %3A would be decoded."""
    scheme, _, bucket, key = [*uri.split("/", 3), ""][:4]
    return open_bucket(f"{scheme}//{bucket}"), key


@dataclass(frozen=True)
class Part:
    uri: str
    """Empty for a table in memory."""
    version: str = ""
    """Changes whenever the content does."""
    size: int = 0
    partitions: Mapping[str, str | None] = field(default_factory=dict)
    """The columns that its path or its table's log gives it."""
    period: tuple[int, int] | None = None
    """The time [start, end) that its table's log or a declared partition promises, in microseconds."""
    folder: str = ""
    load: Callable[[], pa.Table] | None = None
    """Reads all of it. None for a Parquet file, which is read piecemeal."""
    renames: Mapping[str, str] | None = None
    """Its table's names for its columns."""
    deleted: Callable[[], np.ndarray] | None = None
    """Gives the positions of the rows that its table has deleted."""
    opener: Callable[[], Any] | None = None
    """Its table's own way to open it."""

    def open(self) -> Any:
        if self.opener:
            return self.opener()
        return pa.PythonFile(_Object(self), "r") if is_remote(self.uri) else pa.OSFile(self.uri)

    def content(self) -> bytes:
        with self.named():
            return self.open().read(self.size)

    def parquet(self, labels: Sequence[str] = (), footer: pq.FileMetaData | None = None) -> pq.ParquetFile:
        return pq.ParquetFile(
            self.open(),
            metadata=footer,
            read_dictionary=labels,
            pre_buffer=is_remote(self.uri),
            buffer_size=1 << 20,
            coerce_int96_timestamp_unit="us",
            page_checksum_verification=True,
        )

    def batches(
        self, columns: Sequence[str], rows: int, groups: range | None = None, labels: Sequence[str] = ()
    ) -> Iterator[pa.Table]:
        """Some columns, at most `rows` at a time. Partitions, structs' fields and maps' keys are columns."""
        whole, file = (self.load(), None) if self.load else (None, self.parquet())
        stored = leaves(file.schema_arrow if file else whole.schema, self.renames)  # type: ignore[union-attr]
        holders = {name: column for name in columns if (column := holder(name, stored))}
        paths = {name: stored[column][0] for name, column in holders.items()}
        if file:
            plain = [name for name in labels if name in paths and not stored[holders[name]][1].num_fields]
            coded = [paths[name][0] for name in plain if len(paths[name]) == 1]
            found = self._live_rows(
                file, list(dict.fromkeys(map(".".join, paths.values()))), rows, groups, coded
            )
        else:
            found = (whole.slice(start, rows) for start in range(0, len(whole), rows))  # type: ignore[union-attr, arg-type]
        constants = {**self.partitions, FOLDER: self.folder}
        for table in found:
            arrays = [
                extract(table, name, holders[name], stored)
                if name in holders
                else _repeated(constants[name], len(table))
                for name in columns
            ]
            yield without_views(pa.table(arrays, list(columns)) if columns else table.select([]))

    def _live_rows(
        self, file: pq.ParquetFile, paths: list[str], rows: int, groups: range | None, coded: list[str]
    ) -> Iterator[pa.Table]:
        footer, deleted = file.metadata, np.sort(self.deleted()) if self.deleted else None
        start = sum(footer.row_group(group).num_rows for group in range(groups.start if groups else 0))
        for batch in (self.parquet(coded, footer) if coded else file).iter_batches(
            rows, groups, paths, False
        ):
            table, start = pa.Table.from_batches([batch]), start + len(batch)
            if deleted is not None:
                kept = np.ones(len(batch), bool)
                first, last = np.searchsorted(deleted, [start - len(batch), start])
                kept[deleted[first:last].astype(np.int64) - start] = False
                table = table.filter(kept)
            yield table

    @contextmanager
    def named(self) -> Iterator[None]:
        """Put the file's name in any error that reading it raises."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.uri}: {error}" if self.uri else str(error)) from None
        except FileNotFoundError:
            raise TransientError(f"{self.uri} is listed, and is not there. Is a write under way?") from None
        except PermissionError:
            raise InputError(f"Access to {self.uri} was refused. Check its rights.") from None
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise InputError(
                f"{self.uri or 'The table'} cannot be read: it is corrupt, cut short or of another format. "
                f"Write it again, or remove it. ({str(error).strip():.200})"
            ) from None


def _repeated(value: str | None, count: int) -> pa.Array:
    codes = pa.nulls(count, pa.int8()) if value is None else np.zeros(count, np.int8)
    return pa.DictionaryArray.from_arrays(codes, pa.array([value or ""]))


class _Object(io.RawIOBase):
    """An object in a bucket as a file, so that Parquet fetches only the ranges that it needs."""

    def __init__(self, part: Part) -> None:
        self._part = part
        self._position = 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._part.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        part, start = self._part, self._position
        self._position = part.size if size < 0 else min(start + size, part.size)
        if self._position <= start:
            return b""
        with bucket_errors(part.uri):
            bucket, key = in_bucket(part.uri)
            return bucket.get_range(key, start=start, end=self._position).to_bytes()
