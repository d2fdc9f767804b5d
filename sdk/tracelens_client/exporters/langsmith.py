"""Sends spans to LangSmith as runs: POST /runs when one starts, and PATCH /runs/{id} when it ends."""

import uuid
from collections import OrderedDict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

import msgspec

from tracelens_client import wire
from tracelens_client.exporters.background import BackgroundExporter
from tracelens_client.exporters.base import Destination, Packet, to_batch
from tracelens_client.exporters.http import connect, deliver
from tracelens_client.settings import checked_key, checked_url, environment
from tracelens_client.version import __version__

DEFAULT_ENDPOINT = "https://api.smith.langchain.com"
RUN_TYPES = frozenset(("llm", "chain", "tool", "retriever", "embedding", "prompt", "parser"))  # It accepts no others.
REMEMBERED = 50_000  # Runs and traces whose place is kept, for the children and flags that come later.
Json = dict[str, Any]
V = TypeVar("V")


def langsmith_exporter() -> BackgroundExporter:
    """Reads the LANGSMITH_ variables. Nothing calls this unless the exporter is asked for by name."""
    variables = {k.removeprefix("LANGSMITH_"): v for k, v in environment().items() if k.startswith("LANGSMITH_")}
    if "API_KEY" not in variables:
        raise ValueError("The langsmith exporter needs LANGSMITH_API_KEY.")
    destination = LangSmith(
        checked_url(variables.get("ENDPOINT", DEFAULT_ENDPOINT), "LANGSMITH_ENDPOINT"),
        checked_key(variables["API_KEY"], "LANGSMITH_API_KEY"),
        project=variables.get("PROJECT", "default"),
        workspace_id=variables.get("WORKSPACE_ID") or variables.get("TENANT_ID"),
    )
    return BackgroundExporter(destination)


class _Place(NamedTuple):
    run_id: str
    root_id: str
    parent_id: str | None
    dotted_order: str
    input_hash: int = 0


class LangSmith(Destination):
    wants_starts = True  # A run's `dotted_order` is made from its ancestors', so they have to come first.
    batch_bytes = 0  # One message at a time: each is a request, and a retry must not repeat those before it.

    def __init__(self, endpoint: str, api_key: str, *, project: str, workspace_id: str | None = None) -> None:
        headers = {"x-api-key": api_key} | ({"x-tenant-id": workspace_id} if workspace_id else {})
        self._connection = connect(endpoint, headers, "LANGSMITH")
        self._project = project
        self._places: OrderedDict[str, _Place] = OrderedDict()
        self._roots: OrderedDict[str, str] = OrderedDict()
        self._traces: OrderedDict[str, wire.Trace] = OrderedDict()

    def send(self, packets: Sequence[Packet]) -> Sequence[str]:
        batch = to_batch(packets)
        for trace in batch.traces:
            _remember(self._traces, trace.trace_id, trace)
        for span in batch.spans:
            self._send_span(span)
        for flag in batch.flags:
            self._request("POST", "/feedback", self._feedback(flag))
        for score in batch.scores:
            if score.trace_id:
                self._request("POST", "/feedback", self._score(score.trace_id, score))
        return ["LangSmith has no scores for sessions" for score in batch.scores if not score.trace_id]

    def _send_span(self, span: wire.Span) -> None:
        posted = self._places.get(span.span_id)
        place = posted or self._place(span)
        inputs = _as_object(span.input, "input")
        input_hash = hash(msgspec.json.encode(inputs))
        run = self._run(span, place)
        if not posted or posted.input_hash != input_hash:
            run["inputs"] = inputs
        self._request(*(("PATCH", f"/runs/{place.run_id}") if posted else ("POST", "/runs")), run)
        _remember(self._places, span.span_id, place._replace(input_hash=input_hash))

    def _place(self, span: wire.Span) -> _Place:
        """A span whose parent is in another process becomes a root: its ancestors' start times are not known here."""
        parent = self._places.get(span.parent_span_id or "")
        run_id = _uuid(f"{span.trace_id}/{span.span_id}")
        if span.parent_span_id is None and self._roots.get(span.trace_id) in (None, span.span_id):
            run_id = _uuid(span.trace_id)  # So that any process can flag it, knowing only the trace id.
            _remember(self._roots, span.trace_id, span.span_id)
        segment = f"{span.start_time:%Y%m%dT%H%M%S%fZ}{run_id}"
        if parent is None:
            return _Place(run_id, run_id, None, segment)
        return _Place(run_id, parent.root_id, parent.run_id, f"{parent.dotted_order}.{segment}")

    def _run(self, span: wire.Span, place: _Place) -> Json:
        trace = self._traces.get(span.trace_id) or wire.Trace(trace_id=span.trace_id)
        runtime = {"sdk": "tracelens-client", "sdk_version": __version__}
        run = {
            "id": place.run_id,
            "trace_id": place.root_id,
            "parent_run_id": place.parent_id,
            "dotted_order": place.dotted_order,
            "name": span.name,
            "run_type": span.type if span.type in RUN_TYPES else "chain",
            "session_name": self._project,
            "start_time": _time(span.start_time),
            "end_time": _time(span.end_time),
            "outputs": _as_object(span.output, "output") if span.end_time else None,
            "error": span.error and _error_text(span.error),
            "tags": trace.tags or [],
            "extra": {"metadata": _metadata(span, trace), "runtime": runtime},
        }
        return _present(run)

    def _feedback(self, flag: wire.Flag) -> Json:
        feedback = {
            "id": _uuid(msgspec.json.encode(flag).decode()),
            "key": "user_feedback",
            "score": 0,
            "comment": flag.reason,
            "correction": flag.expected and {"output": flag.expected},
        }
        return _present(feedback | self._about(flag.trace_id, flag.span_id))

    def _score(self, trace_id: str, score: wire.Score) -> Json:
        said = {"value" if isinstance(score.value, str) else "score": score.value, "comment": score.comment}
        return _present(
            {"id": _uuid(score.score_id or ""), "key": score.name} | said | self._about(trace_id, score.span_id)
        )

    def _about(self, trace_id: str, span_id: str | None) -> Json:
        place = self._places.get(span_id or "")
        run_id = place.run_id if place else _uuid(f"{trace_id}/{span_id}" if span_id else trace_id)
        return {"run_id": run_id, "trace_id": _uuid(trace_id), "feedback_source": {"type": "api"}}

    def _request(self, method: str, path: str, body: Json) -> None:
        deliver(self._connection, method, path, msgspec.json.encode(body))


def _metadata(span: wire.Span, trace: wire.Trace) -> Json:
    own = {
        "thread_id": trace.session_id,
        "user_id": trace.user_id,
        "environment": trace.environment,
        "revision_id": trace.pipeline_version,
        "component_key": span.component_key,
        "span_type": None if span.type in RUN_TYPES else span.type,
        "ls_model_name": span.model,
        "ls_provider": (span.attributes or {}).get("provider"),
        "usage_metadata": span.usage and _usage(span.usage),
    }
    return (trace.metadata or {}) | (span.attributes or {}) | _present(own)


def _usage(usage: wire.Usage) -> Json:
    cached = _present(
        {
            "cache_read": usage.cache_read_tokens,
            "cache_creation": usage.cache_write_tokens,
            "ephemeral_1h_input_tokens": usage.cache_write_1h_tokens,
        }
    )
    counts = {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "total_tokens": (usage.input_tokens or 0) + (usage.output_tokens or 0),
        "input_token_details": cached or None,
        "output_token_details": _present({"reasoning": usage.reasoning_tokens}) or None,
        "total_cost": usage.cost,
    }
    return _present(counts)


def _error_text(error: wire.Error) -> str:
    headline = f"{error.type}({error.message!r})" if error.type else error.message or "Error"
    return f"{headline}\n\n{error.stack}" if error.stack else headline


def _as_object(value: Any, key: str) -> Json:
    if value is None:
        return {}
    return value if isinstance(value, dict) else {key: value}


def _present(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _time(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="microseconds") if moment else None


def _uuid(name: str) -> str:
    try:
        return str(uuid.UUID(name))
    except ValueError:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, name))


def _remember(known: OrderedDict[str, V], key: str, value: V) -> None:
    known[key] = value
    known.move_to_end(key)
    if len(known) > REMEMBERED:
        known.popitem(last=False)
