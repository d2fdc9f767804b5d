import re

import httpx
from django.contrib.auth.models import User
from django.test import Client


def log_in(username, password):
    return Client().post("/login", {"username": username, "password": password}).status_code


def test_the_last_admin_stays_and_a_bad_username_is_explained(project, signed_in, api):
    admin = signed_in()
    page = admin.post("/p/shop/settings/members", {"username": "admin", "role": "viewer"}, follow=True)
    assert "only admin" in page.text
    assert "only admin" in api.delete(f"/v1/members/{project.members.get().pk}").json()["error"]
    assert "valid username" in api.post("/v1/members", {"username": "a b", "role": "viewer"}).json()["error"]


def test_a_key_is_shown_once_stored_as_a_digest_and_stops_when_revoked(project, signed_in):
    admin = signed_in()
    page = admin.post("/p/shop/settings/keys", {"name": "ci", "scope": "full"})
    secret = re.search(r"<pre>(\S+)</pre>", page.text)[1]
    caller = Client(headers={"x-api-key": secret})
    assert secret not in str(list(project.keys.values())) + admin.get("/p/shop/settings/keys").text
    [key] = caller.get("/v1/keys").json()
    admin.post(f"/p/shop/settings/keys/{key['id']}/revoke")
    assert caller.get("/v1/keys").status_code == 401


def test_guessing_a_password_is_stopped_for_that_user_only(db):
    for name in ("sam", "kim"):
        User.objects.create_user(name, password="right-password")
    assert [log_in("sam", "guess") for _ in range(5)] == [200] * 4 + [429]
    assert (log_in("sam", "right-password"), log_in("kim", "right-password")) == (429, 302)
    assert Client().post("/admin/login/", {"username": "sam", "password": "right-password"}).status_code == 429


def test_a_superuser_makes_a_project_once(admin_client):
    assert admin_client.post("/projects/new", {"name": "Help Desk"})["Location"] == "/p/help-desk/failures"
    assert "already exists" in admin_client.post("/projects/new", {"name": "help desk"}).text


def test_commands_make_a_project_with_a_key_and_metrics_of_its_own(server):
    slug = server.run("create-project", "Second project").stdout.strip()
    headers = {"Authorization": f"Bearer {server.run('create-key', '--project', slug).stdout.strip()}"}
    server.http.post("/v1/ingest/batch", json={"spans": []})
    for _ in range(3):
        httpx.post(
            f"{server.url}/v1/ingest/batch", json={"spans": [{"trace_id": "t", "span_id": "s"}]}, headers=headers
        )
    metrics = server.http.get("/metrics", headers=headers).text
    assert 'tracelens_spans{app="",project="second-project"} 1.0' in metrics
    assert 'tracelens_ingest_requests_total{project="second-project",status="202"} 3.0' in metrics
    assert 'project="default"' not in metrics
    assert "second-project" in server.run("create-key", "--project", "nope").stderr
