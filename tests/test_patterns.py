import pytest

from tcdf.errors import InputError
from tcdf.patterns import look_up, matches, matching, resolve

NAMES = ["cpu[0]", "cpu0", "cpu[1]", "disk*", "disk1"]


def test_a_name_means_itself_alone():
    assert matching("cpu[0]", NAMES) == ["cpu[0]"]
    assert matching("disk*", NAMES) == ["disk*"]
    assert not matches("cpu0", ["cpu[0]"])


def test_brackets_stand_for_themselves_in_a_pattern():
    assert matching("cpu[*]", NAMES) == ["cpu[0]", "cpu[1]"]
    assert resolve(["cpu?", "d*1"], NAMES, "targets") == {"cpu0", "disk1"}


def test_a_pattern_that_matches_nothing_gets_a_suggestion():
    with pytest.raises(InputError, match=r"mute: no series matches 'dsk1'\. Did you mean 'disk1'"):
        resolve(["dsk1"], NAMES, "mute")


def test_a_name_is_looked_up_before_any_pattern():
    rules = {"cpu*": 1, "cpu0": 2}
    assert [look_up(name, rules) for name in ("cpu0", "cpu1", "disk")] == [2, 1, None]


def test_brackets_are_a_choice_where_no_name_has_any():
    assert matching("web[12]", ["web1", "web2", "web3"]) == ["web1", "web2"]
    assert matching("cpu[2]", ["cpu[0]", "cpu2"]) == []
