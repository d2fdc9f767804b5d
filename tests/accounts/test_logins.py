import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.test import Client

from accounts import audit
from accounts.models import Identity, Member, Project, Role
from tests.accounts.test_administration import log_in

MEMBERS, GOOD = "/p/shop/settings/members", "plum-tractor-91"


def link_in(page):
    return re.search(r"<pre>(\S+)</pre>", page.text)[1]


def choose(link, password=GOOD, client=None):
    client = client or Client()
    form = client.get(link)
    fields = {"new_password1": password, "new_password2": password}
    return client.post(form.url, fields, follow=True) if form.status_code == 302 else form


def member(project, name, role=Role.VIEWER):
    user = User.objects.filter(username=name).first() or User.objects.create_user(name, password=GOOD)
    return Member.objects.create(project=project, user=user, role=role)


def test_an_invitation_sets_a_password_once(project, signed_in):
    admin = signed_in()
    link = link_in(admin.post(MEMBERS, {"username": "sam", "role": "reviewer"}))
    assert link not in admin.get(MEMBERS).text
    assert "too common" in choose(link, "password").text
    assert "Reviewer of Shop" in choose(link).text
    assert "has been used" in choose(link, "another-one-44").text
    assert (log_in("sam", GOOD), log_in("sam", "another-one-44")) == (302, 200)
    admin.post(f"{MEMBERS}/{project.members.get(user__username='sam').pk}/remove")
    assert "Removed the member sam" in admin.get("/p/shop/settings/audit").text


def test_a_link_expires_and_an_existing_account_gets_none(api, monkeypatch, settings):
    settings.PUBLIC_URL = "https://lens.example.test"
    link = api.post("/v1/members", {"username": "sam", "role": "viewer"}).json()["invitation_url"]
    assert link.startswith("https://lens.example.test/login/link/")
    assert api.post("/v1/members", {"username": "sam", "role": "admin"}).json() == {"invitation_url": None}
    later = default_token_generator._now() + timedelta(days=3, minutes=1)
    monkeypatch.setattr(default_token_generator, "_now", lambda: later)
    assert "has expired" in choose(link).text


def test_a_reset_ends_the_password_the_sessions_earlier_links_and_the_block(project, signed_in):
    admin, sam, theirs = signed_in(), member(project, "sam"), Client()
    theirs.force_login(sam.user)
    assert [log_in("sam", "guess") for _ in range(5)][-1] == 429
    first, second = (link_in(admin.post(f"{MEMBERS}/{sam.pk}/reset")) for _ in range(2))
    assert theirs.get("/p/shop/failures").url.startswith("/login")
    assert "has been used" in choose(first).text
    assert "Your password is set" in choose(second, "another-one-44").text
    assert (log_in("sam", GOOD), log_in("sam", "another-one-44")) == (200, 302)


@pytest.mark.parametrize("more", ["project", "superuser", "identity"])
def test_a_projects_admin_cannot_reset_an_account_that_opens_more(project, signed_in, more):
    sam = member(project, "sam")
    if more == "project":
        member(Project.objects.create(slug="other", name="Other"), "sam")
    if more == "identity":
        Identity.objects.create(user=sam.user, issuer="i", subject="s")
    User.objects.filter(username="sam").update(is_superuser=more == "superuser")
    refused = signed_in().post(f"{MEMBERS}/{sam.pk}/reset", follow=True)
    assert ("only the server" in refused.text, "/login/link" in refused.text, log_in("sam", GOOD)) == (True, False, 302)
    root = Client()
    root.force_login(User.objects.create_superuser("root"))
    assert "/login/link" in root.post(f"{MEMBERS}/{sam.pk}/reset").text


@pytest.mark.parametrize(("stored", "typed"), [("Vera", " vera"), ("Émile", "éMILE")])
def test_a_name_is_one_person_in_any_case(project, api, stored, typed):
    member(project, stored)
    api.post("/v1/members", {"username": typed, "role": "reviewer"})
    assert [(row["username"], row["role"]) for row in api.get("/v1/members").json()] == [(stored, "reviewer")]
    assert log_in(typed, GOOD) == 302
    assert [log_in(name, "guess") for name in (stored, typed, stored.upper(), stored.lower(), typed)][-1] == 429
    blocked = Client().post("/login", {"username": stored, "password": GOOD})
    assert "Too many failed logins" in blocked.text and "base.css" in blocked.text


def test_old_accounts_that_differ_in_case_both_still_log_in(db):
    for name in ("Vera", "vera"):
        User.objects.create_user(name, password=f"of {name}")
    assert (log_in("Vera", "of Vera"), log_in("vera", "of vera"), log_in("vera", "of Vera")) == (302, 302, 200)


def test_a_change_of_password_is_confirmed(project, client):
    client.force_login(member(project, "sam").user)
    fields = {"old_password": GOOD, "new_password1": "another-one-44", "new_password2": "another-one-44"}
    assert "Your password is changed" in client.post("/password", fields, follow=True).text


def test_the_servers_administrator_may_demote_and_remove_the_only_admin(project, admin_client):
    sam = member(project, "sam", Role.ADMIN)
    admin_client.post(MEMBERS, {"username": "sam", "role": "viewer"})
    assert project.members.get().role == Role.VIEWER
    project.members.update(role=Role.ADMIN)
    admin_client.post(f"{MEMBERS}/{sam.pk}/remove")
    assert not project.members.exists()


def test_leaving_or_deleting_a_project_ends_on_a_page_that_says_so(project, signed_in, admin_client):
    leaver = Client()
    leaver.force_login((sam := member(project, "sam", Role.ADMIN)).user)
    member(project, "kim", Role.ADMIN)
    assert "no longer a member" in leaver.post(f"{MEMBERS}/{sam.pk}/remove", follow=True).text
    admin_client.cookies["tracelens_project"] = "shop"
    page = admin_client.post("/p/shop/settings/data/erase-project", {"slug": "shop"}, follow=True)
    assert ("Shop is being deleted" in page.text, page.request["PATH_INFO"]) == (True, "/projects/new")


def test_logging_in_after_a_post_leads_to_the_forms_page(project, client):
    came_from = {"Referer": "http://testserver/p/shop/settings/keys"}
    assert client.post("/p/shop/settings/keys/1/revoke", headers=came_from).url == "/login?next=/p/shop/settings/keys"
    assert client.post("/p/shop/settings/keys/1/revoke").url == "/login?next=/"


def test_the_audit_log_is_in_words(project, signed_in):
    checks = {"ungrounded_answer": {"enabled": False, "severity": None}}
    audit.record(project, actor="sam", action="checks.set", target="shop", checks=checks, kinds=["card", "ip"])
    audit.record(project, actor="sam", action="key.revoke", target="{0}")
    audit.record(project, actor="sam", action="diagnosis.confirm", target="t", verdict="confirm", family="step_error")
    page = signed_in().get("/p/shop/settings/audit").text
    assert ("Family: Step failed" in page, "Verdict" in page) == (True, False)
    for said in ("Changed the checks", "Ungrounded answer (Enabled: no)", "Kinds: card, ip", "Revoked the key {0}"):
        assert said in page
