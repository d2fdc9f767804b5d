"""The traces that match a query, as a stream: whole as JSON Lines, or one row each with its verdict as CSV."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

import msgspec

from accounts.models import Project
from forensics import standing
from forensics.models import Diagnosis
from ingest import transfer
from ingest.content.summary import answer_of, question_of
from ingest.models import Basis, Trace
from ingest.query import scores
from ingest.query.selectors import load_records
from ingest.spreadsheet import BYTE_ORDER_MARK, csv_line

TRACE_COLUMNS = (
    *("trace_id", "name", "started_at", "health", "flagged", "duration_ms", "span_count", "tokens", "cost"),
    *("app", "pipeline_version", "environment", "session_id", "user_id"),
)
MOST_SCORE_COLUMNS = 100
LONGEST_CELL = 32_000  # Excel spills a cell of over 32,767 characters into the next row.


def json_lines(project: Project, pages: Iterable[Sequence[Trace]]) -> Iterator[bytes]:
    return (line for lines in transfer.exported(pages) for line in lines)


def csv_lines(project: Project, pages: Iterable[Sequence[Trace]]) -> Iterator[bytes]:
    """Each score's name has a column, with its latest value. The last column holds every score, as JSON."""
    names = scores.names(project, MOST_SCORE_COLUMNS)
    said = ("question", "answer", "component_key", "family", "confidence", "verdict", "status", "basis", "suspicion")
    yield BYTE_ORDER_MARK + csv_line((*TRACE_COLUMNS, *said, *(f"score.{name}" for name in names), "scores"))
    for page in pages:
        standings, scored = standing.of_traces(page), scores.of_traces(page)
        diagnosed = Diagnosis.objects.filter(trace__in=[trace.pk for trace in page], current=True)
        confidences = dict(diagnosed.values_list("trace_id", "confidence"))
        for trace, record in zip(page, load_records(page), strict=True):
            found, given = standings[trace.pk], scored[trace.pk]
            latest = {score.name: score.value for score in sorted(given, key=lambda score: score.created_at)}
            cells = (
                *(getattr(trace, column) for column in TRACE_COLUMNS),
                *(question_of(record), answer_of(record)),
                *((found.cause.component_key, found.cause.family) if found.cause else (None, None)),
                None if found.basis == Basis.REVIEW else confidences.get(trace.pk),
                *(found.verdict, found.status, found.basis, trace.suspicion, *map(latest.get, names)),
                msgspec.json.encode(given).decode() if given else None,
            )
            yield csv_line(map(_cell, cells))


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat()
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    return text if len(text) <= LONGEST_CELL else text[:LONGEST_CELL] + "…"
