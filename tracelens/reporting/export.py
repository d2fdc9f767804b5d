"""The traces that match a query, as a stream: whole as JSON Lines, or one row each with its verdict as CSV."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from forensics.models import Diagnosis
from ingest import transfer
from ingest.content.summary import answer_of, question_of
from ingest.models import Trace
from ingest.query.selectors import load_records
from ingest.spreadsheet import BYTE_ORDER_MARK, csv_line

TRACE_COLUMNS = (
    *("trace_id", "name", "started_at", "health", "flagged", "duration_ms", "span_count", "tokens", "cost"),
    *("app", "pipeline_version", "environment", "session_id", "user_id"),
)
DIAGNOSIS_COLUMNS = ("component_key", "family", "confidence", "verdict")
LONGEST_CELL = 32_000  # Excel spills a cell of over 32,767 characters into the next row.


def json_lines(pages: Iterable[Sequence[Trace]]) -> Iterator[bytes]:
    return (line for page in pages for record in load_records(page) for line in transfer.lines(record))


def csv_lines(pages: Iterable[Sequence[Trace]]) -> Iterator[bytes]:
    yield BYTE_ORDER_MARK + csv_line((*TRACE_COLUMNS, "question", "answer", *DIAGNOSIS_COLUMNS))
    for page in pages:
        diagnoses = current_diagnoses(page)
        for trace, record in zip(page, load_records(page), strict=True):
            own = [getattr(trace, column) for column in TRACE_COLUMNS]
            diagnosed = [getattr(diagnoses.get(trace.pk), column, None) for column in DIAGNOSIS_COLUMNS]
            yield csv_line(map(_cell, (*own, question_of(record), answer_of(record), *diagnosed)))


def current_diagnoses(traces: Sequence[Trace]) -> dict[int, Diagnosis]:
    """By the trace's key, and without their bodies."""
    found = Diagnosis.objects.filter(trace__in=[trace.pk for trace in traces], current=True)
    return {diagnosis.trace_id: diagnosis for diagnosis in found.only("trace_id", "group_id", *DIAGNOSIS_COLUMNS)}


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat()
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    return text if len(text) <= LONGEST_CELL else text[:LONGEST_CELL] + "…"
