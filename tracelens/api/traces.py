"""Reading, flagging, completing and deleting traces."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.http import HttpResponse
from django.urls import path
from msgspec import Struct
from msgspec.structs import asdict

from accounts import audit
from detection.results import Signal
from forensics import standing
from forensics.jobs.analysis import current_diagnosis
from ingest.adapters.jsontext import as_text
from ingest.content import usage
from ingest.delivery import Delivery
from ingest.merge import NEVER
from ingest.models import Trace
from ingest.query import labels, scores, selectors
from ingest.query.listing import TraceQuery, list_traces
from ingest.writing import flags
from ingest.writing.store import flag_trace, ingest
from tracelens.api.base import Endpoint, json_reply, operation
from tracelens.api.intake import Otlp
from tracelens.lifecycle.deletion import delete_traces
from tracelens_client import wire


class TraceRow(Struct, kw_only=True):
    trace_id: str
    name: str | None
    app: str | None
    pipeline_version: str | None
    session_id: str | None
    user_id: str | None
    environment: str | None
    tags: list[str]
    metadata: dict[str, Any]
    status: str  # By a review, else a flag, else detection; `basis` says which.
    basis: str
    cause: standing.Blame | None  # The corrected one, if there is one.
    verdict: str
    suspicion: float | None
    scores: list[scores.StoredScore]
    health: str
    flagged: bool
    question: str
    answer: str
    received_at: datetime
    started_at: datetime
    duration_ms: float | None
    span_count: int
    tokens: int | None
    cost: float | None


class TraceList(Struct):
    results: list[TraceRow]
    next: str | None


class FullSpan(wire.Span, omit_defaults=False):
    """A span with every field, null where it was not recorded."""


class WholeTrace(TraceRow, kw_only=True):
    usage: usage.Totals
    spans: list[FullSpan]
    signals: list[Signal]
    flags: list[wire.Flag]
    diagnosis_id: int | None
    analysis_error: str | None


class NewFlag(Struct):
    reason: str
    expected: Any = None
    span_id: wire.Id | None = None


class Acknowledgement(Struct):
    trace_id: str


def rows(traces: Sequence[Trace]) -> list[TraceRow]:
    standings, scored = standing.of_traces(traces), scores.of_traces(traces)
    return [_row(trace, **asdict(standings[trace.pk]), scores=scored[trace.pk]) for trace in traces]


def _row(trace: Trace, **derived: Any) -> TraceRow:
    sent = selectors.details(trace)
    fields: dict[str, Any] = {name: value for name, value in asdict(sent).items() if name in TraceRow.__struct_fields__}
    fields.update(
        name=sent.name or trace.name, tags=sorted(set(sent.tags or ())), metadata=sent.metadata or {}, **derived
    )
    fields.update({name: getattr(trace, name) for name in TraceRow.__struct_fields__ if name not in fields})
    return TraceRow(**fields)


class Traces(Otlp):
    @operation("List and search traces", query=TraceQuery, reply=TraceList)
    def get(self, query: TraceQuery) -> TraceList:
        page = list_traces(self.project, query)
        return TraceList(rows(page.traces), page.next)


class OneTrace(Endpoint):
    @operation("Get a trace with its spans, payloads whole", reply=WholeTrace)
    def get(self, trace_id: str) -> WholeTrace:
        """`health` is `pending` until detection has run on every span that has arrived."""
        trace = selectors.find_trace(self.project, trace_id)
        record, diagnosis = selectors.load_record(trace), current_diagnosis(trace)
        # Ties go by id, shorter first so that 2 precedes 10, and never by the order of arrival.
        spans = sorted(record.spans, key=lambda span: (span.start_time or NEVER, len(span.span_id), span.span_id))
        return WholeTrace(
            **asdict(rows([trace])[0]),
            usage=usage.totals(usage.own_usage(spans).values()),
            spans=[FullSpan(**asdict(span)) for span in spans],
            signals=diagnosis.result.signals if diagnosis else [],
            flags=record.flags,
            diagnosis_id=diagnosis.pk if diagnosis else None,
            analysis_error=trace.analysis_error or None,
        )

    @operation("Delete a trace with its payloads and index entry", status=204)
    def delete(self, trace_id: str) -> HttpResponse | None:
        """Answers 202 with a `job_id` if its last copies go later: from a large database, or after a backup."""
        job = delete_traces(self.project, [selectors.find_trace(self.project, trace_id).pk])
        audit.record(self.project, actor=self.actor, action="trace.delete", target=trace_id)
        return json_reply({"job_id": job.pk}, 202) if job else None


class Completion(Endpoint):
    ingest_methods = ("POST",)

    @operation("Say that a trace has all its spans, so that it is analysed now", reply=Acknowledgement, status=202)
    def post(self, trace_id: str) -> Acknowledgement:
        ingest(self.project, Delivery(complete=[trace_id]))
        return Acknowledgement(trace_id)


class Flags(Endpoint):
    ingest_methods = ("POST",)

    @operation("Flag a bad answer", body=NewFlag, reply=Acknowledgement, status=201)
    def post(self, trace_id: str, body: NewFlag) -> Acknowledgement:
        """`expected` is the right answer, if known. A flag that comes before its trace waits for it."""
        expected = as_text(body.expected)
        flag = wire.Flag(trace_id=trace_id, reason=body.reason, expected=expected, span_id=body.span_id)
        flag_trace(self.project, flag, actor=self.actor)
        return Acknowledgement(trace_id)

    @operation("Remove a trace's flags", status=204)
    def delete(self, trace_id: str) -> None:
        flags.remove(selectors.find_trace(self.project, trace_id), actor=self.actor)


class ProjectStats(Endpoint):
    @operation("Count traces, spans, and traces waiting for analysis", reply=selectors.Stats)
    def get(self) -> selectors.Stats:
        return selectors.stats(self.project)


class Labels(Endpoint):
    @operation("List the values that traces can be filtered by", reply=dict[str, list[str]])
    def get(self) -> dict[str, list[str]]:
        return labels.choices(self.project)


urlpatterns = [
    path("v1/traces", Traces.as_view()),
    path("v1/traces/<sent_id:trace_id>", OneTrace.as_view()),
    path("v1/traces/<sent_id:trace_id>/complete", Completion.as_view()),
    path("v1/traces/<sent_id:trace_id>/flags", Flags.as_view()),
    path("v1/stats", ProjectStats.as_view()),
    path("v1/labels", Labels.as_view()),
]
