"""Traces from Jaeger's "Download JSON" and its query API."""

from typing import Any

from msgspec import Struct, field

from ingest.adapters.fields import check_depth, convert, each, label
from ingest.adapters.files import span_dumps
from ingest.adapters.otlp import otel
from ingest.adapters.otlp.ids import as_hex
from ingest.delivery import Delivery


class Tag(Struct):
    key: str
    value: Any = None


class Log(Struct):
    timestamp: int = 0
    fields: list[Tag] | None = None


class Reference(Struct):
    kind: str = field(name="refType")
    trace_id: str = field(name="traceID")
    span_id: str = field(name="spanID")


class Process(Struct, rename="camel"):
    service_name: str | None = None
    tags: list[Tag] | None = None


class Span(Struct, rename="camel"):
    """Times are in microseconds."""

    trace_id: str = field(name="traceID")
    span_id: str = field(name="spanID")
    parent_id: str | None = field(name="parentSpanID", default=None)
    process_id: str | None = field(name="processID", default=None)
    process: Process | None = None
    operation_name: str = ""
    start_time: int = 0
    duration: int = 0
    references: list[Reference] | None = None
    tags: list[Tag] | None = None
    logs: list[Log] | None = None


class Trace(Struct):
    spans: list[Any]
    processes: dict[str, Process] | None = None


def recognises(value: dict[str, Any]) -> bool:
    return "traceID" in value and ("spans" in value or "spanID" in value)


def translate(value: dict[str, Any]) -> Delivery:
    check_depth(value)
    trace, delivery = convert({"spans": [value]} if "spanID" in value else value, Trace), Delivery()
    resources = {name: _resource(process, delivery) for name, process in (trace.processes or {}).items()}

    def read(item: Any) -> None:
        span = convert(item, Span)
        _add(resources.get(span.process_id or "") or _resource(span.process or Process(), delivery), span)

    each(trace.spans, read, delivery)
    return delivery


def _resource(process: Process, delivery: Delivery) -> otel.Resource:
    return otel.Resource({"service.name": process.service_name} | _values(process.tags), delivery)


def _add(resource: otel.Resource, span: Span) -> None:
    """Jaeger keeps as tags what OTLP has fields for."""
    tags, references = _values(span.tags), span.references or []
    near = [reference for reference in references if reference.trace_id == span.trace_id]
    # A span that only follows from another, as a queue's consumer does, is shown under it.
    parent = next((r for r in near if r.kind == "CHILD_OF"), None if span.parent_id else next(iter(near), None))
    marks = tags.pop("error", None), tags.pop("otel.status_code", None)
    reason = label(tags.pop("otel.status_description", None)) or ""
    scope = label(tags.pop("otel.scope.name", None) or tags.pop("otel.library.name", None)) or ""
    translated = otel.OtelSpan(
        span.trace_id.zfill(32),
        span.span_id,
        parent.span_id if parent else span.parent_id or "",
        span.operation_name,
        span_dumps.KINDS.get(str(tags.pop("span.kind", None)), 0),
        span.start_time * 1000,
        (span.start_time + span.duration) * 1000,
        tags,
        0,
        reason if marks[0] in (True, "true") or marks[1] == "ERROR" else None,
        [_event(log) for log in span.logs or ()],
        [otel.Link(r.trace_id.zfill(32), as_hex(r.span_id) or "", {}) for r in references if r is not parent],
    )
    span_dumps.add(resource, translated, scope)


def _event(log: Log) -> dict[str, Any]:
    fields = _values(log.fields)
    return otel.event(label(fields.pop("event", None)) or "", log.timestamp * 1000, fields)


def _values(tags: list[Tag] | None) -> dict[str, Any]:
    return {tag.key: tag.value for tag in tags or ()}
