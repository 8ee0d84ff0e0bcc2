import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from tcdf import InputError
from tcdf.lake.settings import Source
from tcdf.lake.window import read_window
from tcdf.quality.rules import quarantine
from tcdf.quality.settings import QualitySettings
from tcdf.quality.validation import Validation, validate

AS_OF = datetime(2026, 3, 15, tzinfo=UTC)


@pytest.fixture
def frame():
    times = pd.date_range("2026-03-01", periods=14 * 24, freq="h", name="time")
    return pd.DataFrame(np.random.default_rng(0).normal(size=(len(times), 5)), times, list("abcde"))


@pytest.fixture
def reading(tmp_path):
    def read(frame, as_of=AS_OF):
        frame.to_parquet(tmp_path / "a.parquet")
        return read_window(Source(uri=str(tmp_path)), as_of, timedelta(14))

    return read


def test_the_suite_quarantines_what_the_library_does_and_the_run_goes_on(frame, reading):
    frame.iloc[-60:, 1], frame["d"] = 3.0, np.nan
    night = reading(frame)
    validation = validate(night, QualitySettings()).require()
    assert validation.quarantined == quarantine(night.panel)
    assert (validation.kept, list(validation.quarantined)) == (["a", "c", "e"], ["b", "d"])
    stored = json.loads(validation.files()["validation.json"], parse_constant=pytest.fail)
    assert [check["arguments"]["column"] for check in stored["checks"] if not check["success"]] == [
        "coverage",
        "stuck",
    ]
    assert Validation.from_files(validation.files()) == validation


def test_past_the_threshold_the_run_stops(frame, reading):
    frame[["a", "b", "c"]] = np.nan
    with pytest.raises(InputError, match=r"3 of 5 series .* quality.max_quarantined \(0.5\): a \(coverage"):
        validate(reading(frame), QualitySettings()).require()
    assert validate(reading(frame), QualitySettings(max_quarantined=0.6)).faults == []


def test_stale_data_stops_the_run_and_a_usual_weekend_does_not(frame, reading):
    with pytest.raises(InputError, match=r"stale.*2026-03-12 23:00.*2d"):
        validate(reading(frame[:-48]), QualitySettings()).require()
    assert validate(reading(frame[:-48]), QualitySettings(max_age="3d")).faults == []
    weekdays = reading(frame[frame.index.day_of_week < 5], AS_OF + timedelta(1))
    assert validate(weekdays, QualitySettings()).faults == []


def test_a_schema_change_is_reported_and_an_absent_series_is_remembered(frame, reading):
    first = validate(reading(frame), QualitySettings())
    changed = frame.rename(columns={"a": "z"}).astype({"b": "float32", "c": str})
    second = validate(reading(changed), QualitySettings(), first.files()).require()
    assert second.absent == ["a", "c"]
    assert "Schema change, series that are new: z." in second.notes
    assert any("b (double to float)" in note for note in second.notes)
    third = validate(reading(changed.assign(a=frame["a"])), QualitySettings(), second.files())
    assert third.absent == ["c"]
    assert "absent" in validate(reading(frame[["a"]]), QualitySettings(), first.files()).faults[0]


def test_a_misspelt_name_stops_the_run_and_one_that_has_gone_does_not(frame, tmp_path):
    def night(frame, previous, zero):
        frame.to_parquet(tmp_path / "a.parquet")
        reading = read_window(Source(uri=str(tmp_path), zero=zero), AS_OF, timedelta(14))
        return validate(reading, QualitySettings(), previous and previous.files())

    first = night(frame, None, "a").require()
    assert night(frame, first, "aa").faults == night(frame, None, "aa").faults != []
    assert "`zero` names 'a'" in night(frame.drop(columns="a"), first, "a").require().notes[0]


def test_a_users_expectation_quarantines_its_series_or_stops_the_run(frame, reading):
    frame["b"] += 50
    own = [
        {"type": "expect_column_values_to_be_between", "column": "*", "max_value": 10},
        {"type": "expect_column_mean_to_be_between", "kwargs": {"column": "c", "min_value": 5}},
        {"type": "expect_column_mean_to_be_between", "column": "gone", "min_value": 5},
        {"type": "expect_table_row_count_to_be_between", "min_value": 1000},
    ]
    validation = validate(reading(frame), QualitySettings(expectations=own))
    assert list(validation.quarantined) == ["b", "c"]
    assert validation.quarantined["b"].endswith("336 unexpected values")
    assert "no series fits ['gone']" in validation.notes[0]
    assert validation.faults == ["expect_table_row_count_to_be_between failed for the whole table."]


@pytest.mark.parametrize(
    ("expectation", "message"),
    [
        ({"type": "expect_column_values_to_be_betwen"}, "Did you mean 'expect_column_values_to_be_between'"),
        ({"type": "expect_column_values_to_be_between", "column": "a", "maximum": 1}, "maximum"),
        (
            {"type": "expect_column_values_to_be_between", "column": "a", "min_value": "2026-01-01"},
            "cannot be checked",
        ),
    ],
)
def test_a_wrong_expectation_is_the_configs_fault_and_no_series(frame, reading, expectation, message):
    with pytest.raises(InputError, match=message):
        validate(reading(frame), QualitySettings(expectations=[expectation]))
