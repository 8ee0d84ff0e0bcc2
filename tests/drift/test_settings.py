from datetime import UTC, date, datetime, timedelta

import pytest

from tcdf.drift.clock import nights_between, tick
from tcdf.drift.settings import DriftSettings, Mute
from tcdf.errors import InputError


def test_a_mutes_last_date_is_included_and_read_in_the_configs_zone():
    mute = Mute.of({"start": date(2026, 7, 1), "end": "2026-07-01"}).in_zone("Europe/Rome")
    assert tick(mute.start) == tick(datetime(2026, 6, 30, 22, tzinfo=UTC))
    assert mute.end - mute.start == timedelta(days=1)
    assert Mute.model_validate_json(mute.model_dump_json()) == mute


def test_a_name_that_reads_as_a_pattern_matches_itself():
    assert Mute(cause="cpu[0]").covers("cpu[0]", "load", "id", directed=True)
    assert Mute(cause="db_*", effect="load").covers("db_reads", "load", "id", directed=True)
    assert not Mute(cause="db_*", effect="load").covers("db_reads", "heat", "id", directed=True)
    assert Mute(cause="db_*", effect="load").covers("load", "db_reads", "id", directed=False)


@pytest.mark.parametrize(
    ("mute", "words"),
    [
        ({"start": "2026-01-01"}, "both a start and an end"),
        ({"start": "2026-01-03", "end": "2026-01-01"}, "no later than"),
        ({"cause": "a", "end": "01/02/2026"}, "is not a date"),
        ({"cause": "a", "ende": "2026-01-01"}, "Did you mean 'end'"),
    ],
)
def test_a_wrong_mute_is_named(mute, words):
    with pytest.raises(InputError, match=words):
        DriftSettings.of({"mute": [mute]})


def test_nights_keep_their_wall_clock_time_across_daylight_saving():
    nights = nights_between("2026-03-28T06:00", "2026-03-30", "Europe/Rome")
    assert [f"{night:%d %H}" for night in nights] == ["28 05", "29 04", "30 04"]
    with pytest.raises(InputError, match="comes before"):
        nights_between("2026-03-28", "2026-03-27", "UTC")
