import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from tcdf.cli.main import main
from tcdf.config import load_config
from tcdf.errors import InputError
from tcdf.store.ownership import claim
from tcdf.store.runs import Store


def write(path, source="eu", **keys):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"source": source, "window": "14d", "store": "graphs"} | keys))
    return path


def claims(path, **options):
    config = load_config(path)
    try:
        claim(Store(config.store), config.owner, **options)
    except InputError as error:
        assert "belongs to the job" in str(error)
        return False
    return True


@pytest.fixture
def first(tmp_path):
    path = write(tmp_path / "job/eu.yaml")
    assert claims(path)
    return path


@pytest.mark.parametrize("keys", [{"source": "us"}, {"targets": ["a"]}])
def test_a_second_config_is_refused_until_it_takes_over(first, keys):
    second = write(first.with_name("us.yaml"), **keys)
    for command in ("prune", "status"):
        assert f"belongs to the job of {first}" in CliRunner().invoke(main, [command, str(second)]).output
    assert [claims(second), claims(first)] == [False, True]
    assert [claims(second, take_over=True), claims(first), claims(second)] == [True, False, True]


@pytest.mark.parametrize("source", ["us", {"uri": "eu", "where": {"team": "b"}}])
def test_other_data_is_refused_where_the_owners_config_cannot_be_seen(first, source):
    first.unlink()
    assert not claims(write(first.with_name("us.yaml"), source))


def test_an_edited_config_is_the_same_job(first):
    assert claims(write(first, "another lake", window="7d", name="now named"))


def test_a_moved_config_is_the_same_job(first, tmp_path):
    first.unlink()
    assert claims(write(tmp_path / "etc/tcdf.yaml", "../job/eu", store="../job/graphs", window="7d"))


def test_a_folder_that_is_moved_or_copied_whole_is_the_same_job(first, tmp_path):
    assert claims(shutil.copytree(first.parent, tmp_path / "copy") / first.name)
    assert claims(first.parent.rename(tmp_path / "moved") / first.name)


def test_a_copy_runs_until_it_differs_and_never_displaces_the_original(first):
    copy = write(first.with_name("copy.yaml"))
    assert claims(copy)
    assert [claims(write(copy, "us")), claims(write(first, window="7d"))] == [False, True]


def test_names_tell_jobs_apart_that_have_one_path_in_their_containers(first):
    assert claims(write(first, name="eu"))
    assert [claims(write(first, "us", name="us")), claims(write(first, "us"))] == [False, False]


def test_of_two_jobs_that_start_together_one_gets_the_store(store, tmp_path):
    paths = [write(tmp_path / f"{name}.yaml", name, store=store.uri) for name in "ab"]
    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(claims, paths)) == [False, True]
