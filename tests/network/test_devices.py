"""No test needs a card. "torch" stands in for one, and a stage that sleeps for one that computes."""

import gc
import time
import weakref

import numpy as np
import pytest
import torch

from tcdf.discovery import fanning
from tcdf.errors import InputError
from tcdf.network import devices, products


@pytest.fixture
def listed_card(monkeypatch):
    """A driver, and a card that torch lists. Whether torch can compute there is up to the test."""
    monkeypatch.setattr(devices.shutil, "which", lambda name: name)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(devices, "card_fault", devices.card_fault.__wrapped__)


@pytest.mark.skipif(torch.cuda.is_available(), reason="This card works.")
def test_a_card_that_torch_lists_and_cannot_use_is_passed_over_or_refused(listed_card):
    assert devices.resolve("auto") == "cpu"
    with pytest.raises(InputError, match="cannot compute there"):
        devices.resolve("cuda")


@pytest.mark.parametrize(
    ("card", "interpreted", "targets", "expected"),
    [
        (0.05, False, 200, "cuda"),
        (0.6, False, 200, "cpu"),
        (0.4, True, 200, "cuda"),
        (0.05, False, 20, "cpu"),
    ],
)
def test_auto_takes_the_card_only_where_it_beats_all_cores(
    listed_card, monkeypatch, card, interpreted, targets, expected
):
    monkeypatch.setattr(devices, "card_fault", lambda device: "")
    monkeypatch.setattr(fanning, "WORTH_A_TRIAL", 0.1)

    def work(job, names, device):
        time.sleep(0.01 * len(names) * (card if device == "cuda" else 1))
        return device

    stage = fanning.Stage("Sleep", work, str, on_card=True, interpreted=interpreted)
    assert set(fanning.Cores("auto", 4)(stage, None, list(map(str, range(targets))))) == {expected}


def test_a_matrix_is_sent_once_and_freed_with_its_array():
    rows, matrix = (np.random.default_rng(0).normal(size=(count, 50)).astype(np.float32) for count in (3, 7))
    sent = weakref.ref(products.resident(matrix, "torch"))
    assert products.resident(matrix, "torch") is sent()
    np.testing.assert_allclose(products.times(rows, sent()), rows @ matrix.T, atol=1e-5)
    del matrix
    gc.collect()
    assert sent() is None
