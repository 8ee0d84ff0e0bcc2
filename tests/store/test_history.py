import json
import shutil
from datetime import UTC, datetime
from itertools import count

import duckdb
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tcdf.errors import InputError
from tcdf.store.folder import Folder
from tcdf.store.runs import Store
from tests.store.test_loading import VERSION_1


def publish(store, day, **columns):
    edges = pd.DataFrame(
        {"cause": ["a"], "effect": ["b"], **{key: [value] for key, value in columns.items()}}
    )
    store.publish(
        {"edges.parquet": edges.to_parquet()}, datetime(2026, 1, day, tzinfo=UTC), inputs=str(columns)
    )


def read_both_ways(store):
    tables = (
        pd.read_parquet(store.history.uri),
        duckdb.sql(
            f"select * replace (as_of::varchar as as_of) from '{store.history.uri}/*.parquet' order by run"
        ).df(),
    )
    assert list(tables[0].columns) == list(tables[1].columns)
    return tables


columns = st.dictionaries(st.sampled_from("xyz"), st.sampled_from([1, 2.5, None, "text", True]))


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(1, 5), columns), min_size=2, max_size=5))
def test_columns_may_come_go_and_change_type_in_any_order(tmp_path_factory, nights):
    store = Store(tmp_path_factory.mktemp("store"))
    for day, values in nights:
        publish(store, day, **values)
    for table in read_both_ways(store):
        for (_, row), (_, values) in zip(table.iterrows(), sorted(dict(nights).items()), strict=True):
            given = {name: value for name, value in values.items() if value is not None}
            assert set(row.dropna().index) == {"as_of", "run", "cause", "effect", *given}
            assert all(row[name] in (value, str(value).lower()) for name, value in given.items())


@pytest.mark.parametrize("day", [1, 9])
@pytest.mark.parametrize("crash_after", [0, 1, 2, None])
def test_format_1_gains_the_new_columns_and_stays_readable_meanwhile(tmp_path, monkeypatch, day, crash_after):
    store = Store(shutil.copytree(VERSION_1, tmp_path / "graphs"))
    before = pd.read_parquet(store.history.uri)
    if crash_after is not None:
        update, calls = Folder.update_file, count()

        def dying(*arguments):
            if next(calls) == crash_after:
                raise SystemExit
            update(*arguments)

        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(Folder, "update_file", dying)
            publish(store, day, slope=1.5)
        assert [len(table) for table in read_both_ways(store)] == [len(before)] * 2
    publish(store, day, slope=1.5)
    for table in read_both_ways(store):
        assert table["slope"].dropna().tolist() == [1.5]
    after = pd.read_parquet(store.history.uri).query("cause != 'a'").reset_index(drop=True)
    pd.testing.assert_frame_equal(after[before.columns], before, check_dtype=False)
    assert json.loads(store.root["latest.json"])["format"] == 2


def test_a_damaged_file_is_named(tmp_path):
    store = Store(tmp_path)
    store.history["20260101T000000Z.parquet"] = b""
    with pytest.raises(InputError, match=r"20260101T000000Z\.parquet is damaged"):
        publish(store, 2)
