"""Analyses, their jobs and diagnoses, failure groups and the dashboard's figures."""

from typing import Annotated, Literal

from django.urls import path
from msgspec import Meta, Struct
from msgspec.structs import asdict

from accounts.models import Project
from evals.replay.replays import replay_of
from forensics import results
from forensics.groups import services as groups
from forensics.jobs.analysis import request_analysis
from forensics.models import GroupStatus
from ingest.query.filters import Selection, TraceFilter
from ingest.query.selectors import find_trace
from tracelens.api.base import Endpoint, operation
from tracelens.reporting import dashboard
from tracelens.reporting.changes import snapshots

StatusName = Literal["open", "resolved", "ignored"]


class NewJob(Struct):
    job_id: int


class JobState(Struct):
    status: str
    diagnosis_id: int | None
    error: str | None


class StoredDiagnosis(results.Diagnosis, kw_only=True):
    id: int
    current: bool
    verified: bool  # By replay.


class GroupQuery(Selection, kw_only=True):
    status: StatusName = "open"
    limit: Annotated[int, Meta(ge=1, le=200)] = 50
    cursor: Annotated[int, Meta(ge=0, description="The `next` of the previous page.")] = 0

    def __post_init__(self) -> None:
        self.default_to("7d")

    def answer(self, project: Project) -> groups.GroupPage:
        page = groups.ranked(project, self, status=self.status, limit=self.limit, cursor=self.cursor)
        listed = {group.id: group for group in page.results}
        for pk, origin in snapshots.origins_of(project, listed).items():
            listed[pk].began_with, listed[pk].traits = origin.sentences
        return page


class GroupChange(Struct):
    status: StatusName


class DashboardQuery(TraceFilter, kw_only=True):
    by: dashboard.Split = "component"
    key: Annotated[str | None, Meta(description="A row to list, however few spans or traces it has.")] = None

    def __post_init__(self) -> None:
        self.default_to("24h")


class Analyses(Endpoint):
    @operation("Analyse a trace now", reply=NewJob, status=202)
    def post(self, trace_id: str) -> NewJob:
        return NewJob(request_analysis(find_trace(self.project, trace_id)).pk)


class OneJob(Endpoint):
    @operation("Get a job: queued, running, done or failed", reply=JobState)
    def get(self, job_id: int) -> JobState:
        job = self.project.jobs.get(pk=job_id)
        return JobState(job.status, job.diagnosis_id, job.error or None)


class OneDiagnosis(Endpoint):
    @operation("Get a diagnosis", reply=StoredDiagnosis)
    def get(self, diagnosis_id: int) -> StoredDiagnosis:
        diagnosis = self.project.diagnoses.get(pk=diagnosis_id)
        replay = replay_of(diagnosis.trace)
        verified = replay is not None and replay.verifies(diagnosis)
        return StoredDiagnosis(
            **asdict(diagnosis.result), id=diagnosis.pk, current=diagnosis.current, verified=verified
        )


class Failures(Endpoint):
    @operation("List failure groups, the greatest impact first", query=GroupQuery, reply=groups.GroupPage)
    def get(self, query: GroupQuery) -> groups.GroupPage:
        return query.answer(self.project)


class OneFailure(Endpoint):
    @operation("Resolve, ignore or reopen a failure group", body=GroupChange, reply=GroupChange)
    def patch(self, group_id: int, body: GroupChange) -> GroupChange:
        groups.set_status(self.project.failure_groups.get(pk=group_id), GroupStatus(body.status), actor=self.actor)
        return body


class Figures(Endpoint):
    @operation(
        "Get volume, failures, latency, tokens, cost and scores over time",
        query=DashboardQuery,
        reply=dashboard.Dashboard,
    )
    def get(self, query: DashboardQuery) -> dashboard.Dashboard:
        return dashboard.dashboard(self.project, query, by=query.by, key=query.key)


urlpatterns = [
    path("v1/traces/<sent_id:trace_id>/analyses", Analyses.as_view()),
    path("v1/jobs/<int:job_id>", OneJob.as_view()),
    path("v1/diagnoses/<int:diagnosis_id>", OneDiagnosis.as_view()),
    path("v1/failures", Failures.as_view()),
    path("v1/failures/<int:group_id>", OneFailure.as_view()),
    path("v1/dashboard", Figures.as_view()),
]
