"""Everything about one span, read without the rest of its trace."""

from typing import Any

import msgspec

from ingest.content import usage
from ingest.content.summary import duration_ms
from ingest.models import Span as SpanRow
from ingest.query.selectors import load_span
from ingest.record import CONTENT_DROPPED
from tracelens.console.traces.flow import KNOWN
from tracelens.console.traces.highlights import marks_of
from tracelens.console.traces.values import value_html
from tracelens.console.traces.view_state import Reading
from tracelens.console.traces.waterfall import odd_time

MOST_NEIGHBOURS = 8


def panel(reading: Reading, span_id: str) -> dict[str, Any]:
    """Raises `DoesNotExist`."""
    span, result, place = load_span(reading.trace, span_id), reading.result, reading.place
    if span is None:
        raise SpanRow.DoesNotExist
    marks = marks_of(result, span_id, place.evidence.split(","))
    signals = [signal for signal in result.signals if signal.span_id == span_id] if result else []
    values = {"error": span.error and msgspec.to_builtins(span.error), "input": span.input, "output": span.output}
    values |= {"attributes": span.attributes or None}
    fields = [
        (
            name,
            value_html(
                value,
                [mark for mark in marks if mark.excerpt.field == name],
                raw=place.raw or name == "attributes",
                lists_documents=span.type in ("retriever", "reranker"),
                is_said=name == "output" and span.type in ("llm", "agent"),
            ),
        )
        for name, value in values.items()
        if value is not None or name in ("input", "output")
    ]
    return {
        "span": span,
        "role": reading.role(span_id),
        "took": duration_ms(span),
        "odd_time": odd_time(span, reading.trace.received_at),
        "used": usage.totals(usage.own_usage([span]).values()) if span.usage else None,
        "dropped": (span.attributes or {}).get(CONTENT_DROPPED),
        "span_signals": signals,
        "marked_fields": {mark.excerpt.field for mark in marks},
        "fields": fields,
        "neighbours": _neighbours(reading, span_id),
    }


def _neighbours(reading: Reading, span_id: str) -> list[tuple[str, list[tuple[str, str, bool]], int]]:
    """For each direction: its title, the nearest spans (id, name, whether inferred), and how many more there are."""
    edges = reading.result.edges if reading.result else []
    sides = {
        "From": [(edge.source, edge.how) for edge in edges if edge.target == span_id],
        "To": [(edge.target, edge.how) for edge in edges if edge.source == span_id],
    }
    wanted = [other for side in sides.values() for other, _ in side[:MOST_NEIGHBOURS]]
    names = dict(reading.trace.spans.filter(span_id__in=wanted).exclude(name="").values_list("span_id", "name"))
    return [
        (
            title,
            [(other, names.get(other, other), how not in KNOWN) for other, how in side[:MOST_NEIGHBOURS]],
            max(len(side) - MOST_NEIGHBOURS, 0),
        )
        for title, side in sides.items()
        if side
    ]
