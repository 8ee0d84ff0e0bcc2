import numpy as np
import pandas as pd

from tcdf.lake.reading import read_panel
from tcdf.panel import Panel


def test_age_restarts_with_each_entity():
    times = pd.date_range("2026-01-01", periods=3, freq="h")
    index = pd.MultiIndex.from_arrays([list("aaabb"), [*times, *times[:2]]])
    panel = Panel.from_frame(pd.DataFrame({"x": np.arange(5.0)}, index=index))
    assert panel.age.tolist() == [0, 1, 2, 0, 1]
    assert panel.entities == [slice(0, 3), slice(3, 5)]
    assert panel.step == pd.Timedelta("1h")


def test_the_fingerprint_follows_names_times_and_values():
    frame = pd.DataFrame({"x": [1.0, np.nan]})
    frames = [frame, frame + 1, frame.rename(columns={"x": "y"}), frame.set_axis([1, 2])]
    assert len({Panel.from_frame(each).fingerprint() for each in frames}) == 4
    assert Panel.from_frame(frame.copy()).fingerprint() == Panel.from_frame(frame).fingerprint()


def test_a_formulas_inputs_follow_the_panel():
    frame = pd.DataFrame({"a": [1.0, 2], "b": [2.0, 5], "ratio": [0.5, 0.4]})
    frame.attrs["derived"] = {"ratio": ("a", "b")}
    panel = read_panel(frame)
    assert panel.derived == Panel.from_frame(panel.to_frame()).derived == {"ratio": ("a", "b")}
    assert panel.select(["a", "ratio"]).derived == {"ratio": ("a",)}
    assert panel.select(["a", "b"]).derived == {}
