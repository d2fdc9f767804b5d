"""Folds the messages about a span or a trace into one, with the same result in any order."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec
from msgspec.structs import asdict

from ingest import logged_messages
from ingest.delivery import UNKNOWN_TRACE
from ingest.record import GENERIC_NAME, Record
from tracelens_client.wire import Batch, Flag, Span, Trace, Usage

S = TypeVar("S", Span, Trace, Usage)
NEVER = datetime.min.replace(tzinfo=UTC)
IDENTITY = ("session_id", "user_id")
MOST_LEVELS_TO_AGENT = 8
_canonical = msgspec.json.Encoder(order="sorted").encode


def merge_span(messages: Sequence[Span]) -> Span:
    """Null never erases; an ended message beats an open one, then the later end, then a fixed tie-break."""
    messages = logged_messages.joined(messages)
    if len(messages) == 1:
        return messages[0]
    ranked = sorted(messages, key=lambda m: (has_ended(m), m.end_time or NEVER, _canonical(m)))
    merged = _overlay(ranked)
    usages = [m.usage for m in ranked if m.usage is not None]
    merged.usage = _overlay(usages) if usages else None
    merged.attributes = _by_key(m.attributes for m in ranked)
    merged.inputs_from = list(dict.fromkeys(source for m in ranked for source in m.inputs_from or ())) or None
    return merged


def merge_trace(first: Trace, second: Trace) -> Trace:
    """A conflict goes to the outer span's value, else to the greater one, which no order or grouping changes."""
    if first == second:
        return first
    fields = _greater(asdict(first), asdict(second))
    times = {}
    for field in IDENTITY if first.said_at or second.said_at else ():
        said = [((trace.said_at or {}).get(field, ""), getattr(trace, field)) for trace in (first, second)]
        if said := [pair for pair in said if pair[1] is not None]:
            times[field] = min(time for time, _ in said)
            fields[field] = max(value for time, value in said if time == times[field])
    fields["said_at"] = {field: time for field, time in times.items() if time} or None
    if first.tags and second.tags and first.tags != second.tags:
        fields["tags"] = sorted({*first.tags, *second.tags})
    else:
        fields["tags"] = first.tags or second.tags
    fields["metadata"] = _greater(first.metadata or {}, second.metadata or {}) or None
    return Trace(**fields)


def has_ended(span: Span) -> bool:
    # The Rust LangSmith client reports a failure with an error and no end time.
    return span.end_time is not None or span.error is not None


def build_record(trace: Trace, messages: Iterable[Span], flags: Iterable[Flag] = ()) -> Record:
    by_span: defaultdict[str, list[Span]] = defaultdict(list)
    for message in messages:
        by_span[message.span_id].append(message)
    spans = [merge_span(group) for group in by_span.values()]
    _name_after_agents(spans)
    spans = [_with_defaults(span) for span in spans]
    # The sort is stable: where times are missing or equal, the order of sending is all there is to go by.
    spans.sort(key=lambda span: span.start_time or span.end_time or NEVER)
    if trace.tags:
        trace.tags = sorted(set(trace.tags))
    return Record(trace=trace, spans=spans, flags=list(flags))


def assemble(batches: Iterable[Batch]) -> list[Record]:
    """Whole traces from messages held in memory, in the order in which the traces first appear."""
    traces: dict[str, Trace] = {}
    messages: list[Span] = []
    flags: list[Flag] = []
    for batch in batches:
        for trace in batch.traces:
            traces[trace.trace_id] = merge_trace(traces.get(trace.trace_id, trace), trace)
        messages += batch.spans
        flags += batch.flags
    homes = _find_homes(messages)
    spans_of: defaultdict[str, list[Span]] = defaultdict(list)
    for message in messages:
        message.trace_id = message.trace_id or homes[message.span_id]
        spans_of[message.trace_id].append(message)
    flags_of: defaultdict[str, list[Flag]] = defaultdict(list)
    for flag in flags:
        flag.trace_id = flag.trace_id or homes.get(flag.span_id or "", UNKNOWN_TRACE)
        flags_of[flag.trace_id].append(flag)
    return [
        build_record(traces.get(trace_id) or Trace(trace_id=trace_id), spans, flags_of[trace_id])
        for trace_id, spans in spans_of.items()
    ]


def _find_homes(messages: Sequence[Span]) -> dict[str, str]:
    """The trace of every span id: the one it names, else its nearest ancestor's, else its topmost ancestor's id."""
    homes = {m.span_id: m.trace_id for m in messages if m.trace_id}
    parents = {m.span_id: m.parent_span_id for m in messages if m.parent_span_id}
    for message in messages:
        path, current = {message.span_id}, message.span_id
        while current not in homes and current in parents and parents[current] not in path:
            current = parents[current]
            path.add(current)
        homes.update(dict.fromkeys(path, homes.get(current, current)))
    return homes


def _name_after_agents(spans: Sequence[Span]) -> None:
    """A model call with no name of its own is known by its agent, so that two agents' calls are two components."""
    unnamed = [s for s in spans if s.type == "llm" and not s.component_key and GENERIC_NAME in (s.attributes or ())]
    by_id = {span.span_id: span for span in spans} if unnamed else {}
    for span in unnamed:
        above: Span | None = span
        for _ in range(MOST_LEVELS_TO_AGENT):
            above = above and by_id.get(above.parent_span_id or "")
            if above is None or above.type in ("agent", "tool"):
                break
        if above and above.type == "agent" and above.component_key:
            span.component_key = f"{above.component_key} model"


def _with_defaults(span: Span) -> Span:
    span.name = span.name or span.component_key or span.span_id
    span.component_key = span.component_key or span.name
    span.type = span.type or "chain"
    span.status = span.status or ("error" if span.error else "ok")
    return span


def _overlay(ranked: Sequence[S]) -> S:
    return type(ranked[0])(**{k: v for message in ranked for k, v in asdict(message).items() if v is not None})


def _by_key(ranked: Iterable[dict[str, Any] | None]) -> dict[str, Any] | None:
    merged: dict[str, Any] = {}
    for mapping in ranked:
        merged |= {key: value for key, value in (mapping or {}).items() if value is not None or key not in merged}
    return merged or None


def _greater(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    merged = first | second
    for key in first.keys() & second.keys():
        merged[key] = max(first[key], second[key], key=lambda value: (value is not None, _canonical(value)))
    return merged
