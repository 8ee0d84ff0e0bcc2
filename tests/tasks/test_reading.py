from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from prefect import flow

from tcdf.errors import InputError
from tcdf.example import write_lake
from tcdf.lake.window import read_window
from tcdf.tasks import reading as tasks
from tcdf.tasks.night import open_night


@pytest.fixture
def night(prefect_server, dask_address, write_config, tmp_path):
    """Reads and validates one night in a real flow, and gives the reading and a full read made here."""
    times = pd.date_range("2026-03-01", periods=8 * 288, freq="5min", name="time")
    write_lake(
        pd.DataFrame(np.random.default_rng(0).normal(size=(len(times), 3)), times, list("abc")),
        tmp_path / "lake",
    )
    config = write_config(source={"uri": "lake", "step": "1h"}, window="5d", dask={"address": dask_address})

    @flow
    def read(as_of):
        with open_night(config, as_of) as night:
            reading = tasks.read_lake(night)
            tasks.validate_reading(night, reading)
            tasks.remember_reading(night, reading)
        return reading, read_window(night.config.source, night.as_of, timedelta(5))

    return read


def test_workers_reduce_the_files_and_the_next_night_reads_only_the_new_one(night, monkeypatch):
    sent, fan_out = [], tasks.fan_out
    monkeypatch.setattr(tasks, "FEWEST_BYTES_FOR_WORKERS", 0)
    monkeypatch.setattr(
        tasks, "fan_out", lambda *given, **named: sent.extend(given[3]) or fan_out(*given, **named)
    )
    for as_of, opened in (("2026-03-07", 8), ("2026-03-08", 1)):
        reading, full = night(as_of)
        assert len(reading.opened) == opened
        assert reading.panel.fingerprint() == full.panel.fingerprint()
    assert len(sent) == 5


def test_stale_data_stops_the_night_with_the_store_untouched(night, tmp_path):
    with pytest.raises(InputError, match="last good graph stays"):
        night("2026-03-12")
    assert not (tmp_path / "graphs").exists()
