"""OTLP in protobuf."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from ingest.adapters import jsontext
from ingest.adapters.fields import check_count, each
from ingest.adapters.otlp import logs, scalars, twins
from ingest.adapters.otlp.ids import checked
from ingest.adapters.otlp.otel import Link, OtelSpan, Resource, event
from ingest.delivery import BadInput, Delivery, TooLarge

# A tiny message takes some fifty times its size once parsed, and has a length byte under 32, which text seldom has.
# Counting those bytes bounds memory before parsing; 512 spans with 3,072-number embeddings stay under it.
MOST_SMALL_FIELDS = 6_000_000
_NOT_SMALL = bytes(range(32, 256))


def _request_classes() -> list[Any]:
    """OTLP's own schema, read as proto2: proto3 refuses a whole batch for one string cut inside a character."""
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, trace_pb2, logs_pb2):
        schema = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        schema.syntax = "proto2"
        pool.Add(schema)
    # The same on the wire as ExportTraceServiceRequest and ExportLogsServiceRequest.
    names = (trace_pb2.TracesData.DESCRIPTOR.full_name, logs_pb2.LogsData.DESCRIPTOR.full_name)
    return [message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in names]


_Traces, _Logs = _request_classes()


def read(body: bytes) -> Delivery:
    delivery = Delivery()
    items: list[tuple[Resource, Any, str]] = []
    groups = _parse(body, _Traces, "trace").resource_spans
    check_count(len(groups))
    for group in groups:
        resource = Resource(_values(group.resource.attributes), delivery)
        for scoped in group.scope_spans:
            check_count(len(items) + len(scoped.spans))
            scope = _text(scoped.scope.name)
            items += [(resource, span, scope) for span in scoped.spans]
    each(items, lambda item: item[0].add(checked(_span(item[1])), item[2]), delivery)
    twins.join(delivery)
    return delivery


def read_logs(body: bytes) -> Delivery:
    delivery = Delivery()
    items: list[tuple[Resource, Any]] = []
    groups = _parse(body, _Logs, "logs").resource_logs
    check_count(len(groups))
    for group in groups:
        resource = Resource(_values(group.resource.attributes), delivery)
        for scoped in group.scope_logs:
            check_count(len(items) + len(scoped.log_records))
            items += [(resource, record) for record in scoped.log_records]
    logs.read(items, _log_record, delivery)
    return delivery


def _parse(body: bytes, request: Any, signal: str) -> Any:
    if len(body) > MOST_SMALL_FIELDS and len(body.translate(None, _NOT_SMALL)) > MOST_SMALL_FIELDS:
        raise TooLarge("the request has millions of fields; send smaller batches")
    try:
        return request.FromString(body)
    except DecodeError:
        raise BadInput(
            f"not an OTLP {signal} request in protobuf, or its values are nested over 30 levels deep"
        ) from None


def _log_record(record: Any) -> logs.LogRecord:
    return logs.LogRecord(
        record.trace_id.hex(),
        record.span_id.hex(),
        _text(record.event_name),
        record.time_unix_nano or record.observed_time_unix_nano,
        _value(record.body),
        _values(record.attributes),
    )


def _span(span: Any) -> OtelSpan:
    status, events, links = span.status, span.events, span.links
    return OtelSpan(
        span.trace_id.hex(),
        span.span_id.hex(),
        span.parent_span_id.hex(),
        _text(span.name),
        span.kind,
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        _values(span.attributes),
        span.dropped_attributes_count + span.dropped_events_count,
        _text(status.message) if status.code == scalars.STATUS_ERROR else None,
        [event(_text(e.name), e.time_unix_nano, _values(e.attributes)) for e in events] if events else [],
        [Link(link.trace_id.hex(), link.span_id.hex(), _values(link.attributes)) for link in links] if links else [],
    )


def _values(pairs: Any) -> dict[str, Any]:
    values = {}
    for pair in pairs[:]:  # A slice is made in one call, where iterating raises IndexError at the end.
        key, wrapped = pair.key, pair.value
        value = wrapped.string_value
        if not value or type(value) is not str or "\0" in value:
            value = _value(wrapped)
        values[key if type(key) is str and "\0" not in key else _text(key)] = value
    return values


def _value(wrapped: Any) -> Any:
    match wrapped.WhichOneof("value"):
        case "int_value":
            return wrapped.int_value
        case "string_value":
            return _text(wrapped.string_value)
        case "double_value":
            return jsontext.finite(wrapped.double_value)
        case "bool_value":
            return wrapped.bool_value
        case "array_value":
            return [_value(item) for item in wrapped.array_value.values]
        case "kvlist_value":
            return _values(wrapped.kvlist_value.values)
        case "bytes_value":
            return scalars.bytes_as_text(wrapped.bytes_value)
    return None


def _text(value: str | bytes) -> str:
    return value.replace("\0", jsontext.REPLACEMENT) if isinstance(value, str) else jsontext.text_of(value)
