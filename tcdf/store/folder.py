"""A local folder or a bucket's prefix, as a mapping of file names to bytes."""

import os
import secrets
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, Self

from obstore.exceptions import AlreadyExistsError, PreconditionError
from obstore.store import ObjectStore

from tcdf.buckets import absolute, bucket_errors, is_remote, open_store
from tcdf.errors import TransientError

Change = Callable[[bytes | None], bytes | None]
_MOST_LOST_RACES = 50
# Readers of a whole folder, as pandas and Spark are, pass over a name that starts with a dot.
_STAGED = ".staged-"


class Folder(MutableMapping[str, bytes]):
    """Each write is atomic, and outlasts a power cut. Nothing is created before the first one."""

    def __init__(self, root: str | os.PathLike[str], prefix: str = "") -> None:
        self._root = absolute(root)
        self._prefix = prefix
        self._opened: dict[str, ObjectStore] = {}

    @property
    def uri(self) -> str:
        return f"{self._root}/{self._prefix}".rstrip("/")

    def __repr__(self) -> str:
        return f"Folder({self.uri!r})"

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        # An open bucket holds credentials, which must not travel to a worker.
        return type(self), (self._root, self._prefix)

    def __truediv__(self, name: str) -> Self:
        inner = type(self)(self._root, f"{self._prefix}{name}/")
        inner._opened = self._opened
        return inner

    def _objects(self, *, create: bool = False) -> ObjectStore:
        if not self._opened:
            self._opened[self._root] = open_store(self._root, create=create)
        return self._opened[self._root]

    def __getitem__(self, name: str) -> bytes:
        with suppress(FileNotFoundError), bucket_errors(self.uri):
            return self._objects().get(self._prefix + name).bytes().to_bytes()
        raise KeyError(name)

    def __contains__(self, name: object) -> bool:
        with suppress(FileNotFoundError), bucket_errors(self.uri):
            return bool(self._objects().head(f"{self._prefix}{name}"))
        return False

    def __setitem__(self, name: str, content: bytes) -> None:
        with bucket_errors(self.uri):
            if is_remote(self._root):
                self._objects().put(self._prefix + name, content)
            else:
                self._write_to_disk(PurePosixPath(self._prefix + name), content)

    def _write_to_disk(self, path: PurePosixPath, content: bytes) -> None:
        """obstore does not flush. The content reaches the disk, and only then its name."""
        objects = self._objects(create=True)
        staged = path.with_name(f"{_STAGED}{secrets.token_hex(4)}")
        objects.put(str(staged), content)
        _flush(Path(self._root, staged), os.O_RDWR)
        objects.rename(str(staged), str(path))
        for folder in (*path.parents, PurePosixPath("..")):
            with suppress(OSError):  # Some file systems cannot flush a folder.
                _flush(Path(self._root, folder), os.O_RDONLY)

    def __delitem__(self, name: str) -> None:
        """A file that is already gone is no error, since buckets do not tell."""
        with suppress(FileNotFoundError), bucket_errors(self.uri):
            self._objects().delete(self._prefix + name)

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(name for name in self.listing() if f"/{_STAGED}" not in f"/{name}"))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def clear(self) -> None:
        for name in self.listing():
            del self[name]

    def listing(self) -> dict[str, Any]:
        """Every file at any depth, half-written ones too, with its `size` and `last_modified`."""
        with suppress(FileNotFoundError), bucket_errors(self.uri):
            found = self._objects().list(self._prefix or None).collect()
            return {entry["path"].removeprefix(self._prefix): entry for entry in found}
        return {}

    def subfolders(self) -> list[str]:
        with suppress(FileNotFoundError), bucket_errors(self.uri):
            found = self._objects().list_with_delimiter(self._prefix or None)["common_prefixes"]
            return sorted(path.removeprefix(self._prefix) for path in found)
        return []

    def update_file(self, name: str, change: Change) -> None:
        """Replace a file by `change(its content or None)`, losing no change that another process makes.

        `change` may be called more than once, and returns None to leave the file as it is.
        """
        with bucket_errors(self.uri):
            if is_remote(self._root):
                self._update_if_unchanged(self._prefix + name, change)
            else:
                self._update_under_lock(name, change)

    def _update_under_lock(self, name: str, change: Change) -> None:
        # A file system has no conditional overwrite. The system frees this lock if its holder dies.
        from filelock import FileLock

        self._objects(create=True)
        with FileLock(Path(self._root, ".lock")):
            content = change(self.get(name))
            if content is not None:
                self[name] = content

    def _update_if_unchanged(self, path: str, change: Change) -> None:
        for _ in range(_MOST_LOST_RACES):
            mode: Any = "create"
            before = None
            with suppress(FileNotFoundError):
                found = self._objects().get(path)
                mode = {
                    key: value for key, value in found.meta.items() if key in ("e_tag", "version") and value
                }
                before = found.bytes().to_bytes()
            content = change(before)
            with suppress(AlreadyExistsError, PreconditionError):
                if content is not None:
                    self._objects().put(path, content, mode=mode)
                return
        raise TransientError(f"{self._root}/{path} keeps changing under other writers.")


def _flush(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
