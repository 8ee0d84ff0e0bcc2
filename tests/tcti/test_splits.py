import numpy as np
import pandas as pd

from tcdf.panel import Panel
from tcdf.tcti.inputs import observed
from tcdf.tcti.splits import Splits, clock


def panel_of(index):
    return Panel.from_frame(pd.DataFrame({"x": 0.0}, index))


def test_entities_on_one_clock_are_cut_at_the_same_times():
    times = pd.date_range("2026-01-01", periods=100, freq="h")
    panel = panel_of(pd.MultiIndex.from_tuples([("a", t) for t in times] + [("b", t) for t in times[40:]]))
    splits = Splits.of(clock(panel), panel.age >= 3)
    train, development, test = (panel.times[rows] for rows in splits)
    assert train.max() < development.min() and development.max() < test.min()
    assert train.is_monotonic_increasing
    assert sorted(np.concatenate(splits)) == np.flatnonzero(panel.age >= 3).tolist()


def test_many_short_runs_are_kept_whole():
    panel = panel_of(pd.MultiIndex.from_product([range(40), range(10)]))
    runs = [set(rows // 10) for rows in Splits.of(clock(panel), panel.age >= 2)]
    assert runs == [set(range(20)), set(range(20, 30)), set(range(30, 40))]


def test_a_window_that_is_mostly_gap_is_not_observed():
    present = np.random.default_rng(0).random((2, 60)) < 0.5
    naive = [[row[max(at - 4, 0) : at].sum() >= 2 for at in range(60)] for row in present]
    assert observed(present, 4).tolist() == naive
