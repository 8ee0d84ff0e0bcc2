import os
import signal
import time
from contextlib import suppress

import pytest
from distributed import Client
from hypothesis import given
from hypothesis import strategies as st
from prefect import flow

from tcdf.errors import InputError, TcdfError, TransientError
from tcdf.tasks import fanning
from tcdf.tasks.fanning import batches, fan_out
from tcdf.tasks.night import open_night
from tcdf.tasks.stage import stage
from tests.services import dask_worker

ITEMS = [f"item {number}" for number in range(32)]


@pytest.fixture
def fan(prefect_server, dask_address, write_config):
    """Fans `work` out in a stage of a real flow. Gives the night, and who did each item."""

    def fan(work, job=None, *, key="key", gpu=False, **keys):
        config = write_config(dask={"address": dask_address} | keys.pop("dask", {}), **keys)
        staged = stage("work")(lambda night: fan_out(night, work, job, ITEMS, label="Work", key=key, gpu=gpu))

        @flow
        def fanned():
            with open_night(config, "2026-01-01") as night:
                results = staged(night)
            assert sorted(item for files in results for item in files) == sorted(ITEMS)
            return night, {item: doer for files in results for item, doer in files.items()}

        return fanned()

    return fan


@given(st.integers(1, 3000), st.integers(1, 40), st.booleans())
def test_batches_are_even_and_cover_each_item_once(count, slots, gpu):
    cut = batches(range(count), slots, gpu)
    sizes = [len(batch) for batch in cut]
    assert [item for batch in cut for item in batch] == list(range(count))
    assert 0 < min(sizes) >= max(sizes) - 1
    assert len(cut) % slots == 0 or len(cut) == count


def test_each_worker_process_fetches_the_job_once(fan):
    def work(job, batch):
        time.sleep(0.05)
        return dict.fromkeys(batch, f"{os.getpid()} {job.setdefault('copy', os.urandom(8).hex())}".encode())

    night, doers = fan(work, {})
    copies = set(doers.values())
    assert len(copies) == len({copy.split()[0] for copy in copies} - {b"%d" % os.getpid()}) == 2
    assert not list(night.store.checkpoints)


def test_a_rerun_reuses_finished_batches_of_the_same_key_only(fan):
    def work(attempt, batch):
        if attempt == b"first" and ITEMS[-1] in batch:
            time.sleep(0.5)
            raise InputError("Stop here.")
        return dict.fromkeys(batch, attempt)

    with pytest.raises(InputError, match="Stop here"):
        fan(work, b"first")
    assert set(fan(work, b"other", key="other data")[1].values()) == {b"other"}
    night, doers = fan(work, b"second")
    assert night.reused["Work"] == list(doers.values()).count(b"first") > 0
    assert doers[ITEMS[-1]] == b"second"


@pytest.mark.parametrize(("error", "tries"), [(TransientError, 3), (InputError, 1)])
def test_only_passing_faults_are_tried_again(fan, tmp_path, error, tries):
    def work(log, batch):
        if ITEMS[0] in batch:
            with log.open("a") as file:
                file.write("x")
            raise error("No luck.")
        return dict.fromkeys(batch, b"")

    with pytest.raises(error, match="No luck"):
        fan(work, tmp_path / "log")
    assert (tmp_path / "log").read_text() == "x" * tries


def test_a_gpu_that_no_worker_has_fails_before_any_work(fan):
    with pytest.raises(InputError, match="no worker of the Dask cluster has a GPU"):
        fan(None, device="cuda", gpu=True)


def test_gpu_work_goes_only_to_workers_with_the_resource(fan, dask_address, tmp_path):
    def work(job, batch):
        return dict.fromkeys(batch, b"%d" % os.getpid())

    with Client(dask_address, set_as_default=False) as client:
        with dask_worker(dask_address, tmp_path, "--no-nanny", "--resources", "GPU=1") as worker:
            client.wait_for_workers(3, timeout=60)
            assert set(fan(work, gpu=True, device="cuda")[1].values()) == {b"%d" % worker.pid}
            _, doers = fan(work)
            assert len(set(doers.values()) - {b"%d" % worker.pid}) == 2
        assert len(client.nthreads()) == 2


@pytest.mark.parametrize("name", ["code", "prefect"])
def test_mismatched_versions_are_named(fan, dask_address, name):
    def pretend(values):
        from tcdf.versions import versions

        before = dict(versions())
        versions().update(values)
        return before

    with Client(dask_address, set_as_default=False) as client:
        worker = next(iter(client.nthreads()))
        real = client.run(pretend, {name: "0.0.1"}, workers=[worker])[worker]
        try:
            with pytest.raises(TcdfError, match=rf"{worker} has {name} 0\.0\.1 \(here {real[name]}\)"):
                fan(None)
        finally:
            client.run(pretend, real, workers=[worker])


@pytest.mark.parametrize("moment", ["in a batch", "as the job arrives"])
def test_the_run_outlives_a_killed_worker(fan, dask_address, tmp_path, moment):
    def die_once(mark=tmp_path / "killed"):
        from distributed import get_worker

        # The scheduler unpickles this too, as part of the test's flow, and may be the first to.
        with suppress(FileExistsError, ValueError):
            get_worker()
            mark.touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)

    class Deadly:
        def __reduce__(self):
            return die_once, ()

    def work(job, batch):
        die_once()
        return dict.fromkeys(batch, b"")

    _, doers = fan(work, Deadly() if moment == "as the job arrives" else None, retries=[])
    assert (tmp_path / "killed").exists()
    assert len(doers) == len(ITEMS)
    with Client(dask_address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=60)


def test_workers_that_cannot_reach_prefect_still_do_the_work(fan, monkeypatch):
    def work(job, batch):
        from prefect.context import TaskRunContext

        return dict.fromkeys(batch, b"task" if TaskRunContext.get() else b"plain")

    assert set(fan(work)[1].values()) == {b"task"}
    assert not fanning._reach_prefect({"tcp://10.0.0.7:40001": 1})
    monkeypatch.setattr(fanning, "_reach_prefect", lambda workers: False)
    assert set(fan(work)[1].values()) == {b"plain"}


@pytest.fixture
def pause(dask_address):
    """Gives a function that pauses the worker it runs on, as Dask does at the memory limit."""

    def set_status(name, dask_worker=None):
        from distributed import Status, get_worker

        (dask_worker or get_worker()).status = Status[name]

    with Client(dask_address, set_as_default=False) as client:
        yield client, set_status
        client.run(set_status, "running")


def test_a_paused_worker_is_left_out(fan, pause):
    client, set_status = pause
    client.run(set_status, "paused", workers=[next(iter(client.nthreads()))])
    assert len(set(fan(lambda job, batch: dict.fromkeys(batch, b"%d" % os.getpid()))[1].values())) == 1


def test_workers_that_pause_during_a_stage_fail_it(fan, pause):
    def work(set_status, batch):
        from distributed import get_worker

        get_worker().loop.add_callback(set_status, "paused", get_worker())
        time.sleep(0.1)
        return dict.fromkeys(batch, b"")

    with pytest.raises(TcdfError, match="paused at its memory limit"):
        fan(work, pause[1], dask={"wait": "1s"})


def test_a_long_batch_is_waited_for_and_one_that_hangs_is_not(fan, tmp_path):
    def work(seconds, batch):
        deadline = time.monotonic() + seconds * (ITEMS[0] in batch)
        while time.monotonic() < deadline and not (tmp_path / "enough").exists():
            time.sleep(0.05)
        return dict.fromkeys(batch, b"")

    fan(work, 2, dask={"wait": "100ms"})
    with pytest.raises(TcdfError, match="No batch has finished"):
        fan(work, 60, dask={"stall": "500ms"})
    (tmp_path / "enough").touch()


def test_the_others_take_over_from_a_worker_that_pauses_during_a_stage(fan, pause):
    def work(job, batch):
        from distributed import get_worker

        set_status, address = job
        if get_worker().address == address:
            get_worker().loop.add_callback(set_status, "paused", get_worker())
        time.sleep(0.05)
        return dict.fromkeys(batch, b"")

    client, set_status = pause
    _, doers = fan(work, (set_status, next(iter(client.nthreads()))), dask={"wait": "1s"})
    assert len(doers) == len(ITEMS)
