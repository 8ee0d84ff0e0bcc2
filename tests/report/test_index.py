import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from shutil import copytree

import pytest
from click.testing import CliRunner
from pydantic import TypeAdapter

from tcdf.cli.main import main
from tcdf.drift.notices import Notice
from tcdf.drift.result import NEWS, News
from tcdf.report import index
from tcdf.report.index import Index
from tcdf.store.folder import Folder
from tcdf.store.run import write_run
from tcdf.store.runs import Store, stamp

START = datetime(2026, 1, 29, tzinfo=UTC)
ODD = '</script><b>"x"'


def written(store, day, count=1):
    as_of = START + timedelta(days=day)
    news = News(as_of, (), (), (), (), (Notice("untested", ODD, ODD),), (), (), {}, 3)
    run_id = f"{stamp(as_of)}-{count:03}-abcdef"
    files = {NEWS: TypeAdapter(News).dump_json(news)}
    return write_run(store.folder(run_id), files, run=run_id, as_of=as_of.isoformat())


def listed(store, page="index.html"):
    return re.findall(r'<td><a href="(?:\.\./)?runs/(.*?)/report', store.root[page].decode())[::-1]


@pytest.mark.parametrize("kind", ["folder", "s3_bucket"])
def test_runs_at_once_and_reruns_leave_each_nights_standing_run(kind, request, tmp_path):
    store = Store(tmp_path if kind == "folder" else request.getfixturevalue(kind))
    Index(store).add(first := written(store, 0))
    runs = [written(store, day, count) for day in range(1, 6) for count in (2, 1)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda run: Index(Store(store.uri)).add(run), runs))
    assert listed(store) == [run.id for run in [first, *runs[::2]]]
    assert listed(store, "nights/2026-01.html") + listed(store, "nights/2026-02.html") == listed(store)
    assert b"<b>" not in store.root["index.html"]


def test_a_night_touches_two_pages_of_bounded_size_and_pruning_takes_its_runs_out(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "LATEST_NIGHTS", 3)
    store = Store(tmp_path)
    runs = [written(store, day) for day in range(6)]
    Index(store).add(runs[-1])
    runs.append(written(store, 6))
    read, get = set(), Folder.__getitem__
    monkeypatch.setattr(Folder, "__getitem__", lambda self, name: read.add(name) or get(self, name))
    Index(store).add(runs[-1])
    assert read == {"index.html", "nights/2026-02.html", NEWS}
    ids = [run.id for run in runs]
    assert (listed(store), listed(store, "nights/2026-01.html")) == (ids[-3:], ids[:3])

    (config := tmp_path / "tcdf.yaml").write_text("{source: {uri: lake}, window: 1d, store: .}")
    CliRunner().invoke(main, ["prune", str(config), "--keep", "1d"], catch_exceptions=False)
    assert listed(store) == listed(store, "nights/2026-02.html") == ids[5:]
    assert "nights/2026-01.html" not in store.root
    assert b"2026-01" not in store.root["index.html"]


@pytest.mark.parametrize("page", [None, b"", b'<script id="listing" type="application/json">{</script>'])
def test_a_format_1_store_with_no_index_or_a_damaged_one_gets_all_of_its_nights(tmp_path, page):
    store = Store(copytree(Path(__file__).parent.parent / "store/version-1", tmp_path / "store"))
    if page is not None:
        store.root["index.html"] = page
    Index(store).add(written(store, 0))
    assert listed(store) == store.ids()
