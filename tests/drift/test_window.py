import numpy as np
import pytest

from tcdf.drift.window import Window, period_for
from tests.drift.nights import DAY, WINDOW, discovered, metrics


@pytest.mark.parametrize("sign", [1, -1])
def test_a_series_that_triples_has_grown_threefold_whatever_its_sign(sign):
    frame = metrics(nights=2)
    frame["e"] = sign * np.exp(np.random.default_rng(0).normal(3, 1, len(frame)))
    frame.loc[frame.index[WINDOW * DAY :], "e"] *= 3
    known, (panel, plan, _) = discovered(frame, 0)[1].prepared, discovered(frame, 2)
    levelled = Window.of(plan.prepared, 0, period_for(panel)).levelled(known.transform)
    assert np.median(levelled.growth[known.place("e"), -DAY:]) == pytest.approx(3, rel=0.25)
