"""The store: every published run, in the order of their as-ofs."""

import os
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tcdf.buckets import is_remote
from tcdf.errors import TcdfError
from tcdf.store.folder import Folder
from tcdf.store.history import record
from tcdf.store.run import FORMAT, MANIFEST, Run, parse_json, to_json, write_run

LATEST = "latest.json"
# An id is the as-of, a count of reruns, and a random part that keeps simultaneous runs apart.
# So ids sort in the order of history, whatever the writers' clocks say.
RUN_ID = re.compile(r"(\d{8}T\d{6}Z)-(\d{3,})-[0-9a-f]{6}")


def stamp(as_of: datetime) -> str:
    return as_of.astimezone(UTC).strftime("%Y%m%dT%H%M%SZ")


class Store:
    """A run exists once its manifest does, and never changes. Of one as-of's runs, the last stands."""

    def __init__(self, uri: str | os.PathLike[str]) -> None:
        self.root = Folder(uri)
        self.state = self.root / "state"
        """What outlives a run, such as accepted changes and undelivered messages."""
        self.checkpoints = self.root / "checkpoints"
        """Finished parts of runs that are not published yet."""
        self.history = self.root / "history"
        """The standing runs' edges, as one Parquet dataset."""

    @property
    def uri(self) -> str:
        return self.root.uri

    def __repr__(self) -> str:
        return f"Store({self.uri!r})"

    def folder(self, run_id: str) -> Folder:
        return self.root / "runs" / run_id

    def ids(self) -> list[str]:
        """Oldest first, with superseded and unfinished runs among them."""
        return [name for name in (self.root / "runs").subfolders() if RUN_ID.fullmatch(name)]

    def runs(self, *, until: datetime | None = None, before: datetime | None = None) -> Iterator[Run]:
        """The standing run of each as-of, newest first. `until` includes its end and `before` does not."""
        seen = None
        for run_id in reversed(self.ids()):
            as_of = run_id.partition("-")[0]
            if as_of == seen or (until and as_of > stamp(until)) or (before and as_of >= stamp(before)):
                continue
            try:
                run = Run(self.folder(run_id))
            except KeyError:
                continue
            seen = as_of
            yield run

    def latest(self, *, until: datetime | None = None, before: datetime | None = None) -> Run | None:
        return next(self.runs(until=until, before=before), None)

    def publish(self, files: Mapping[str, bytes], as_of: datetime, inputs: str, **facts: Any) -> Run:
        """Add a run, then its edges to the history, then move `latest.json` forward to it.

        `inputs` is a hash of all that the files depend on. Where this as-of's standing run has the same,
        it stays, so that a rerun only finishes what a crash left undone.
        """
        self.check_format()
        run = self.latest(until=as_of)
        if run is None or stamp(run.as_of) != stamp(as_of) or run.manifest.get("inputs") != inputs:
            run = self._write(files, as_of, inputs=inputs, **facts)
        earlier = self.latest(before=as_of)
        if earlier is not None:
            record(self.history, earlier)  # It may have crashed just after its manifest.
        record(self.history, run)
        self._advance(run)
        return run

    def probe(self) -> None:
        """Raise unless the store can be written to. It is left as it was, and no folder is made."""
        self.check_format()
        if is_remote(self.uri):
            name = f"probe-{secrets.token_hex(4)}"
            self.root[name] = b""
            del self.root[name]
            return
        nearest = next(path for path in (Path(self.uri), *Path(self.uri).parents) if path.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise TcdfError(
                f"{self.uri} cannot be written: {nearest} is no folder that this user may write to."
            )

    def check_format(self) -> None:
        """Raise if a newer tcdf, or another program, writes here."""
        if (content := self.root.get(LATEST)) is not None:
            self._pointer(content)

    def _pointer(self, content: bytes) -> dict[str, Any]:
        return parse_json(content, f"{self.uri}/{LATEST}", keys=("run",))

    def _write(self, files: Mapping[str, bytes], as_of: datetime, **facts: Any) -> Run:
        counts = [int(run_id.split("-")[1]) for run_id in self.ids() if run_id.startswith(stamp(as_of))]
        run_id = f"{stamp(as_of)}-{max(counts, default=0) + 1:03}-{secrets.token_hex(3)}"
        folder = self.folder(run_id)
        try:
            return write_run(folder, files, run=run_id, as_of=as_of.astimezone(UTC).isoformat(), **facts)
        except BaseException:
            # A manifest whose answer was lost may have arrived, and a reader may be using that run.
            with suppress(TcdfError):
                if MANIFEST not in folder:
                    folder.clear()
            raise

    def _advance(self, run: Run) -> None:
        def newer(content: bytes | None) -> bytes | None:
            pointer = self._pointer(content) if content else None
            if pointer and pointer["run"] >= run.id and MANIFEST in self.folder(pointer["run"]):
                # The pointer's format is the store's, by which an older tcdf knows to stop.
                return None if pointer["format"] == FORMAT else to_json(pointer | {"format": FORMAT})
            return to_json({"run": run.id, "as_of": run.as_of.isoformat(), "format": FORMAT})

        self.root.update_file(LATEST, newer)
