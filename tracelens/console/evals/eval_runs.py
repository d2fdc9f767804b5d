"""Runs: the list, one run against its baseline, one case of it side by side, and the pipelines that runs call."""

from collections import Counter
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import path
from django_htmx.http import HttpResponseClientRefresh

from accounts.models import Role
from evals.models import Result, Run
from evals.runs import pipelines, reports
from evals.runs import services as runs
from evals.runs.diff import compare, readable
from evals.specs import Diagnosed
from forensics.models import JobStatus
from ingest.content.summary import output_of
from tracelens.api.base import read_query
from tracelens.api.eval_runs import BaselineQuery, RunQuery
from tracelens.console.access import ProjectRequest, go_to, project_view
from tracelens.console.evals.cases import steps_of
from tracelens.console.evals.datasets import problems_in_form, typed

ROWS, BASELINES_OFFERED, COMPONENTS_SHOWN = 50, 30, 12
CHANGE_LABELS = {
    "regressed": "Regressed",
    "still_failing": "Still failing",
    "new_failure": "New and failing",
    "fixed": "Fixed",
    "still_passing": "Still passing",
    "new_pass": "New and passing",
    "waiting": "Not graded",
}


def _run(request: ProjectRequest, run_id: int) -> Run:
    return runs.of_project(request.project).get(pk=run_id)


def _baseline(request: ProjectRequest, run: Run) -> Run | None:
    return runs.baseline_of(run, read_query(request.GET, BaselineQuery).baseline)


@project_view(get=Role.VIEWER, post=Role.REVIEWER)
@problems_in_form
def listing(request: ProjectRequest) -> HttpResponseBase:
    if request.method == "POST":
        asked = read_query(request.POST, runs.RunRequest)
        asked.kind = "pipeline" if asked.pipeline else "frozen"
        return go_to(request, "eval_run", runs.start(request.project, asked, actor=request.actor).pk)
    found = runs.of_project(request.project, read_query(request.GET, RunQuery).dataset)
    shown = Paginator(found, ROWS).get_page(request.GET.get("page"))
    return render(request, "console/evals/runs.html", {"page": shown, "under_way": not all(r.ended for r in shown)})


@project_view(get=Role.VIEWER)
def page(request: ProjectRequest, run_id: int) -> HttpResponseBase:
    return render(request, "console/evals/run.html", _results(request, _run(request, run_id)))


def _results(request: ProjectRequest, run: Run) -> dict[str, Any]:
    baseline = _baseline(request, run)
    comparison, wanted = runs.comparison(run, baseline), request.GET.get("change")
    ids = [pk for pk in reports.by_urgency(comparison) if wanted in (None, comparison.changes[pk])]
    shown_ids = Paginator(ids, ROWS).get_page(request.GET.get("page"))
    counts = Counter[str](comparison.changes.values())
    others = run.dataset.runs.filter(status=JobStatus.DONE).exclude(pk__in=[run.pk, run.baseline_id or run.pk])
    return {
        "run": run,
        "baseline": baseline,
        "baselines": others.order_by("-pk")[:BASELINES_OFFERED],
        "deltas": comparison.deltas,
        "components": comparison.deltas.components[:COMPONENTS_SHOWN],
        "figures": reports.figures(comparison),
        "tabs": [(change, label, counts[change]) for change, label in CHANGE_LABELS.items() if counts[change]],
        "page": shown_ids,
        "rows": [(row, CHANGE_LABELS[row.change]) for row in reports.rows(comparison, list(shown_ids))],
    }


@project_view(get=Role.VIEWER)
def progress(request: ProjectRequest, run_id: int) -> HttpResponseBase:
    """Polled while the run is under way. It answers with no content until more has been graded."""
    try:
        run = _run(request, run_id)
    except Run.DoesNotExist:
        if not request.htmx:
            raise
        messages.warning(request, f"Run {run_id} was deleted while it ran.")
        return go_to(request, "eval_runs")
    if run.ended:
        return HttpResponseClientRefresh()
    if request.headers.get("Graded") == str(run.graded):
        return HttpResponse(status=204)
    return render(request, "console/evals/_results.html", _results(request, run))


@project_view(get=Role.VIEWER)
def result_page(request: ProjectRequest, run_id: int, result_id: int) -> HttpResponseBase:
    run = _run(request, run_id)
    result = run.results.get(pk=result_id)
    before = runs.earlier_result(result, _baseline(request, run))
    old = runs.earlier_trace(result, before)
    from_run = before and before.graded and before.graded.trace
    graded = result.graded
    new = graded.trace if graded else None
    context = {
        "run": run,
        "result": result,
        "input": readable(result.spec.input),
        "trials": [(trial, readable(trial.output)) for trial in graded.trials] if graded else [],
        "before": before,
        "earlier_output": readable(_earlier_output(before, old)) if run.kind != "frozen" else "",
        "new": new,
        "steps": steps_of(new),
        "diff": compare(old.record, new.record) if old and new and run.kind != "frozen" else None,
        "old_label": f"Run {before.run_id} ({before.status})" if before and from_run else "The case's frozen trace",
        "new_label": f"Run {run.pk} ({result.status})",
    }
    return render(request, "console/evals/result.html", context)


def _earlier_output(before: Result | None, old: Diagnosed | None) -> Any:
    if before and before.graded:
        return before.graded.trials[before.graded.deciding].output
    return output_of(old.record) if old else None


@project_view(post=Role.REVIEWER)
def cancellation(request: ProjectRequest, run_id: int) -> HttpResponseBase:
    runs.cancel(_run(request, run_id), actor=request.actor)
    return go_to(request, "eval_run", run_id)


@project_view(post=Role.ADMIN)
def removal(request: ProjectRequest, run_id: int) -> HttpResponseBase:
    runs.delete(_run(request, run_id), actor=request.actor)
    return go_to(request, "eval_runs")


@project_view(get=Role.ADMIN, post=Role.ADMIN)
@problems_in_form
def pipeline_list(request: ProjectRequest) -> HttpResponseBase:
    if request.method != "POST":
        return render(
            request, "console/evals/pipelines.html", {"pipelines": request.project.pipelines.order_by("name")}
        )
    setting = pipelines.PipelineSetting(*(typed(request, name) for name in ("name", "url", "token")))
    pipelines.register(request.project, setting, actor=request.actor)
    return go_to(request, "pipelines")


@project_view(post=Role.ADMIN)
def pipeline_removal(request: ProjectRequest, pipeline_id: int) -> HttpResponseBase:
    pipelines.remove(request.project.pipelines.get(pk=pipeline_id), actor=request.actor)
    return go_to(request, "pipelines")


urlpatterns = [
    path("runs", listing, name="eval_runs"),
    path("runs/<int:run_id>", page, name="eval_run"),
    path("runs/<int:run_id>/progress", progress, name="eval_run_progress"),
    path("runs/<int:run_id>/cancel", cancellation, name="eval_run_cancellation"),
    path("runs/<int:run_id>/delete", removal, name="eval_run_removal"),
    path("runs/<int:run_id>/results/<int:result_id>", result_page, name="eval_result"),
    path("settings/pipelines", pipeline_list, name="pipelines"),
    path("settings/pipelines/<int:pipeline_id>/delete", pipeline_removal, name="pipeline_removal"),
]
