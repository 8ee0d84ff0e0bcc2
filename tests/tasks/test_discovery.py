import pytest
import torch

from tcdf.discovery.fanning import Stage
from tcdf.errors import TcdfError
from tcdf.tasks.discovery import _within_memory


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
