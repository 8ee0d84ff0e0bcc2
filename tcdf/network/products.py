"""Products with one large matrix, which stays on its device from call to call."""

import threading
import weakref
from typing import Any

import numpy as np

from tcdf.network.weights import Floats

_sent: dict[tuple[int, str], Any] = {}
_sending = threading.Lock()


def resident(array: Floats, device: str) -> Any:
    """The array itself on the CPU. Elsewhere a tensor, which is sent once and lives as long as the array."""
    if device == "cpu":
        return array
    import torch

    with _sending:
        if (key := (id(array), device)) not in _sent:
            _sent[key] = torch.tensor(array, device="cpu" if device == "torch" else device)
            weakref.finalize(array, _sent.pop, key)
        return _sent[key]


def times(rows: Floats, matrix: Any) -> Floats:
    """`rows @ matrix.T`, computed where the matrix is."""
    if isinstance(matrix, np.ndarray):
        return rows @ matrix.T
    return (matrix.new_tensor(rows) @ matrix.T).cpu().numpy()
