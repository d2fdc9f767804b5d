"""The three views of how a trace ran: its data flow, its waterfall, and for an agent log the conversation."""

from typing import Any

import msgspec

from detection.run.view import is_log
from ingest.content import shapes as content
from ingest.content.summary import duration_ms
from tracelens.console.traces import flow, waterfall
from tracelens.console.traces.reading import Reading, ViewName
from tracelens_client.wire import Span

ROWS = 200
TURN_PREVIEW = 420
TITLES: dict[ViewName, str] = {"conversation": "Conversation", "flow": "Data flow", "waterfall": "Waterfall"}


def structure(reading: Reading) -> dict[str, Any]:
    spans, result = reading.record.spans, reading.result
    views: list[ViewName] = ["conversation"] if is_log(reading.record) else []
    views += ["flow", "waterfall"]
    shows_flow = result and result.edges and len(spans) <= flow.MOST_NODES
    usual = "waterfall" if views[0] == "flow" and not shows_flow else views[0]
    view = reading.place.view if reading.place.view in views else usual
    rows = _flow(reading) if view == "flow" else _rows(reading, view)
    return {"view": view, "views": [(name, TITLES[name]) for name in views], "total": len(spans), **rows}


def _flow(reading: Reading) -> dict[str, Any]:
    shown = flow.flow(reading.record.spans, reading.result, reading.selected)
    return {
        "nodes": [(span, reading.role(span.span_id), duration_ms(span)) for span in shown.spans],
        "edges": msgspec.json.encode([(e.source, e.target, e.how not in flow.KNOWN) for e in shown.edges]).decode(),
        "edge_count": len(shown.edges),
        "all_edges": shown.all_edges,
    }


def _rows(reading: Reading, view: ViewName) -> dict[str, Any]:
    placed = waterfall.in_tree_order(reading.record.spans)
    start = reading.place.start
    if start is None or start >= len(placed):
        start = next(i for i, row in enumerate(placed) if row.span.span_id == reading.selected) // ROWS * ROWS
    page = placed[start : start + ROWS]
    paging = {
        "first": start + 1,
        "last": start + len(page),
        "earlier": max(start - ROWS, 0) if start else None,
        "later": start + ROWS if start + ROWS < len(placed) else None,
    }
    if view == "conversation":
        return paging | {"turns": [(row.span, reading.role(row.span.span_id), _said(row.span)) for row in page]}
    timeline, received = waterfall.Timeline(reading.record.spans), reading.trace.received_at
    rows = [
        (
            *(row, reading.role(row.span.span_id), timeline.bar(row.span), duration_ms(row.span)),
            row.gap or waterfall.odd_time(row.span, received),
        )
        for row in page
    ]
    return paging | {"rows": rows, "length_ms": timeline.length_ms}


def _said(span: Span) -> str:
    value = span.input if span.output is None else span.output
    calls = [f"Calls {call.name}" for message in content.messages(value) or () for call in message.tool_calls]
    text = " ".join(" ".join([content.main_text(value)[: TURN_PREVIEW * 2], *calls]).split())
    return text if len(text) <= TURN_PREVIEW else text[:TURN_PREVIEW] + "…"
