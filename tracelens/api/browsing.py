"""Sessions, export, and the comparison of a trace with a healthy one."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Annotated, Literal

from django.http import StreamingHttpResponse
from django.urls import path
from django.utils.http import content_disposition_header
from msgspec import Meta, Struct

from accounts.models import Project
from evals.runs import diff
from forensics.nearest import nearest_healthy
from ingest.models import Trace
from ingest.query import sessions
from ingest.query.listing import TraceQuery, every_trace
from ingest.query.selectors import find_trace, load_record
from tracelens.api.base import Endpoint, operation
from tracelens.reporting import export

Format = Literal["jsonl", "csv"]
FORMATS = {"jsonl": (export.json_lines, "application/x-ndjson"), "csv": (export.csv_lines, "text/csv; charset=utf-8")}


class ExportQuery(TraceQuery, kw_only=True):
    format: Format = "jsonl"


class ComparisonQuery(Struct):
    other: Annotated[str, Meta(description="A trace's id. By default, the nearest healthy trace.")] = ""


class ComparedStep(Struct):
    span_id: str | None
    other_span_id: str | None
    component_key: str | None
    change: diff.Change
    fields: list[str]


class TraceComparison(Struct):
    other: str | None  # Null where no healthy trace is like this one.
    first_difference: ComparedStep | None
    steps: list[ComparedStep]


def compared(trace: Trace, query: ComparisonQuery) -> tuple[Trace, diff.TraceDiff] | tuple[None, None]:
    named = query.other.strip()
    other = find_trace(trace.project, named) if named else nearest_healthy(trace)
    return (other, diff.compare(load_record(other), load_record(trace))) if other else (None, None)


def _step(pair: diff.StepPair) -> ComparedStep:
    new, old = (span.span_id if span else None for span in (pair.new, pair.old))
    return ComparedStep(new, old, pair.span.component_key, pair.change, pair.fields)


def exported(project: Project, query: TraceQuery, file_format: Format) -> StreamingHttpResponse:
    pages = every_trace(project, query)
    # The first page is read now, so that a bad query is an error and not a file that stops short.
    return as_download(project, chain([next(pages)], pages), f"{project.slug}-traces", file_format)


def as_download(
    project: Project, pages: Iterable[Sequence[Trace]], name: str, file_format: Format
) -> StreamingHttpResponse:
    write, media_type = FORMATS[file_format]
    saved_as = content_disposition_header(True, f"{name}.{file_format}")
    return StreamingHttpResponse(write(project, pages), media_type, headers={"Content-Disposition": saved_as})


class Export(Endpoint):
    @operation("Export every trace that matches", query=ExportQuery, produces="application/x-ndjson")
    def get(self, query: ExportQuery) -> StreamingHttpResponse:
        """JSON Lines holds whole traces as batches. CSV has one row for each trace, with its verdict."""
        return exported(self.project, query, query.format)


class Comparison(Endpoint):
    @operation("Compare a trace with a healthy one, step by step", query=ComparisonQuery, reply=TraceComparison)
    def get(self, trace_id: str, query: ComparisonQuery) -> TraceComparison:
        other, found = compared(find_trace(self.project, trace_id), query)
        if other is None or found is None:
            return TraceComparison(None, None, [])
        return TraceComparison(other.trace_id, _step(found.first) if found.first else None, [*map(_step, found.pairs)])


class Sessions(Endpoint):
    @operation("List sessions, the latest first", query=sessions.SessionQuery, reply=sessions.SessionList)
    def get(self, query: sessions.SessionQuery) -> sessions.SessionList:
        return sessions.list_sessions(self.project, query)


class OneSession(Endpoint):
    @operation("Read a session as a conversation", query=sessions.TurnQuery, reply=sessions.Conversation)
    def get(self, session_id: str, query: sessions.TurnQuery) -> sessions.Conversation:
        return sessions.read_session(self.project, session_id, query)


urlpatterns = [
    path("v1/export", Export.as_view()),
    path("v1/traces/<sent_id:trace_id>/comparison", Comparison.as_view()),
    path("v1/sessions", Sessions.as_view()),
    path("v1/sessions/<path:session_id>", OneSession.as_view()),
]
