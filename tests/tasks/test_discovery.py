import numpy as np
import pytest
import torch
from prefect import flow

from tcdf.discovery.fanning import Stage
from tcdf.discovery.pipeline import prepare
from tcdf.errors import TcdfError
from tcdf.panel import Panel
from tcdf.planted import System, as_metrics
from tcdf.tasks.discovery import _within_memory, prepare_panel
from tcdf.tasks.night import open_night


class Names(list):
    @classmethod
    def join(cls, parts):
        return cls(name for part in parts for name in part)


def card_that_holds(most, error):
    def work(job, targets, device):
        if len(targets) > most:
            raise error
        return Names(targets)

    return Stage("Train", work, Names)


@pytest.mark.parametrize("error", [torch.OutOfMemoryError("CUDA out of memory"), MemoryError()])
def test_a_batch_is_halved_until_it_fits(error):
    assert _within_memory(card_that_holds(2, error), None, list("abcdefg"), "cpu") == list("abcdefg")


def test_a_target_that_never_fits_is_named():
    with pytest.raises(TcdfError, match="'a' alone does not fit"):
        _within_memory(card_that_holds(0, MemoryError()), None, ["a", "b"], "cpu")


def test_other_errors_are_not_taken_for_lack_of_memory():
    with pytest.raises(RuntimeError, match="device-side"):
        _within_memory(card_that_holds(1, RuntimeError("device-side assert")), None, ["a", "b"], "cpu")


def test_workers_prepare_the_window_as_threads_do(monkeypatch, prefect_server, dask_address, write_config):
    monkeypatch.setattr("tcdf.tasks.discovery._WORTH_SENDING", 0)
    panel = Panel.from_frame(as_metrics(System.random(130, 0).simulate(600, 0), 0))

    @flow
    def prepared():
        with open_night(write_config(dask={"address": dask_address}), "2026-01-01") as night:
            return prepare_panel(night, panel, {}).prepared, prepare(
                panel, night.config.discovery, {}
            ).prepared

    on_workers, on_threads = prepared()
    np.testing.assert_allclose(on_workers.filled, on_threads.filled, atol=1e-4)
