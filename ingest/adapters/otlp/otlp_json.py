"""OTLP in JSON. Protobuf's own JSON reader is no use here: it takes hex ids for base64."""

import base64
import re
from typing import Any

from msgspec import Struct

from ingest.adapters import jsontext
from ingest.adapters.fields import check_depth, convert, each
from ingest.adapters.otlp import otel
from ingest.adapters.otlp.ids import checked
from ingest.adapters.otlp.otlp_protobuf import STATUS_ERROR, bytes_as_text
from ingest.delivery import BadInput, Delivery

_HEX = re.compile(r"[0-9a-fA-F]*")
# Files written with protobuf's JSON printer have base64 ids and named enums.
_BASE64_ID = re.compile(r"[A-Za-z0-9+/]{22}==|[A-Za-z0-9+/]{11}=")
KINDS = {f"SPAN_KIND_{name.upper()}": number for number, name in otel.KINDS.items()}


class Items(Struct):
    values: list["Value"] | None = None


class Pairs(Struct):
    values: list["Pair"] | None = None


class Value(Struct, rename="camel"):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: int | float | str | None = None
    double_value: float | str | None = None
    bytes_value: bytes | None = None
    array_value: Items | None = None
    kvlist_value: Pairs | None = None


class Pair(Struct):
    key: str = ""
    value: Value | None = None


class Event(Struct, rename="camel"):
    name: str | None = None
    time_unix_nano: int | None = None
    attributes: list[Pair] | None = None


class Link(Struct, rename="camel"):
    trace_id: str = ""
    span_id: str = ""
    attributes: list[Pair] | None = None


class Status(Struct):
    code: int | str | None = None
    message: str | None = None


class Span(Struct, rename="camel"):
    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    name: str | None = None
    kind: int | str | None = None
    start_time_unix_nano: int | str | float | None = None
    end_time_unix_nano: int | str | float | None = None
    attributes: list[Pair] | None = None
    dropped_attributes_count: int | None = None
    dropped_events_count: int | None = None
    status: Status | None = None
    events: list[Event] | None = None
    links: list[Link] | None = None


class Owner(Struct):
    """A resource or a scope."""

    name: str | None = None
    attributes: list[Pair] | None = None


class ScopeSpans(Struct):
    scope: Owner | None = None
    spans: list[Any] | None = None


class ResourceSpans(Struct, rename="camel"):
    resource: Any = None
    scope_spans: list[ScopeSpans] | None = None


class Request(Struct, rename="camel"):
    resource_spans: list[ResourceSpans] | None = None


def translate(request: Any) -> Delivery:
    if not isinstance(request, dict) or (request and "resourceSpans" not in request):
        raise BadInput('OTLP JSON must be an object with "resourceSpans" (its keys are in camelCase)')
    delivery = Delivery()
    items: list[tuple[otel.Resource, Any, str]] = []
    try:
        groups = convert(request, Request).resource_spans
    except RecursionError:
        raise BadInput(jsontext.TOO_DEEP) from None
    for group in groups or ():
        check_depth(group.resource)
        resource = otel.Resource(_values(convert(group.resource or {}, Owner, strict=False).attributes), delivery)
        for scoped in group.scope_spans or ():
            scope = (scoped.scope and scoped.scope.name) or ""
            items += [(resource, span, scope) for span in scoped.spans or ()]
    each(items, lambda item: item[0].add(checked(_span(item[1])), item[2]), delivery)
    return delivery


def _span(item: Any) -> otel.OtelSpan:
    check_depth(item)
    span = convert(item, Span, strict=False)
    status = span.status or Status()
    return otel.OtelSpan(
        _id(span.trace_id, "traceId"),
        _id(span.span_id, "spanId"),
        _id(span.parent_span_id or "", "parentSpanId"),
        span.name or "",
        KINDS.get(span.kind, 0) if isinstance(span.kind, str) else span.kind or 0,
        _integer(span.start_time_unix_nano or 0, "startTimeUnixNano"),
        _integer(span.end_time_unix_nano or 0, "endTimeUnixNano"),
        _values(span.attributes),
        (span.dropped_attributes_count or 0) + (span.dropped_events_count or 0),
        (status.message or "") if status.code in (STATUS_ERROR, "2", "STATUS_CODE_ERROR") else None,
        [otel.event(e.name or "", e.time_unix_nano or 0, _values(e.attributes)) for e in span.events or ()],
        [
            otel.Link(_id(link.trace_id, "links.traceId"), _id(link.span_id, "links.spanId"), _values(link.attributes))
            for link in span.links or ()
        ],
    )


def _id(sent: str, field: str) -> str:
    if _HEX.fullmatch(sent):
        return sent.lower()
    if _BASE64_ID.fullmatch(sent):
        return base64.b64decode(sent).hex()
    raise BadInput(f"{field}: must be hex digits")


def _integer(sent: int | float | str, field: str) -> int:
    try:
        return int(sent)
    except ValueError:
        raise BadInput(f"{field}: must be a whole number") from None


def _values(pairs: list[Pair] | None) -> dict[str, Any]:
    return {pair.key: pair.value and _value(pair.value) for pair in pairs or ()}


def _value(value: Value) -> Any:
    if value.string_value is not None:
        return value.string_value
    if value.int_value is not None:
        return _integer(value.int_value, "intValue")
    if value.double_value is not None:
        return _double(value.double_value)
    if value.array_value:
        return [_value(item) for item in value.array_value.values or ()]
    if value.kvlist_value:
        return _values(value.kvlist_value.values)
    return value.bool_value if value.bytes_value is None else bytes_as_text(value.bytes_value)


def _double(sent: float | str) -> float | str:
    try:
        return jsontext.finite(float(sent))
    except ValueError:
        raise BadInput("doubleValue: must be a number") from None
