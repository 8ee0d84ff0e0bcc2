"""The commands that look back, on a store whose one link is an undirected pair."""

import numpy as np
import pytest
from click.testing import CliRunner

from tcdf.cli.main import main
from tcdf.store.runs import Store
from tests.drift.nights import discovered, replayed
from tests.drift.test_changes import AFTER, dated


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Two Gaussian series move together within a step, until night 2."""
    folder, (x, noise) = (
        tmp_path_factory.mktemp("graphs"),
        np.random.default_rng(0).normal(size=(2, len(AFTER))),
    )
    frame = dated(x=x, y=np.where(AFTER, np.roll(x, 999), x) + noise)
    for number, drift in replayed(frame, [0, 1, 3]).items():
        Store(folder).publish(discovered(frame, number)[2].files() | drift.files(), drift.as_of, str(number))
    return str(folder)


def tcdf(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_history_and_accept_take_a_pair_in_either_order(store):
    said = tcdf("history", store, "x", "y")
    assert said == tcdf("history", store, "y", "x")
    assert [line.split()[2] for line in said.splitlines()[1:]] == ["related", "related", "vanished"]
    for ends in ("xy", "yx"):
        assert "Accepted: " in tcdf("accept", store, *ends)


def test_two_quiet_nights_differ_in_a_few_lines(store):
    assert len(tcdf("diff", store, "2026-01-08", "2026-01-09").splitlines()) <= 4
