"""The API's OpenAPI schema, and a reference page made from it. Either needs a login or a full key."""

from collections import defaultdict
from functools import cache
from typing import Any, NamedTuple, cast

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from django.views.decorators.http import require_safe
from drf_spectacular.generators import SchemaGenerator
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from accounts.models import Scope
from tracelens.api.base import ERRORS, Problem, json_reply
from tracelens.api.keys import KeyAuthentication, KeyScope

Schema = dict[str, Any]


class Field(NamedTuple):
    name: str
    type: SafeString
    required: bool
    description: str


class Operation(NamedTuple):
    method: str
    path: str
    summary: str
    description: str
    parameters: list[Field]
    bodies: list[tuple[str, SafeString]]  # Media type and schema.
    replies: list[tuple[str, str, SafeString]]  # Status, media type and schema.


@cache
def openapi() -> Schema:
    generator: Any = cast(Any, SchemaGenerator)(urlconf="tracelens.api.urls")
    return cast(Schema, generator.get_schema(public=True))


@require_safe
def schema(request: HttpRequest) -> HttpResponse:
    if refusal := _refusal(request):
        return refusal
    return json_reply(openapi())


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    if _refusal(request):
        return redirect_to_login(request.path)
    topics: defaultdict[str, list[Operation]] = defaultdict(list)
    for path, methods in openapi()["paths"].items():
        topic = path.split("/")[2] if path.startswith("/v1/") else "other"
        topics[topic] += [_operation(method, path, described) for method, described in methods.items()]
    types = [
        (name, described.get("description", ""), _fields(described))
        for name, described in sorted(openapi()["components"]["schemas"].items())
    ]
    order = sorted(topics.items(), key=lambda item: (item[0] not in ("ingest", "traces"), item[0] == "other"))
    return render(request, "console/reference.html", {"topics": order, "types": types, "errors": ERRORS})


def _refusal(request: HttpRequest) -> HttpResponse | None:
    if request.user.is_authenticated:
        return None
    try:
        _, key = KeyAuthentication().authenticate(Request(request))
    except AuthenticationFailed as error:
        response = json_reply(Problem(str(error.detail)), 401)
        response["WWW-Authenticate"] = "Bearer"
        return response
    return None if key.scope == Scope.FULL else json_reply(Problem(KeyScope.message), 403)


def _operation(method: str, path: str, described: Schema) -> Operation:
    parameters = [
        Field(p["name"], _type(p["schema"]), p.get("required", False), _about(p["schema"]))
        for p in described.get("parameters", ())
        if p["in"] == "query"
    ]
    bodies = described.get("requestBody", {}).get("content", {})
    replies = [
        (status, media, _type(body["schema"]) if body else SafeString())
        for status, reply in described["responses"].items()
        for media, body in (reply.get("content") or {"": None}).items()
        if status < "300"
    ]
    return Operation(
        *(method.upper(), path, described.get("summary", ""), described.get("description", ""), parameters),
        *([(media, _type(body["schema"])) for media, body in bodies.items()], replies),
    )


def _fields(described: Schema) -> list[Field]:
    return [
        Field(name, _type(field), name in described.get("required", ()), _about(field))
        for name, field in described.get("properties", {}).items()
    ]


def _about(described: Schema) -> str:
    default = described.get("default")
    return " ".join([described.get("description", ""), f"Default: {default}." if default else ""]).strip()


def _type(described: Schema) -> SafeString:
    if "$ref" in described:
        return format_html('<a href="#type-{0}">{0}</a>', described["$ref"].rpartition("/")[2])
    if options := described.get("anyOf"):
        return mark_safe(" | ".join(map(_type, options)))
    if choices := described.get("enum"):
        return format_html("{}", " | ".join(f'"{choice}"' for choice in choices))
    if items := described.get("items"):
        return format_html("list of {}", _type(items))
    if values := described.get("additionalProperties"):
        return format_html("map to {}", _type(values))
    return format_html("{}", described.get("format") or described.get("type", "any"))
