import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import tcdf
from tcdf.lake import gathering

OPTIONS = {
    "series": "metric",
    "value": "value",
    "step": "1h",
    "aggregate": {"cpu": "median", "disk": "rate", "*": "sum"},
}


@pytest.fixture
def rows(events):
    """In the order of time, with some events that truly happened twice."""
    return pd.concat([events, events[:500]]).sort_values("time", ignore_index=True)


def assert_reads_as(lake, rows, repeated):
    frame = tcdf.read(lake, **OPTIONS)
    np.testing.assert_array_equal(frame, tcdf.read(rows, **OPTIONS))
    counts = [
        int(note.split()[-2].replace(",", "")) for note in frame.attrs["notes"] if "counted once" in note
    ]
    assert sum(counts) == repeated


@pytest.mark.parametrize(
    "slices",
    [
        [np.s_[:], np.s_[:]],
        [np.s_[:], np.s_[:], np.s_[::-1]],
        [np.s_[:], np.s_[:9000]],
        [np.s_[:], np.s_[::5]],
        [np.s_[:20_000], np.s_[10_000:]],
        [np.s_[:10_003], np.s_[10_000:]],
    ],
)
def test_rows_of_a_retry_count_once(rows, write, slices):
    for number, part in enumerate(slices):
        lake = write(
            f"{number}.parquet",
            rows[part].assign(written=pd.Timestamp("2026-04-01") + pd.Timedelta(number, "h")),
        )
    assert_reads_as(lake, rows, sum(len(rows[part]) for part in slices) - len(rows))


def test_clean_files_that_overlap_are_not_read_again(rows, write, monkeypatch):
    monkeypatch.setattr(gathering, "take_back", lambda *_: pytest.fail("Rows were compared."))
    for shard in range(4):
        lake = write(f"{shard}.parquet", rows[shard::4])
    assert_reads_as(lake, rows, 0)


@pytest.mark.parametrize("names", [("host=a/x", "host=b/x"), ("a", "b")])
def test_equal_values_of_two_hosts_are_no_copies(rows, write, names):
    for name in names:
        lake = write(f"{name}.parquet", rows if "=" in name else rows.assign(host=name))
    both = pd.concat([rows.assign(host="a"), rows.assign(host="b")])
    assert_reads_as(lake, both, 0)


@pytest.mark.parametrize(
    ("folders", "total"),
    [
        (("runtime=a", "runtime=b"), 2),
        (("port=2003", "port=2004"), 2),
        (("web1/2026/03/01", "web2/2026/03/01"), 2),
        (("web1/2026/03/01", "web1/2026/03/02"), 1),
        (("ingest=2026-03-01", "ingest=2026-03-02"), 1),
        (("year=2026/month=3/day=1", "year=2026/month=3/day=2"), 1),
    ],
)
def test_a_retry_may_land_under_another_date_and_in_no_other_place(write, hours, folders, total):
    for folder in folders:
        lake = write(f"{folder}/p.parquet", {"time": hours(0, 9), "up": [1] * 9})
    assert set(tcdf.read(lake, aggregate="sum")["up"]) == {total}


@pytest.mark.parametrize("kind", [None, pa.map_(pa.string(), pa.string())], ids=["struct", "map"])
def test_files_of_many_equal_hosts_are_never_compared(write, hours, monkeypatch, kind):
    monkeypatch.setattr(gathering, "take_back", lambda *_: pytest.fail("Rows were compared."))
    for host in range(12):
        labels = pa.array([{"host": f"h{host}"}] * 9, kind)
        lake = write(f"{host}.parquet", {"time": hours(0, 9), "labels": labels, "up": [1] * 9})
    assert set(tcdf.read(lake, aggregate="sum")["up"]) == {12}


def test_an_event_on_both_sides_of_a_file_boundary_stays(write, hours):
    write("a.parquet", {"time": hours(0, 2), "x": [1, 1]})
    assert list(tcdf.read(write("b.parquet", {"time": hours(1, 3), "x": [1, 1]}), aggregate="sum")["x"]) == [
        1,
        2,
        1,
    ]
