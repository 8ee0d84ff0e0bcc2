"""Messages, sent to real servers on loopback."""

import email
import email.policy
import hashlib
import json
import shlex
import socketserver
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from apprise.plugins import pagerduty
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.slack import NotifySlack
from hypothesis import given
from hypothesis import strategies as st

from tcdf.alerts import message
from tcdf.alerts.delivery import Message, send, send_trial
from tcdf.alerts.outbox import Outbox
from tcdf.drift.notices import Notice
from tcdf.drift.result import News
from tcdf.errors import TcdfError
from tcdf.store.runs import Store
from tests.drift.nights import discovered

MARKUP = "<!channel> <b>*x*</b> [y](z)"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.refusals -= 1
        status = 503 if self.server.refusals >= 0 else self.server.objects(body) or 200
        if status == 200:
            self.server.received.append(body)
        time.sleep(self.server.delay)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


class Mail(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                content = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.received.append(email.message_from_bytes(content, policy=email.policy.default))
            self.wfile.write(b"250 ok\r\n")


@pytest.fixture
def serve():
    servers = []

    def serve(handler=Hook, refusals=0, objects=lambda body: False, delay=0):
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), handler))
        server.received, server.refusals, server.objects, server.delay = [], refusals, objects, delay
        server.url = f"json://127.0.0.1:{server.server_port}/secret-token-of-the-hook"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def publish(tmp_path, cut_frame):
    def publish(drift, inputs=""):
        return Store(tmp_path).publish(
            discovered(cut_frame, 0)[2].files() | drift.files(), drift.as_of, inputs
        )

    return publish


def announce(run, tmp_path, addresses, pauses=(), report_url=None):
    outbox = Outbox(Store(tmp_path), report_url)
    for each, news in outbox.untold(run):
        outbox.queue(each, news, send=True)
    return outbox.deliver(addresses, pauses)


def test_a_night_sends_one_message_and_a_rerun_or_a_quiet_night_none(cut, publish, serve, tmp_path):
    hook = serve()
    for number, inputs in ((1, ""), (2, ""), (2, ""), (2, "late data"), (3, "")):
        assert announce(publish(cut[number], inputs), tmp_path, [hook.url]) == []
    (sent,) = hook.received
    assert sent["title"] == "tcdf, 2026-01-10 00:00 UTC: 1 relationship changed"
    assert cut[2].alerts[0].sentence in sent["message"]
    assert "Downstream: c, d." in sent["message"]


def test_a_failed_delivery_is_tried_again_and_then_waits_for_the_next_night(cut, publish, serve, tmp_path):
    sound, shaky, down = serve(), serve(refusals=1), serve(refusals=3)
    addresses = [sound.url, shaky.url, down.url]
    (fault,) = announce(publish(cut[2]), tmp_path, addresses, pauses=[0, 0])
    assert "address 3" in fault
    assert "503" in fault
    assert "secret-token" not in fault + (tmp_path / "state/outbox.json").read_text()
    assert announce(publish(cut[3]), tmp_path, addresses) == []
    assert [len(hook.received) for hook in (sound, shaky, down)] == [1, 1, 1]
    assert Outbox(Store(tmp_path)).ledger().waiting == {}


def test_a_run_that_crashed_once_published_is_told_of_by_the_next(cut, publish, serve, tmp_path):
    hook = serve()
    publish(cut[2])
    announce(publish(cut[3]), tmp_path, [hook.url])
    assert [sent["title"][:16] for sent in hook.received] == ["tcdf, 2026-01-10"]


def test_names_stay_text_in_slack_and_in_mail(serve, monkeypatch):
    slack, mail = serve(), serve(Mail)
    monkeypatch.setattr(NotifySlack, "webhook_url", f"http://127.0.0.1:{slack.server_port}")
    mailto = f"mailto://127.0.0.1:{mail.server_port}?from=tcdf@example.com&to=team@example.com"
    assert (
        send(["slack://T1A2B3C4D/B1A2B3C4D/secrettokenofthehook1234", mailto], Message("title", (MARKUP,)))
        == []
    )
    (posted,) = slack.received
    assert not posted["mrkdwn"]
    assert "&lt;!channel&gt;" in posted["attachments"][0]["text"]
    (letter,) = mail.received
    assert (letter.get_content_type(), letter.get_content().strip()) == ("text/plain", MARKUP)


def test_a_trial_names_each_address_that_failed_and_none_of_their_secrets(serve):
    assert send_trial([serve().url]) == ["notify address 1 (json) took the trial message."]
    with pytest.raises(TcdfError, match=r"(?s)address 1.*address 2.*no address that Apprise knows") as error:
        send_trial([serve(refusals=9).url, "nonsense://secret-token"])
    assert "secret-token" not in str(error.value)


def test_each_incident_has_its_alerts_its_link_and_its_command_and_notices_stand_apart(cut):
    (alert,), (incident,) = cut[2].alerts, cut[2].incidents
    alerts = alert, replace(alert, cause="x", incident="2"), replace(alert, cause="y")
    notice = Notice("untested", MARKUP, f"{MARKUP} is stuck.")
    news = replace(
        News.read(cut[2].files()),
        alerts=alerts,
        incidents=(incident, replace(incident, id="2")),
        data=(notice,),
    )
    composed = message.compose(news, "report.html", "my graphs")
    first, second, data, _ = composed.paragraphs
    assert [each.count("\n- ") for each in (first, second, data)] == [2, 1, 1]
    assert composed.link == f"report.html#incident={incident.id}"
    assert "report.html#incident=2" in second
    assert shlex.split(first.splitlines()[-1])[-4:] == ["tcdf", "accept", "my graphs", incident.id]
    assert not set("<>*[]()") & set(message.markdown(composed))


def test_people_hear_of_a_recovery_once_the_whole_incident_is_over(cut):
    news = replace(News.read(cut[3].files()), reverted=(replace(cut[2].alerts[0], recovered=cut[3].as_of),))
    assert message.items(news) == {}
    over = message.compose(replace(news, incidents=()))
    assert "a → b recovered at about 2026-01-11 00:00 UTC" in over.paragraphs[0]


LONG = Message(
    "tcdf: 300 relationships changed",
    tuple(f"Group {group}:\n- #{group} cpu_{group}:p99 → *latency* {'é' * 90}." for group in range(300)),
    "https://graphs.example.com/runs/20260110T000000Z-001-abcdef/report.html",
)


def test_a_long_message_fits_each_service_and_keeps_its_start_and_its_link(serve, monkeypatch):
    hook = serve()
    origin = f"http://127.0.0.1:{hook.server_port}"
    monkeypatch.setattr(NotifyDiscord, "notify_url", origin)
    monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", origin)
    assert send(["pagerduty://key@token", f"discord://{'1' * 18}/{'t' * 64}", hook.url], LONG) == []
    paged, posted, hooked = hook.received
    for text, limit in (
        (paged["payload"]["summary"], 1024),
        (posted["content"], 2000),
        (hooked["message"], 4000),
    ):
        assert limit - 400 < len(text.encode()) <= limit
        assert "cpu_0" in text.replace("\\", "")
        assert text.replace("\\", "").endswith(f". …\nReport: {LONG.link}")


@given(st.lists(st.text("ab:\n é", min_size=1, max_size=40), max_size=6), st.integers(20, 200))
def test_any_text_is_cut_to_a_start_that_fits(paragraphs, limit):
    body = Message("title", tuple(paragraphs), "link").body(lambda body: len(body) <= limit)
    assert len(body) <= limit
    assert body.endswith("Report: link")
    start = body.removesuffix("Report: link").strip().removesuffix("…").strip()
    assert "\n\n".join(paragraphs).strip().startswith(start)


def test_a_slow_answer_is_a_delivery(serve):
    assert send([serve(delay=4.2).url], Message("title")) == []


def test_a_later_message_passes_a_refused_one_which_then_arrives_in_short(serve, tmp_path):
    hook, outbox = serve(objects=lambda body: 500 * ("odd" in body["message"])), Outbox(Store(tmp_path))
    outbox.keep("1", Message("first", ("odd",), "link"), taken_by=())
    assert "500" in outbox.deliver([hook.url], [0])[0]
    outbox.keep("2", Message("second", ("plain",)), taken_by=())
    assert len(outbox.deliver([hook.url])) == 1
    assert outbox.deliver([hook.url]) == []
    sent = [(each["title"], each["message"]) for each in hook.received]
    assert sent == [("second", "plain"), ("first", "Report: link")]


def test_a_message_that_is_twice_called_too_large_arrives_in_short(serve, tmp_path):
    hook, outbox = serve(objects=lambda body: 413 * (len(body["message"]) > 100)), Outbox(Store(tmp_path))
    outbox.keep("1", LONG, taken_by=())
    assert outbox.deliver([hook.url], [0]) == []
    assert [sent["message"] for sent in hook.received] == [f"Report: {LONG.link}"]


def test_a_message_links_to_the_served_report(cut, publish, serve, tmp_path):
    hook, run = serve(), publish(cut[2])
    announce(run, tmp_path, [hook.url], report_url="https://example.com/graphs")
    assert f"Report: https://example.com/graphs/runs/{run.id}/report.html" in hook.received[0]["message"]


def test_a_message_that_waited_in_format_1_is_sent_once_to_whoever_lacks_it(serve, tmp_path):
    has, lacks = serve(), serve()
    letter = {
        "title": "old",
        "body": "line\n" * 2000 + "\nReport: graphs/report.html",
        "taken_by": [hashlib.sha256(has.url.encode()).hexdigest()[:5]],
        "claimed_until": 0,
    }
    Store(tmp_path).state["outbox.json"] = json.dumps({"told": {}, "waiting": {"1": letter}}).encode()
    for _ in range(2):
        assert Outbox(Store(tmp_path)).deliver([has.url, lacks.url]) == []
    assert has.received == []
    (sent,) = lacks.received
    assert sent["message"].endswith("line …\nReport: graphs/report.html")
