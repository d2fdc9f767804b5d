"""OTLP in JSON. Protobuf's own JSON reader is no use here: it takes hex ids for base64."""

from typing import Any

from msgspec import Struct

from ingest.adapters import jsontext
from ingest.adapters.fields import check_depth, convert, each
from ingest.adapters.otlp import logs, otel, twins
from ingest.adapters.otlp.ids import as_hex, checked
from ingest.adapters.otlp.scalars import STATUS_ERROR, bytes_as_text
from ingest.delivery import BadInput, Delivery

# Files written with protobuf's JSON printer have named enums.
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


class ScopeSpans(Struct, rename="camel"):
    scope: Owner | None = None
    instrumentation_library: Owner | None = None
    spans: list[Any] | None = None


class ResourceSpans(Struct, rename="camel"):
    resource: Any = None
    scope_spans: list[ScopeSpans] | None = None
    instrumentation_library_spans: list[ScopeSpans] | None = None  # The name before OTLP 0.15, which Grafana keeps.


class LogRecord(Struct, rename="camel"):
    trace_id: str | None = None
    span_id: str | None = None
    event_name: str | None = None
    time_unix_nano: int | str | float | None = None
    observed_time_unix_nano: int | str | float | None = None
    body: Value | None = None
    attributes: list[Pair] | None = None


class ScopeLogs(Struct, rename="camel"):
    log_records: list[Any] | None = None


class ResourceLogs(Struct, rename="camel"):
    resource: Any = None
    scope_logs: list[ScopeLogs] | None = None


class Request(Struct, rename="camel"):
    resource_spans: list[ResourceSpans] | None = None
    resource_logs: list[ResourceLogs] | None = None


def translate(request: Any) -> Delivery:
    delivery = Delivery()
    items: list[tuple[otel.Resource, Any, str]] = []
    for group in _request(request, "resourceSpans").resource_spans or ():
        resource = _resource(group.resource, delivery)
        for scoped in group.scope_spans or group.instrumentation_library_spans or ():
            scope = (scoped.scope or scoped.instrumentation_library or Owner()).name or ""
            items += [(resource, span, scope) for span in scoped.spans or ()]
    each(items, lambda item: item[0].add(checked(_span(item[1])), item[2]), delivery)
    twins.join(delivery)
    return delivery


def translate_logs(request: Any) -> Delivery:
    delivery = Delivery()
    items: list[tuple[otel.Resource, Any]] = []
    for group in _request(request, "resourceLogs").resource_logs or ():
        resource = _resource(group.resource, delivery)
        items += [(resource, record) for scoped in group.scope_logs or () for record in scoped.log_records or ()]
    logs.read(items, _log_record, delivery)
    return delivery


def _request(sent: Any, key: str) -> Request:
    if not isinstance(sent, dict) or (sent and key not in sent):
        raise BadInput(f'OTLP JSON must be an object with "{key}" (its keys are in camelCase)')
    try:
        return convert(sent, Request)
    except RecursionError:
        raise BadInput(jsontext.TOO_DEEP) from None


def _resource(sent: Any, delivery: Delivery) -> otel.Resource:
    check_depth(sent)
    return otel.Resource(_values(convert(sent or {}, Owner, strict=False).attributes), delivery)


def _log_record(item: Any) -> logs.LogRecord:
    check_depth(item)
    record = convert(item, LogRecord, strict=False)
    return logs.LogRecord(
        _id(record.trace_id or "", "traceId"),
        _id(record.span_id or "", "spanId"),
        record.event_name or "",
        _integer(record.time_unix_nano or 0, "timeUnixNano")
        or _integer(record.observed_time_unix_nano or 0, "observedTimeUnixNano"),
        record.body and _value(record.body),
        _values(record.attributes),
    )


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
    if (digits := as_hex(sent)) is None:
        raise BadInput(f"{field}: must be hex digits")
    return digits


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
