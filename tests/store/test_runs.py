import io
import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import count

import duckdb
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from obstore.store import LocalStore

from tcdf.errors import InputError, TcdfError, TransientError
from tcdf.store.folder import Folder
from tcdf.store.run import Run
from tcdf.store.runs import Store


def pointer(store):
    return json.loads(store.root["latest.json"])["run"]


def history(store):
    table = pd.concat(pd.read_parquet(io.BytesIO(content)) for content in store.history.values())
    return list(zip(table["as_of"].dt.day, table["cause"], strict=True))


def test_reading_an_empty_store_creates_nothing(tmp_path):
    store = Store(tmp_path / "graphs")
    store.probe()
    assert store.latest() is None
    assert not list(store.state)
    assert not (tmp_path / "graphs").exists()


def test_a_run_reads_back(store, publish):
    published = publish(store, 5)
    run = Store(store.uri).latest()
    assert run.id == published.id == pointer(store)
    assert run.manifest["as_of"] == "2026-01-05T00:00:00+00:00"
    assert run["deep/mark.txt"] == b"a"
    assert sorted(run) == ["deep/mark.txt", "edges.parquet"]


def test_a_rerun_on_the_same_inputs_changes_nothing(store, publish):
    first = publish(store, 5)
    before = dict(store.root)
    assert publish(store, 5).id == first.id
    assert dict(store.root) == before


def test_a_rerun_on_other_inputs_supersedes_and_keeps_the_first(store, publish):
    first, second = publish(store, 5, "a"), publish(store, 5, "b")
    assert pointer(store) == second.id
    assert [run.id for run in store.runs()] == [second.id]
    assert history(store) == [(5, "b")]
    assert first["deep/mark.txt"] == b"a"


def test_as_of_queries(store, publish):
    for day in (7, 3, 5):
        publish(store, day)
    fifth = datetime(2026, 1, 5, tzinfo=UTC)
    assert store.latest(until=fifth).as_of.day == 5
    assert store.latest(before=fifth).as_of.day == 3
    assert pointer(store).startswith("20260107")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(st.lists(st.tuples(st.integers(1, 4), st.sampled_from("ab")), min_size=1, max_size=8))
def test_any_order_of_publishing_gives_the_last_word_for_each_day(tmp_path_factory, publish, nights):
    store, said = Store(tmp_path_factory.mktemp("store")), {}
    for day, mark in nights:
        said[day] = mark
        publish(store, day, mark)
        newest = Run(store.folder(pointer(store)))
        assert (newest.as_of.day, newest["deep/mark.txt"].decode()) == max(said.items())
    assert history(store) == sorted(said.items())


def test_simultaneous_runs_never_show_a_partial_run_or_move_latest_back(store, publish):
    publish(store, 1)
    seen, finished = [], threading.Event()

    def watch():
        while not finished.wait(0.01):
            seen.append(pointer(store))
            assert len(dict(Run(store.folder(seen[-1])))) == 2

    nights = [(9, "a"), (3, "a"), (9, "b"), (2, "a"), (8, "a"), (3, "b")]
    with ThreadPoolExecutor(8) as pool:
        watcher = pool.submit(watch)
        try:
            runs = list(pool.map(lambda night: publish(Store(store.uri), *night), nights))
        finally:
            finished.set()
        watcher.result()
    assert seen == sorted(seen)
    assert pointer(store) == max(run.id for run in runs)
    assert history(store) == [(run.as_of.day, run["deep/mark.txt"].decode()) for run in store.runs()][::-1]


def test_simultaneous_updates_lose_nothing(store):
    def add(_):
        Folder(store.uri).update_file("count", lambda content: b"%d" % (int(content or 0) + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(12)))
    assert store.root["count"] == b"12"


@pytest.mark.parametrize("writes", range(5))
@pytest.mark.parametrize("next_day", [2, 3])
def test_the_next_publish_mends_a_crash_after_any_write(tmp_path, publish, monkeypatch, writes, next_day):
    store = Store(tmp_path)
    publish(store, 1)
    write, written = LocalStore.put, count()

    def dying(*arguments):
        if next(written) >= writes:
            raise SystemExit
        write(*arguments)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(LocalStore, "put", dying)
        patch.setattr(Folder, "clear", lambda folder: None)
        publish(store, 2)
    assert pointer(store).startswith("20260101")
    assert all(len(dict(run)) == 2 for run in store.runs())
    assert publish(store, next_day).id == pointer(store)
    assert [day for day, _ in history(store)] == [run.as_of.day for run in store.runs()][::-1]


def test_a_failed_publish_takes_its_files_away(s3_bucket, flaky_s3, publish):
    flaky_s3.fault = lambda method, path: 403 if method == "PUT" and "edges" in path else None
    with pytest.raises(TcdfError, match="refused") as raised:
        publish(Store(s3_bucket), 1)
    assert not isinstance(raised.value, TransientError)
    assert not list(Folder(s3_bucket))


def test_a_pointer_whose_answer_is_lost_is_written_once(s3_bucket, flaky_s3, publish):
    faults = iter(["lose answer"])
    flaky_s3.fault = lambda method, path: next(faults, None) if method == "PUT" and "latest" in path else None
    store = Store(s3_bucket)
    assert publish(store, 1).id == pointer(store)
    assert len(store.ids()) == 1


def test_deleting_the_latest_run_by_hand_lets_an_earlier_one_stand(tmp_path, publish):
    store = Store(tmp_path)
    shutil.rmtree(publish(store, 30).uri)
    assert publish(store, 2).id == pointer(store)


def test_history_is_one_dataset(tmp_path, publish):
    store = Store(tmp_path)
    for day in (2, 1):
        publish(store, day)
    assert pd.read_parquet(tmp_path / "history")["lag"].tolist() == [1, 2]
    assert duckdb.sql(
        f"select sum(lag), count(distinct run) from '{tmp_path}/history/*.parquet'"
    ).fetchall() == [(3, 2)]


def test_a_changed_file_is_named(store, publish):
    run = publish(store, 1)
    run.folder["deep/mark.txt"] = b"z"
    with pytest.raises(InputError, match=r"mark\.txt has changed"):
        run["deep/mark.txt"]


@pytest.mark.parametrize(
    ("content", "message"),
    [(b'{"format": 3}', "Upgrade tcdf"), (b'{"run"', "damaged"), (b"[]", "damaged"), (b"", "damaged")],
)
def test_a_newer_or_foreign_store_is_left_alone(tmp_path, publish, content, message):
    (tmp_path / "latest.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        publish(Store(tmp_path), 1)
    assert [path.name for path in tmp_path.iterdir()] == ["latest.json"]


def test_each_file_reaches_the_disk_before_its_name_and_the_manifest_last(tmp_path, publish, monkeypatch):
    flushed, fsync = [], os.fsync

    def note(descriptor):
        named = {path.name for path in tmp_path.rglob("*")}
        flushed.append((os.fstat(descriptor).st_ino, named))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", note)
    publish(Store(tmp_path / "graphs"), 1)
    for path in set(tmp_path.rglob("*")) - {tmp_path / "graphs/.lock"}:
        assert path.is_dir() or any(
            inode == path.stat().st_ino and path.name not in named for inode, named in flushed
        )
        holders = [named for inode, named in flushed if inode == path.parent.stat().st_ino]
        after = "manifest.json" if path.name in ("edges.parquet", "mark.txt") else "nothing"
        assert any(path.name in named and after not in named for named in holders)
