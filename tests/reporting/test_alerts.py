"""Alerts, sent through apprise to servers on loopback."""

import json
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from datetime import timedelta
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer
from zipfile import ZipFile

import pytest
import trustme
from aiosmtpd.controller import Controller
from apprise.plugins import pagerduty, slack
from django.utils import timezone

from forensics.groups import webhooks
from forensics.models import Job
from tests.console.test_idempotency import hidden_fields
from tests.live import eventually, free_port
from tests.stories import rag
from tracelens.reporting.alerts import rules
from tracelens.reporting.models import Channel, Rule

SLACK = "https://hooks.slack.com/services/T0000/B0000/SECRET0000"


@contextmanager
def receiver(tls=False):
    """Its `calls` are what it was sent. It answers with its `status`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.calls.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"ok")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.calls, server.status, server.host = [], 200, f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def service(monkeypatch):
    """Stands in for Slack and PagerDuty. Any other host is asked for through a closed port."""
    with receiver() as server:
        monkeypatch.setattr(slack.NotifySlack, "webhook_url", f"http://{server.host}")
        monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", f"http://{server.host}")
        for name, value in (("https_proxy", "http://127.0.0.1:9"), ("no_proxy", "127.0.0.1")):
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def watch(api, work):
    """`watch(url, **limit)` adds a channel and a rule, which is checked at once."""

    def watch(url=SLACK, **limit):
        channel = api.post("/v1/alerts/channels", {"name": f"c{Channel.objects.count()}", "url": url}).json()
        made = api.post("/v1/alerts/rules", {"at_least": 2, "channels": [channel["id"]]} | limit)
        assert made.status_code == 201, made.text
        work()
        return made.json()["id"]

    return watch


@pytest.fixture
def check(work):
    def check(minutes_on=0):
        for rule in Rule.objects.all():
            rules.check(rule, timezone.now() + timedelta(minutes=minutes_on))
        work()

    return check


def titles(service):
    return [call["attachments"][0]["title"] for call in service.calls]


def crashed(trace_id, step="search", **trace):
    run = rag(trace_id, **trace)
    run["spans"] = [run["spans"][0] | {"name": step, "status": "error", "error": {"message": "down"}, "output": None}]
    return run


def test_a_rule_fires_once_for_its_app_and_recovers_once_it_has_stayed_calm(api, send, watch, check, service):
    watch(measure="failure_rate", threshold=40, app="shop", minutes=60)
    for run in (crashed("a", app="shop"), crashed("b", app="other"), crashed("c", app="other")):
        send(**run)
    check()
    assert titles(service) == []  # One trace is too few.
    send(**rag("d", app="shop"))
    check(), check(1)
    assert titles(service) == ["Alert in Shop: Failure rate above 40% over 1 h (shop)"]
    assert 'tracelens_alert_firing{app="shop",measure="failure_rate"' in api.get("/metrics").text
    send(**rag("e", app="shop"))
    check(2)
    send(**crashed("f", app="shop"))
    check(3)
    send(**rag("g", app="shop")), send(**rag("h", app="shop"))
    check(4), check(8)
    assert len(service.calls) == 1
    check(9), check(10)
    assert titles(service)[1:] == ["Recovered in Shop: Failure rate above 40% over 1 h (shop)"]


@pytest.mark.parametrize(
    ("limit", "fires", "holds"),
    [
        ({"measure": "cost"}, 0.00005, 0.00006),
        ({"measure": "latency"}, 0.9, 1),
        ({"measure": "score_below", "score": "stars"}, 3.1, 3),
        ({"measure": "score_above", "score": "stars"}, 2.9, 3),
    ],
)
def test_each_measure_fires_past_its_threshold_only(api, send, watch, limit, fires, holds):
    for name, stars in (("a", 2), ("b", 4)):
        send(**rag(name))
        api.post("/v1/scores", {"trace_id": name, "name": "stars", "value": stars})
    watch(**limit, threshold=fires), watch(**limit, threshold=holds)
    assert [bool(rule["firing_since"]) for rule in api.get("/v1/alerts").json()["rules"]] == [True, False]


def test_silence_opens_and_resolves_one_incident_and_reaches_the_webhook(
    project, send, watch, check, service, settings
):
    settings.PUBLIC_URL = "https://lens.example.test"
    with receiver() as hook:
        webhooks.configure(project, f"http://{hook.host}", actor="test")
        send(**rag("a", app="other"))
        watch("pagerduty://routing@key", measure="silence", app="shop")
        send(**rag("b", app="shop"))
        check()
    assert [call["event_action"] for call in service.calls] == ["trigger", "resolve"]
    assert len({call["dedup_key"] for call in service.calls}) == 1
    assert [call["event"] for call in hook.calls] == ["alert.fired", "alert.recovered"]
    assert hook.calls[0]["url"].startswith("https://lens.example.test/p/shop/dashboard?app=shop&since=")


def test_a_test_and_a_deleted_rule_leave_no_incident_open(api, watch, work, service):
    rule = watch("pagerduty://routing@key", measure="silence")
    api.post(f"/v1/alerts/rules/{rule}/test"), work()
    api.delete(f"/v1/alerts/rules/{rule}"), work()
    assert [call["event_action"] for call in service.calls] == ["trigger", "trigger", "resolve", "resolve"]
    fired, tested, test_over, deleted = (call["dedup_key"] for call in service.calls)
    assert fired == deleted != tested == test_over


def test_a_late_alert_does_not_follow_its_recovery(project, api, send, watch, service):
    send(**rag("a"))
    watch(measure="silence")
    rules.check(Rule.objects.get(), timezone.now() + timedelta(hours=1))
    rules.check(Rule.objects.get(), timezone.now())
    send(**rag("b"))
    assert titles(service) == ["Recovered in Shop: No trace for 15 min"]


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_teams_and_mail(watch):
    class Inbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append((envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default)["Subject"]))
            return "250 OK"

    mail = Controller(Inbox(), "127.0.0.1", free_port(), ready_timeout=60)
    mail.start()
    with receiver(tls=True) as teams:
        watch(f"workflows://{teams.host}/flow/signature?verify=no", measure="silence")
    watch(f"mailto://127.0.0.1:{mail.port}?from=lens@example.test&to=ops@example.test", measure="silence")
    mail.stop()
    assert teams.calls[0]["attachments"][0]["content"]["body"][0]["text"] == "Alert in Shop: No trace for 15 min"
    assert mail.handler == [(["ops@example.test"], "Alert in Shop: No trace for 15 min")]


def test_a_flood_of_new_groups_is_one_message(project, api, send, service):
    api.post("/v1/alerts/channels", {"name": "chat", "url": SLACK, "new_groups": True})
    api.post("/v1/alerts/channels", {"name": "rules only", "url": SLACK})
    runs = [crashed(f"t{number}", f"<!channel> {number}") for number in range(25)]
    with receiver() as hook:
        webhooks.configure(project, f"http://{hook.host}", actor="test")
        send(spans=[span for run in runs for span in run["spans"]])
        send(**crashed("later", "another"))
    assert titles(service) == ["25 new failures in Shop", "New failure in Shop"]
    assert [len(call["groups"]) for call in hook.calls] == [25, 1]
    for text in (service.calls[0]["attachments"][0]["text"], hook.calls[0]["text"]):
        assert "and 15 more" in text and "&lt;!channel&gt;" in text and "<!channel>" not in text


def test_a_refusal_is_retried_and_shown_without_the_address(api, watch, work, service, signed_in):
    service.status = 404
    rule = watch(measure="silence")
    api.post(f"/v1/alerts/rules/{rule}/test"), work()
    watch("pagerduty://", measure="silence")
    state = api.get("/v1/alerts")
    unreadable, test, alert = state.json()["deliveries"]
    assert [(job["status"], job["attempts"]) for job in (unreadable, test, alert)] == [("failed", n) for n in (1, 1, 8)]
    assert ("incomplete" in unreadable["error"], "404" in test["error"]) == (True, True)
    pages = [signed_in().get(f"/p/shop/settings/{tab}").text for tab in ("alerts", "audit")]
    assert "SECRET0000" not in "".join([state.text, *pages])


def test_an_address_cannot_send_a_file_of_this_machine(watch, tmp_path):
    (tmp_path / "private.json").write_text('{"type": "message", "attachments": ["private"]}')
    with receiver(tls=True) as teams:
        watch(f"workflows://{teams.host}/flow/signature?verify=no&template={tmp_path}/private.json", measure="silence")
    assert teams.calls == []


@pytest.mark.parametrize(
    ("what", "sent", "said"),
    [
        ("channels", {"name": "a", "url": "syslog://"}, "must be one line that starts with"),
        ("channels", {"name": " ", "url": SLACK}, "a name"),
        ("rules", {"measure": "cost"}, "number as the threshold"),
        ("rules", {"measure": "failure_rate", "threshold": 100}, "under 100"),
        ("rules", {"measure": "score_below", "threshold": 1}, "name of the score"),
        ("rules", {"measure": "silence"}, "Nobody would hear"),
        ("rules", {"measure": "silence", "channels": [10**30]}, "no longer exists"),
        ("rules", {"measure": "silence", "minute": 3}, "unknown field"),
    ],
)
def test_mistakes_are_named(api, what, sent, said):
    assert said in api.post(f"/v1/alerts/{what}", sent).json()["error"]


def test_the_page_makes_changes_and_tests_a_rule(project, signed_in, work, service):
    admin, tab = signed_in(), "/p/shop/settings/alerts"
    admin.post(tab, {"name": "chat", "url": SLACK})
    fields = {"measure": "cost", "threshold": "2.5", "minutes": "60", "channels": Channel.objects.get().pk}
    assert 'value="2.5"' in admin.post(f"{tab}/rules/new", fields | {"channels": []}).text
    assert "Cost above $2.50 over 1 h" in admin.post(f"{tab}/rules/new", fields, follow=True).text
    form = f"{tab}/rules/{Rule.objects.get().pk}"
    stale = hidden_fields(admin.get(form))
    assert admin.post(form, hidden_fields(admin.get(form)) | fields | {"threshold": "3"}).status_code == 302
    assert "somebody changed this" in admin.post(form, stale | fields).text
    admin.post(f"{form}/test"), work()
    assert titles(service) == ["Test in Shop: Cost above $3.00 over 1 h"]


def test_rules_are_scheduled_once_and_go_with_their_project(api, watch, work):
    watch(measure="silence")
    rules.schedule(), rules.schedule()
    assert Job.objects.filter(kind="alerts").count() == 1
    api.post("/v1/erasures/project", {"slug": "shop"}), work()
    assert (Rule.objects.count(), Channel.objects.count()) == (0, 0)


def test_a_real_server_fires_and_its_backup_keeps_the_rule(running_server, service, tmp_path):
    with running_server() as server:
        channel = server.http.post("/v1/alerts/channels", json={"name": "ops", "url": f"json://{service.host}"}).json()
        server.http.post("/v1/alerts/rules", json={"measure": "silence", "channels": [channel["id"]]})
        assert eventually(lambda: service.calls)[0]["title"] == "Alert in default: No trace for 15 min"
        assert server.run("backup", tmp_path / "b.zip").returncode == 0
    with ZipFile(tmp_path / "b.zip") as backup:
        rows = json.loads(backup.read("manifest.json"))["rows"]
    assert [count for table, count in rows.items() if table.startswith("reporting")] == [1, 1, 1]


@pytest.mark.once
def test_nothing_loads_apprise_or_authlib_until_it_is_used():
    script = (
        "import django, sys; django.setup(); import tracelens.urls, tracelens.server.worker;"
        "assert not {'apprise', 'authlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
