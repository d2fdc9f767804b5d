"""Finds the model calls that two instrumentations both recorded, as a client that traces itself makes common."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from ingest.adapters.fields import label, mapping
from ingest.adapters.tokens import agree, fullest
from ingest.merge import NEVER
from ingest.record import RESPONSE_ID, SCOPE
from tracelens_client.wire import Span, Usage

MODEL_CALLS = ("llm", "embedding")


class Call(NamedTuple):
    usage: Usage
    named_by: Span  # The span that says which model it was.


def one_per_call(children_first: Sequence[Span]) -> dict[str, Call]:
    """By span id. The records of one call are put together under one span: if there is one, a span with its content."""
    spans = {span.span_id: span for span in children_first}
    calls = {span.span_id: Call(span.usage, span) for span in children_first if span.usage}
    models = [spans[span_id] for span_id in calls if spans[span_id].type in MODEL_CALLS]
    if len(models) < 2:
        return calls
    moved: dict[str, str] = {}

    def home(span_id: str) -> str:
        while span_id in moved:
            moved[span_id] = moved.get(moved[span_id], moved[span_id])
            span_id = moved[span_id]
        return span_id

    for first, second in (*_nested(children_first), *_side_by_side(models)):
        kept, repeat = home(first.span_id), home(second.span_id)
        if spans[kept].output is None and spans[repeat].output is not None:
            kept, repeat = repeat, kept
        if kept != repeat:
            one, other = calls[kept], calls.pop(repeat)
            named_by = one.named_by if one.named_by.model else other.named_by
            calls[kept], moved[repeat] = Call(fullest(one.usage, other.usage), named_by), kept
    return calls


def _nested(children_first: Sequence[Span]) -> Iterator[tuple[Span, Span]]:
    """A call with one call under it, no tool between them, and counts that agree."""
    inner: dict[str | None, Span] = {}
    found = Counter[str | None]()
    for span in children_first:
        only = inner.get(span.span_id) if found[span.span_id] == 1 else None
        if span.usage and span.type in MODEL_CALLS:
            if only and only.usage and only.type == span.type and agree(span.usage, only.usage):
                yield only, span
            only, found[span.span_id] = span, 1
        if found[span.span_id] and span.type != "tool":
            found[span.parent_span_id] += found[span.span_id]
            inner[span.parent_span_id] = only or span


def _side_by_side(models: list[Span]) -> Iterator[tuple[Span, Span]]:
    """Calls made at the same time that have one response id or, from two instrumentations, the same counts."""
    by_id: defaultdict[str, list[Span]] = defaultdict(list)
    by_counts: defaultdict[tuple[Any, ...], list[Span]] = defaultdict(list)
    for span in sorted(models, key=lambda span: (span.start_time or NEVER, span.span_id)):
        if response_id := _response_id(span):
            by_id[response_id].append(span)
        if span.usage and _scope(span):
            by_counts[span.parent_span_id, span.usage.input_tokens, span.usage.output_tokens].append(span)
    # A cache, a mock or a local server can give one id to several replies.
    yield from (pair for spans in by_id.values() for pair in pairwise(spans) if _overlap(*pair))
    for spans in by_counts.values():
        paired = None
        for first, second in pairwise(spans):
            unnamed = not (_response_id(first) and _response_id(second))
            if first is not paired and unnamed and _scope(first) != _scope(second) and _overlap(first, second):
                yield first, (paired := second)


def _overlap(first: Span, second: Span) -> bool:
    return first.end_time is None or second.start_time is None or second.start_time <= first.end_time


def _response_id(span: Span) -> str | None:
    reply = mapping(span.output)
    return label(mapping(span.attributes).get(RESPONSE_ID) or ("usage" in reply and reply.get("id")))


def _scope(span: Span) -> Any:
    return mapping(span.attributes).get(SCOPE)
