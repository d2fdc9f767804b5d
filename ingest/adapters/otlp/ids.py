"""The ids that OTLP allows."""

import base64
import re

from ingest.adapters.otlp.otel import OtelSpan
from ingest.delivery import BadInput

_HEX = re.compile(r"[0-9a-fA-F]*")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{22}==|[A-Za-z0-9+/]{11}=")  # As protobuf's JSON printer writes them.


def as_hex(sent: str) -> str | None:
    if _HEX.fullmatch(sent):
        return sent.lower()
    return base64.b64decode(sent).hex() if _BASE64.fullmatch(sent) else None


def checked(sent: OtelSpan) -> OtelSpan:
    check(sent.trace_id, sent.span_id)
    if len(sent.parent_id) > 32:
        raise BadInput("parentSpanId: must be 8 bytes (16 hex digits)")
    return sent


def check(trace_id: str, span_id: str) -> None:
    if len(trace_id) != 32 or not trace_id.strip("0"):
        raise BadInput("traceId: must be 16 bytes (32 hex digits), not all zero")
    if len(span_id) != 16 or not span_id.strip("0"):
        raise BadInput("spanId: must be 8 bytes (16 hex digits), not all zero")
