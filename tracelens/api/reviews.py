"""Reviewing diagnoses, and proving them by replay."""

from datetime import datetime
from typing import Annotated

from django.urls import path, reverse
from msgspec import Meta, Struct
from msgspec.structs import asdict

from evals.models import Replay, Review
from evals.replay import replays
from evals.reviews import services as reviews
from forensics.jobs.analysis import current_diagnosis
from ingest.query.selectors import find_trace
from tracelens.api.base import Endpoint, operation
from tracelens_client.evals.wire import ReplayOutcome, ReplayReport


class Slice(Struct):
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100
    offset: Annotated[int, Meta(ge=0, le=2**31)] = 0

    @property
    def rows(self) -> slice:
        return slice(self.offset, self.offset + self.limit)


class StoredReview(Struct):
    eval_case_id: int | None
    verdict: str
    agreed: bool
    span_id: str | None
    component_key: str | None
    family: str | None
    note: str
    actor: str
    created_at: datetime


class QueuedDiagnosis(Struct):
    diagnosis_id: int
    trace_id: str
    flagged: bool
    question: str
    verdict: str
    component_key: str | None
    family: str | None
    confidence: float | None


class ReviewQueue(Struct):
    count: int
    results: list[QueuedDiagnosis]
    agreement: reviews.Agreement


def _shown(review: Review) -> StoredReview:
    return StoredReview(review.case_id, *(getattr(review, name) for name in StoredReview.__struct_fields__[1:]))


def _outcome(replay: Replay) -> ReplayOutcome:
    diagnosis = current_diagnosis(replay.trace)
    verified = diagnosis is not None and replay.verifies(diagnosis)
    page = reverse("trace", args=[replay.trace.project.slug, replay.trace.trace_id])
    return ReplayOutcome(**asdict(replay.proof), verified=verified, path=page)


class DiagnosisFeedback(Endpoint):
    @operation("Confirm, correct or dismiss a diagnosis", body=reviews.Feedback, reply=StoredReview, status=201)
    def post(self, diagnosis_id: int, body: reviews.Feedback) -> StoredReview:
        """Confirming or correcting makes a case, which dismissing deletes. A later call edits the saved review."""
        return _shown(reviews.review(self.project.diagnoses.get(pk=diagnosis_id), body, actor=self.actor))


class TraceReview(Endpoint):
    @operation("Get a trace's review", reply=StoredReview)
    def get(self, trace_id: str) -> StoredReview:
        return _shown(self.project.reviews.get(trace=find_trace(self.project, trace_id)))


class Queue(Endpoint):
    @operation("List the diagnoses that wait for review, and the agreement rate", query=Slice, reply=ReviewQueue)
    def get(self, query: Slice) -> ReviewQueue:
        waiting = reviews.Queue(self.project)
        results = [
            QueuedDiagnosis(
                *(d.pk, d.trace.trace_id, d.trace.flagged, d.trace.question),
                *(d.verdict, d.component_key, d.family, d.confidence),
            )
            for d in waiting[query.rows]
        ]
        return ReviewQueue(waiting.count(), results, reviews.agreement(self.project))


class TraceReplay(Endpoint):
    @operation("Get what replaying a trace proved", reply=ReplayOutcome)
    def get(self, trace_id: str) -> ReplayOutcome:
        replay = replays.replay_of(find_trace(self.project, trace_id))
        if replay is None:
            raise Replay.DoesNotExist
        return _outcome(replay)

    @operation("Report replays of a trace, and get what they prove", body=ReplayReport, reply=ReplayOutcome, status=201)
    def post(self, trace_id: str, body: ReplayReport) -> ReplayOutcome:
        return _outcome(replays.record_replay(find_trace(self.project, trace_id), body, actor=self.actor))


urlpatterns = [
    path("v1/diagnoses/<int:diagnosis_id>/feedback", DiagnosisFeedback.as_view()),
    path("v1/traces/<sent_id:trace_id>/review", TraceReview.as_view()),
    path("v1/traces/<sent_id:trace_id>/replay", TraceReplay.as_view()),
    path("v1/review-queue", Queue.as_view()),
]
