"""Which device and engine run a batch, and how large a batch may be."""

import functools
import logging
import os
import shutil
from collections.abc import Callable
from typing import Any, Protocol

from numpy.typing import NDArray

from tcdf.errors import InputError
from tcdf.network.weights import Floats, Weights, Wiring

# What one batch may take of the host's memory. On a GPU it may take half of what is free.
HOST_BUDGET = 256 * 2**20


class Trainable(Protocol):
    """A batch's inputs, laid out on one device."""

    def send(self, array: NDArray[Any]) -> Any:
        """A copy on the device."""

    def fetch(self, array: Any) -> NDArray[Any]: ...

    def objective(self, weights: Any, gradient: Any, *rows: Floats) -> Callable[[Any], Any]:
        """Bind parameters to (networks, rows) targets, fitted rows' weights and held-out rows' weights.

        The result takes a mask of active networks, adds their gradients to `gradient`, and returns
        (2, networks) fitted and held-out losses.
        """


class Engine(Trainable, Protocol):
    def predict(self, weights: Weights) -> Floats:
        """(networks, rows)"""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def resolve(device: str) -> str:
    """Turn "auto" into "cpu" or "cuda", and refuse a GPU that cannot compute."""
    if device in ("cpu", "torch"):
        return device
    if device != "auto":
        if fault := card_fault(device):
            raise InputError(f"device is {device!r}, but {fault}. Use 'cpu' or 'auto'.")
        return device
    return "cuda" if has_driver() and not card_fault("cuda") else "cpu"


def has_driver() -> bool:
    """Importing torch takes longer than most discoveries, so "auto" first looks for this."""
    return bool(shutil.which("nvidia-smi"))


@functools.cache
def card_fault(device: str) -> str:
    """Why torch cannot train on this card, or nothing. It lists cards that its build has no kernels for."""
    import torch

    count = torch.cuda.device_count()
    if int(device.partition(":")[2] or 0) >= count:
        return f"torch sees {count} GPUs here"
    try:
        ones = torch.ones(8, 8, device=device, requires_grad=True)
        (slope,) = torch.autograd.grad((ones @ ones).sum(), ones)
        fault = "" if slope.eq(16).all() else "a trial product came out wrong"
    except (RuntimeError, AssertionError) as error:  # A build without CUDA asserts.
        fault = f"torch cannot compute there ({str(error).splitlines()[0]})"
    if fault:
        logging.getLogger("tcdf").warning("The GPU %s is not used: %s.", device, fault)
    return fault


def engine(device: str, wiring: Wiring, weights: Weights) -> Engine:
    if device == "cpu":
        from tcdf.network.cpu import CpuEngine

        return CpuEngine(wiring, weights)
    from tcdf.network.model import TorchEngine

    return TorchEngine(wiring, weights, device)


def networks_per_batch(device: str, rows: int, channels: int, filters: int, layers: int, taps: int) -> int:
    """How many networks of this size fit the memory budget."""
    budget = HOST_BUDGET
    if device.startswith("cuda"):
        import torch

        budget = torch.cuda.mem_get_info(device)[0] // 2
    # The kernel keeps no activations. Autograd keeps about six tensors a layer.
    signals = 12 if device == "cpu" else channels * (taps + 6 * filters * layers)
    return max(1, budget // (4 * rows * signals))
