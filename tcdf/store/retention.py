"""Which runs may go, and how they are deleted."""

from datetime import UTC, datetime, timedelta
from itertools import islice

from tcdf.store.history import file_name
from tcdf.store.run import MANIFEST
from tcdf.store.runs import RUN_ID, Store, stamp

# No publish takes this long, so a folder that still has no manifest was left by a crash.
_ABANDONED_AFTER = timedelta(days=1)


def expired(store: Store, keep: timedelta, until: datetime | None = None) -> list[str]:
    """The runs more than `keep` older than the latest one, or than the one that stood at `until`.

    Age counts from the latest run and not from now, so a job that has stopped loses nothing. That run carries
    the baseline, and a rerun of it starts from the one before, so both always stay.
    """
    needed = list(islice(store.runs(until=until), 2))
    if not needed:
        return []
    earliest = datetime(1000, 1, 1, tzinfo=UTC)
    start = min(needed[0].as_of - min(keep, needed[0].as_of - earliest), needed[-1].as_of)
    return [run_id for run_id in store.ids() if run_id < stamp(start)]


def abandoned(store: Store) -> list[str]:
    """The folders of publishes that never finished."""
    files = (store.root / "runs").listing()
    touched: dict[str, datetime] = {}
    for name, entry in files.items():
        run_id = name.partition("/")[0]
        if RUN_ID.fullmatch(run_id) and f"{run_id}/{MANIFEST}" not in files:
            touched[run_id] = max(entry["last_modified"], touched.get(run_id, entry["last_modified"]))
    return sorted(run_id for run_id, last in touched.items() if last < datetime.now(UTC) - _ABANDONED_AFTER)


def delete_runs(store: Store, run_ids: list[str]) -> None:
    """Oldest first and manifest first, so that a reader meets neither part of a run nor a superseded one."""
    for run_id in sorted(run_ids):
        folder = store.folder(run_id)
        if MANIFEST in folder:
            del store.history[file_name(run_id)]
            del folder[MANIFEST]
        folder.clear()
