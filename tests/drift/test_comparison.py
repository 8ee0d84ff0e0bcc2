"""The life of an alert, and what happens to the baseline when series, settings and nights come and go."""

import pickle
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd

from tcdf.drift.decisions import Decisions
from tcdf.drift.notices import Provenance
from tcdf.drift.settings import DriftSettings, Mute
from tcdf.drift.thresholds import MEMORY
from tests.drift.nights import (
    CHANGE,
    DAY,
    LINKS,
    WINDOW,
    changed,
    edges_of,
    metrics,
    night,
    one_night,
    replayed,
    state_of,
    told,
)

CUT = ("vanished", "a", "b")


def test_an_alert_stays_open_after_its_change_has_left_the_window(cut_frame, cut):
    later = replayed(cut_frame, [6, 9, 10], cut[3])
    assert told(cut | later) == [(2, *CUT)]
    assert [alert.raised for alert in later[10].open] == [night(2)]
    assert state_of(later[10], "a", "b") == "vanished"
    assert cut[2].alerts[0].downstream == ("c", "d")
    trace = later[10].trace.query("cause == 'a' and effect == 'b'")["strength"].to_numpy()
    assert len(trace) == 17
    assert trace[:8].min() > 0.3
    assert abs(trace[9:]).max() < 0.25


def test_a_change_that_reverts_closes_without_a_second_alert():
    results = replayed(metrics(changed(weight=0, until=CHANGE + 2 * DAY), nights=7), [0, 3, 5, 6, 7])
    assert told(results) == [(3, *CUT)]
    assert [len(drift.reverted) for drift in results.values()] == [0, 0, 1, 0, 0]
    assert results[7].open == results[7].incidents == ()
    assert abs(results[5].reverted[0].recovered - (night(3) + timedelta(hours=3))) < timedelta(hours=7)


def test_an_accepted_change_is_the_baseline_and_undoing_it_is_news():
    frame = metrics(changed(weight=0, until=CHANGE + 6 * DAY), nights=9)
    before = replayed(frame, [0, 3])
    after = replayed(frame, [4, 5, 9], previous=before[3], decisions=Decisions(before[3].accepting()))
    assert [len(drift.accepted) for drift in after.values()] == [1, 0, 0]
    assert (after[4].open, after[4].reverted) == ((), ())
    assert ("a", "b") not in edges_of(after[4])
    assert told(after) == [(9, "appeared", "a", "b")]


def test_an_accepted_lag_is_the_baselines_lag():
    frame = metrics(changed(lag=4), nights=6)
    before = replayed(frame, [0, 3])
    after = replayed(frame, [4, 6], previous=before[3], decisions=Decisions(before[3].accepting("a", "b")))
    assert (edges_of(after[6])["a", "b"], told(after), after[6].open) == (4, [], ())


def test_a_muted_edge_is_told_of_when_its_mute_ends(cut_frame, cut):
    settings = DriftSettings(mute=[{"cause": "a", "effect": "*", "end": night(4)}])
    results = replayed(cut_frame, [3, 4], previous=cut[0], settings=settings)
    assert [alert.raised for alert in results[3].open] == [None]
    assert told(results) == [(4, *CUT)]


def test_a_muted_period_is_no_evidence_and_no_broken_data():
    frame = metrics(changed(weight=-0.6, until=CHANGE + 2 * DAY), nights=5)
    mute = Mute(start=night(1), end=night(3) + timedelta(hours=8))
    results = replayed(frame, [0, 3, 5], decisions=Decisions(mutes=(mute,)))
    assert [(drift.open, drift.data) for drift in results.values()] == [((), ())] * 3


def test_a_missed_night_loses_nothing_and_a_rerun_gives_the_same_files(cut_frame, cut):
    assert told(replayed(cut_frame, [6], previous=cut[0])) == [(6, *CUT)]
    assert one_night(cut_frame, 2, cut[1]).files() == cut[2].files()


def test_a_night_filled_in_late_leaves_the_alert_to_the_night_that_told_of_it(cut_frame, cut):
    late = one_night(cut_frame, 2, cut[1], told={("a", "b")})
    assert told({2: late, 3: one_night(cut_frame, 3, late)}) == [(3, *CUT)]


def test_a_quarantined_series_is_one_data_notice_and_its_edges_stand():
    frame = metrics()
    first = one_night(frame, 0, None)
    # Without b, discovery takes a for a cause of c.
    results = replayed(frame, [1, 2], first, broken={"b": "It is stuck."})
    results[3] = one_night(frame, 3, results[2])
    assert told(results) == []
    assert [[notice.kind for notice in drift.data] for drift in results.values()] == [
        ["untested"],
        [],
        ["recovered"],
    ]
    assert [state_of(drift, "a", "b") for drift in results.values()] == ["untested", "untested", "steady"]
    assert all(edges_of(drift) == edges_of(first) for drift in results.values())


def test_a_change_is_seen_while_another_cause_is_quarantined():
    frame = metrics(changed([LINKS[2], *LINKS[:2], LINKS[3]], weight=0))
    drift = one_night(frame, 3, one_night(frame, 0, None), {"c": "stuck"})
    assert told({3: drift}) == [(3, "vanished", "a", "d")]


def test_a_renamed_series_retires_and_joins_with_no_alert():
    frame = metrics(nights=11)
    late = np.arange(len(frame)) >= CHANGE
    frame = frame.assign(b=frame["b"].mask(late), b2=frame["b"].where(late))
    results = replayed(frame, (0, 2, 4, 6, 8, 9, 11))
    drift = results[11]
    assert told(results) == []
    assert [name for each in results.values() for name in each.joined] == ["b2"]
    assert [notice.kind for each in results.values() for notice in each.data] == ["untested", "retired"]
    assert (state_of(drift, "b", "c"), state_of(drift, "b2", "c")) == ("retired", "steady")


def test_a_new_setting_is_a_config_notice_and_a_new_baseline_that_keeps_open_alerts(cut_frame):
    old, new = (Provenance({"max_lag": lag, "window": "7d"}, {"tcdf": "1"}) for lag in (4, 5))
    before = replayed(cut_frame, [0, 2], setup=old)
    drift = one_night(cut_frame, 3, before[2], discovery={"forbidden": ["* -> d"]}, setup=new)
    assert [(notice.kind, notice.subject) for notice in drift.config] == [
        ("config", "max_lag"),
        ("baseline", "baseline"),
    ]
    assert (drift.alerts, drift.data, len(drift.open)) == ((), (), 1)
    assert edges_of(before[0]).keys() - edges_of(drift).keys() == {("a", "d"), ("c", "d")}


def test_a_new_version_is_no_news_and_hides_no_change(cut_frame):
    first = one_night(cut_frame, 0, None, setup=Provenance({}, {"tcdf": "1"}))
    drift = one_night(cut_frame, 2, first, setup=Provenance({"added_by_the_upgrade": 1}, {"tcdf": "2"}))
    assert drift.config == ()
    assert told({2: drift}) == [(2, *CUT)]


def test_another_lake_with_another_past_is_no_change_of_a_relationship():
    setups = [Provenance({"source": [{"uri": uri}]}) for uri in ("staging", "production")]
    first = one_night(metrics(), 0, None, setup=setups[0])
    other = metrics([replace(LINKS[0], weight=-0.6), *LINKS[1:]])
    results = replayed(other, [1, 2], previous=first, setup=setups[1])
    assert told(results) == []
    assert [notice.kind for notice in results[1].config] == ["config", "baseline"]


def test_an_acceptance_beside_a_new_setting_keeps_the_baseline():
    random = np.random.default_rng(0)
    frame = metrics()
    first, second, noise = random.normal(size=(3, len(frame)))
    frame = frame[[]].assign(
        x=first, z=second, y=np.roll(2 * first * (np.arange(len(frame)) < CHANGE) + second, 1) + noise
    )
    before = replayed(frame, [0, 3], setup=Provenance({"notify": 1}))[3].accept()
    drift = one_night(frame, 4, before, decisions=before.pending, setup=Provenance({"notify": 2}))
    assert (len(drift.accepted), [notice.kind for notice in drift.config]) == (1, ["config"])


def test_a_new_step_or_a_request_makes_a_new_baseline(cut_frame, cut):
    hourly = cut_frame.resample("1h").mean()
    drift = one_night(hourly, 4, cut[3])
    assert (drift.open, drift.reverted, drift.config[0].kind) == ((), (), "baseline")
    asked = replayed(
        cut_frame,
        [1, 2],
        cut[0],
        discovery={"forbidden": ["* -> d"]},
        decisions=Decisions(rebuilds=(night(0),)),
    )
    assert [len(each.config) for each in asked.values()] == [1, 0]
    assert ("c", "d") not in edges_of(asked[1])


def test_a_window_too_short_to_test_says_so():
    drift = one_night(metrics()[-4 * DAY - 30 :], 0, None)
    assert "144 steps" in drift.data[0].sentence


def test_a_baseline_of_one_day_is_replaced_and_not_tested_against(cut_frame):
    results = replayed(cut_frame, [-6, 0])
    assert told(results) == []
    assert "more history" in results[0].config[0].sentence


def test_later_evidence_joins_its_incident_and_is_not_told():
    links = [*changed(weight=0)[:3], replace(LINKS[2], weight=0.9, rows=(0, CHANGE + DAY // 2)), LINKS[3]]
    results = replayed(metrics(links), [0, 2, 3, 4])
    assert told(results) == [(2, *CUT)]
    (first,), (later,) = results[2].incidents, results[4].incidents
    assert (later.id, later.origin, later.raised, later.series) == (
        first.id,
        "b",
        night(2),
        ("b", "a", "d"),
    )
    assert len(results[4].alerts_of(later)) == 2


def test_an_incident_is_accepted_and_muted_by_its_id(cut_frame, cut):
    (incident,) = cut[2].incidents
    drift = one_night(cut_frame, 3, cut[2], decisions=Decisions(cut[2].accepting(incident.id)))
    assert (drift.open, drift.accepted) == ((), cut[2].open)
    rerun = one_night(cut_frame, 2, cut[1], decisions=Decisions(mutes=(Mute(incident=incident.id),)))
    assert (rerun.alerts, [each.raised for each in rerun.incidents]) == ((), [None])


def test_batches_in_any_order_give_the_same_night(cut_frame, cut):
    def scattered(work, sweep, names):
        return [
            pickle.loads(pickle.dumps(work(pickle.loads(pickle.dumps(sweep)), [name])))
            for name in names[::-1]
        ]

    drift = one_night(cut_frame, 2, cut[1], fan=scattered)
    assert drift.digest() == cut[2].digest()
    pd.testing.assert_frame_equal(drift.trace, cut[2].trace)


def test_the_state_stays_bounded_and_a_refit_loses_no_change():
    late = (WINDOW + 23) * DAY
    frame = metrics([replace(LINKS[0], rows=(0, late)), *LINKS[1:]], nights=25)
    results = replayed(frame, [0, 4, 8, 12, 16, 20, 23, 25])
    assert told(results) == [(25, *CUT)]
    baseline = results[23].state.baseline
    assert len(baseline.mechanisms) == 1
    assert WINDOW < len(baseline.targets["b"].watches["a"].history) <= MEMORY
    assert edges_of(results[23]) == edges_of(results[0])
