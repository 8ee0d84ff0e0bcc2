from tcdf.drift.notices import Provenance, reshapes
from tests.drift.nights import metrics, one_night


def test_each_changed_setting_is_named_with_its_values():
    source = {"uri": "old", "aggregate": {"a": "sum"}}
    before = Provenance({"events": {}, "source": [source], "tuning": {"enabled": True}})
    source = {"uri": "new", "aggregate": {"a": "sum", "b": "max"}, "added_by_an_upgrade": 1}
    after = Provenance({"events": {"sale": ["2026-01-01"]}, "source": [source], "tuning": {"enabled": False}})
    notices = after.notices(before)
    assert {notice.subject: reshapes(notice) for notice in notices} == {
        "events": True,
        "source.uri": False,
        "source.aggregate": True,
        "tuning.enabled": False,
    }
    assert notices[-1].sentence == "The setting tuning.enabled changed from true to false."


def test_a_series_that_is_broken_from_the_start_is_told_of():
    frame = metrics(nights=0)[-600:]
    drift = one_night(frame, 0, None, {"e": "stuck"})
    assert [notice.sentence for notice in drift.data] == ["e is left out of the baseline (stuck)."]


def test_a_key_that_an_upgrade_adds_to_a_mute_is_no_change():
    before, after = (
        Provenance({"drift": {"mute": [{"cause": "a"} | more]}}) for more in ({}, {"incident": None})
    )
    assert after.notices(before) == []
