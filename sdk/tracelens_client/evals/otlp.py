"""Writes OpenTelemetry's spans as OTLP JSON. Its own encoder comes with an exporter, which an app need not have."""

from collections.abc import Mapping, Sequence
from typing import Any

from tracelens_client.values import clean_text

Json = dict[str, Any]


def request(spans: Sequence[Any]) -> Json:
    return {
        "resourceSpans": [
            {
                "resource": {"attributes": _pairs(span.resource.attributes)},
                "scopeSpans": [{"scope": {"name": span.instrumentation_scope.name}, "spans": [_span(span)]}],
            }
            for span in spans
        ]
    }


def _span(span: Any) -> Json:
    return _ids(span.context) | {
        "parentSpanId": f"{span.parent.span_id:016x}" if span.parent else "",
        "name": clean_text(span.name),
        "kind": f"SPAN_KIND_{span.kind.name}",
        "startTimeUnixNano": str(span.start_time),
        "endTimeUnixNano": str(span.end_time),
        "attributes": _pairs(span.attributes),
        "droppedAttributesCount": span.dropped_attributes,
        "droppedEventsCount": span.dropped_events,
        "status": {"code": span.status.status_code.value, "message": clean_text(span.status.description or "")},
        "events": [
            {"name": event.name, "timeUnixNano": str(event.timestamp), "attributes": _pairs(event.attributes)}
            for event in span.events
        ],
        "links": [_ids(link.context) | {"attributes": _pairs(link.attributes)} for link in span.links],
    }


def _ids(context: Any) -> Json:
    return {"traceId": f"{context.trace_id:032x}", "spanId": f"{context.span_id:016x}"}


def _pairs(attributes: Mapping[str, Any] | None) -> list[Json]:
    return [{"key": key, "value": _value(value)} for key, value in (attributes or {}).items()]


def _value(value: Any) -> Json:
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int | float):
        return {"intValue" if isinstance(value, int) else "doubleValue": str(value)}
    if isinstance(value, Mapping):
        return {"kvlistValue": {"values": _pairs(value)}}
    if isinstance(value, list | tuple):
        return {"arrayValue": {"values": [_value(item) for item in value]}}
    return {} if value is None else {"stringValue": clean_text(str(value))}
