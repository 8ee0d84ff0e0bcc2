"""Formulas, and quantiles from histograms."""

import numpy as np
import pandas as pd
import pytest

import tcdf
from tcdf import InputError
from tcdf.lake.reading import read_panel

WIDE = pd.DataFrame(
    {"errors": [1.0, 0, 3], "requests": [10.0, 0, 30], "db.wait [ms]": [1.0, 2, 3], "a/b": 2.0}
)
BOUNDS = [10, 20, 50, np.inf]


@pytest.mark.parametrize(
    ("formula", "values"),
    [
        ("errors / requests", [0.1, np.nan, 0.1]),
        ("-errors + 2 * (requests - 1e1) ** 2", [-1, 200, 797]),
        ("db.wait [ms] * a/b", [2, 4, 6]),
        ("max(`db.wait [ms]`, 2) / 'a/b'", [1, 1, 1.5]),
        ("log(errors)", [0, np.nan, np.log(3)]),
        ("errors * 9 ** 9 ** 9", [np.nan] * 3),
    ],
)
def test_a_formula_is_arithmetic(formula, values):
    np.testing.assert_allclose(tcdf.read(WIDE, derived={"y": formula})["y"], values)


@pytest.mark.parametrize(
    "formula",
    [
        "open(errors)",
        "errors.sum()",
        "errors[0]",
        "errors if requests else 1",
        "errors > 1",
        "errors +",
        "3",
        "(" * 300 + "errors" + ")" * 300,
        "errors + " * 200 + "1",
        "histogram_quantile(0.5, errors)",
    ],
    ids=lambda formula: formula[:20],
)
def test_anything_else_is_refused(formula):
    with pytest.raises(InputError, match="derived"):
        tcdf.read(WIDE, derived={"y": formula})


def test_a_misspelt_input_or_a_name_that_is_taken_is_an_error():
    with pytest.raises(InputError, match=r"'erors'.*Did you mean 'errors'"):
        tcdf.read(WIDE, derived={"y": "erors / requests"})
    with pytest.raises(InputError, match="is a series already"):
        tcdf.read(WIDE, derived={"errors": "2 * errors"})


def test_a_formula_holds_for_each_service_and_its_inputs_reach_discovery():
    frame = pd.DataFrame({"db/errors": [1.0, 2], "db/requests": 4.0, "web/requests": 5.0, "load": 10.0})
    read = tcdf.read(
        frame, derived={"ratio": "errors / requests", "share": "requests / load", "pct": "100 * ratio"}
    )
    assert list(read["db/pct"]) == [25, 50]
    assert read_panel(read).derived == {
        "db/ratio": ("db/errors", "db/requests"),
        "db/share": ("db/requests", "load"),
        "web/share": ("web/requests", "load"),
        "db/pct": ("db/ratio",),
    }


@pytest.fixture
def buckets():
    """Two pods' histograms, whose buckets gain 40, 40, 20 and 0 requests in each minute but one."""
    busy = np.cumsum(np.arange(8) != 4)
    return pd.concat(
        pd.DataFrame(
            {
                "time": pd.date_range("2026-03-01", periods=8, freq="min"),
                "metric": "latency_bucket",
                "pod": pod,
            }
        ).assign(le=f"{bound:g}".replace("inf", "+Inf"), value=count * (busy + start))
        for pod, counts, start in (("a", [40, 40, 40, 40], 0), ("b", [0, 40, 60, 60], 1000))
        for bound, count in zip(BOUNDS, counts, strict=True)
    )


def busy(value, idle=np.nan):
    return [np.nan, value, value, value, idle, value, value, value]


def test_a_histogram_gives_the_quantiles_of_all_its_pods(buckets):
    read = tcdf.read(buckets, series="metric")
    assert list(read) == ["latency_count", "latency_p50", "latency_p99"]
    assert "latency_p50" not in tcdf.read(buckets, series="metric", exclude="*_p50")
    np.testing.assert_allclose(read.T, [busy(100 / 60, 0), busy(12.5), busy(48.5)])
    np.testing.assert_allclose(
        tcdf.read(buckets, series="metric", aggregate="p95")["latency_bucket"], busy(42.5)
    )
    read = tcdf.read(buckets, series="metric", derived={"p20": "histogram_quantile(0.2, latency_bucket)"})
    assert list(read) == ["latency_count", "p20"]
    np.testing.assert_allclose(read["p20"], busy(5))


def test_a_quantile_in_the_last_bucket_is_the_highest_bound(buckets):
    np.testing.assert_allclose(
        tcdf.read(buckets[buckets["le"] != "50"], series="metric")["latency_p99"], busy(20)
    )


def test_buckets_that_a_setting_names_are_plain_series(buckets):
    assert len(tcdf.read(buckets, series=["metric", "le"], aggregate="rate").columns) == 4
    with pytest.raises(InputError, match="add `le` to `series`"):
        tcdf.read(buckets[buckets["le"] != "+Inf"], series="metric")
