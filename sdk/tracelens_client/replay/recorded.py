"""A recorded trace, indexed to find the span that a live call repeats."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from datetime import datetime, timezone
from typing import Any

import msgspec

from tracelens_client import wire

_canonical = msgspec.json.Encoder(order="sorted").encode
_NEVER = datetime.min.replace(tzinfo=timezone.utc)


def component_of(span: wire.Span) -> str:
    return span.component_key or span.name or span.span_id


def in_start_order(spans: Iterable[wire.Span]) -> list[wire.Span]:
    """One message for each span: the one that says how it ended, if there is one."""
    latest = {span.span_id: span for span in sorted(spans, key=lambda span: span.end_time is not None)}
    return sorted(latest.values(), key=lambda span: span.start_time or _NEVER)


class Recorded:
    def __init__(self, spans: Iterable[wire.Span]) -> None:
        self.spans = {span.span_id: span for span in in_start_order(spans)}
        if len({span.trace_id for span in self.spans.values()}) != 1:
            raise ValueError("A replay needs the spans of exactly one trace.")
        roots = [span for span in self.spans.values() if span.parent_span_id not in self.spans]
        if not roots:
            raise ValueError("The recording has no root span.")
        self.root = roots[0]
        self._used: set[str] = set()
        self._queues: defaultdict[tuple[Any, ...], deque[wire.Span]] = defaultdict(deque)
        for span in self.spans.values():
            parent = span.parent_span_id if span.parent_span_id in self.spans else None
            for key in _keys(parent, component_of(span), _canonical(span.input)):
                self._queues[key].append(span)

    def take(self, parent: str | None, component: str, input: Any) -> wire.Span | None:
        """The first unused span of this component here: with this input if any, since concurrent calls swap places."""
        for key in _keys(parent, component, _canonical(input)):
            queue = self._queues[key]
            while queue:
                if (span := queue.popleft()).span_id not in self._used:
                    self._used.add(span.span_id)
                    return span
        return None

    def ancestors(self, span_id: str) -> Iterator[str]:
        seen = {span_id}
        while (parent := self.spans[span_id].parent_span_id) in self.spans and parent not in seen:
            seen.add(span_id := parent)
            yield parent


def same_input(recorded: wire.Span, input: Any) -> bool:
    return recorded.input is not None and _canonical(recorded.input) == _canonical(input)


def _keys(parent: str | None, component: str, input: bytes) -> tuple[tuple[Any, ...], ...]:
    return (parent, component, input), (parent, component)
