import numpy as np
import pandas as pd
import pytest

import tcdf

RANDOM = np.random.default_rng(0)


def with_mark(values, mark):
    return np.where(np.arange(len(values)) % 20 == 3, mark, values).astype(values.dtype)


def collected(mark, seed=0, dtype=float):
    """Five series, of which the collector writes `mark` while it is down."""
    random = np.random.default_rng(seed)
    columns = {
        "a": random.uniform(0, 100, 600),
        "b": random.poisson(6, 600),
        "c": random.uniform(5, 2000, 600),
    }
    columns |= {"ratio": random.random(600), "change": random.integers(-3, 4, 600)}
    down = np.isin(np.arange(600) // 3, random.choice(200, 6))
    frame = pd.DataFrame(columns, dtype=dtype)
    return frame.mask(np.tile(down, (5, 1)).T, dtype(mark)), frame.mask(np.tile(down, (5, 1)).T)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("mark", "dtype"), [(-1, float), (-200, float), (-999.9, np.float32)])
def test_what_several_series_show_at_once_is_a_gap(mark, dtype, seed):
    written, truth = collected(mark, seed, dtype)
    read = tcdf.read(written)
    np.testing.assert_array_equal(read, truth)
    assert f"was taken as missing {truth.isna().sum().sum()} times" in read.attrs["notes"][0]
    assert not tcdf.read(tcdf.read(written, missing=[])).isna().any(axis=None)


@pytest.mark.parametrize("step", [4, 50])
def test_such_a_gap_spoils_no_mean_of_a_longer_step(step):
    written, truth = collected(-200)
    np.testing.assert_allclose(tcdf.read(written, step=step), truth.groupby(truth.index // step).mean())


def test_a_sensor_that_fails_alone_follows_the_series_that_failed_together():
    written, truth = collected(-200)
    written["own"], written["dead"] = with_mark(RANDOM.uniform(1, 9, 600), -200), -200
    assert tcdf.read(written).count().to_dict() == {**truth.count(), "own": 570, "dead": 0}


@pytest.mark.parametrize("step", [1, 12])
def test_time_outs_prices_sizes_and_refunds_are_kept(step):
    random = np.random.default_rng(0)
    slow, refunds = (
        random.random(1200) < 0.05,
        random.choice([49, 99, 200, -99], (3, 1200), p=[0.3, 0.3, 0.3, 0.1]),
    )
    frame = pd.DataFrame(
        {f"latency{n}": np.where(slow, 9999, random.gamma(2, 20, 1200)) for n in range(3)}
        | {f"shop{n}": np.where(own > 0, own + n, own) for n, own in enumerate(refunds)}
        | {
            "copy": refunds[0],
            "price": random.choice([999, 949], 1200),
            "mb": random.choice([8192, 32768], 1200),
        }
        | {f"sign{n}": np.where(slow, -1, random.integers(0, 2, 1200)) for n in range(3)}
    )
    np.testing.assert_allclose(tcdf.read(frame, step=step, aggregate="sum").sum(), frame.sum())


def test_a_lone_suspect_is_kept_and_the_setting_is_suggested():
    frame = pd.DataFrame(
        {"x": with_mark(RANDOM.normal(size=200), -9999), "y": with_mark(np.ones(200), 9.969209968386869e36)}
    )
    read = tcdf.read(frame)
    assert read.count().to_dict() == {"x": 200, "y": 190}
    assert read.attrs["notes"][-1].endswith("set `missing: [-9999]`.")
    assert tcdf.read(frame, missing=-9999)["x"].count() == 190


@pytest.mark.parametrize(
    ("values", "mark"),
    [
        (RANDOM.normal(0, 300, 200).round(), -200),
        (RANDOM.integers(0, 2, 200), -1),
        (RANDOM.integers(0, 30, 200), -1),
        (np.ones(200), -1),
        (RANDOM.integers(0, 900, 200), 999),
        (RANDOM.integers(-98, -60, 200), -99),
    ],
)
def test_the_same_number_is_data_where_it_fits(values, mark):
    marked = with_mark(values, mark)
    np.testing.assert_array_equal(tcdf.read(pd.DataFrame({"x": marked}))["x"], marked)


def test_a_given_marker_is_always_a_gap_and_no_reset_of_a_counter():
    frame = pd.DataFrame({"x": [10, 20, 0, 40]})
    np.testing.assert_array_equal(
        tcdf.read(frame, missing=0, aggregate="rate")["x"], [np.nan, 10, np.nan, 10]
    )
