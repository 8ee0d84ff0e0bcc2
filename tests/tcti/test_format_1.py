"""The folder format-1 holds a tuning that commit 3024269 stored, some rows, and its forecast of them."""

from pathlib import Path

import pandas as pd

import tcdf

FOLDER = Path(__file__).parent / "format-1"


def test_a_tuning_of_format_1_forecasts_as_it_did_and_can_be_saved_again():
    files = {f"tuning/{path.name}": path.read_bytes() for path in (FOLDER / "tuning").iterdir()}
    tuned = tcdf.Tuned.from_files(tcdf.Tuned.from_files(files).files())
    assert tuned.links["significant"].all()
    found = tcdf.forecast(tuned, pd.read_parquet(FOLDER / "recent.parquet"), steps=3)
    pd.testing.assert_frame_equal(
        found, pd.read_parquet(FOLDER / "forecast.parquet"), rtol=1e-4, check_dtype=False
    )
