"""The standing runs' edges as one Parquet dataset: a file for each as-of, all with the same columns.

pandas and DuckDB take a dataset's columns from its first file. They drop those that later files add, and
DuckDB fails on those that later files lack. So when edges gain a column, every file gains it.
"""

import io
from collections.abc import Iterable
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from tcdf.errors import InputError
from tcdf.parquet import read_arrow
from tcdf.store.folder import Folder
from tcdf.store.run import FORMAT, Run


def file_name(run_id: str) -> str:
    return f"{run_id.partition('-')[0]}.parquet"


def record(history: Folder, run: Run) -> None:
    """Add the run's edges, unless a later run of its as-of has added its own."""

    def is_recorded(content: bytes | None) -> bool:
        schema = _schema(history, name, content)
        return schema is not None and schema.metadata[b"run"].decode() >= run.id

    name = file_name(run.id)
    if is_recorded(history.get(name)):
        return
    edges = read_arrow(run["edges.parquet"])
    edges = edges.add_column(0, "run", pa.repeat(run.id, len(edges)))
    as_of = pa.scalar(run.as_of, pa.timestamp("us", "UTC"))
    edges = edges.add_column(0, "as_of", pa.repeat(as_of, len(edges)))
    content = _file(edges.replace_schema_metadata({"run": run.id}), _widen(history, edges.schema))
    history.update_file(name, lambda old: None if is_recorded(old) else content)


def _widen(history: Folder, wanted: pa.Schema) -> pa.Schema:
    """The dataset's columns, once every file has room for the wanted ones.

    Files are rewritten newest first. So the first file never has a column that another lacks, and where the
    first and the last agree, all do. Format 1 made no such promise.
    """

    def schemas(names: Iterable[str]) -> list[pa.Schema]:
        found = (_schema(history, name, history.get(name)) for name in names)
        return [schema for schema in found if schema is not None]

    names = [name for name in history if name.endswith("Z.parquet")]
    ends = schemas(names[:1] + names[-1:])
    joint = _joined([*ends, wanted])
    if all(end.equals(joint) and b"format" in end.metadata for end in ends):
        return joint
    joint = _joined([*schemas(names), wanted])
    for name in reversed(names):
        history.update_file(name, partial(_rewritten, joint))
    return joint


def _rewritten(schema: pa.Schema, content: bytes | None) -> bytes | None:
    if content is None:
        return None  # Pruned meanwhile.
    table = read_arrow(content)
    return _file(table, _joined([schema, table.schema]))


def _joined(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Every column, in a type that holds all of its values. That is text, where no other does."""
    kinds: dict[str, list[pa.Schema]] = {}
    for column in (column for schema in schemas for column in schema):
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        kinds.setdefault(column.name, []).append(pa.schema({column.name: kind}))
    columns = []
    for name, alternatives in kinds.items():
        try:
            columns.append(pa.unify_schemas(alternatives, promote_options="permissive").field(0))
        except pa.ArrowTypeError:
            columns.append(pa.field(name, pa.large_string()))
    return pa.schema(columns)


def _file(table: pa.Table, schema: pa.Schema) -> bytes:
    given = set(table.column_names)
    columns = [
        table[column.name].cast(column.type) if column.name in given else pa.nulls(len(table), column.type)
        for column in schema
    ]
    metadata = {"run": table.schema.metadata[b"run"], "format": str(FORMAT)}
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns, schema=schema.with_metadata(metadata)), buffer)
    return buffer.getvalue()


def _schema(history: Folder, name: str, content: bytes | None) -> pa.Schema | None:
    if content is None:
        return None
    try:
        schema = pq.read_schema(pa.BufferReader(content))
    except (pa.ArrowInvalid, OSError):
        schema = None
    if schema is None or b"run" not in (schema.metadata or {}):
        raise InputError(f"{history.uri}/{name} is damaged. Restore it, or delete it.")
    return schema
