"""What every API view shares: the key's project, typed bodies and queries, and one shape of error."""

import functools
import logging
from collections.abc import Callable, Collection
from typing import Any, ClassVar, TypeVar, cast, get_origin, get_type_hints

import msgspec
from django.core.exceptions import ObjectDoesNotExist, ValidationError
from django.db import IntegrityError, InterfaceError, OperationalError
from django.http import HttpResponse, HttpResponseBase, QueryDict
from django.utils.text import camel_case_to_spaces
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework.exceptions import APIException
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.views import APIView

from accounts.models import ApiKey, Project
from ingest.adapters import jsontext
from ingest.delivery import BadInput, TooLarge
from ingest.storage.payloads import StorageUnavailable
from tracelens.api import bodies, schema

log = logging.getLogger(__name__)
T = TypeVar("T")
RETRY_AFTER_SECONDS = 1
ERRORS = {
    400: "Bad input; `error` names the field and the cause.",
    401: "No key, or an unknown or revoked one.",
    403: "The key is ingest-only, or it is read-only and may not do this.",
    404: "Not in this key's project.",
    413: "Past a limit.",
    415: "An unknown content type or encoding.",
    503: "Busy. Nothing is lost by sending it again after `Retry-After` seconds.",
}


class Problem(msgspec.Struct):
    error: str


class Busy(Exception):
    """More work has arrived than can be taken now."""


class Endpoint(APIView):
    ingest_methods: ClassVar[tuple[str, ...]] = ()  # The methods that an ingest-only key may call.
    renderer_classes = [JSONRenderer]
    metadata_class = None

    @property
    def project(self) -> Project:
        return cast(ApiKey, self.request.auth).project

    @property
    def actor(self) -> str:
        return str(self.request.auth)

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)

    def handle_exception(self, exc: Exception) -> Any:
        status, message = explain(exc)
        bodies.discard(self.request)
        response = self.problem(status, message)
        if status == 503:
            response["Retry-After"] = RETRY_AFTER_SECONDS
        if status == 401:
            response["WWW-Authenticate"] = "Bearer"
        return response

    def problem(self, status: int, message: str) -> HttpResponse:
        return json_reply(Problem(message), status)


def explain(error: Exception) -> tuple[int, str]:
    match error:
        case TooLarge():
            return 413, str(error)
        case BadInput():
            return 400, str(error)
        case ValidationError():
            return 400, " ".join(error.messages)
        case ObjectDoesNotExist():
            kind = camel_case_to_spaces(type(error).__qualname__.partition(".")[0])
            return 404, "; ".join([f"this project has no such {kind}", *getattr(error, "__notes__", ())])
        case APIException():
            return error.status_code, str(error.detail)
        case Busy():
            return 503, "the server is taking as much as it can; send this again shortly"
        case IntegrityError():
            log.warning("a write met a conflicting one", exc_info=error)
            return 503, "something that this request names was changed or deleted at the same moment; send it again"
        # Not 500, on which OpenTelemetry clients drop their spans.
        case OperationalError() | InterfaceError() | StorageUnavailable():
            log.warning("storage is unavailable: %s", error)
            return 503, "storage is unavailable or full; send this again shortly"
    raise error


def json_reply(value: Any, status: int = 200) -> HttpResponse:
    body = msgspec.json.encode(value)
    return HttpResponse(body, "application/json", status, headers={"Content-Length": len(body)})


def read_query(parameters: Any, kind: type[T]) -> T:
    """A typed view of a query string, for pages too. An empty parameter is one that was not given."""
    given = {name: value.replace("\0", "\ufffd") for name, value in parameters.items() if value}
    return _convert(given, kind, strict=False)


def read_address(parameters: QueryDict, kind: type[T], *, beside: Collection[str] = ()) -> T:
    """As `read_query`, but what would be ignored is refused: a name that is not in `kind` or `beside`, or a repeat.

    A list is given by repeating its name, and a dict as `name.key=value`.
    """
    shapes, given = _shapes(cast(Any, kind)), dict[str, Any]()
    for name, sent in parameters.lists():
        values = [value.replace("\0", "\ufffd") for value in sent if value.strip()]
        field, _, key = name.partition(".")
        if name in beside:
            continue
        if field not in shapes or bool(key) != (shapes[field] is dict):
            known = ", ".join(f"{field}.KEY" if shape is dict else field for field, shape in shapes.items())
            raise BadInput(f"{name[:200]}: unknown parameter; this address takes {known or 'none'}")
        if len(set(values)) > 1 and shapes[field] is not list:
            raise BadInput(f"{name[:200]}: given more than once")
        if values and key:
            given.setdefault(field, {})[key.replace("\0", "\ufffd")] = values[0]
        elif values:
            given[field] = values if shapes[field] is list else values[0]
    return _convert(given, kind, strict=False)


@functools.cache
def _shapes(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {name: get_origin(hints[name]) for name in kind.__struct_fields__}


def _convert(value: Any, kind: type[T], *, strict: bool) -> T:
    try:
        return msgspec.convert(value, kind, strict=strict)
    except msgspec.ValidationError as error:
        raise BadInput(str(error)) from error


def operation(
    summary: str,
    *,
    reply: Any = None,
    status: int = 200,
    body: Any = None,
    query: type[msgspec.Struct] | None = None,
    consumes: dict[str, Any] | None = None,
    produces: str = "application/json",
) -> Callable[[Callable[..., Any]], Callable[..., HttpResponseBase]]:
    """Declares a method of an `Endpoint`. It gets the path's parts, and `body` and `query` parsed, as keywords.

    What it returns is sent as JSON, unless it is a response. `consumes` documents a body that it reads by itself:
    media type to msgspec type, or to None for any bytes.
    """

    def declare(method: Callable[..., Any]) -> Callable[..., HttpResponseBase]:
        @functools.wraps(method)
        def handle(self: Endpoint, request: Request, **arguments: Any) -> HttpResponseBase:
            asked = read_address(request.query_params, query or msgspec.Struct)
            if query:
                arguments["query"] = asked
            if body:
                sent = bodies.decompress(request, bodies.read_raw(request))
                arguments["body"] = _convert(jsontext.loads(sent) if sent.strip() else {}, body, strict=True)
            result = method(self, **arguments)
            if isinstance(result, HttpResponseBase):
                return result
            return HttpResponse(status=status) if status == 204 else json_reply(result, status)

        accepted = {"application/json": body} if body else consumes or {}
        responses: dict[Any, Any] = {
            code: OpenApiResponse(schema.schema_of(Problem), description) for code, description in ERRORS.items()
        }
        responses[status, produces] = None if status == 204 else _described(reply)
        document = extend_schema(
            operation_id=method.__qualname__,
            summary=summary,
            request={media: _described(kind) for media, kind in accepted.items()} or None,
            parameters=schema.query_parameters(query) if query else None,
            responses=responses,
        )
        return document(handle)

    return declare


def _described(kind: Any) -> Any:
    return schema.schema_of(kind) if kind else OpenApiTypes.BINARY
