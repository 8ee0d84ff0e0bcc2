import pytest

import tcdf
from tcdf.errors import InputError
from tcdf.planted import Link, System, as_metrics
from tests.drift.nights import DAY, WINDOW, night


def test_a_notebook_sees_a_change_and_accepts_it(cut_frame):
    def window(number):
        return cut_frame[number * DAY : (WINDOW + number) * DAY]

    first = tcdf.watch(window(0), max_lag=4)
    second = tcdf.watch(window(3), first)
    assert [(alert.kind, alert.cause, alert.effect) for alert in second.alerts] == [("vanished", "a", "b")]
    assert second.as_of == night(3)
    assert "a no longer drives b" in repr(second)
    third = tcdf.watch(window(4), second.accept("a", "b"))
    assert (third.open, third.config) == ((), ())
    assert third.baseline.query("cause == 'a' and effect == 'b'").empty
    with pytest.raises(InputError, match="ends before"):
        tcdf.watch(window(0), second)
    with pytest.raises(InputError, match="No alert is open"):
        third.accept()


def test_replay_counts_steps_where_there_are_no_times():
    system = tcdf.planted.System({"x": 0.3, "y": 0.3}, [tcdf.planted.Link("x", "y", 1, 0.8, rows=(0, 1200))])
    frame = system.simulate(1600, seed=0)
    alerts = [alert for drift in tcdf.replay(frame, 1000, 300, max_lag=2) for alert in drift.alerts]
    assert [(alert.kind, alert.onset) for alert in alerts] == [("vanished", pytest.approx(1200, abs=72))]
    with pytest.raises(InputError, match="numbers of steps"):
        next(tcdf.replay(frame, "14d"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"window": "400d"}, "a window long"),
        ({"window": 14}, "not a duration"),
        ({"window": "2d", "min_chnge": 0.2}, "min_change"),
    ],
)
def test_replay_names_what_is_wrong(cut_frame, options, words):
    with pytest.raises(InputError, match=words):
        next(tcdf.replay(cut_frame, **options))


def test_a_flip_in_hourly_data_is_not_first_told_as_vanished():
    flip = 92 * 24 + 5
    links = [Link("a", "b", 1, 0.6, rows=(0, flip)), Link("a", "b", 1, -0.6, rows=(flip, None))]
    for seed in range(3):
        frame = as_metrics(System({"a": 0.3, "b": 0.3}, links).simulate(100 * 24, seed), seed, step="1h")
        nights = tcdf.replay(frame, window="90d", every="1d", max_lag=2)
        assert [alert.kind for night in nights for alert in night.alerts] == ["sign"]


def test_long_rows_and_events_go_in_as_they_do_to_discover(cut_frame):
    rows = cut_frame[: (WINDOW + 3) * DAY].melt(var_name="metric", ignore_index=False).reset_index()
    options = {
        "series": "metric",
        "exclude": "e",
        "events": {"sale": ["2026-01-05"]},
        "timezone": "Europe/Rome",
    }
    first, later = tcdf.replay(rows, "7d", "3d", max_lag=4, **options)
    assert first.series == ("a", "b", "c", "d", "sale")
    assert later.alerts[0].sentence.endswith("CET.")
    assert tcdf.watch(rows, max_lag=4, end="2026-01-07", **options).series == first.series
