"""The demo's folder: a lake, and the config that reads it."""

import shutil
from datetime import timedelta
from pathlib import Path

import pandas as pd

from tcdf.buckets import bucket_errors
from tcdf.errors import InputError
from tcdf.example.pods import DAYS, START, pod_metrics

NIGHTS = [START + timedelta(days=day) for day in range(14, DAYS + 1)]
_FORM = """\
# Written by `tcdf demo`, which replaces lake/ and graphs/ each time.
source: {{uri: lake, time: time{}}}
window: 14d
max_lag: 6
store: graphs
"""
_CONFIG = _FORM.format(', series: [service, metric], members: [pod], aggregate: {"*_total": rate}').encode()
# The demo of version 0.1 wrote the second.
_OWN_CONFIGS = (_CONFIG, _FORM.format("").encode())


def write_lake(frame: pd.DataFrame, folder: Path) -> None:
    """Write a frame with a time index as a Hive-partitioned lake, one file a day."""
    for day, rows in frame.groupby(frame.index.date):
        (folder / f"date={day}").mkdir(parents=True, exist_ok=True)
        rows.reset_index().to_parquet(folder / f"date={day}" / "part-0.parquet", index=False)


def write_example(folder: Path, seed: int) -> Path:
    """Write the lake and its config in place of an earlier demo's, and return the config's path."""
    config = folder / "tcdf.yaml"
    with bucket_errors(str(folder)):
        if config.is_file() and config.read_bytes() in _OWN_CONFIGS:
            for made in (folder / "lake", folder / "graphs"):
                shutil.rmtree(made, ignore_errors=True)
        elif folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} holds files that are not the demo's own. Choose another with --out.")
        folder.mkdir(parents=True, exist_ok=True)
        config.write_bytes(_CONFIG)
        write_lake(pod_metrics(seed), folder / "lake")
    return config
