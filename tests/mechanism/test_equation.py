from dataclasses import replace

import numpy as np
import pytest

from tcdf.mechanism.equation import Equation
from tcdf.mechanism.factors import Factors
from tcdf.mechanism.mechanism import Form, Mechanism
from tcdf.mechanism.terms import KNOTS, Kind, Term

TERMS = (
    Term(Kind.LINE, 0, 1),
    Term(Kind.LINE, 0, 3),
    Term(Kind.MEAN, 0, 1, 1),
    Term(Kind.LINE, 1, 2),
    Term(Kind.HINGE, 1, 0, 3),
)
PLAIN = Form(False, np.full(2, np.nan), np.zeros(2), np.ones(2))
MECHANISM = Mechanism(
    ("y", "x"),
    PLAIN,
    TERMS,
    np.array([0.5, 0.2, -0.1, 0.7, 1.5]),
    0.0,
    np.eye(5),
    Factors.none(2),
    persistence=np.array([1.0, 1, 0, 0, 0]),
)


def step_by_step(weights, x, noise):
    y = np.zeros(len(x))
    for row in range(3, len(x)):
        y[row] = weights @ [y[row - 1], y[row - 3], 0, x[row - 2], max(x[row] - KNOTS[3], 0)] + noise[row]
    return y


@pytest.mark.parametrize("seed", range(3))
def test_cases_and_entities_are_solved_as_a_plain_loop_would(seed):
    random, age = np.random.default_rng(seed), np.tile(np.arange(40), 2)
    x, noise = random.standard_normal((2, 4, 80)) * (age >= 3)
    weights = MECHANISM.coefficients * random.uniform(0.5, 1, (4, 5))
    equation = Equation(MECHANISM, np.zeros((2, 80)), np.zeros((2, 80)), age)
    for own, solved in ((weights, weights), ([MECHANISM.coefficients] * 4, None)):
        expected = [
            np.concatenate([step_by_step(own[case], x[case, rows], noise[case, rows]) for rows in halves])
            for case in range(4)
            for halves in [(slice(40), slice(40, None))]
        ]
        np.testing.assert_allclose(equation.solve({"x": x}, noise, solved), expected, atol=1e-9)


def test_the_noise_of_some_values_gives_them_back():
    y, x = np.random.default_rng(0).standard_normal((2, 60))
    equation = Equation(MECHANISM, np.ones((2, 60)), np.zeros((2, 60)), np.tile(np.arange(30), 2))
    noise = equation.noise({"y": y, "x": x})
    np.testing.assert_allclose(equation.solve({"x": x}, noise)[0], y, atol=1e-9)


def test_a_steady_state_is_where_a_lasting_change_ends():
    mechanism = replace(MECHANISM, ranges=np.zeros((3, 2)))
    course = Equation.at_rest(mechanism, 200).solve({"x": 2.0 * (np.arange(200) > 0)})
    steady = Equation.at_rest(mechanism, lasting=True).solve({"x": np.array([2.0])})
    assert steady[0, 0] == pytest.approx(course[0, -1], rel=1e-4)
