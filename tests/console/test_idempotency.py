"""Double clicks, reloads and stale tabs."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from accounts.models import Role, Submission
from tracelens.console import idempotency


def hidden_fields(page):
    """Those of the page's first form after the sidebar's."""
    form = re.search(r'<main.*?<form method="post".*?</form>', page.text, re.S)[0]
    return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form))


def secret_in(page):
    return re.search(r"<pre>(\S+)</pre>", page.text)[1]


def test_a_reload_shows_the_same_key_and_a_new_page_makes_another(project, signed_in):
    admin, path = signed_in(), "/p/shop/settings/keys"
    form = hidden_fields(admin.get(path)) | {"name": "app"}
    first, again = admin.post(path, form), admin.post(path, form)
    assert (secret_in(again), project.keys.count()) == (secret_in(first), 1)
    assert not bytes(Submission.objects.get().reply).startswith(b"\x28\xb5\x2f\xfd")  # Not a readable frame.
    Submission.objects.update(created_at=timezone.now() - timedelta(hours=1))
    idempotency.prune()
    late = admin.post(path, form)
    assert (late.status_code, "already sent" in late.text, project.keys.count()) == (409, True, 1)
    assert secret_in(admin.post(path, hidden_fields(first) | {"name": "app"})) != secret_in(first)


def test_a_repeat_gets_the_message_that_the_first_reply_carried(project, signed_in):
    admin, path = signed_in(), "/p/shop/settings/webhook"
    form = hidden_fields(admin.get(path)) | {"url": "http://127.0.0.1:9/hook"}
    admin.post(path, form)
    del admin.cookies["messages"]
    assert "Saved." in admin.get(admin.post(path, form)["Location"]).text
    assert project.audit_entries.filter(action="webhook.set").count() == 1


def test_another_file_or_another_round_is_another_submission(project, signed_in):
    admin, path = signed_in(), "/p/shop/settings/keys"
    form = hidden_fields(admin.get(path)) | {"name": "app"}
    for content, round_ in ((b"a", "0"), (b"a", "0"), (b"b", "0"), (b"b", "1")):
        admin.post(path, form | {"file": SimpleUploadedFile("f", content)}, headers={"TraceLens-Round": round_})
    assert project.keys.count() == 3


POLICY = {"judge": "off", "min_suspicion": 0.5, "sample_percent": 0, "daily_dollars": 1}


@pytest.mark.parametrize(
    ("tab", "theirs", "mine"),
    [
        ("masking", {"personal_data": "email"}, {"personal_data": "card"}),
        ("webhook", {"url": "http://127.0.0.1:9/a"}, {"url": "http://127.0.0.1:9/b"}),
        ("checks", {"ungrounded_answer.severity": "info"}, {"ungrounded_answer.severity": "warning"}),
        ("models", POLICY | {"daily_calls": 5}, POLICY | {"daily_calls": 6}),
    ],
)
def test_a_stale_tab_does_not_undo_a_newer_edit(project, signed_in, tab, theirs, mine):
    admin, path = signed_in(), f"/p/shop/settings/{tab}"
    stale = hidden_fields(admin.get(path))
    assert admin.post(path, hidden_fields(admin.get(path)) | theirs).status_code == 302
    refused = admin.post(path, stale | mine, follow=True)
    assert "somebody changed this" in refused.text
    assert "somebody changed this" in admin.post(path, hidden_fields(refused) | mine, follow=True).text
    assert project.audit_entries.count() == 1
    assert admin.post(path, hidden_fields(admin.get(path)) | mine).status_code == 302
    assert project.audit_entries.count() == 2


def test_a_stale_tab_does_not_bring_a_removed_member_back(project, signed_in):
    signed_in(Role.VIEWER)
    admin, path = signed_in(), "/p/shop/settings/members"
    seen = re.search(r'value="(\w+)"><input type="hidden" name="username" value="viewer"', admin.get(path).text)[1]
    project.members.filter(role=Role.VIEWER).delete()
    refused = admin.post(path, {"form_version": seen, "username": "viewer", "role": "admin"}, follow=True)
    assert ("somebody changed this" in refused.text, project.members.count()) == (True, 1)


def test_a_mistake_can_be_put_right(project, signed_in):
    admin, path = signed_in(), "/p/shop/settings/masking"
    refused = admin.post(path, hidden_fields(admin.get(path)) | {"name": "id", "pattern": "("})
    assert admin.post(path, hidden_fields(refused) | {"name": "id", "pattern": "x+"}).status_code == 302
    assert project.audit_entries.count() == 1


def test_requests_at_the_same_moment_all_show_the_new_members_link(server):
    with httpx.Client(base_url=server.url, follow_redirects=True, timeout=120) as browser:

        def log_in(username, password):
            form = {"username": username, "password": password}
            return browser.post("/login", data=hidden_fields(browser.get("/login")) | form).url.path != "/login"

        assert log_in("admin", server.password)
        path = "/p/default/settings/members"
        form = hidden_fields(browser.get(path)) | {"username": "twice", "role": "viewer"}
        with ThreadPoolExecutor(4) as pool:
            (link,) = set(pool.map(lambda _: secret_in(browser.post(path, data=form)), range(4)))
        browser.cookies.clear()
        assert "Welcome, twice" in browser.get(link).text
