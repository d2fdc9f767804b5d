import hashlib
import hmac
import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from forensics.groups import services as groups
from forensics.groups import webhooks
from forensics.models import Job
from ingest.delivery import BadInput
from tests.stories import rag


@pytest.fixture
def hook(project):
    """A webhook receiver that refuses its first call."""
    calls = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            calls.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(500 if len(calls) == 1 else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        webhooks.configure(project, f"http://127.0.0.1:{server.server_port}/hook", actor="test")
        yield calls
        server.shutdown()


def failures(api, status="open"):
    return api.get("/v1/failures", {"status": status}).json()["results"]


def test_failing_traces_gather_by_component_and_remember_where_it_began(api, send):
    send(**rag("fine", pipeline_version="v1"))
    send(**rag("second", found=False, pipeline_version="v3"), flags=[{"trace_id": "second"}])
    send(**rag("first", found=False, pipeline_version="v2", at=datetime.now(UTC) - timedelta(days=2)))
    [group] = failures(api)
    assert (group["component_key"], group["first_version"], group["traces"], group["flagged"]) == ("search", "v2", 2, 1)
    assert (sum(group["trend"]), {example["trace_id"] for example in group["examples"]}) == (2, {"first", "second"})


def test_a_resolved_group_reopens_for_a_new_failure_only_and_an_ignored_one_never(api, send):
    send(**rag("a", found=False))
    path = f"/v1/failures/{failures(api)[0]['id']}"
    api.patch(path, {"status": "resolved"})
    send(**rag("from-before-the-fix", found=False))
    assert failures(api) == []
    send(**rag("again", found=False, at=datetime.now(UTC)))
    assert failures(api)[0]["reopened_at"]
    api.patch(path, {"status": "ignored"})
    send(**rag("and-again", found=False, at=datetime.now(UTC)))
    assert (failures(api), failures(api, "ignored")[0]["traces"]) == ([], 4)


def test_a_new_group_calls_the_webhook_signed_and_until_it_answers(project, send, hook):
    send(**rag("a", found=False))
    send(**rag("b", found=False))
    (refused, _), (headers, body) = hook
    signed = f"{headers['TraceLens-Timestamp']}.".encode() + body
    expected = hmac.new(project.webhook_secret.encode(), signed, hashlib.sha256).hexdigest()
    assert headers["TraceLens-Signature"] == f"sha256={expected}"
    assert headers["TraceLens-Delivery"] == refused["TraceLens-Delivery"]
    assert (json.loads(body)["event"], json.loads(body)["trace_id"]) == ("group.opened", "a")


def test_a_webhooks_body_is_deleted_with_the_trace_that_it_quotes(api, send, hook):
    send(**rag("a", found=False))
    assert Job.objects.get().arguments["body"]["verdict"]
    api.delete("/v1/traces/a")
    assert not Job.objects.filter(kind="webhook").exists()


def test_traced_text_cannot_mention_a_channel(project, hook):
    groups.assign(project, [groups.Failure("c", "f", datetime.now(UTC), "", "t", "<!channel> look")])
    assert "&lt;!channel&gt; look" in Job.objects.get().arguments["body"]["text"]


@pytest.mark.parametrize("url", ["file:///etc/passwd", "http://", "example.test", "http://[", "http://a\nb"])
def test_a_webhook_must_be_an_http_address(project, url):
    with pytest.raises(BadInput, match="url"):
        webhooks.configure(project, url, actor="test")
