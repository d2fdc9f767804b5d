"""TraceLens's own batches."""

from typing import Any

from msgspec import Struct

from ingest.adapters import jsontext
from ingest.adapters.failures import fail
from ingest.adapters.fields import check_depth, convert, each, in_utc, mapping
from ingest.adapters.scores import read_score
from ingest.adapters.tokens import count, read_usage
from ingest.delivery import BadInput, Delivery
from tracelens_client.wire import Error, Flag, Id, Span, Trace, Usage

SPAN_FIELDS, TRACE_FIELDS = frozenset(Span.__struct_fields__), frozenset(Trace.__struct_fields__)
USAGE_FIELDS, ERROR_FIELDS = frozenset(Usage.__struct_fields__), frozenset(Error.__struct_fields__)
NOT_NUMBERS = ("NaN", "Infinity", "-Infinity")
OFTEN_NUMBERS = ("user_id", "session_id", "pipeline_version")


class Lists(Struct):
    traces: list[Any] | None = None
    spans: list[Any] | None = None
    flags: list[Any] | None = None
    scores: list[Any] | None = None
    complete: list[Any] | None = None


class Completed(Struct):
    trace_id: Id


def read(body: bytes) -> Delivery:
    return translate(jsontext.parse(body))


def translate(batch: Any) -> Delivery:
    if not isinstance(batch, dict) or (batch and batch.keys().isdisjoint(Lists.__struct_fields__)):
        raise BadInput('a batch must be an object with a list of "spans", "traces", "flags", "scores" or "complete"')
    sent, delivery = convert(batch, Lists), Delivery()
    each(sent.spans or (), lambda item: delivery.spans.append(_span(item)), delivery)
    each(sent.traces or (), lambda item: delivery.traces.append(read_trace(item)), delivery, "traces")
    each(sent.flags or (), lambda item: delivery.flags.append(read_flag(item)), delivery, "flags")
    each(sent.scores or (), lambda item: delivery.scores.append(read_score(item)), delivery, "scores")
    each(sent.complete or (), lambda item: delivery.complete.append(_completed(item)), delivery, "complete")
    return delivery


def read_trace(item: Any) -> Trace:
    check_depth(item)
    if isinstance(item, dict):
        item = item | {name: str(item[name]) for name in OFTEN_NUMBERS if type(item.get(name)) is int}
    trace = convert(item, Trace)
    if not TRACE_FIELDS.issuperset(item):
        trace.metadata = _others(item, TRACE_FIELDS) | (trace.metadata or {})
    return trace


def read_flag(item: Any) -> Flag:
    check_depth(item)
    if isinstance(item, dict):
        item = item | {"expected": jsontext.as_text(item.get("expected")), "reason": item.get("reason") or ""}
    return convert(item, Flag)


def _completed(item: Any) -> str:
    return convert({"trace_id": item}, Completed).trace_id


def _span(item: Any) -> Span:
    check_depth(item)
    if isinstance(item, dict):
        _respell(item)
    span = convert(item, Span)
    span.start_time, span.end_time = in_utc(span.start_time), in_utc(span.end_time)
    # Fields that we have no name for are kept as attributes.
    others = {} if SPAN_FIELDS.issuperset(item) else _others(item, SPAN_FIELDS)
    if span.usage and not USAGE_FIELDS.issuperset(item["usage"]):
        span.usage = read_usage(item["usage"], model=span.model)
        others |= {f"usage.{name}": value for name, value in _others(item["usage"], USAGE_FIELDS).items()}
    if span.error:
        others |= {f"error.{name}": value for name, value in _others(mapping(item["error"]), ERROR_FIELDS).items()}
        if any(item["error"].values()):
            fail(span, span.error)
        else:
            span.error = None
    if others:
        span.attributes = others | (span.attributes or {})
    return span


def _respell(item: dict[str, Any]) -> None:
    """Other spellings that can mean only one thing."""
    if isinstance(error := item.get("error"), str):
        item["error"] = {"message": error} if error else None
    if item.get("parent_span_id") == "":
        del item["parent_span_id"]
    if isinstance(usage := item.get("usage"), dict):
        for name, value in usage.items():
            if type(value) is not int and (whole := count(value)) is not None:
                usage[name] = whole
        for name in [name for name, value in usage.items() if value in NOT_NUMBERS]:
            item[f"usage.{name}"] = usage.pop(name)


def _others(item: dict[str, Any], known: frozenset[str]) -> dict[str, Any]:
    return {name: value for name, value in item.items() if name not in known}
