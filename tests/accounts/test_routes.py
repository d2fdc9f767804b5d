"""Walks every route. A new one is closed to strangers, other projects and lower roles, or this fails."""

import re
from datetime import UTC, datetime

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.test import Client
from django.urls import URLResolver, get_resolver

from accounts.keys import create_key, revoke_key
from accounts.models import Member, Project, Role, Scope
from tests.stories import rag
from tracelens.api.base import Endpoint
from tracelens.console import login

OPEN_TO_ALL = {
    "/healthz",
    "/readyz",
    "/admin/login/",
    *(f"/{url.pattern}" for url in login.urlpatterns if url.name != "logout"),
}
SENDING = re.compile(
    r"/(v1/ingest/batch|v1/traces|v1/logs|complete|flags|info|runs(/[^/]+)?|feedback(/[^/]+)?|scores|ingestion)$"
)
MARK = re.compile("return a kettle|toasters|have 90 days")  # What the traces of `rag` say.


def routes(patterns=None, prefix="/"):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, prefix + str(pattern.pattern))
        elif "(?P<" not in str(pattern.pattern):  # The admin's catch-alls, which sit behind its login like the rest.
            yield prefix + str(pattern.pattern), pattern.callback


def address(route, slug="shop", number=1):
    values = {"slug": slug, "trace_id": "t", "span_id": "answer"}
    return re.sub(r"<(?:\w+:)?(\w+)>", lambda match: values.get(match[1], str(number)), route)


def methods(view):
    if hasattr(view, "view_class"):
        return [m.upper() for m in ("get", "post", "put", "patch", "delete") if hasattr(view.view_class, m)]
    return [method for method in getattr(view, "roles", ("GET", "POST")) if method != "HEAD"]


def is_api(view):
    return issubclass(getattr(view, "view_class", object), Endpoint)


def calls(wanted=lambda route, view: True):
    found = [(method, route, view) for route, view in routes() if wanted(route, view) for method in methods(view)]
    assert found
    return found


def everything():
    ours = [model for model in apps.get_models() if model._meta.app_label not in ("sessions", "axes")]
    return {model: list(model.objects.order_by("pk").values()) for model in ours}


@pytest.fixture
def furnished(project, api, send, work, signed_in):
    """A project with one of most things."""
    signed_in(Role.ADMIN)
    send(**rag("t", found=False, session_id="1", at=datetime.now(UTC)))
    diagnosis_id = api.get("/v1/traces/t").json()["diagnosis_id"]
    assert api.post(f"/v1/diagnoses/{diagnosis_id}/feedback", {"verdict": "confirm"}).status_code == 201
    assert api.post("/v1/eval-runs", {"dataset": "regressions", "pipeline_version": "v1"}).status_code == 202
    channel = api.post("/v1/alerts/channels", {"name": "ops", "url": "json://127.0.0.1:9"}).json()["id"]
    assert api.post("/v1/alerts/rules", {"measure": "cost", "threshold": 9, "channels": [channel]}).status_code == 201
    work()
    return project


def test_strangers_and_revoked_keys_are_refused_everywhere(furnished):
    key, secret = create_key(furnished, name="old", scope=Scope.FULL, actor="test")
    revoke_key(key, actor="test")
    before = everything()
    for client in (Client(), Client(headers={"Authorization": f"Bearer {secret}"})):
        for method, route, _ in calls(lambda route, _: route not in OPEN_TO_ALL):
            response = client.generic(method, address(route))
            to_login = response.status_code == 302 and re.match(r"/(admin/)?(login|$)", response["Location"])
            assert to_login or response.status_code in (401, 403, 405), (method, route, response.status_code)
    assert everything() == before


def test_a_login_does_not_open_the_api_and_an_ingest_key_only_sends(furnished, signed_in):
    sender = Client(headers={"x-api-key": create_key(furnished, name="app", scope=Scope.INGEST, actor="test")[1]})
    admin = signed_in(Role.ADMIN)
    for method, route, _ in calls(lambda _, view: is_api(view)):
        assert admin.generic(method, address(route)).status_code == 401, (method, route)
        sends = (
            SENDING.search(route)
            and "diagnoses" not in route
            and (method in ("POST", "PATCH") or route.endswith("/info"))
        )
        assert (sender.generic(method, address(route)).status_code != 403) == bool(sends), (method, route)


def test_a_read_only_key_reads_traces_and_evals_and_changes_nothing(furnished):
    reader = Client(headers={"x-api-key": create_key(furnished, name="agent", scope=Scope.READ, actor="test")[1]})
    before = everything()
    for method, route, _ in calls(lambda _, view: is_api(view) and not hasattr(view.view_class, "read_methods")):
        response = reader.generic(method, address(route))
        response.getvalue()
        if method != "GET" or re.search("/(settings|keys|members|audit|pipelines|models|retention|alerts)", route):
            assert (response.status_code, "read-only" in response.text) == (403, True), (method, route)
    run = reader.get("/v1/eval-runs").json()["results"][0]
    diagnosis = reader.get(f"/v1/diagnoses/{reader.get('/v1/traces/t').json()['diagnosis_id']}")
    assert (run["status"], diagnosis.json()["trace_id"]) == ("done", "t")
    assert everything() == before


def test_another_project_sees_and_changes_nothing(furnished):
    ours = everything()
    numbers = {row["id"] for model, rows in ours.items() for row in rows if "project_id" in row or "dataset_id" in row}
    other, outsider = Project.objects.create(slug="other", name="Other"), User.objects.create_user("outsider")
    Member.objects.create(pk=10**6, project=other, user=outsider, role=Role.ADMIN)
    key, secret = create_key(other, name="theirs", scope=Scope.FULL, actor="test")
    type(key).objects.filter(pk=key.pk).update(id=10**6)
    client = Client(headers={"Authorization": f"Bearer {secret}"})
    client.force_login(outsider)
    for method, route, view in calls(lambda route, view: is_api(view) or route.startswith(("/p/", "/traces/"))):
        if "<slug" in route:
            assert client.generic(method, address(route)).status_code == 404, (method, route)
        # Through their own project, with each of our ids.
        for number in numbers if "<int:" in route else [1]:
            response = client.generic(method, address(route, "other", number), "{}", "application/json")
            assert not MARK.search(response.getvalue().decode()), (method, route)
            assert response.status_code < 500
            if "<int:" in route:
                assert response.status_code in (400, 404), (method, route, view, response.status_code)
    now = everything()
    assert all(row in now[model] for model, rows in ours.items() for row in rows)


@pytest.mark.parametrize("role", [Role.VIEWER, Role.REVIEWER])
def test_lower_roles_are_refused(furnished, signed_in, role):
    client, before = signed_in(role), everything()
    for method, route, view in calls(lambda route, _: route.startswith("/p/")):
        needed = view.roles[method]
        assert method == "GET" or needed > Role.VIEWER, f"a viewer may post to {route}"
        assert method == "GET" or "/settings/" not in route or needed == Role.ADMIN, f"{route} is not for admins only"
        if needed > role:
            assert client.generic(method, address(route)).status_code == 403, (method, route)
    assert client.post("/projects/new", {"name": "Mine"}).status_code == 403
    assert everything() == before
