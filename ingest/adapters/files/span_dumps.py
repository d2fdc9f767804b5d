"""OpenTelemetry spans as plain JSON objects: from Phoenix, Strands, CloudWatch, MLflow or the console exporter."""

from typing import Any

from ingest.adapters.fields import check_depth, convert, label, mapping
from ingest.adapters.files import phoenix
from ingest.adapters.files.times import nanoseconds
from ingest.adapters.otlp import logs, otel
from ingest.adapters.otlp.ids import as_hex
from ingest.adapters.otlp.scalars import STATUS_ERROR
from ingest.delivery import Delivery
from tracelens_client.wire import Span

TRACE_ID = ("trace_id", "traceId", "context.trace_id")
SPAN_ID = ("span_id", "spanId", "context.span_id")
PARENT_ID = ("parent_span_id", "parent_id", "parentSpanId", "parentId")
START = ("start_time", "startTime", "start_time_unix_nano", "startTimeUnixNano")
END = ("end_time", "endTime", "end_time_unix_nano", "endTimeUnixNano")
EVENT_TIME = ("timestamp", "time", "time_unix_nano", "timeUnixNano")
# To tell these dumps from native spans, which have none of `MARKS` and nearly always one of `OWN_FIELDS`.
MARKS = ("span_events", "span_kind", "status_code", "start_time_unix_nano")
OWN_FIELDS = ("input", "output", "type", "component_key", "inputs_from", "model", "usage", "error")
KINDS = {name: number for number, name in otel.KINDS.items()}


def recognises(value: dict[str, Any]) -> bool:
    if not value.keys().isdisjoint(OWN_FIELDS):
        return False
    if "span_id" not in value:
        return "span_id" in mapping(value.get("context")) or not value.keys().isdisjoint(SPAN_ID)
    is_marked = type(value.get("start_time")) in (int, float) or not value.keys().isdisjoint(MARKS)
    return (is_marked and "attributes" in value) or isinstance(value.get("status"), dict)


def add(resource: otel.Resource, span: otel.OtelSpan, scope: str = "") -> None:
    _check_ids(span)
    resource.add(span, scope)


def translate(item: dict[str, Any]) -> Delivery:
    check_depth(item)
    delivery = Delivery()
    fields, described = mapping(item.get("context")) | item, mapping(item.get("resource"))
    resource = otel.Resource(mapping(described.get("attributes", described)), delivery)
    trace_id, span_id = _id(fields, TRACE_ID), _id(fields, SPAN_ID)
    events = [mapping(event) for event in _list(item.get("events") or item.get("span_events"))]
    records = [_log_record(trace_id, span_id, event) for event in [*events, item] if event.get("body")]
    span = otel.OtelSpan(
        trace_id,
        span_id,
        _id(fields, PARENT_ID),
        label(item.get("name")) or "",
        KINDS.get(str(item.get("kind")).lower().rpartition(".")[2].removeprefix("span_kind_"), 0),
        nanoseconds(_first(item, START)),
        nanoseconds(_first(item, END)),
        _attributes(item),
        0,
        _failure(item),
        [_event(event) for event in events if not event.get("body")],
        [_link(mapping(link)) for link in _list(item.get("links"))],
    )
    if item.get("body"):  # CloudWatch lists log records among the spans.
        _check_ids(span)
    else:
        add(resource, span, label(mapping(item.get("scope")).get("name")) or "")
    logs.add(resource, [record for record in records if record.is_genai])
    return delivery


def _check_ids(span: otel.OtelSpan) -> None:
    """A file's ids need not be OTLP's, but must be ids that we can store."""
    convert({"trace_id": span.trace_id, "span_id": span.span_id, "parent_span_id": span.parent_id or None}, Span)


def _attributes(item: dict[str, Any]) -> dict[str, Any]:
    columns = {key.removeprefix("attributes."): value for key, value in item.items() if key.startswith("attributes.")}
    kind = label(item.get("span_kind")) or ""
    return phoenix.attributes(_pairs(item), columns, None if kind.lower() in (*KINDS, "internal") else kind)


def _pairs(holder: dict[str, Any]) -> dict[str, Any]:
    """Its attributes, which are an object, or OTLP's list in either spelling."""
    held = holder.get("attributes")
    return {str(pair.get("key")): _unwrapped(pair.get("value")) for pair in map(mapping, _list(held))} or mapping(held)


def _unwrapped(value: Any) -> Any:
    kind, held = next((pair for pair in mapping(value).items() if pair[1] is not None), ("", None))
    if kind.startswith("array"):
        return [_unwrapped(item) for item in _list(mapping(held).get("values"))]
    return _pairs({"attributes": mapping(held).get("values")}) if kind.startswith("kvlist") else held


def _failure(item: dict[str, Any]) -> str | None:
    status = mapping(item.get("status")) or item
    code = _first(status, ("status_code", "code", "status"))
    if code != STATUS_ERROR and not str(code).upper().endswith("ERROR"):
        return None
    return label(_first(status, ("status_message", "description", "message"))) or ""


def _event(event: dict[str, Any]) -> dict[str, Any]:
    name = label(_first(event, ("name", "event_name"))) or ""
    return otel.event(name, nanoseconds(_first(event, EVENT_TIME)), _pairs(event))


def _log_record(trace_id: str, span_id: str, event: dict[str, Any]) -> logs.LogRecord:
    name, time = label(_first(event, ("event_name", "eventName", "name"))) or "", nanoseconds(_first(event, EVENT_TIME))
    return logs.LogRecord(trace_id, span_id, name, time, event["body"], _pairs(event))


def _link(link: dict[str, Any]) -> otel.Link:
    fields = mapping(link.get("context")) | link
    trace_id, span_id = (as_hex(_id(fields, keys)) or "" for keys in (TRACE_ID, SPAN_ID))
    return otel.Link(trace_id, span_id, _pairs(link))


def _id(fields: dict[str, Any], keys: tuple[str, ...]) -> str:
    sent = _first(fields, keys)
    if type(sent) is int:
        return f"{sent:0{32 if keys is TRACE_ID else 16}x}"
    text = (label(sent) or "").removeprefix("0x")
    return "" if text == "NaN" else as_hex(text) or text


def _first(fields: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
