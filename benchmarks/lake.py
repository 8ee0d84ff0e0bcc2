"""Reading at scale: python -m benchmarks.lake rows | window | workers"""

import json
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

START = datetime(2026, 3, 1, tzinfo=UTC)
DAYS = 14
SOURCES = {
    "events": {"series": "metric", "step": "5min"},
    "counters": {"series": ["service", "metric"], "step": "5min", "aggregate": "rate"},
}
# The counters' query differences each pod's last sample of a step. It would miss a reset, and is far faster
# than one over every sample.
QUERIES = {
    "events": """
        select time_bucket(interval 5 minutes, time) as time, metric as name, avg(value) as value
        from read_parquet(?) group by all
    """,
    "counters": """
        with steps as (
            select time_bucket(interval 5 minutes, time) as step, service, metric, pod, min(time) as start,
                max(time) as stop, min(value) as low, max(value) as high
            from read_parquet(?) group by all
        ), rates as (
            select step, service, metric,
                (high - lag(high, 1, low) over own) / epoch(stop - lag(stop, 1, start) over own) as rate
            from steps window own as (partition by service, metric, pod order by step)
        )
        select step as time, service || '/' || metric as name, sum(rate) filter (isfinite(rate)) as value
        from rates group by all
    """,
}


def write_counters(folder: Path, rows: int) -> None:
    """Four counters of ten services of 31 pods, in 28 files. More rows mean more scrapes in each step."""
    random, shape = np.random.default_rng(0), (10, 31, 4)
    service, pod, metric = (each.ravel().astype(np.int32) for each in np.indices(shape))
    labels = {"service": service, "pod": service * shape[1] + pod, "metric": metric}
    half, totals = 43_200 * 10**6, random.integers(0, 10**6, len(pod)).astype(float)
    scrapes = round(rows / (2 * DAYS * len(pod)))
    offsets = random.integers(0, half // scrapes, shape[0] * shape[1])[labels["pod"]]
    for number in range(2 * DAYS):
        times = int(START.timestamp()) * 10**6 + number * half + np.arange(scrapes) * half // scrapes
        counts = totals + random.integers(0, 200, (scrapes, len(pod))).cumsum(axis=0)
        table = {"time": pa.array((times[:, None] + offsets).ravel(), pa.timestamp("us"))}
        for name, codes in labels.items():
            words = [f"{name}-{each}" for each in range(codes.max() + 1)]
            table[name] = pa.DictionaryArray.from_arrays(np.tile(codes, scrapes), words)
        path, totals = folder / f"date={START + timedelta(number // 2):%F}" / f"{number}.parquet", counts[-1]
        path.parent.mkdir(exist_ok=True)
        table["value"] = counts.ravel()
        pq.write_table(pa.table(table), path, store_schema=False, use_dictionary=list(labels))


def write_long(folder: Path, rows: int, series: int, shuffled: bool = False) -> None:
    """Events over 14 days, in 28 files. Shuffled, every file spans all the days."""
    random = np.random.default_rng(0)
    names = pa.array([f"host{number // 20}.metric{number % 20}" for number in range(series)])
    files, day = 2 * DAYS, 86_400 * 10**6
    for number in range(files):
        count = rows // files
        offsets = (
            random.integers(0, DAYS * day, count)
            if shuffled
            else np.sort(random.integers(0, day // 2, count))
        )
        times = int(START.timestamp()) * 10**6 + offsets + (0 if shuffled else number * day // 2)
        table = {
            "time": pa.array(times, pa.timestamp("us")),
            "metric": pa.DictionaryArray.from_arrays(random.integers(0, series, count, np.int32), names),
            "value": random.normal(50, 10, count),
        }
        path = (
            folder
            / ("all" if shuffled else f"date={START + timedelta(number // 2):%F}")
            / f"{number}.parquet"
        )
        path.parent.mkdir(exist_ok=True)
        pq.write_table(pa.table(table), path, store_schema=False, use_dictionary=["metric"])


def with_tcdf(folder: str, lake: str) -> np.ndarray:
    import tcdf

    return tcdf.read(folder, **SOURCES[lake]).to_numpy()


def as_a_night(folder: str, lake: str) -> np.ndarray:
    """As the flow reads: with hashes against retried writes, and a memo for the next night."""
    from tcdf.lake.memo import Memo
    from tcdf.lake.settings import Source
    from tcdf.lake.window import read_window

    source, memo = Source(uri=folder, **SOURCES[lake]), Memo()
    panel = read_window(source, START + timedelta(DAYS), timedelta(DAYS), memo).panel
    memo.stored()
    return panel.values


def with_duckdb(folder: str, lake: str) -> np.ndarray:
    import duckdb

    database = duckdb.connect()
    started = time.process_time()
    cells = database.sql(QUERIES[lake], params=[f"{folder}/*/*.parquet"]).to_arrow_table()
    print(json.dumps({"query": time.process_time() - started}))
    return cells.to_pandas(strings_to_categorical=True).pivot(index="time", columns="name", values="value")


READERS = {"tcdf.read": with_tcdf, "first night": as_a_night, "DuckDB": with_duckdb}


@click.group()
def main() -> None:
    pass


@main.command(hidden=True)
@click.argument("reader")
@click.argument("folder")
@click.argument("lake")
def once(reader: str, folder: str, lake: str) -> None:
    """One read in a process of its own, imports included."""
    started, cpu = time.perf_counter(), time.process_time()
    values = np.asarray(READERS[reader](folder, lake))
    figures = {"seconds": time.perf_counter() - started, "cpu": time.process_time() - cpu}
    # getrusage would give the parent's peak, where that is higher.
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 2**20
    print(json.dumps(figures | {"GiB": peak, "sum": float(np.nansum(values))}))


def measured(reader: str, folder: str, lake: str) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.lake", "once", reader, folder, lake]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return {key: value for line in lines if line.startswith("{") for key, value in json.loads(line).items()}


@main.command()
@click.option("--millions", default=(10, 100), multiple=True)
@click.option("--series", default=1000)
@click.option("--shuffled", is_flag=True)
@click.option("--lake", "lakes", type=click.Choice(list(SOURCES)), default=tuple(SOURCES), multiple=True)
def rows(millions: tuple[int, ...], series: int, shuffled: bool, lakes: tuple[str, ...]) -> None:
    """Long rows to a 5-minute panel, beside a hand-written DuckDB query."""
    writers = {"events": partial(write_long, series=series, shuffled=shuffled), "counters": write_counters}
    for lake in lakes:
        with tempfile.TemporaryDirectory() as folder:  # Fills the cache of compiled loops.
            writers[lake](Path(folder), 10**6)
            measured("first night", folder, lake)
        for size in millions:
            with tempfile.TemporaryDirectory() as folder:
                writers[lake](Path(folder), size * 10**6)
                table = pd.DataFrame({reader: measured(reader, folder, lake) for reader in READERS}).T
            sums = table.pop("sum")
            assert np.allclose(sums, sums["DuckDB"], rtol=1e-9), sums
            table["CPU / the query's"] = table["cpu"] / table["query"].max()
            print(table.round(2).rename_axis(f"{size} million {lake}").to_string(na_rep=""))


@main.command()
def window() -> None:
    """A 14-day window of a three-year lake with four files a day, and then the next night."""
    from tcdf.lake.memo import Memo
    from tcdf.lake.settings import Source
    from tcdf.lake.window import read_window

    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for first in pd.date_range(end=START + timedelta(300), periods=3 * 365 * 4, freq="6h"):
            columns = {f"s{number}": random.normal(size=360) for number in range(20)}
            path = Path(folder, f"date={first:%F}", f"{first:%H}.parquet")
            path.parent.mkdir(exist_ok=True)
            pq.write_table(pa.table({"time": pd.date_range(first, periods=360, freq="min"), **columns}), path)
        source, stored = Source(uri=folder), None
        for label, as_of in (("first night", START), ("next night", START + timedelta(1))):
            started = time.process_time()
            memo = Memo(stored)
            reading = read_window(source, as_of, timedelta(DAYS), memo)
            stored, seconds = memo.stored(), time.process_time() - started
            same = (
                reading.panel.fingerprint() == read_window(source, as_of, timedelta(DAYS)).panel.fingerprint()
            )
            print(
                f"{label}: opened {len(reading.opened)} of 4,380 files; the window has {reading.files}; "
                f"{seconds:.2f} s of CPU; memo {len(stored) / 2**20:.1f} MiB; equal to a full read: {same}"
            )


@main.command()
@click.option("--millions", default=50)
def workers(millions: int) -> None:
    """The CPU time that is left to the flow's own process when two Dask workers reduce the files."""
    from prefect import flow

    from benchmarks.rig import server, write_config
    from tcdf.lake.window import read_window
    from tcdf.tasks.night import open_night
    from tcdf.tasks.reading import read_lake
    from tests.services import own_dask_cluster

    @flow
    def compare(config: str) -> None:
        with open_night(config, START + timedelta(DAYS)) as night:
            window = night.config.source, night.as_of, night.config.window
            prints = set()
            here, there = (lambda: read_window(*window)), (lambda: read_lake(night))
            for label, read in {"here": here, "on new workers": there, "on warm workers": there}.items():
                started, cpu = time.perf_counter(), time.process_time()
                prints.add(read().panel.fingerprint())
                seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
                print(f"{label}: {seconds:.1f} s, {cpu:.1f} s of this process's CPU")
            print(f"the same panel, to the bit: {len(prints) == 1}")

    with server() as folder, own_dask_cluster(folder) as address:
        (folder / "lake").mkdir()
        write_long(folder / "lake", millions * 10**6, series=100)
        source = {"uri": "lake", "series": "metric", "step": "5min"}
        compare(write_config(folder / "tcdf.yaml", source=source, window="14d", dask={"address": address}))


if __name__ == "__main__":
    main()
