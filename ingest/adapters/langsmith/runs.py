"""Translates LangSmith runs, in the dialects of its Python, JavaScript and Rust clients."""

from datetime import datetime, timedelta
from typing import Any

from msgspec import Struct

from ingest.adapters import tokens
from ingest.adapters.descriptions import Descriptions, said_by
from ingest.adapters.failures import fail, parse_error
from ingest.adapters.fields import check_depth, convert, in_utc, label, mapping
from ingest.adapters.jsontext import as_text
from ingest.adapters.otlp.otel import EPOCH
from ingest.adapters.outputs import read_response, with_documents
from ingest.delivery import UNKNOWN_TRACE, BadInput, Delivery
from ingest.record import GENERIC_NAME, TOOL_CALL_ID
from tracelens_client.wire import Error, Id, Span, Trace, Usage

TYPES = {"runnable": "chain"}
MODEL_CALLS = ("llm", "embedding", None)  # A patch may not repeat its run's type.
# The keys of a run's metadata that describe its trace, best first.
TRACE_FACTS = {
    "session_id": ("thread_id", "session_id", "conversation_id"),
    "user_id": ("user_id",),
    "pipeline_version": ("pipeline_version", "version", "revision_id"),
    "environment": ("environment", "ls_environment"),
}
SECONDS_BEFORE = 10**11  # An epoch time below this is in seconds; JavaScript's is in milliseconds.


class Run(Struct, gc=False):
    id: Id
    trace_id: Id | None = None
    parent_run_id: Id | None = None
    dotted_order: str | None = None
    name: str | None = None
    run_type: str | dict[str, str] | None = None
    start_time: datetime | float | None = None
    end_time: datetime | float | None = None
    session_name: str | None = None
    address: Any = None
    inputs: Any = None
    outputs: Any = None
    error: Any = None
    tags: list[Any] | None = None
    events: list[Any] | None = None
    extra: dict[str, Any] | None = None


RUN_FIELDS = frozenset(Run.__struct_fields__)
_FACT_KEYS = frozenset(key for keys in TRACE_FACTS.values() for key in keys)


class Runs:
    """Runs on their way into one delivery."""

    def __init__(self) -> None:
        self.delivery = Delivery(global_span_ids=True)
        self.descriptions = Descriptions(self.delivery)

    def post(self, item: Any) -> None:
        self.add(item, created=True)

    def patch(self, item: Any) -> None:
        self.add(item, created=False)

    def add(self, item: Any, *, created: bool) -> None:
        check_depth(item)
        run = convert(item, Run)
        parent = run.parent_run_id or _parent_by_order(run)
        kind = next(iter(run.run_type.values()), None) if isinstance(run.run_type, dict) else run.run_type
        span = Span(
            trace_id=run.trace_id or (run.id if created and not parent else UNKNOWN_TRACE),
            span_id=run.id,
            parent_span_id=parent,
            name=run.name,
            type=TYPES.get(kind, kind) if kind else None,
            start_time=_moment(run.start_time, "start_time"),
            end_time=_moment(run.end_time, "end_time"),
            # Clients send {} for what is hidden or not yet known.
            input=None if run.inputs == {} else run.inputs,
            output=None if run.outputs == {} else run.outputs,
        )
        attributes = _attributes(run, item)
        _mark_agent(span, attributes)
        if span.type in MODEL_CALLS:
            _read_model_call(span, attributes)
        elif span.type == "retriever":
            span.output = with_documents(span.output)
        if "prompt_tokens" in attributes or "completion_tokens" in attributes:
            span.usage = span.usage or _top_level_usage(item)
        error = parse_error(as_text(run.error) or "") if run.error else None
        if span.type == "tool":
            error = _read_tool_message(span, attributes) or error
        span.attributes = attributes or None
        if error:
            fail(span, error)
        self.delivery.spans.append(span)
        if span.trace_id:
            self._describe(span, run, attributes)

    def _describe(self, span: Span, run: Run, attributes: dict[str, Any]) -> None:
        trace = Trace(trace_id=span.trace_id, app=run.session_name)
        if isinstance(run.address, str) and run.address.startswith("lrn:agents/"):
            agent, _, environment = run.address.removeprefix("lrn:agents/").partition("/environments/")
            trace.app, trace.environment = trace.app or agent, environment or None
        is_root = span.span_id == span.trace_id
        if not _FACT_KEYS.isdisjoint(attributes):
            # Below the root, a "version" or an "environment" may be a step's own.
            for field in TRACE_FACTS if is_root else ("session_id", "user_id"):
                if word := next(filter(None, (label(attributes.get(key)) for key in TRACE_FACTS[field])), None):
                    setattr(trace, field, word)
        if is_root:
            trace.name, trace.tags = run.name, [tag for tag in map(label, run.tags or ()) if tag] or None
        self.descriptions.add(said_by(span, trace, is_root=is_root))


def _parent_by_order(run: Run) -> str | None:
    """Only for a run that is not the root and names no parent: the Rust client's orders can be wrong."""
    if not run.dotted_order or run.trace_id in (None, run.id):
        return None
    ancestry = [segment.partition("Z")[2] for segment in run.dotted_order.rsplit(".", 2)[-2:]]
    return convert({"id": ancestry[0]}, Run).id if ancestry[1:] == [run.id] else None


def _moment(sent: datetime | float | None, field: str) -> datetime | None:
    if sent is None or isinstance(sent, datetime):
        return in_utc(sent)
    try:
        return EPOCH + timedelta(milliseconds=sent * 1000 if sent < SECONDS_BEFORE else sent)
    except OverflowError:
        raise BadInput(f"{field}: must be RFC 3339 or milliseconds since 1970") from None


def _attributes(run: Run, item: dict[str, Any]) -> dict[str, Any]:
    """The run's metadata, and beside it whatever else has no field of its own."""
    attributes: dict[str, Any] = {}
    if not RUN_FIELDS.issuperset(item):
        attributes = {key: value for key, value in item.items() if key not in RUN_FIELDS and _is_said(value)}
    if run.tags:
        attributes["tags"] = run.tags
    if run.events and (events := [e for e in run.events if mapping(e).get("name") not in ("start", "end")]):
        attributes["events"] = events
    for key, value in run.extra.items() if run.extra else ():
        if key != "metadata" or not isinstance(value, dict):
            attributes[key] = value
    metadata = mapping(run.extra and run.extra.get("metadata"))
    if attributes and (taken := attributes.keys() & metadata.keys()):
        metadata = {f"metadata.{key}" if key in taken else key: value for key, value in metadata.items()}
    return attributes | metadata


def _is_said(value: Any) -> bool:
    return value is not None and value != {} and value != []


def _mark_agent(span: Span, attributes: dict[str, Any]) -> None:
    """LangChain's agents and Claude's are chains to LangSmith, and their model calls are named after a class."""
    name, agent = span.name or "", attributes.get("lc_agent_name")
    if span.type == "chain" and name in (agent, "claude.conversation"):
        span.type, span.component_key = "agent", name
    elif span.type == "llm" and agent and name.startswith(("Chat", "AzureChat")):
        attributes[GENERIC_NAME] = name


def _read_model_call(span: Span, attributes: dict[str, Any]) -> None:
    # One call states its usage in up to three places.
    model = label(attributes.get("ls_model_name"))
    if sent := attributes.get("usage_metadata"):
        span.usage = _priced(tokens.read_usage(sent, model=model), sent)
    if span.type is None:
        span.usage = span.usage or tokens.read_usage(mapping(span.output).get("usage_metadata"))
        return
    span.model = model
    read_response(span, attributes)
    if not span.model:
        asked = mapping(span.input) | mapping(attributes.get("invocation_params"))
        span.model = label(asked.get("model")) or label(asked.get("model_name"))


def _top_level_usage(item: dict[str, Any]) -> Usage | None:
    counts = {key: item.get(key) for key in ("prompt_tokens", "completion_tokens", "total_cost")}
    return _priced(tokens.read_usage(counts), item)


def _priced(usage: Usage | None, sent: dict[str, Any]) -> Usage | None:
    if usage and usage.cost is None:
        parts = [sent[key] for key in ("input_cost", "output_cost", "prompt_cost", "completion_cost") if key in sent]
        if parts and all(type(part) in (int, float) and 0 <= part < tokens.MOST for part in parts):
            usage.cost = float(sum(parts))
    return usage


def _read_tool_message(span: Span, attributes: dict[str, Any]) -> Error | None:
    """LangChain wraps a tool's result in a message, whose status is where a handled failure shows."""
    message = mapping(mapping(span.output).get("output"))
    message = mapping(message.get("kwargs")) or message
    call_id = label(message.get("tool_call_id"))
    if call_id is None:
        return None
    attributes[TOOL_CALL_ID] = call_id
    return Error(message=as_text(message.get("content"))) if message.get("status") == "error" else None
