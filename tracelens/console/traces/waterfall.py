"""A trace's spans as a tree on a time line, with its gaps and odd times named."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from ingest.content.summary import duration_ms
from tracelens_client.wire import Span

DEEPEST_INDENT = 8
THINNEST_BAR = 0.4  # Percent.
# A span this far from the others was stamped by a wrong clock, and would squeeze every other bar to nothing.
WRONG_CLOCK = timedelta(days=30)


class Placed(NamedTuple):
    span: Span
    depth: int
    gap: str = ""

    @property
    def indent(self) -> int:
        return min(self.depth, DEEPEST_INDENT)


class Bar(NamedTuple):
    left: str  # Percent.
    width: str


def in_tree_order(spans: Sequence[Span]) -> list[Placed]:
    present = {span.span_id for span in spans}
    children: defaultdict[str | None, list[Span]] = defaultdict(list)
    for span in spans:
        children[span.parent_span_id if span.parent_span_id in present else None].append(span)
    placed: dict[str, Placed] = {}
    # Any span that is not placed under a root is in a parent cycle, or below one.
    for top in (*children[None], *spans):
        if top.span_id in placed:
            continue
        stack = [Placed(top, 0, _gap(top, present))]
        while stack:
            row = stack.pop()
            if placed.setdefault(row.span.span_id, row) is row:
                stack += [Placed(child, row.depth + 1) for child in reversed(children[row.span.span_id])]
    return list(placed.values())


def _gap(top: Span, present: set[str]) -> str:
    if top.parent_span_id in present:
        return "Its parents form a cycle"
    return "" if top.parent_span_id in (None, top.trace_id) else "Its parent never arrived"


def odd_time(span: Span, received_at: datetime) -> str:
    if span.start_time and span.start_time - received_at > WRONG_CLOCK:
        return "Starts in the future"
    if span.start_time and not span.end_time:
        return "Never ended"
    if span.start_time and span.end_time and span.end_time < span.start_time:
        return "Ends before it starts"
    if span.end_time and span.end_time - received_at > WRONG_CLOCK:
        return "Ends in the future"
    return ""


class Timeline:
    def __init__(self, spans: Sequence[Span]) -> None:
        starts = sorted(span.start_time for span in spans if span.start_time)
        self._middle = starts[(len(starts) - 1) // 2] if starts else None
        times = [time for span in spans for time in (span.start_time, span.end_time) if time and self._near(time)]
        self._start = min(times, default=None)
        self.length_ms = (max(times) - min(times)).total_seconds() * 1000 if times else 0

    def bar(self, span: Span) -> Bar | None:
        if not (self._start and self.length_ms and span.start_time and self._near(span.start_time)):
            return None
        left = min((span.start_time - self._start).total_seconds() * 1e5 / self.length_ms, 100 - THINNEST_BAR)
        width = min(max((duration_ms(span) or 0) * 100 / self.length_ms, THINNEST_BAR), 100 - left)
        return Bar(f"{left:.2f}", f"{width:.2f}")

    def _near(self, time: datetime) -> bool:
        return self._middle is not None and abs(time - self._middle) < WRONG_CLOCK
