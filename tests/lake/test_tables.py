"""Tables and commit protocols, by their own specifications."""

import gzip
import json
import struct
import uuid
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyroaring import BitMap

import tcdf
from tcdf import InputError
from tcdf.config import load_config
from tcdf.lake.reading import read_panel


def values(source, **options):
    return tcdf.read(source, aggregate="sum", **options)["x"].dropna().tolist()


def vector(rows):
    """As Delta and Iceberg store it: size, magic number, 64-bit roaring bitmap, checksum."""
    bitmap = struct.pack("<IQI", 1681511377, 1, 0) + BitMap(rows).serialize()
    return struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))


@pytest.mark.parametrize("mode", ["none", "name"])
def test_a_delta_table_with_a_deletion_vector(tmp_path, hours, mode):
    from deltalake import DeltaTable, WriterProperties, write_deltalake

    rows = pa.table(
        {"time": hours(0, 9), "shard": [7] * 9, "labels": [{"host": "a"}] * 9, "x": np.arange(9.0)}
    )
    options = {"delta.enableDeletionVectors": "true", "delta.columnMapping.mode": mode}
    groups = WriterProperties(max_row_group_size=2)
    write_deltalake(tmp_path, rows, partition_by="shard", configuration=options, writer_properties=groups)
    log = (tmp_path / f"_delta_log/{0:020}.json").read_text().splitlines()
    [add] = [action["add"] for action in map(json.loads, log) if "add" in action]
    path, content = tmp_path / f"deletion_vector_{uuid.UUID(int=1)}.bin", vector([1, 4, 5])
    path.write_bytes(b"\1" + content)
    stored = {
        "storageType": "p",
        "pathOrInlineDv": path.as_uri(),
        "offset": 1,
        "sizeInBytes": len(content) - 8,
    }
    actions = [
        {"remove": {"path": add["path"], "dataChange": True, "deletionTimestamp": 1}},
        {"add": add | {"deletionVector": stored | {"cardinality": 3}}},
    ]
    (tmp_path / f"_delta_log/{1:020}.json").write_text("\n".join(map(json.dumps, actions)))
    assert (
        sorted(pa.table(DeltaTable(tmp_path).scan())["x"].to_pylist())
        == values(tmp_path)
        == [0, 2, 3, 6, 7, 8]
    )
    assert list(tcdf.read(tmp_path)) == ["x"]
    assert list(tcdf.read(tmp_path, series=["shard", "host"], start="2026-03-01T03:00").sum().items()) == [
        ("7/a", 24)
    ]


@pytest.fixture
def catalog(tmp_path, monkeypatch):
    from pyiceberg.catalog.sql import SqlCatalog

    settings = {"uri": f"sqlite:///{tmp_path}/catalog.db", "warehouse": f"file://{tmp_path}"}
    for name, value in settings.items():
        monkeypatch.setenv(f"PYICEBERG_CATALOG__PROD__{name.upper()}", value)
    catalog = SqlCatalog("prod", **settings)
    catalog.create_namespace("ops")
    return catalog


@pytest.fixture
def create(catalog, hours):
    def created(*numbers):
        batches = [
            pa.table(
                {"time": hours(2 * place, 2 * place + 2).as_unit("us"), "shard": [7, 7], "x": [x, x + 0.5]}
            )
            for place, x in enumerate(numbers)
        ]
        table = catalog.create_table("ops.metrics", batches[0].schema)
        with table.update_spec() as spec:
            spec.add_identity("shard")
        for batch in batches:
            table.append(batch)
        return table, Path(table.location().removeprefix("file://"))

    return created


def test_after_a_drop_and_a_create_only_the_catalog_knows_the_table(catalog, create, write_config):
    create(1, 2, 3)
    catalog.drop_table("ops.metrics")
    table, folder = create(100)
    with pytest.raises(InputError, match=r"several Iceberg tables.*`catalog`"):
        tcdf.read(folder)
    [source] = load_config(write_config(source={"uri": "ops.metrics", "catalog": "prod"})).source
    assert (
        values(source)
        == values("ops.metrics", catalog="prod")
        == values(table.metadata_location)
        == [100, 100.5]
    )
    assert read_panel(source).names == ("x",)
    with pytest.raises(InputError, match=r"ops\.other in the catalog prod"):
        tcdf.read("ops.other", catalog="prod")


@pytest.mark.parametrize("name", ["v{}.metadata.json", "v{}.gz.metadata.json", "v{}.metadata.json.gz"])
def test_a_stale_version_hint_loses_nothing(create, name):
    _, folder = create(1, 2)
    for version, path in enumerate(sorted(folder.glob("metadata/*.json")), 8):
        content = path.read_bytes()
        path.with_name(name.format(version)).write_bytes(gzip.compress(content) if "gz" in name else content)
        path.unlink()
    (folder / "metadata/version-hint.text").write_text("10\n")
    assert values(folder) == [1, 1.5, 2, 2.5]


def test_a_column_that_was_dropped_and_added_again_has_no_old_values(create):
    from pyiceberg.types import DoubleType

    table, folder = create(1)
    table.update_schema().rename_column("x", "y").commit()
    table.update_schema().add_column("x", DoubleType()).commit()
    assert tcdf.read(folder).to_dict("list") == {"y": [1, 1.5]}


@pytest.mark.parametrize("kind", ["PARQUET", "PUFFIN"])
def test_an_iceberg_files_deleted_rows(create, monkeypatch, kind):
    """PyIceberg writes no delete files, so one is added to what it plans."""
    from pyiceberg.manifest import DataFile, FileFormat
    from pyiceberg.table import DataScan

    table, folder = create(1, 2)
    tasks, path = list(table.scan().plan_files()), folder / "deletes"
    location = tasks[0].file.file_path
    if kind == "PARQUET":
        pq.write_table(pa.table({"file_path": [location, "other"], "pos": [1, 0]}), path)
    else:
        blob = {
            "type": "deletion-vector-v1",
            "fields": [],
            "snapshot-id": 1,
            "sequence-number": 1,
            "offset": 4,
        }
        blob |= {
            "length": len(vector([1])),
            "properties": {"referenced-data-file": location, "cardinality": "1"},
        }
        footer = json.dumps({"blobs": [blob]}).encode()
        path.write_bytes(
            b"PFA1" + vector([1]) + b"PFA1" + footer + struct.pack("<II", len(footer), 0) + b"PFA1"
        )
    deletes = DataFile.from_args(
        file_path=str(path), file_format=FileFormat[kind], file_size_in_bytes=path.stat().st_size
    )
    tasks[0].delete_files = {deletes}
    monkeypatch.setattr(DataScan, "plan_files", lambda _: tasks)
    assert values(folder) == sorted(table.scan().to_arrow()["x"].to_pylist()) == [1, 1.5, 2]


def test_databricks_markers_say_which_files_count(write, hours):
    def part(transaction, x, task=0):
        name = f"part-{task:05}-tid-{transaction}-c0ffee-1-c000.snappy.parquet"
        write(f"d=1/{name}", {"time": hours(x, x + 1), "x": [x]})
        return name

    replaced, live, _attempt, _running, _half_committed = (
        part(1, 1),
        part(2, 2),
        part(2, 3, 1),
        part(3, 4),
        part(4, 5),
    )
    folder = write(f"d=1/{part(5, 6)}", {"time": hours(6, 7), "x": [6]}) / "d=1"
    for transaction in (2, 3, 4):
        (folder / f"_started_{transaction}").touch()
    (folder / "_committed_1").write_text(json.dumps({"added": [replaced], "removed": []}))
    (folder / "_committed_2").write_text(json.dumps({"added": [live], "removed": [replaced]}))
    (folder / "_committed_4").write_text('{"added": ["part-')
    assert values(folder.parent, step="1h") == values(folder, step="1h") == [2, 6]


def test_a_streams_log_says_which_files_count(write, hours):
    for x in range(5):
        lake = write(f"d=1/part {x}.parquet", {"time": hours(x, x + 1), "x": [x]})
    (lake / "_spark_metadata").mkdir()
    for batch, parts in {"8": [0], "9.compact": [1, 2], "10": [4], ".11.tmp": [3]}.items():
        lines = [json.dumps({"path": f"s3a://old/d=1/part%20{x}.parquet", "action": "add"}) for x in parts]
        (lake / "_spark_metadata" / batch).write_text("\n".join(["v1", *lines]))
    for source in (lake, lake / "d=1", f"{lake}/*/*.parquet"):
        assert values(source, step="1h") == [1, 2, 4]


def test_redshifts_manifest_is_no_data(write, hours):
    lake = write("metrics_0000_part_00.parquet", {"time": hours(0, 2), "x": [1, 2]})
    (lake / "metrics_manifest").write_text('{"entries": []}')
    assert values(lake) == [1, 2]
