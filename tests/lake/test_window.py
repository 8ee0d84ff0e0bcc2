import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tcdf.buckets import open_store
from tcdf.errors import InputError, TransientError
from tcdf.lake.files.parts import Part
from tcdf.lake.memo import Memo
from tcdf.lake.reading import read_panel
from tcdf.lake.settings import Source
from tcdf.lake.window import read_window

WINDOW = timedelta(days=3)


def march(day, hour=0, minute=0):
    return datetime(2026, 3, day, hour, minute, tzinfo=UTC)


@pytest.fixture
def opened(monkeypatch):
    """The files that are opened, seen from outside the reader."""
    seen, real = set(), Part.open
    monkeypatch.setattr(Part, "open", lambda part: seen.add(part.uri.partition("/lake/")[2]) or real(part))
    return seen


@pytest.fixture
def daily(events, write):
    def written(pattern="date=%Y-%m-%d/part.parquet", rows=events, shift="0h"):
        for day, own in rows.groupby((rows["time"] + pd.Timedelta(shift)).dt.normalize()):
            lake = write(day.strftime(pattern), own)
        return Source(uri=str(lake), series="metric", step="1h", aggregate={"cpu": "sum", "net": "rate"})

    return written


def in_memory(rows, source, start, end):
    inside = rows[rows["time"].dt.tz_localize("UTC").between(start, end, inclusive="left")]
    return read_panel(inside, **source.model_dump(exclude_unset=True, exclude={"uri"})).values


@pytest.mark.parametrize(
    ("pattern", "partitions"),
    [
        ("date=%Y-%m-%d/part.parquet", ("date",)),
        ("region=eu/dt=%Y%m%d/part.parquet", ("dt",)),
        ("year=%Y/month=%-m/day=%-d/part.parquet", ("year", "month", "day")),
    ],
)
def test_a_declared_partition_spares_the_other_files(daily, events, opened, pattern, partitions):
    source = daily(pattern).model_copy(update={"time_partition": partitions})
    panel = read_window(source, march(3), timedelta(1)).panel
    assert opened == {march(day).strftime(pattern) for day in (1, 2, 3)}
    np.testing.assert_array_equal(panel.values, in_memory(events, source, march(2), march(3)))


@pytest.mark.parametrize(("name", "message"), [("date", "outside its partition"), ("dt", "no file")])
def test_a_declaration_that_the_lake_contradicts_is_refused(daily, name, message):
    source = daily(shift="60h").model_copy(update={"time_partition": (name,)})
    with pytest.raises(InputError, match=message):
        read_window(source, march(5), WINDOW)


@pytest.mark.parametrize(
    "pattern",
    [
        "date=%Y-%m-01/%d.parquet",
        "week=%G-%V/%d.parquet",
        "v=2025-01-10/%F/p.parquet",
        "m_2026-02-01_%F.parquet",
    ],
)
def test_no_date_in_a_path_makes_a_window_lose_rows(daily, events, pattern):
    source = daily(pattern)
    panel = read_window(source, march(6), WINDOW).panel
    np.testing.assert_array_equal(panel.values, in_memory(events, source, march(3), march(6)))


@pytest.mark.parametrize("shift", ["9h", "-5h", "30h", "20D"])
def test_partitions_by_a_local_day_or_the_day_of_arrival_lose_no_rows(daily, events, shift):
    source = daily(shift=shift)
    panel = read_window(source, march(5), WINDOW).panel
    np.testing.assert_array_equal(panel.values, in_memory(events, source, march(2), march(5)))


def test_only_whole_steps_before_the_as_of_and_the_delay_are_used(daily, events):
    source = daily().model_copy(update={"delay": timedelta(hours=2), "aggregate": "sum"})
    panel = read_window(source, march(5, 6, 30), WINDOW).panel
    assert (panel.times[0], panel.times[-1]) == (march(2, 5), march(5, 3))
    np.testing.assert_array_equal(panel.values, in_memory(events, source, march(2, 5), march(5, 4)))


class Nights:
    def __init__(self, source, opened):
        self.source, self.opened, self.stored = source, opened, None

    def read(self, as_of):
        """The files that a night opens, having checked its panel against a full read."""
        full = read_window(self.source, as_of, WINDOW)
        self.opened.clear()
        memo = Memo(self.stored)
        assert read_window(self.source, as_of, WINDOW, memo).panel.fingerprint() == full.panel.fingerprint()
        self.stored = memo.stored() or self.stored
        return sorted(self.opened)


def test_the_next_night_reads_only_new_and_changed_files(daily, events, opened, write):
    nights = Nights(daily("%j.parquet"), opened)
    assert len(nights.read(march(4))) == 6
    assert nights.read(march(5)) == ["063.parquet"]
    assert nights.read(march(5)) == []
    third = events[events["time"].dt.day == 3]
    write("062.parquet", third[:-100])
    assert nights.read(march(5)) == ["062.parquet"]
    lake = write("late.parquet", third[-100:])
    assert nights.read(march(5)) == ["late.parquet"]
    write("retry.parquet", third[-100:])
    assert nights.read(march(5)) == ["late.parquet", "retry.parquet"]
    (lake / "late.parquet").unlink()
    assert nights.read(march(5)) == []


@pytest.mark.parametrize("hosts", [1, 9])
def test_nights_in_any_order_and_at_any_hour_give_the_full_read(daily, opened, hosts):
    random = np.random.default_rng(0)
    ticks = pd.date_range("2026-03-01", "2026-03-08", freq="10min")
    times = (ticks + pd.to_timedelta(random.integers(-40, 40, len(ticks)), "s")).repeat(hosts)
    values = np.where(random.random(len(times)) < 0.01, -9999, random.normal(size=len(times)))
    uri = daily(rows=pd.DataFrame({"time": times, "x": values})).uri
    nights = Nights(Source(uri=uri, aggregate="mean"), opened)
    nights.read(march(4, 2))
    for as_of in (march(5, 2), march(5, 2, 10), march(6, 7, 13), march(3), march(7)):
        assert len(nights.read(as_of)) <= 5


def test_a_damaged_memo_or_other_settings_mean_a_full_read(daily, opened):
    nights = Nights(daily(), opened)
    nights.read(march(5))
    nights.stored = nights.stored[:900] + bytes(9) + nights.stored[909:]
    assert len(nights.read(march(5))) == 6
    nights.source = nights.source.model_copy(update={"aggregate": "last"})
    assert len(nights.read(march(5))) == 6


def test_a_file_that_is_rewritten_with_its_size_and_time_kept_is_read_again(write, hours, opened):
    lake = write("a.parquet", {"time": hours(0, 96), "x": [1.0] * 96}, compression=None)
    nights, before = Nights(Source(uri=str(lake)), opened), (lake / "a.parquet").stat()
    nights.read(march(5))
    write("a.parquet", {"time": hours(0, 96), "x": [2.0] * 96}, compression=None)
    os.utime(lake / "a.parquet", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert nights.read(march(5)) == ["a.parquet"]


@pytest.mark.parametrize("step", [None, "1h"])
def test_a_night_of_jittered_pods_counters_opens_only_the_new_file(daily, opened, step):
    random, ticks = np.random.default_rng(0), pd.date_range("2026-03-01", "2026-03-07 23:50", freq="10min")
    pods = [
        pd.DataFrame(
            {
                "time": ticks + pd.to_timedelta(offset + random.uniform(-3, 3, len(ticks)), "s"),
                "pod": f"p{offset}",
                "x": random.poisson(9, len(ticks)).cumsum(),
            }
        )
        for offset in (10, 200, 300)
    ]
    nights = Nights(Source(uri=daily(rows=pd.concat(pods)).uri, aggregate="rate", step=step), opened)
    nights.read(march(5))
    assert nights.read(march(6)) == ["date=2026-03-05/part.parquet"]


def test_an_empty_window_says_where_the_data_is(daily):
    with pytest.raises(InputError, match=r"window is empty. The nearest row is at 2026-03-06"):
        read_window(daily(), march(20), WINDOW)


def test_a_lake_in_a_bucket_reads_like_the_local_one(daily, opened, s3_bucket):
    source = daily("host=a%%3Ab c/date=%Y-%m-%d/part.parquet")
    local = read_window(source, march(5), WINDOW).panel
    for path in Path(source.uri).rglob("*.parquet"):
        open_store(s3_bucket).put(f"lake/{path.relative_to(source.uri)}", path)
    for uri in (f"{s3_bucket}/lake", f"{s3_bucket}/lake/*/date=2026-03-0[2-5]"):
        remote = source.model_copy(update={"uri": uri})
        assert read_window(remote, march(5), WINDOW).panel.fingerprint() == local.fingerprint()
    nights = Nights(remote, opened)
    nights.read(march(5))
    assert len(nights.read(march(6))) == 1


def test_a_text_file_and_a_delta_table_in_a_bucket(s3_bucket, hours):
    from deltalake import write_deltalake

    frame = pd.DataFrame({"time": hours(0, 3), "x": [1.0, 2, 3]})
    open_store(s3_bucket).put("saved.csv", frame.to_csv().encode())
    for rows in (frame.assign(x=0.0), frame):
        write_deltalake(f"{s3_bucket}/table", rows, mode="overwrite")
    for name in ("saved.csv", "table"):
        assert read_panel(f"{s3_bucket}/{name}").values.tolist() == [[1, 2, 3]]
    with pytest.raises(InputError, match="does not exist"):
        read_panel(f"{s3_bucket}/nothing")


def test_an_iceberg_table_in_a_bucket_opens_only_the_windows_files(s3_bucket, s3_endpoint, hours):
    from pyiceberg.catalog.sql import SqlCatalog

    properties = {"s3.endpoint": s3_endpoint, "s3.region": "us-east-1"}
    catalog = SqlCatalog("test", uri="sqlite:///:memory:", warehouse=s3_bucket, **properties)
    catalog.create_namespace("ops")
    rows = pa.table({"time": hours(0, 120).as_unit("us"), "x": np.arange(120.0)})
    table = catalog.create_table("ops.metrics", rows.schema)
    for day in range(5):
        table.append(rows.slice(24 * day, 24))
    reading = read_window(Source(uri=table.location()), march(5), WINDOW)
    assert (reading.panel.values.tolist(), len(reading.opened)) == ([list(range(24, 96))], 3)


@pytest.mark.parametrize("prefix", ["metrics", "at=12%3A00"])
@pytest.mark.parametrize("other", ["", "v1.2/", "_logs//x", "notes//a.log"])
def test_folder_markers_and_odd_keys_beside_the_data(s3_bucket, s3_endpoint, write, hours, prefix, other):
    import boto3

    content = (write("a.parquet", {"time": hours(0, 2), "x": [1, 2]}) / "a.parquet").read_bytes()
    client = boto3.client("s3", endpoint_url=s3_endpoint)
    for key, body in {"": b"", other: b"", "v1.2/a b.parquet": content}.items():
        client.put_object(Bucket=s3_bucket.split("/")[2], Key=f"{prefix}/{key}", Body=body)
    assert read_panel(f"{s3_bucket}/{prefix}").values.tolist() == [[1, 2]]


def test_a_tables_data_is_never_listed(flaky_s3, s3_bucket, hours):
    from deltalake import write_deltalake

    write_deltalake(f"{s3_bucket}/table", pd.DataFrame({"time": hours(0, 3), "x": [1.0, 2, 3]}))
    asked = []
    flaky_s3.fault = lambda method, path: asked.append(path)
    assert read_panel(f"{s3_bucket}/table").values.tolist() == [[1, 2, 3]]
    listings = [path for path in asked if "list-type" in path]
    assert listings
    assert all("_delta_log" in path for path in listings)


def test_a_bucket_that_fails_midway_is_a_passing_fault_and_no_corrupt_file(flaky_s3, s3_bucket, write, hours):
    open_store(s3_bucket).put(
        "lake/a.parquet", write("a.parquet", {"time": hours(0, 2), "x": [1, 2]}) / "a.parquet"
    )
    flaky_s3.fault = lambda method, path: 503 if path.endswith("a.parquet") else None
    with pytest.raises(TransientError, match=r"a.parquet does not answer"):
        read_panel(f"{s3_bucket}/lake")
