"""What holds on every page: who may open it, its policy, its queries, and that traced text stays text."""

from datetime import timedelta
from urllib.parse import quote

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from accounts.models import Project, Role
from ingest.models import Trace
from tests.console.samples import HTMX, Html, span
from tests.stories import rag

# The most queries that each page may make, of which five find the user, the project, the role and the backlog.
PAGES = {
    "failures": 11,
    "traces": 11,
    "traces?q=kettle&component=search&health=failed": 16,
    "trace-list/rows": 8,
    "trace-list/filters": 16,
    "traces/bad0": 19,
    "traces/bad0?view=waterfall&span=answer": 19,
    "traces/bad0/span?span=answer": 9,
    "traces/bad0/structure?view=flow": 9,
    "traces/bad0/compare": 17,
    "sessions": 9,
    "sessions/conversation?id=chat": 15,
    "dashboard": 9,
    "settings/setup": 5,
    "settings/checks": 5,
    "settings/masking": 5,
    "settings/webhook": 6,
}
HOSTILE = "\"'><script>alert(1)</script><img src=x onerror=alert(1)>{{ 7*7 }}{% now 'Y' %}</textarea></title>"


def test_no_page_makes_more_queries_as_traces_are_added(signed_in, send):
    client, counts = signed_in(), []
    for numbers in (range(1), range(1, 8)):
        for n in numbers:
            send(**rag(f"good{n}", session_id=f"s{n}"))
            send(**rag(f"bad{n}", found=False, session_id="chat"), flags=[{"trace_id": f"bad{n}", "reason": "Wrong"}])
        counts.append({})
        for page in PAGES:
            with CaptureQueriesContext(connection) as queries:
                assert client.get(f"/p/shop/{page}").status_code == 200
            counts[-1][page] = len(queries)
    assert counts[0] == counts[1]
    assert {page: count for page, count in counts[1].items() if count > PAGES[page]} == {}


def test_traced_text_stays_text_on_every_page(signed_in, send):
    about = dict.fromkeys(("name", "app", "pipeline_version", "environment", "user_id"), HOSTILE)
    for trace_id in ("good0", "bad0"):
        batch = rag(trace_id, found=trace_id == "good0", session_id=HOSTILE, tags=[HOSTILE], **about)
        batch["traces"][0]["metadata"] = {HOSTILE: HOSTILE, "question": HOSTILE}
        for one in batch["spans"]:
            one |= {"name": HOSTILE, "model": HOSTILE, "attributes": {HOSTILE: [HOSTILE]}}
        batch["spans"][0]["output"] = batch["spans"][2]["output"] = [{"role": HOSTILE, "content": HOSTILE}]
        batch["spans"].append(span("x", trace_id, type=HOSTILE, error=dict.fromkeys(("type", "message"), HOSTILE)))
        send(**batch, flags=[{"trace_id": "bad0", "reason": HOSTILE, "expected": HOSTILE}])
    client, quoted = signed_in(), quote(HOSTILE)
    pages = [page.replace("id=chat", f"id={quoted}") for page in PAGES if "settings" not in page and "q=" not in page]
    pages += [f"traces?q={quoted}&tag={quoted}", f"traces/bad0?span=x&evidence={quoted}", f"sessions?user={quoted}"]
    pages += [f"dashboard?by=model&key={quoted}", "traces/bad0/compare?other=good0"]
    for address in pages:
        response = client.get(f"/p/shop/{address}")
        page = Html(response)
        assert b"&lt;script&gt;" in response.content, address
        assert not [element for element in page.elements if "onerror" in element or "style" in element], address
        assert all("src" in script or script["type"] == "application/json" for script in page.all("script")), address


@pytest.mark.parametrize("address", ["/login", "/p/shop/failures", "/nowhere", "/v1/docs", "/admin/login/"])
def test_every_page_has_a_strict_policy(signed_in, address):
    policy = signed_in().get(address)["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


def test_a_stranger_is_sent_to_log_in_also_from_a_poll(client, project):
    assert client.get("/p/shop/traces?q=a").url == "/login?next=/p/shop/traces%3Fq%3Da"
    poll = client.get("/p/shop/trace-list/rows", headers=HTMX | {"HX-Current-URL": "http://testserver/p/shop/traces"})
    assert poll["HX-Redirect"] == "/login?next=/p/shop/traces"


def test_another_project_and_its_traces_do_not_seem_to_exist(signed_in, send):
    send(to=Project.objects.create(slug="else", name="Else"), **rag("theirs"))
    send(**rag("ours"))
    client = signed_in()
    for address in ("/p/else/traces", "/p/none/traces", "/p/shop/traces/theirs", "/traces/theirs"):
        assert client.get(address).status_code == 404
    assert client.get("/p/shop/traces/ours/compare?other=theirs").status_code == 404
    assert client.get("/traces/ours").url == "/p/shop/traces/ours"
    client.cookies["tracelens_project"] = "else"
    assert client.get("/").url == "/p/shop/failures"


@pytest.mark.parametrize(
    ("role", "address"),
    [
        (Role.VIEWER, "traces/t/flag"),
        (Role.VIEWER, "traces/t/analyse"),
        (Role.VIEWER, "traces/t/review/1"),
        (Role.VIEWER, "failures/1"),
        (Role.VIEWER, "trace-list/to-dataset"),
        (Role.REVIEWER, "traces/t/delete"),
        (Role.REVIEWER, "settings/checks"),
        (Role.REVIEWER, "settings/masking"),
        (Role.REVIEWER, "settings/webhook"),
    ],
)
def test_a_lower_role_is_told_which_one_is_needed(signed_in, role, address):
    response = signed_in(role).post(f"/p/shop/{address}", headers=HTMX)
    assert response.status_code == 403
    assert Role(role + 1).label.lower() in response.content.decode()


def test_a_change_needs_a_post_with_a_token(signed_in):
    assert signed_in().get("/p/shop/traces/t/delete").status_code == 405
    careful = Client(enforce_csrf_checks=True)
    careful.force_login(User.objects.get(username="admin"))
    assert b"The form has expired" in careful.post("/p/shop/traces/t/delete").content


def test_somebody_in_no_project_is_told_what_to_do(client, db):
    client.force_login(User.objects.create(username="new"))
    assert "Ask an admin" in Html(client.get("/")).text


def test_an_unknown_endpoint_answers_in_json(api):
    assert api.get("/v1/nothing").json()["error"].startswith("no such endpoint")


def test_a_banner_shows_while_analysis_is_behind(signed_in, send):
    send(**rag("t"))
    client = signed_in()
    assert not Html(client.get("/p/shop/traces")).all("p", "banner")
    Trace.objects.update(due_at=timezone.now() - timedelta(minutes=5))
    assert Html(client.get("/p/shop/traces")).texts("p", "banner")[0].startswith("Analysis is 5 min")
