"""An Iceberg table's live files and rows, from its catalog or its metadata."""

import gzip
import io
import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tcdf.errors import InputError
from tcdf.lake.files.objects import single_file
from tcdf.lake.files.parts import Part
from tcdf.lake.files.tables import library_errors, logged_period, time_column
from tcdf.lake.settings import Source
from tcdf.parquet import read_arrow

METADATA = re.compile(r"\.metadata\.json(\.gz)?$")
_VERSION = re.compile(r"v?(\d+)[^/]*\.metadata\.json(\.gz)?")
# A table made where another was dropped starts again from version 0. So if a folder holds two, they differ
# among its lowest or its highest versions.
_VERSIONS_COMPARED = 10


def catalog_parts(source: Source) -> list[Part]:
    with library_errors("Iceberg", f"{source.uri} in the catalog {source.catalog}"):
        from pyiceberg.catalog import load_catalog
        from pyiceberg.utils.config import Config

        # PyIceberg reads its settings once, when it is imported, and they may have been given since.
        settings: Any = Config().get_catalog_config(str(source.catalog)) or {}
        table = load_catalog(source.catalog, **settings).load_table(source.uri)
        # The catalog may lend credentials, so the table's own access to files is used.
        return _parts(table, source, partial(_open_through, table.io))


def folder_parts(root: str, metadata: Mapping[str, Part], source: Source) -> list[Part]:
    """The highest version. A version hint may lag, so it only settles a tie."""
    versions = sorted((int(match[1]), name) for name in metadata if (match := _VERSION.fullmatch(name)))
    newest = [name for version, name in versions if version == versions[-1][0]]
    if len(newest) > 1 and (hint := metadata.get("version-hint.text")):
        hinted = hint.content().decode(errors="replace").strip()
        newest = [name for name in newest if hinted in (name, METADATA.sub("", name))] or newest
    compared = {name for _, name in versions[:_VERSIONS_COMPARED] + versions[-_VERSIONS_COMPARED:]}
    with library_errors("Iceberg", root):
        tables = {json.loads(_unpacked(metadata[name])).get("table-uuid") for name in compared} - {None}
    if len(newest) != 1 or len(tables) > 1:
        fault = "holds several Iceberg tables" if len(tables) > 1 else "has no one newest Iceberg version"
        raise InputError(
            f"{root} {fault}, and only the catalog knows which is live. Set `catalog`, with the table's name "
            "as `uri`, or give the live metadata file as the source."
        )
    return metadata_parts(f"{root}/metadata/{newest[0]}", source)


def metadata_parts(uri: str, source: Source) -> list[Part]:
    with library_errors("Iceberg", uri):
        from pyiceberg.catalog.noop import NoopCatalog
        from pyiceberg.table import StaticTable
        from pyiceberg.table.metadata import TableMetadataUtil

        metadata = TableMetadataUtil.parse_raw(_unpacked(_located(uri)).decode())
        files: Any = _Input()
        return _parts(StaticTable(("static", uri), metadata, uri, files, NoopCatalog("static")), source, None)


def _unpacked(part: Part) -> bytes:
    content = part.content()
    return gzip.decompress(content) if ".gz" in part.uri.rpartition("/")[2] else content


def _path(location: str) -> str:
    """Iceberg's locations are not percent-encoded. Hadoop writes file:/ with one slash."""
    return re.sub(r"^file:(//)?", "", location)


def _located(location: str) -> Part:
    if not (part := single_file(_path(location))):
        raise InputError(f"The Iceberg table needs {location}, which does not exist.")
    return part


@dataclass(frozen=True)
class _Input:
    """As much of PyIceberg's FileIO as planning uses, so that tables are reached as any lake is."""

    location: str = ""

    def new_input(self, location: str) -> "_Input":
        return _Input(location)

    def open(self, seekable: bool = True) -> io.BytesIO:
        return io.BytesIO(_located(self.location).content())


def _open_through(files: Any, location: str) -> Any:
    return files.new_input(location).open()


def _parts(table: Any, source: Source, opener: Callable[[str], Any] | None) -> list[Part]:
    schema = table.schema()
    time = time_column(schema.as_arrow(), source)
    names = {number: schema.find_column_name(number) for number in schema.field_ids}
    renames = {f"#{number}": name for number, name in sorted(names.items())}
    # Files that were added as they are carry no ids, and the table's name mapping gives their columns.
    renames |= {name: name for name in sorted(names.values())}
    for mapped in table.name_mapping() or ():
        renames |= {name: names[mapped.field_id] for name in mapped.names if mapped.field_id in names}

    def part(file: Any) -> Part:
        if file.file_format.name not in ("PARQUET", "PUFFIN"):
            raise InputError(f"{file.file_path} is {file.file_format.name}, and only Parquet is read.")
        opens = opener and partial(opener, file.file_path)
        return Part(_path(file.file_path), size=file.file_size_in_bytes, opener=opens)

    parts = []
    for task in table.scan().plan_files():
        file = task.file
        deletes = defaultdict(list)
        for each in sorted(task.delete_files, key=lambda each: each.file_path):
            deletes[each.file_format.name].append(part(each))
        partitions = {
            names[field.source_id]: _partition_text(field, schema, file.partition[place])
            for place, field in enumerate(table.specs()[file.spec_id].fields)
            if str(field.transform) == "identity" and field.source_id in names
            if not str(schema.find_type(field.source_id)).startswith("time")
        }
        described = replace(
            part(file),
            version=repr(
                (file.file_size_in_bytes, renames, sorted(each.file_path for each in task.delete_files))
            ),
            partitions=partitions,
            period=logged_period(_bounds(file, schema, time), time, source),
            renames=renames,
            deleted=partial(_deleted_rows, file.file_path, deletes["PARQUET"], deletes["PUFFIN"])
            if task.delete_files
            else None,
        )
        parts.append(described)
    return parts


def _partition_text(field: Any, schema: Any, value: object) -> str | None:
    return (
        None if value is None else field.transform.to_human_string(schema.find_type(field.source_id), value)
    )


def _bounds(file: Any, schema: Any, time: pa.Field | None) -> list[int]:
    if not time:
        return []
    column = schema.find_field(time.name).field_id
    ends = ((bounds or {}).get(column) for bounds in (file.lower_bounds, file.upper_bounds))
    unit = 1000 if time.type.unit == "ns" else 1
    return [int.from_bytes(end, "little", signed=True) // unit for end in ends if end]


def _deleted_rows(location: str, positions: Sequence[Part], vectors: Sequence[Part]) -> np.ndarray:
    """The rows of a data file that position deletes and deletion vectors drop."""
    rows = []
    for part in positions:
        table = read_arrow(part.content(), ["file_path", "pos"])
        rows.append(table["pos"].filter(pc.equal(table["file_path"], location)).to_numpy())
    for part in vectors:
        from pyiceberg.table.deletion_vector import deletion_vectors_from_puffin_file
        from pyiceberg.table.puffin import PuffinFile

        with library_errors("Iceberg", part.uri):
            found = deletion_vectors_from_puffin_file(PuffinFile(part.content()))
        rows += [each.to_vector().to_numpy() for each in found if each.referenced_data_file == location]
    return np.concatenate([np.empty(0, np.int64), *rows])
