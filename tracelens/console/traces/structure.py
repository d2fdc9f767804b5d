"""The three views of how a trace ran: its data flow, its waterfall, and for an agent the conversation."""

from typing import Any

import msgspec

from detection.run.view import is_log
from ingest.content.summary import duration_ms
from tracelens.console.traces import flow, turns, waterfall
from tracelens.console.traces.highlights import Marker
from tracelens.console.traces.view_state import Reading, ViewName

ROWS = 200
TITLES: dict[ViewName, str] = {"conversation": "Conversation", "flow": "Data flow", "waterfall": "Waterfall"}


def structure(reading: Reading) -> dict[str, Any]:
    spans, result = reading.record.spans, reading.result
    views: list[ViewName] = ["conversation"] if is_log(reading.record) or turns.is_agent(reading.record) else []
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
    if view == "conversation":
        blamed = {span_id for span_id in reading.names if reading.role(span_id) == "root_cause"}
        placed = [waterfall.Placed(span, 0) for span in turns.speakers(reading.record, blamed)]
    else:
        placed = waterfall.in_tree_order(reading.record.spans)
    start = reading.place.start
    if start is None or start >= len(placed):
        start = next((i for i, row in enumerate(placed) if row.span.span_id == reading.selected), 0) // ROWS * ROWS
    page = placed[start : start + ROWS]
    paging = {
        "listed": len(placed),
        "first": start + 1,
        "last": start + len(page),
        "earlier": max(start - ROWS, 0) if start else None,
        "later": start + ROWS if start + ROWS < len(placed) else None,
    }
    if view == "conversation":
        marker, logged = Marker(), is_log(reading.record)
        said = [(row.span, reading.role(row.span.span_id), turns.turn(row.span, marker)) for row in page]
        return paging | {"turns": said, "is_log": logged, "opening": "" if logged or start else reading.trace.question}
    timeline, received = waterfall.Timeline(reading.record.spans), reading.trace.received_at
    rows = [
        (
            *(row, reading.role(row.span.span_id), timeline.bar(row.span), duration_ms(row.span)),
            row.gap or waterfall.odd_time(row.span, received),
        )
        for row in page
    ]
    return paging | {"rows": rows, "length_ms": timeline.length_ms}
