"""Builds what senders send."""

import base64
import json

from google.protobuf.json_format import ParseDict
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

TRACE, SPAN = "0a" * 16, "0b" * 8
MULTIPART = "multipart/form-data; boundary=b0und"


def json_values(words):
    scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | words
    return st.recursive(
        scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=4), max_leaves=12
    )


def encode(value):
    return json.dumps(value).encode()


def pairs(values):
    return [{"key": key, "value": _wrapped(value)} for key, value in values.items()]


def _wrapped(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": [_wrapped(item) for item in value]}}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if type(value) is int:
        return {"intValue": str(value)}
    return {} if value is None else {{str: "stringValue", bool: "boolValue", float: "doubleValue"}[type(value)]: value}


def otlp_span(attributes=None, **fields):
    return {"traceId": TRACE, "spanId": SPAN, "name": "step", "attributes": pairs(attributes or {})} | fields


def otlp_request(*spans, resource=None):
    return {"resourceSpans": [{"resource": {"attributes": pairs(resource or {})}, "scopeSpans": [{"spans": [*spans]}]}]}


def protobuf(request):
    def with_base64_ids(fields):
        ids = fields.keys() & {"traceId", "spanId", "parentSpanId"}
        return fields | {key: base64.b64encode(bytes.fromhex(fields[key])).decode() for key in ids}

    request = json.loads(json.dumps(request), object_hook=with_base64_ids)
    return ParseDict(request, ExportTraceServiceRequest()).SerializeToString()


def multipart(*parts):
    """From (name, value) pairs; bytes are sent as they are."""
    body = b""
    for name, value in parts:
        head = f'--b0und\r\nContent-Disposition: form-data; name="{name}"\r\nContent-Type: application/json\r\n\r\n'
        body += head.encode() + (value if isinstance(value, bytes) else encode(value)) + b"\r\n"
    return body + b"--b0und--\r\n"
