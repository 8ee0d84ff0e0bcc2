import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.stats import false_discovery_control

from tcdf.discovery.default.false_discoveries import _bar
from tcdf.discovery.default.permutation import rotate
from tcdf.mechanism.least_squares import partialled
from tcdf.mechanism.stepwise import Penalties, select
from tcdf.mechanism.terms import Kind, Term
from tcdf.mechanism.thresholds import TERM_PENALTY


@pytest.mark.parametrize("nuisance", ["none", "memory", "shared unrest", "a common input"])
def test_rotation_p_values_are_calibrated_where_a_shuffle_is_not(nuisance):
    random, p_values = np.random.default_rng(0), []
    for _ in range(400):
        series = random.standard_t(5, (3, 600))
        if nuisance == "memory":
            series = lfilter([1], [1, -0.9], series)
        if nuisance == "shared unrest":
            series *= np.exp(random.normal(size=30)).repeat(20)
        if nuisance == "a common input":
            series[:2] += 2 * series[2]
        target, output, other = series - series.mean(1, keepdims=True)
        p_values.append(min(rotate(target, side * output, other[None], 5).p_value for side in (1, -1)))
    assert np.mean(np.array(p_values) < 0.05) < 0.075
    assert np.mean(np.array(p_values) < 0.5) > 0.3


@given(st.lists(st.floats(0, 0.2), min_size=1, max_size=20), st.integers(0, 50))
def test_the_bar_is_scipys_with_unscreened_pairs_at_one(p_values, unscreened):
    adjusted = false_discovery_control(p_values + [1] * unscreened)[: len(p_values)]
    passed = np.array(p_values) <= _bar(pd.Series(p_values), len(p_values) + unscreened, 0.0501)
    assert passed.tolist() == (adjusted <= 0.0501).tolist()


@given(st.integers(0, 1000))
def test_stepwise_drops_a_proxy_once_the_causes_are_in(seed):
    first, second, blur, noise = np.random.default_rng(seed).normal(size=(4, 1000))
    columns = np.array([first, second, first + second + 0.5 * blur, first + second + 0.5 * noise])
    terms = [Term(Kind.LINE, source, 1) for source in range(3)]
    penalties = Penalties(target=3, rows=1000, cause=12, product=0)
    chosen, coefficients = select(terms, columns @ columns.T, penalties, [(term,) for term in terms], ())
    assert chosen == tuple(terms[:2])
    np.testing.assert_allclose(coefficients, np.linalg.lstsq(columns[:2].T, columns[3])[0], rtol=1e-6)


@given(st.integers(0, 1000))
def test_no_one_term_would_improve_what_stepwise_chose(seed):
    random = np.random.default_rng(seed)
    columns = (np.eye(9) + random.normal(0, 0.15, (9, 9))) @ random.normal(size=(9, 300))
    terms = [Term(Kind.LINE, source, lag) for source in range(4) for lag in (1, 2)]
    penalties = Penalties(target=4, rows=300, cause=3, product=0)

    def score(some):
        left = partialled(columns[-1], columns[[terms.index(term) for term in some]])
        return 300 * np.log(left @ left) + TERM_PENALTY * len(some) + 3 * len({term.source for term in some})

    chosen, _ = select(terms, columns @ columns.T, penalties, [(term,) for term in terms], ())
    assert all(score(chosen) <= score(set(chosen) ^ {term}) + 1e-4 for term in terms)
