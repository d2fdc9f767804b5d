import re

from accounts.keys import create_key
from accounts.models import Scope
from tests.console.samples import Html
from tracelens.api.urls import urlpatterns


def test_the_schema_describes_every_route_and_its_references_resolve(api):
    response = api.get("/v1/openapi.json")
    schema = response.json()
    routes = {"/" + re.sub(r"<\w+:(\w+)>", r"{\1}", str(route.pattern)) for route in urlpatterns}
    assert {route for route in routes if route.startswith("/v1/")} <= set(schema["paths"])
    named = set(re.findall(r"#/components/schemas/([^\"]+)", response.content.decode()))
    assert named <= set(schema["components"]["schemas"])


def test_the_page_lists_the_operations_and_its_links_lead_somewhere(signed_in):
    page = Html(signed_in().get("/v1/docs"))
    assert "GET/v1/sessionsList sessions, the latest first" in page.texts("summary")
    anchors = {link["href"][1:] for link in page.all("a") if link["href"].startswith("#")}
    assert anchors <= {element.get("id") for element in page.elements}


def test_neither_is_public(client, project):
    _, secret = create_key(project, name="app", scope=Scope.INGEST, actor="tests")
    assert client.get("/v1/openapi.json", headers={"x-api-key": secret}).status_code == 403
    assert client.get("/v1/openapi.json", headers={"x-api-key": "wrong"}).status_code == 401
    assert client.get("/v1/docs").url == "/login?next=/v1/docs"
