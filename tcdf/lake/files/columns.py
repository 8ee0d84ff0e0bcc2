"""A file's columns under their table's names, with the fields of structs and the keys of maps among them."""

from collections.abc import Iterable, Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

Path = tuple[str, ...]
Leaves = dict[str, tuple[Path, pa.DataType]]


def leaves(schema: pa.Schema, renames: Mapping[str, str] | None) -> Leaves:
    """Each column's place in the file and its type. A struct gives its fields, as `labels.pod`.

    `renames` holds a table's name for each field, under `#id` or its stored path. The table dropped the rest.
    """
    by_id = any(key.startswith("#") for key in renames or ())

    def walk(fields: Iterable[pa.Field], above: Path) -> Iterator[tuple[str, tuple[Path, pa.DataType]]]:
        for field in fields:
            path, number = (*above, field.name), (field.metadata or {}).get(b"PARQUET:field_id")
            stored = ".".join(path)
            if pa.types.is_struct(field.type):
                yield from walk(field.type, path)
            elif renames is None:
                yield stored, (path, _as_map(field.type))
            elif name := renames.get(f"#{number.decode()}" if number and by_id else stored):
                yield name, (path, _as_map(field.type))

    return dict(walk(schema, ()))


def _as_map(kind: pa.DataType) -> pa.DataType:
    """Polars and Prometheus' remote write hold a map as a list of pairs."""
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        pair = kind.value_type
        if pa.types.is_struct(pair) and [field.name for field in pair] in (
            ["key", "value"],
            ["name", "value"],
        ):
            return pa.map_(pa.string(), pair[1].type)
    return kind


def holder(name: str, columns: Leaves) -> str | None:
    """The stored column that gives a name: itself, or the map of which it is a key."""
    maps = (column for column, (_, kind) in columns.items() if pa.types.is_map(kind))
    return name if name in columns else next((each for each in maps if name.startswith(f"{each}.")), None)


def extract(table: pa.Table, name: str, column: str, columns: Leaves) -> pa.ChunkedArray:
    """The values of `name`, whose holder is `column`."""
    path, kind = columns[column]
    values = table[path[0]]
    values = pc.struct_field(values, list(path[1:])) if path[1:] else values
    if not pa.types.is_map(kind):
        return values
    values = pa.chunked_array([_text_map(chunk) for chunk in values.chunks])
    return values if name == column else pc.map_lookup(values, name[len(column) + 1 :], "first")


def entries(maps: pa.Array) -> tuple[pa.Array, pa.Array, pa.Array]:
    """Where each row's pairs start, and all keys and values."""
    offsets = maps.offsets.cast(pa.int32())
    first, last = offsets[0].as_py(), offsets[-1].as_py()
    keys, values = maps.values[first:last].flatten()
    return pc.subtract(offsets, offsets[0]), keys, values


def _text_map(maps: pa.Array) -> pa.MapArray:
    offsets, keys, values = entries(maps)
    values = values.cast(pa.string()) if "string" in str(values.type) else values
    return pa.MapArray.from_arrays(offsets, keys.cast(pa.string()), values)
