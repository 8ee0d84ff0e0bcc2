"""Leave the process's environment as it was found."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def restoring(*names: str) -> Iterator[None]:
    before = {name: os.environ[name] for name in names if name in os.environ}
    try:
        yield
    finally:
        for name in set(names) - before.keys():
            os.environ.pop(name, None)
        os.environ.update(before)
