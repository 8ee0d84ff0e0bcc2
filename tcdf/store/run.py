"""One run's files, and the manifest that makes them a run."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from tcdf.errors import InputError
from tcdf.store.folder import Folder
from tcdf.versions import versions

FORMAT = 2
MANIFEST = "manifest.json"


class Run(Mapping[str, bytes]):
    """The files that a manifest lists, each fetched when asked for and checked against its hash."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.manifest = read_json(folder, MANIFEST, keys=("files",))

    @property
    def id(self) -> str:
        return self.manifest.get("run") or self.uri.rpartition("/")[2]

    @property
    def uri(self) -> str:
        return self.folder.uri

    @property
    def as_of(self) -> datetime:
        """The end of the run's window. For a run made outside the flow, when it was written."""
        return datetime.fromisoformat(self.manifest.get("as_of") or self.manifest["created"])

    def report_link(self, report_url: str | None = None) -> str:
        """Where people open the report. `report_url` is the address at which the store is served."""
        return f"{report_url}/runs/{self.id}/report.html" if report_url else f"{self.uri}/report.html"

    def __repr__(self) -> str:
        return f"Run({self.uri!r})"

    def __getitem__(self, name: str) -> bytes:
        expected = self.manifest["files"][name]
        content = self.folder.get(name)
        if content is None or hashlib.sha256(content).hexdigest() != expected:
            fault = "is missing" if content is None else "has changed since it was published"
            raise InputError(f"{self.uri}/{name} {fault}. Restore it, or delete that run's folder.")
        return content

    def __contains__(self, name: object) -> bool:
        return name in self.manifest["files"]

    def __iter__(self) -> Iterator[str]:
        return iter(self.manifest["files"])

    def __len__(self) -> int:
        return len(self.manifest["files"])


def write_run(out: Folder | str | os.PathLike[str], files: Mapping[str, bytes], **facts: Any) -> Run:
    """Write the files, then the manifest, which holds `facts` beside the versions and the files' hashes."""
    folder = out if isinstance(out, Folder) else Folder(out)
    _withdraw(folder)
    # The edges come just before the manifest, for readers that go by `runs/*/edges.parquet` alone.
    for name in sorted(files, key=lambda name: name == "edges.parquet"):
        folder[name] = files[name]
    created = datetime.now(UTC).isoformat(timespec="seconds")
    hashes = {name: hashlib.sha256(files[name]).hexdigest() for name in sorted(files)}
    manifest = {"format": FORMAT, "created": created, **facts, "versions": versions(), "files": hashes}
    folder[MANIFEST] = to_json(manifest)
    return Run(folder)


def _withdraw(folder: Folder) -> None:
    """Take away a run that was written here before, and no other file."""
    if MANIFEST in folder:
        earlier = Run(folder)
        del folder[MANIFEST]
        for name in earlier:
            del folder[name]


def to_json(values: Mapping[str, Any]) -> bytes:
    return json.dumps(values, indent=2, ensure_ascii=False, default=str).encode() + b"\n"


def read_json(folder: Folder, name: str, keys: tuple[str, ...]) -> dict[str, Any]:
    """One of the store's own files. Raises KeyError where there is none."""
    return parse_json(folder[name], f"{folder.uri}/{name}", keys)


def parse_json(content: bytes, uri: str, keys: tuple[str, ...]) -> dict[str, Any]:
    try:
        values = json.loads(content)
        newer = values["format"] > FORMAT
        whole = all(key in values for key in keys)
    except (ValueError, TypeError, KeyError):
        newer = whole = False
    if newer:
        raise InputError(f"{uri} has format {values['format']}, and this tcdf reads {FORMAT}. Upgrade tcdf.")
    if not whole:
        raise InputError(f"{uri} is damaged, or tcdf did not write it. Restore it, or move it away.")
    return values
