"""Read a night's window of the lake, and validate it."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from prefect import get_run_logger

from tcdf.errors import TcdfError
from tcdf.tasks.cluster import lost_connection
from tcdf.tasks.fanning import fan_out
from tcdf.tasks.night import Night
from tcdf.tasks.stage import stage

if TYPE_CHECKING:
    from tcdf.lake.files.parts import Part
    from tcdf.lake.jobs import ReadJob
    from tcdf.lake.window import Reading
    from tcdf.quality.validation import Validation

# Below this, sending tasks costs more than reading here does.
FEWEST_BYTES_FOR_WORKERS = 1 << 27
_BYTES_A_SLOT = 1 << 28


@stage("read")
def read_lake(night: Night) -> "Reading":
    """Only files that no earlier night has read, or that have changed since, are opened."""
    from tcdf.lake.memo import MEMO_FILE, Memo
    from tcdf.lake.window import read_window

    memo = Memo(night.store.root.get(MEMO_FILE))
    reading = read_window(
        night.config.source, night.as_of, night.config.window, memo, partial(_spread, night)
    )
    get_run_logger().info(
        "The window has %d files, and %d had to be opened.", reading.files, len(reading.opened)
    )
    return reading


@stage("validate")
def validate_reading(night: Night, reading: "Reading") -> "Validation":
    from tcdf.quality.validation import validate

    validation = validate(reading, night.config.quality, night.previous).require()
    for note in validation.notes:
        get_run_logger().warning("%s", note)
    for name, reason in list(validation.quarantined.items())[:10]:
        get_run_logger().warning("%r is quarantined (%s).", name, reason)
    return validation


@stage("remember")
def remember_reading(night: Night, reading: "Reading") -> None:
    """Comes after publishing, so that a run that fails leaves the store as it was."""
    from tcdf.lake.memo import MEMO_FILE

    try:
        if reading.memo and (content := reading.memo.stored()):
            night.store.root[MEMO_FILE] = content
    except TcdfError as error:
        get_run_logger().warning("The next night will read its whole window. %s", error)


def _spread(night: Night, jobs: Sequence["ReadJob"]) -> Iterator[tuple[int, Any]]:
    from tcdf.lake.jobs import on_threads

    size = sum(job.size for job in jobs)
    # A cluster on this machine has no more cores than the threads here do.
    is_worth_it = night.config.dask.address and len(jobs) > 1 and size >= FEWEST_BYTES_FOR_WORKERS
    if not (is_worth_it and _workers_reach(night, jobs[0].parts[0])):
        yield from on_threads(jobs)
        return
    # A round's results are merged before the next round starts, which bounds the memory here.
    slots = sum(night.cluster.workers().values())
    count = slots * max(_BYTES_A_SLOT * len(jobs) // size, 1)
    for start in range(0, len(jobs), count):
        named = {str(place): job for place, job in enumerate(jobs[start : start + count], start)}
        for results in fan_out(night, _run_jobs, named, list(named), label="Reading"):
            yield from results


def _run_jobs(jobs: dict[str, "ReadJob"], names: Sequence[str]) -> list[tuple[int, Any]]:
    return [(int(name), jobs[name].run()) for name in names]


def _workers_reach(night: Night, part: "Part") -> bool:
    """Workers may lack this machine's disk, or the bucket's credentials."""
    with lost_connection():
        answers = night.cluster.client.run(_last_bytes, part, on_error="return")
    if all(answer == _last_bytes(part) for answer in answers.values()):
        return True
    get_run_logger().warning("The Dask workers cannot open %s, so the lake is read here.", part.uri)
    return False


def _last_bytes(part: "Part") -> bytes:
    with part.named():
        file = part.open()
        file.seek(max(part.size - 1024, 0))
        return file.read(1024)
