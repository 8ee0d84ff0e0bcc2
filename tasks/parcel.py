"""What all batches of a fan-out share, and how it reaches the workers."""

import mmap
import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import cloudpickle
from distributed.diskutils import WorkSpace

from tcdf.errors import TcdfError

# Arrays start on a cache line, as NumPy would allocate them.
_ALIGNMENT = 64


class Parcel:
    """Neither Prefect nor Dask looks inside a plain class."""

    def __init__(self, contents: Any) -> None:
        self.contents = contents


class _MappedParcel(Parcel):
    """It travels as a file's name. The file holds the large arrays and then the pickle, at these spans."""

    def __init__(self, path: Path, spans: list[slice]) -> None:
        self._path, self._spans = path, spans

    @cached_property
    def contents(self) -> Any:
        with self._path.open("rb") as file:
            whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        *arrays, pickled = (whole[span] for span in self._spans)
        return pickle.loads(pickled, buffers=arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        return _MappedParcel, (self._path, self._spans)


@contextmanager
def packed(contents: Any, *, same_machine: bool) -> Iterator[Parcel]:
    """Workers on the `same_machine` share one copy of the arrays. Others each get their own."""
    if not same_machine:
        yield Parcel(contents)
        return
    # Only this user can read the folder. If the run is killed, the next Dask process clears it away.
    folder = WorkSpace(str(Path(tempfile.gettempdir(), "dask-scratch-space"))).new_work_dir(prefix="tcdf-")
    try:
        path = Path(folder.dir_path, "parcel")
        yield _MappedParcel(path, _written(contents, path))
    finally:
        folder.release()


def _written(contents: Any, path: Path) -> list[slice]:
    spans = []
    try:
        with path.open("wb") as file:

            def write(content: bytes | memoryview) -> None:
                start = file.seek(-file.tell() % _ALIGNMENT, 1)
                spans.append(slice(start, start + file.write(content)))

            def in_band(buffer: pickle.PickleBuffer) -> bool:
                if not (is_small := buffer.raw().nbytes < mmap.PAGESIZE):
                    write(buffer.raw())
                return is_small

            write(cloudpickle.dumps(contents, buffer_callback=in_band))
    except OSError as error:
        raise TcdfError(
            f"The workers' share of the panel cannot be written to {path.parent} ({error.strerror}). "
            "Make room there, or set TMPDIR."
        ) from None
    return spans
