"""Masks secrets and personal data in what a sender said.

Ids are left alone: they are the sender's own keys, and a masked one would cut a span from its trace.
"""

from typing import Any

import msgspec
from msgspec.structs import replace

from tracelens_client.redact import Redactor
from tracelens_client.wire import Error, Flag, Score, Span, Trace

SPAN_TEXT = ("name", "type", "component_key", "input", "output", "model", "attributes")
_encode = msgspec.json.Encoder().encode


def mask_span(span: Span, redactor: Redactor) -> tuple[Span, bytes]:
    """The span, and its JSON, which was needed for the scan."""
    encoded = _encode(span)
    masked = redactor.json(encoded)
    if masked is encoded:
        return span, encoded
    fields: dict[str, Any] = msgspec.json.decode(masked)
    error = span.error and Error(**fields["error"])
    span = replace(span, error=error, **{name: fields.get(name) for name in SPAN_TEXT})
    return span, _encode(span)


def mask_trace(trace: Trace, redactor: Redactor) -> Trace:
    encoded = _encode(trace)
    masked = redactor.json(encoded)
    return trace if masked is encoded else Trace(**msgspec.json.decode(masked) | {"trace_id": trace.trace_id})


def mask_flag(flag: Flag, redactor: Redactor) -> Flag:
    return replace(flag, reason=redactor.text(flag.reason), expected=redactor.text(flag.expected or "") or None)


def mask_score(score: Score, redactor: Redactor) -> Score:
    texts = {name: getattr(score, name) for name in ("name", "comment", "expected")}
    # A value is masked as it would be under its name in a document: a number can be a card's.
    [value] = msgspec.json.decode(redactor.json(_encode({score.name: _whole(score.value)}))).values()
    return replace(score, value=value, **{name: text and redactor.text(text) for name, text in texts.items()})


def _whole(value: bool | float | str) -> bool | float | str:
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**63 else value
