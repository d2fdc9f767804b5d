"""Translates OpenTelemetry spans, whichever encoding they came in."""

from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec import Struct

from ingest.adapters.descriptions import Descriptions, said_by
from ingest.adapters.failures import fail, parse_error
from ingest.adapters.fields import label, mapping, unquoted
from ingest.adapters.jsontext import as_text
from ingest.adapters.otlp import frameworks, names, otel_payloads, otel_usage
from ingest.adapters.otlp.attributes import Attributes
from ingest.adapters.otlp.otel_payloads import Event, lacks_content
from ingest.adapters.outputs import finish_reason, read_response
from ingest.delivery import BadInput, Delivery
from ingest.merge import IDENTITY
from ingest.record import CONTENT_DROPPED, FINISH_REASON, SCOPE, TOOL_CALL_ID, TOOL_SCHEMA
from tracelens_client.wire import Error, Span, Trace

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
NO_SPAN = "0" * 16
KINDS = {2: "server", 3: "client", 4: "producer", 5: "consumer"}
TRACE_WORDS = ("name", "app", "session_id", "user_id", "pipeline_version", "environment")
TRACE_FIELDS = frozenset((*TRACE_WORDS, "tags"))
OPERATIONS = ("gen_ai.operation.name", "llm.request.type")
EXCEPTION_FIELDS = frozenset(("exception.type", "exception.message", "exception.stacktrace", "exception.escaped"))


class Link(Struct):
    trace_id: str
    span_id: str
    attributes: dict[str, Any]


class OtelSpan(Struct, gc=False):
    """Ids are lower-case hex, and times are nanoseconds."""

    trace_id: str
    span_id: str
    parent_id: str
    name: str
    kind: int
    start: int
    end: int
    attributes: dict[str, Any]
    dropped: int  # Attributes and events that the sender's limits left out.
    failure: str | None  # The status message, if the status is an error.
    events: list[Event]
    links: list[Link]


class Resource:
    """One process's spans, on their way into a delivery."""

    def __init__(self, values: dict[str, Any], delivery: Delivery) -> None:
        self.delivery, self.metadata = delivery, dict(values)
        service = label(self.metadata.pop("service.name", None))
        project = label(values.get("openinference.project.name"))
        self.service = None if not service or service.startswith("unknown_service") else service
        self.facts: dict[str, Any] = {"app": self.service or project} | _trace_facts(Attributes(values))
        self.descriptions = Descriptions(delivery)
        self.names_somebody = any(map(self.facts.get, IDENTITY))
        self.last_said: str | None = None

    def add(self, sent: OtelSpan, scope: str) -> None:
        events = sent.events + otel_payloads.listed_events(sent.attributes)
        events = events and otel_payloads.absorb_events(sent.attributes, events)
        found = Attributes(sent.attributes)
        span = _translate(sent, found, scope)
        rest = found.rest
        if scope:
            rest[SCOPE] = scope
        if sent.kind in KINDS:
            rest["otel.kind"] = KINDS[sent.kind]
            if self.service and KINDS[sent.kind] in ("server", "consumer"):
                rest["service.name"] = self.service  # Where a trace passes from one service to another.
        if sent.links:
            _link(span, sent.links, rest)
        error = _error(sent, found, events) if sent.failure is not None or "level" in found.sources else None
        if events:
            rest["events"] = events
        span.attributes = rest | span.attributes if span.attributes else rest or None
        if error is not None:
            fail(span, error)
        self.delivery.spans.append(span)
        facts = {} if TRACE_FIELDS.isdisjoint(found.sources) else _trace_facts(found)
        # Most spans say nothing of their trace that the one before did not.
        said = None if facts or self.names_somebody else span.trace_id
        if said is None or said != self.last_said:
            trace = Trace(trace_id=span.trace_id, metadata=self.metadata or None, **self.facts | facts)
            self.descriptions.add(said_by(span, trace, is_root=span.parent_span_id is None))
        self.last_said = said


def moment(nanoseconds: int) -> datetime | None:
    try:
        return EPOCH + timedelta(0, 0, nanoseconds // 1000) if nanoseconds else None
    except OverflowError:
        raise BadInput("a time is not in nanoseconds since 1970, or is after the year 9999") from None


def event(name: str, nanoseconds: int, attributes: dict[str, Any]) -> Event:
    time = moment(nanoseconds)
    return {"name": name, "time": time and time.isoformat(), "attributes": attributes}


def _translate(sent: OtelSpan, found: Attributes, scope: str) -> Span:
    habits = frameworks.habits(sent.name, scope, found.rest)
    span = Span(
        trace_id=sent.trace_id,
        span_id=sent.span_id,
        parent_span_id=None if sent.parent_id in ("", NO_SPAN) else sent.parent_id,
        name=sent.name or None,
        start_time=moment(sent.start),
        end_time=moment(sent.end),
        model=found.word("model"),
    )
    span.type = _kind(span, found)
    if span.type == "llm" and not span.model:
        settings = mapping(found.parsed("model_settings"))
        span.model = label(settings.get("model") or settings.get("model_name")) or unquoted(found.rest.get("model"))
    otel_payloads.fill(span, found)
    span.usage = otel_usage.read(span, found, scope)
    if habits:
        habits(span, found)
    names.name(span, found)
    if "finish_reason" in found.sources and (reason := finish_reason(found.parsed("finish_reason"))):
        found.drop("finish_reason")
        found.rest[FINISH_REASON] = reason
    if span.type == "tool":
        _read_tool(span, found)
    elif span.type == "llm":
        read_response(span, found.rest)
    if sent.dropped or found.hidden or lacks_content(span.input) or lacks_content(span.output):
        found.rest[CONTENT_DROPPED] = True
    return span


def _kind(span: Span, found: Attributes) -> str | None:
    source, kind = found.sources.get("type"), found.kind()
    if kind and source and source.key not in OPERATIONS:
        return kind
    # Proxies name their own operations. One that used a model's tokens is a model call.
    unknown = source and source.key in OPERATIONS and kind not in (*source.convention.types.values(), "agent")
    if source and unknown and span.model and any("tokens" in key for key, _ in found.counted):
        found.rest[source.key] = kind
        return "llm"
    is_tool = "tool_call_id" in found.sources or frameworks.LIVEKIT_TOOL in found.rest
    return kind or ("llm" if span.model else "tool" if is_tool else None)


def _read_tool(span: Span, found: Attributes) -> None:
    if call_id := found.word("tool_call_id"):
        found.rest[TOOL_CALL_ID] = call_id
    if "tool_schema" in found.sources:
        schema = mapping(found.parsed("tool_schema"))
        schema = mapping(mapping(schema.get("function")).get("parameters")) or schema
        # Some instrumentations put a call's arguments under the same name.
        if schema.get("type") == "object" and "properties" in schema:
            found.rest[TOOL_SCHEMA] = schema


def _link(span: Span, links: list[Link], rest: dict[str, Any]) -> None:
    near = [link for link in links if link.trace_id == span.trace_id and len(link.span_id) == len(NO_SPAN)]
    span.inputs_from = list(dict.fromkeys(link.span_id for link in near)) or None
    if others := [link for link in links if link.attributes or link.trace_id != span.trace_id]:
        rest["links"] = [{"trace_id": o.trace_id, "span_id": o.span_id, "attributes": o.attributes} for o in others]


def _error(sent: OtelSpan, found: Attributes, events: list[Event]) -> Error | None:
    """Takes the exception that ended the span out of `events`. Without a failed status, an exception was handled."""
    if sent.failure is None and str(found.peek("level")).upper() != "ERROR":
        return None
    said = sent.failure or found.word("status_message")
    error = parse_error(said) if said else Error()
    raised = [position for position, item in enumerate(events) if item["name"] == "exception"]
    if not raised:
        error.type = error.type or label(found.rest.get("error.type"))
        return error
    fields = events[raised[-1]]["attributes"]
    if fields.keys() <= EXCEPTION_FIELDS:
        del events[raised[-1]]
    message = as_text(fields.get("exception.message")) or error.message
    if said and (message or "") not in said:
        found.rest["otel.status_message"] = said
    return Error(
        type=label(fields.get("exception.type")) or error.type,
        message=message,
        stack=as_text(fields.get("exception.stacktrace")) or error.stack,
    )


def _trace_facts(found: Attributes) -> dict[str, Any]:
    facts: dict[str, Any] = {field: word for field in TRACE_WORDS if (word := unquoted(found.peek(field)))}
    if isinstance(tags := found.parsed("tags"), list):
        facts["tags"] = [tag for tag in map(label, tags) if tag]
    return facts
