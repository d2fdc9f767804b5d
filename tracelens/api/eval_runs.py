"""Runs: starting one, answering its cases from outside, and reading the result."""

from typing import Annotated

from django.urls import path
from msgspec import Meta, Struct

from evals.models import Run
from evals.runs import reports
from evals.runs import services as runs
from evals.runs.diff import compare
from evals.specs import CaseSpec, Diagnosed, GradedTrial
from tracelens.api.base import Endpoint, operation
from tracelens.api.reviews import Slice
from tracelens_client.evals.wire import Answers, RunProgress, RunReport, Tasks


class NewRun(Struct):
    eval_run_id: int


class RunQuery(Slice):
    dataset: str | None = None


class RunList(Struct):
    results: list[RunProgress]


class BaselineQuery(Struct):
    baseline: int | None = None  # Another finished run to compare with. The recommendation stays as it was.


class TaskQuery(Struct):
    after: Annotated[int, Meta(ge=0, le=2**62)] = 0


class FirstDifference(Struct):
    component_key: str | None
    change: str
    fields: list[str]
    old_span_id: str | None
    new_span_id: str | None


class CaseResult(Struct):
    case: CaseSpec  # As it was when the run started.
    status: str
    reason: str
    trials: list[GradedTrial]
    earlier_trials: list[GradedTrial]  # In the baseline.
    trace: Diagnosed | None
    earlier_trace: Diagnosed | None  # From the baseline, else the case's frozen one.
    first_difference: FirstDifference | None


class OfRuns(Endpoint):
    def run(self, run_id: int) -> Run:
        return runs.of_project(self.project).get(pk=run_id)


class EvalRuns(Endpoint):
    @operation("List runs, newest first", query=RunQuery, reply=RunList)
    def get(self, query: RunQuery) -> RunList:
        found = runs.of_project(self.project, query.dataset)
        return RunList([reports.progress(run) for run in found[query.rows]])

    @operation("Start a run of a dataset", body=runs.RunRequest, reply=NewRun, status=202)
    def post(self, body: runs.RunRequest) -> NewRun:
        """With no pipeline to call, it diagnoses the cases' frozen traces again, and never recommends shipping."""
        return NewRun(runs.start(self.project, body, actor=self.actor).pk)


class OneRun(OfRuns):
    @operation("Get a run with its cases, deltas and recommendation", query=BaselineQuery, reply=RunReport)
    def get(self, run_id: int, query: BaselineQuery) -> RunReport:
        """`failed` counts every case that did not pass; `errors` says how many of them crashed or timed out."""
        run = self.run(run_id)
        return reports.report(run, runs.baseline_of(run, query.baseline))

    @operation("Delete a run", status=204)
    def delete(self, run_id: int) -> None:
        runs.delete(self.run(run_id), actor=self.actor)


class Progress(OfRuns):
    @operation("Get a run's counts alone, for polling", reply=RunProgress)
    def get(self, run_id: int) -> RunProgress:
        return reports.progress(self.run(run_id))


class Cancellation(OfRuns):
    @operation("Cancel a run; the cases that are left are skipped", reply=RunProgress)
    def post(self, run_id: int) -> RunProgress:
        runs.cancel(self.run(run_id), actor=self.actor)
        return reports.progress(self.run(run_id))


class RunTasks(OfRuns):
    @operation("Get the next unanswered cases of a local run", query=TaskQuery, reply=Tasks)
    def get(self, run_id: int, query: TaskQuery) -> Tasks:
        return runs.tasks(self.run(run_id), after=query.after)


class RunAnswers(OfRuns):
    @operation("Send answers and traces for a local run's cases", body=Answers, status=204)
    def post(self, run_id: int, body: Answers) -> None:
        runs.submit(self.run(run_id), body)


class OneResult(OfRuns):
    @operation("Get one case of a run: its checks, diagnosis and both traces", query=BaselineQuery, reply=CaseResult)
    def get(self, run_id: int, result_id: int, query: BaselineQuery) -> CaseResult:
        run = self.run(run_id)
        result = run.results.get(pk=result_id)
        before = runs.earlier_result(result, runs.baseline_of(run, query.baseline))
        old = runs.earlier_trace(result, before)
        trials, new = (result.graded.trials, result.graded.trace) if result.graded else ([], None)
        earlier, difference = before.graded.trials if before and before.graded else [], None
        if old and new and (first := compare(old.record, new.record).first):
            ids = (span.span_id if span else None for span in (first.old, first.new))
            difference = FirstDifference(first.span.component_key, first.change, first.fields, *ids)
        return CaseResult(result.spec, result.status, result.reason, trials, earlier, new, old, difference)


urlpatterns = [
    path("v1/eval-runs", EvalRuns.as_view()),
    path("v1/eval-runs/<int:run_id>", OneRun.as_view()),
    path("v1/eval-runs/<int:run_id>/progress", Progress.as_view()),
    path("v1/eval-runs/<int:run_id>/cancel", Cancellation.as_view()),
    path("v1/eval-runs/<int:run_id>/tasks", RunTasks.as_view()),
    path("v1/eval-runs/<int:run_id>/answers", RunAnswers.as_view()),
    path("v1/eval-runs/<int:run_id>/results/<int:result_id>", OneResult.as_view()),
]
