"""A store of tcdf 0.1.0 with an open alert (a → b), a muted one (e → f) and an accepted one (g → h)."""

import shutil
from dataclasses import replace
from pathlib import Path

from tcdf.alerts.decisions import read_decisions
from tcdf.drift.result import Drift, News
from tcdf.example import write_lake
from tcdf.planted import Link, System, as_metrics
from tcdf.store.runs import Store
from tests.drift.nights import CHANGE, DAY, night, replayed, told

# Two nights, less their reports. Never write it anew: it stands for users' stores.
VERSION_1 = Path(__file__).parent / "version-1"
CUT = [Link(*link, 0.7, rows=(0, CHANGE)) for link in (("a", "b", 2), ("e", "f", 1), ("g", "h", 3))]


def lake(*more):
    links = [CUT[0], Link("b", "c", 1, 0.6), *CUT[1:], *more]
    return as_metrics(System(dict.fromkeys("abcefgh", 0.3), links).simulate(14 * DAY, 0), 0)


def test_the_upgrade_sends_nothing_and_keeps_every_decision(
    prefect_server, dask_address, write_config, webhook, tmp_path
):
    from tcdf.flows.nightly import nightly

    write_lake(lake(), tmp_path / "lake")
    store = Store(shutil.copytree(VERSION_1, tmp_path / "graphs"))
    old = News.read(store.latest())
    keys = {"tuning": {"enabled": False}, "drift": {"mute": [{"cause": "z*"}]}, "notify": [webhook.url]}
    config = write_config(window="7d", max_lag=4, dask={"address": dask_address}, **keys)
    nightly(config, "2026-01-12")
    new = Drift.from_files(store.latest())
    assert {(alert.effect, alert.raised) for alert in new.open} == {("b", night(3)), ("f", None)}
    assert (new.alerts, new.reverted, new.data) == ((), (), ())
    assert [alert.effect for alert in new.accepted] == ["h"]
    assert {each.id for each in new.incidents} < {each.id for each in old.incidents}
    assert set(new.baseline.query("cause != effect")["effect"]) == set("bcf")
    # The lake is in another folder now, which is the only news.
    assert [notice.subject for notice in new.config if notice.subject not in ("source.uri", "store")] == []
    assert not any("relationship" in message["title"] for message in webhook.received)


def test_old_alerts_outlast_their_mutes_and_can_recover():
    store, back = Store(VERSION_1), replace(CUT[0], rows=(CHANGE + 4 * DAY, None))
    results = replayed(
        lake(back), [4, 5, 7], Drift.from_files(store.latest()), decisions=read_decisions(store)
    )
    assert told(results) == [(7, "vanished", "e", "f")]
    assert [[alert.effect for alert in drift.reverted] for drift in results.values()] == [[], [], ["b"]]
