"""Agents' runs as OTLP, in which each model call holds the whole history: real ones, and a long made-up one."""

import hashlib
import json
import random
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1 import trace_pb2

from benchmarks import load
from benchmarks.accuracy import sources
from ingest.adapters import native
from ingest.merge import assemble
from ingest.record import TOOL_CALL_ID, Record
from tracelens_client.wire import Span

LARGEST_BODY = 2 * 2**20


class Runs(NamedTuple):
    bodies: list[bytes]
    traces: int
    spans: int


def build(data: Path, *, every: int = 1, only: str | None = None) -> Runs:
    """Every so many of the runs in `real_runs/`, mixed, each source as an app of its own."""
    records = []
    for path in sorted(data.glob(f"real_runs/{only or ''}*.xz")):
        source = sources.read_cases(path, "real", as_spans=True)
        for case in source.cases[::every]:
            case.record.trace.app = source.name
            records.append(case.record)
    random.Random(0).shuffle(records)
    return as_otlp(records)


def long_run(calls: int, distinct_bytes: int, trace_id: str = "long") -> Record:
    rng, size = random.Random(trace_id), distinct_bytes // calls
    messages: list[dict] = [{"role": "user", "content": load.text(rng, 200)}]
    for number in range(calls - 1):
        call = {
            "id": f"call{number}",
            "function": {"name": "search", "arguments": json.dumps({"q": load.text(rng, 40)})},
        }
        messages.append({"role": "assistant", "content": load.text(rng, size // 5), "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": load.text(rng, size * 4 // 5 - 40)})
    messages.append({"role": "assistant", "content": load.text(rng, 200)})
    return assemble([native.translate(sources.spans_of({"trace_id": trace_id, "messages": messages}))])[0]


def as_otlp(records: list[Record], batch: int = load.BATCH) -> Runs:
    return Runs(list(_bodies(records, batch)), len(records), sum(len(record.spans) for record in records))


def _bodies(records: Iterable[Record], batch: int) -> Iterator[bytes]:
    request, count, size = ExportTraceServiceRequest(), 0, 0
    for record in records:
        scope = None
        for span in _translated(record):
            if scope is None:
                resource = request.resource_spans.add()
                resource.resource.attributes.append(load.attribute("service.name", record.trace.app or load.APP))
                scope = resource.scope_spans.add()
            scope.spans.append(span)
            count, size = count + 1, size + span.ByteSize()
            if count == batch or size > LARGEST_BODY:
                yield request.SerializeToString()
                request, scope, count, size = ExportTraceServiceRequest(), None, 0, 0
    if count:
        yield request.SerializeToString()


def _translated(record: Record) -> Iterator[trace_pb2.Span]:
    """The root comes last, as an SDK exports it. The run ends a minute ago."""
    ends = [span.end_time.timestamp() for span in record.spans if span.end_time]
    shift = time.time() - 60 - max(ends, default=0)
    for span in sorted(record.spans, key=lambda span: span.parent_span_id is None):
        start, end = (int(((at.timestamp() if at else 0) + shift) * 1e9) for at in (span.start_time, span.end_time))
        yield trace_pb2.Span(
            trace_id=otlp_id(span.trace_id, 16),
            span_id=otlp_id(span.trace_id + span.span_id, 8),
            parent_span_id=otlp_id(span.trace_id + span.parent_span_id, 8) if span.parent_span_id else b"",
            name=span.name,
            start_time_unix_nano=start,
            end_time_unix_nano=end,
            attributes=[load.attribute(key, value) for key, value in _attributes(span)],
        )


def _attributes(span: Span) -> Iterator[tuple[str, str]]:
    yield "openinference.span.kind", (span.type or "chain").upper()
    for side, value in (("input", span.input), ("output", span.output)):
        if value is not None:
            yield f"{side}.value", value if isinstance(value, str) else json.dumps(value)
            yield f"{side}.mime_type", "text/plain" if isinstance(value, str) else "application/json"
    if call_id := (span.attributes or {}).get(TOOL_CALL_ID):
        yield "gen_ai.tool.call.id", call_id


def otlp_id(name: str, size: int) -> bytes:
    return hashlib.sha256(name.encode()).digest()[:size]
