"""A call that two instrumentations record outside any span begins two traces.

They are joined only if both spans come in one batch. They end together, so a `BatchSpanProcessor` nearly always sends
them that way. Otherwise the call is counted twice.
"""

from ingest.adapters.fields import label, mapping
from ingest.delivery import Delivery
from ingest.merge import NEVER
from ingest.record import RESPONSE_ID, SCOPE
from tracelens_client.wire import Span


def join(delivery: Delivery) -> None:
    """Moves the inner record of each such call, with all of its trace, under the outer one."""
    roots = [span for span in delivery.spans if span.parent_span_id is None and span.type == "llm"]
    latest: dict[str, Span] = {}
    moved: dict[str, str] = {}
    for span in sorted(roots, key=lambda span: span.start_time or NEVER):
        if response_id := label(mapping(span.attributes).get(RESPONSE_ID)):
            if (outer := latest.get(response_id)) and _records_again(span, outer):
                span.parent_span_id, moved[span.trace_id] = outer.span_id, outer.trace_id
            else:
                latest[response_id] = span
    for span in delivery.spans if moved else ():
        span.trace_id = moved.get(span.trace_id, span.trace_id)
    delivery.traces = [trace for trace in delivery.traces if trace.trace_id not in moved]


def _records_again(inner: Span, outer: Span) -> bool:
    """A cache or a mock can give one id to several replies."""
    overlaps = inner.start_time and outer.end_time and inner.start_time < outer.end_time
    is_other = mapping(inner.attributes).get(SCOPE) != mapping(outer.attributes).get(SCOPE)
    return bool(overlaps) and is_other and inner.trace_id != outer.trace_id
