"""What a list shows of a trace."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from ingest.content.shapes import main_text
from ingest.record import Record
from tracelens_client.wire import Span

PREVIEW_LENGTH = 200


class Summary(Struct):
    name: str
    question: str
    answer: str
    started_at: datetime
    duration_ms: float | None


def summarise(record: Record, received_at: datetime) -> Summary:
    # A start in the future says nothing of when the run was, or of how long it took.
    starts = [span.start_time for span in record.spans if span.start_time]
    started = min([received_at, *starts])
    ends = [span.end_time for span in record.spans if span.end_time and (span.end_time - received_at).days < 1]
    duration = (max(ends) - min(starts)).total_seconds() * 1000 if starts and ends else None
    return Summary(
        name=_preview(record.trace.name or _name(record)),
        question=_preview(question_of(record)),
        answer=_preview(answer_of(record)),
        started_at=started,
        duration_ms=duration if duration is not None and duration >= 0 else None,
    )


def duration_ms(span: Span) -> float | None:
    if span.start_time and span.end_time and span.end_time >= span.start_time:
        return (span.end_time - span.start_time).total_seconds() * 1000
    return None


def top_spans(record: Record) -> list[Span]:
    """A trace's root, or what stands in for one: the spans whose parent is not in it."""
    if roots := [span for span in record.spans if span.parent_span_id is None]:
        return roots
    present = {span.span_id for span in record.spans}
    return [span for span in record.spans if span.parent_span_id not in present] or record.spans[:1]


def question_of(record: Record) -> str:
    asked = (record.trace.metadata or {}).get("question")
    said = (span.output for span in record.spans if span.type == "user")
    # In a log every message is a top span, a tool's reply too.
    tops = [span for span in top_spans(record) if span.type != "tool" or len(record.spans) == 1]
    inputs = (asked, *said, *(span.input for span in (*tops, *_speakers(record))))
    return next((main_text(value, "input") for value in inputs if value is not None), "")


def answer_of(record: Record) -> str:
    output = output_of(record)
    return "" if output is None else main_text(output, "output")


def output_of(record: Record) -> Any:
    spans = reversed([*_speakers(record), *top_spans(record)])
    return next((span.output for span in spans if span.output is not None and span.type != "user"), None)


def _speakers(record: Record) -> list[Span]:
    """The spans that can stand in for a root that recorded no question or answer. A tool's values are neither."""
    return [span for span in record.spans if span.type != "tool"]


def _name(record: Record) -> str:
    is_chat = (record.trace.metadata or {}).get("format") == "chat"
    return "Conversation" if is_chat else top_spans(record)[0].name or ""


def _preview(text: str) -> str:
    return " ".join(text[: PREVIEW_LENGTH * 2].split())[:PREVIEW_LENGTH]
