import numpy as np
import pandas as pd
import pytest

import tcdf
from tcdf.planted import System
from tests.discovery.test_default import between


@pytest.fixture(scope="module")
def parts():
    random = np.random.default_rng(0)
    columns = {
        name: random.poisson(600 * random.lognormal(0, 0.15, 500)) for name in ("paid", "organic", "orders")
    }
    return pd.DataFrame(
        columns | {"basket": 60 * random.lognormal(0, 0.04, 500), "cost": random.normal(600, 80, 500)}
    )


@pytest.mark.parametrize(
    ("expression", "formula"),
    [
        ("paid + organic", "organic + paid"),
        ("orders * basket", "basket × orders"),
        ("orders / paid", "orders / paid"),
        ("100 * orders / paid", "100 × orders / paid"),
        ("orders - cost", "orders − cost"),
        ("2.5 * basket + cost + 100", "2.5 × basket + cost + 100"),
    ],
)
def test_an_identity_is_reported_with_its_parts_as_causes(parts, expression, formula):
    frame = parts.assign(made=parts.eval(expression))
    frame.loc[[40, 200], "paid"] = np.nan
    graph = tcdf.discover(frame, max_lag=2)
    assert graph.identities["formula"].tolist() == [f"made = {formula}"]
    assert between(graph) == {(name, "made"): 0 for name in parts if name in expression}
    assert not graph.set_aside
    assert tcdf.Graph.from_files(graph.files()).identities["formula"].tolist() == [f"made = {formula}"]


def test_a_rounded_product_with_a_glitch_is_still_an_identity(parts):
    frame = parts.assign(revenue=(parts["orders"] * parts["basket"]).round(), basket=parts["basket"].round(2))
    frame.loc[100, "revenue"] *= 3
    assert tcdf.discover(frame, max_lag=2).identities["effect"].tolist() == ["revenue"]


def test_a_total_and_not_its_parts_drives_what_follows_from_it(parts):
    sessions = parts["paid"] + parts["organic"]
    noise = np.random.default_rng(1).exponential(15, 500)
    found = between(tcdf.discover(parts.assign(sessions=sessions, signups=sessions / 10 + noise), max_lag=2))
    assert found.keys() == {("paid", "sessions"), ("organic", "sessions"), ("sessions", "signups")}


def test_shares_that_add_up_to_one_get_no_arrows():
    shares = np.random.default_rng(2).dirichlet([5, 5, 5], 500)
    graph = tcdf.discover(pd.DataFrame(shares, columns=["user", "system", "idle"]), max_lag=2)
    assert graph.identities["direction"].item() < 0.8
    assert not between(graph)


def test_a_derived_series_formula_is_known_structure(parts):
    graph = tcdf.discover(parts, max_lag=2, derived={"score": "orders / (paid + organic)"})
    assert between(graph) == {(name, "score"): 0 for name in ("orders", "paid", "organic")}


def test_noisy_relations_are_no_identities():
    frame = System.random(10, 0, lags=(0, 0), weights=(2, 4)).simulate(1000, 0)
    assert tcdf.discover(frame, max_lag=2).identities.empty
