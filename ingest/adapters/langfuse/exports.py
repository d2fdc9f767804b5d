"""Langfuse's traces, observations and scores: downloaded, exported in bulk, or from its API.

Each is rewritten as the span that Langfuse's own client would have sent us.
"""

import re
from typing import Any

from msgspec.structs import replace

from ingest.adapters import jsontext, native, tokens
from ingest.adapters.fields import check_depth, each, label, mapping
from ingest.adapters.files import span_dumps
from ingest.adapters.files.times import moment, nanoseconds
from ingest.adapters.files.turns import fingerprint
from ingest.adapters.langfuse import scores
from ingest.adapters.otlp import otel
from ingest.content.shapes import Side, main_text
from ingest.delivery import Delivery
from tracelens_client.wire import Span

TRACE_FIELDS = ("sessionId", "userId", "tags", "release", "htmlPath", "bookmarked")
# An enriched observation says these of its trace.
OF_TRACE = {
    "trace.name": "traceName",
    "session.id": "sessionId",
    "user.id": "userId",
    "trace.tags": "tags",
    "release": "release",
    "environment": "environment",
}
COSTS = ("totalCost", "calculatedTotalCost")
KEPT = ("modelParameters", "promptName", "promptVersion", "level", "statusMessage")
_SNAKE = re.compile(r"_([a-z])")


def recognises(value: dict[str, Any]) -> bool:
    if isinstance(value.get("observations"), list):
        return True
    fields = _camel(value) if "id" in value and "span_id" not in value and "run_type" not in value else {}
    is_trace = "timestamp" in fields and not fields.keys().isdisjoint(TRACE_FIELDS)
    return is_trace or _is_observation(fields) or _is_score(fields)


def translate(value: dict[str, Any]) -> Delivery:
    check_depth(value)
    fields, delivery = _camel(value), Delivery()
    if _is_observation(fields):
        _add_observation(fields, delivery)
        return delivery
    if _is_score(fields):
        _add_score(fields, delivery)
        return delivery
    trace = _camel(mapping(fields.get("trace"))) or fields
    observations = _objects(fields.get("observations") or trace.get("observations"))
    known = {"traceId": trace.get("id")}
    each(observations, lambda item: _add_observation(known | _camel(item), delivery), delivery, "observations")
    if "id" in trace:
        _describe(trace, delivery)
        _add_root(trace, delivery)
    given = _objects(fields.get("scores") or trace.get("scores"))
    each(given, lambda item: _add_score(known | _camel(item), delivery), delivery, "scores")
    return delivery


def _is_observation(fields: dict[str, Any]) -> bool:
    return fields.keys() >= {"id", "traceId", "type", "startTime"}


def _is_score(fields: dict[str, Any]) -> bool:
    return fields.keys() >= {"id", "name", "dataType"}


def _add_score(sent: dict[str, Any], delivery: Delivery) -> None:
    """Skips a score with neither a trace nor a session, such as one of a dataset run."""
    said = {key: value for key, value in sent.items() if value not in (None, "")}
    if "traceId" in said or "sessionId" in said:
        words = None if said.get("dataType") == "BOOLEAN" else said.get("stringValue")
        read = {"value": words or said.get("value"), "timestamp": moment(said.get("timestamp"))}
        scores.add_langfuse({"id": fingerprint(said)} | said | read, delivery)


def _add_observation(sent: dict[str, Any], delivery: Delivery) -> None:
    metadata = dict(mapping(_parsed(sent.get("metadata"))))
    # A span that reached Langfuse over OTLP keeps its own attributes here.
    attributes = dict(mapping(_parsed(metadata.pop("attributes", None))))
    resource = otel.Resource(mapping(_parsed(metadata.pop("resourceAttributes", None))), delivery)
    scope = label(mapping(metadata.pop("scope", None)).get("name")) or ""
    usage = mapping(_parsed(sent.get("usageDetails"))) or mapping(sent.get("usage"))
    stated = (mapping(_parsed(sent.get("costDetails"))).get("total"), *(sent.get(key) for key in COSTS))
    cost = next((amount for amount in stated if isinstance(amount, int | float) and amount > 0), None)
    kind = str(sent.get("type")).lower()
    own = {
        "type": None if kind == "span" else kind,
        "input": _parsed(sent.get("input")),
        "output": _parsed(sent.get("output")),
        "model.name": label(sent.get("model") or sent.get("providedModelName")),
        "usage_details": usage if any(map(tokens.count, usage.values())) else None,
        "cost_details": cost and {"total": cost},
    }
    attributes |= {f"langfuse.observation.{key}": value for key, value in own.items() if value is not None}
    attributes |= {f"langfuse.{key}": sent[field] for key, field in OF_TRACE.items() if sent.get(field)}
    attributes |= {f"metadata.{key}": value for key, value in metadata.items()}
    attributes |= {key: sent[key] for key in KEPT if sent.get(key) not in (None, "", {}, "DEFAULT")}
    span = otel.OtelSpan(
        label(sent.get("traceId")) or "",
        label(sent.get("id")) or "",
        label(sent.get("parentObservationId")) or "",
        label(sent.get("name")) or "",
        0,
        nanoseconds(sent.get("startTime")),
        nanoseconds(sent.get("endTime")),
        attributes,
        0,
        (label(sent.get("statusMessage")) or "") if sent.get("level") == "ERROR" else None,
        [],
        [],
    )
    span_dumps.add(resource, span, scope)


def _describe(trace: dict[str, Any], delivery: Delivery) -> None:
    tags = _parsed(trace.get("tags"))
    described = {
        "trace_id": label(trace["id"]),
        "name": label(trace.get("name")),
        "session_id": label(trace.get("sessionId")),
        "user_id": label(trace.get("userId")),
        "pipeline_version": label(trace.get("version") or trace.get("release")),
        "environment": label(trace.get("environment")),
        "tags": [tag for tag in map(label, tags) if tag] if isinstance(tags, list) else None,
        "metadata": mapping(_parsed(trace.get("metadata"))) or None,
    }
    # What Langfuse says of the trace beats what one observation's attributes do, such as a sub-agent's session.
    said = {field: value for field, value in described.items() if value is not None and field != "metadata"}
    own = native.read_trace(described)
    delivery.traces = [replace(t, **said) if t.trace_id == own.trace_id else t for t in delivery.traces] + [own]


def _add_root(trace: dict[str, Any], delivery: Delivery) -> None:
    """A trace has an input and an output of its own. They get a span unless its one top observation says the same."""
    trace_id, given, answer = delivery.traces[-1].trace_id, _parsed(trace.get("input")), _parsed(trace.get("output"))
    tops = [span for span in delivery.spans if span.parent_span_id is None]
    if given is None and answer is None:
        return
    if len(tops) == 1 and _agrees(given, tops[0].input, "input") and _agrees(answer, tops[0].output, "output"):
        tops[0].input = given if tops[0].input is None else tops[0].input
        tops[0].output = answer if tops[0].output is None else tops[0].output
        return
    root = Span(trace_id=trace_id, span_id="trace", name=label(trace.get("name")), input=given, output=answer)
    starts = [otel.moment(nanoseconds(trace.get("timestamp"))), *(span.start_time for span in delivery.spans)]
    root.start_time = min(filter(None, starts), default=None)
    root.end_time = max(filter(None, (span.end_time for span in delivery.spans)), default=None)
    for span in tops:
        span.parent_span_id = root.span_id
    delivery.spans.insert(0, root)


def _agrees(first: Any, second: Any, side: Side) -> bool:
    return first is None or second is None or main_text(first, side) == main_text(second, side)


def _objects(items: Any) -> list[dict[str, Any]]:
    """A list of traces holds only the ids of each one's observations and scores."""
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _parsed(value: Any) -> Any:
    """The API holds a value as it is. Downloads hold it as JSON text, also where it was JSON text already."""
    if isinstance(value, str) and value.startswith('"'):
        value = jsontext.embedded(value)
    return jsontext.embedded(value) if isinstance(value, str) and value.startswith(("{", "[")) else value


def _camel(fields: dict[str, Any]) -> dict[str, Any]:
    return {_SNAKE.sub(lambda found: found[1].upper(), key): value for key, value in fields.items()}
