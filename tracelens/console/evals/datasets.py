"""Datasets: the list, one dataset with its cases, and its files."""

import functools
import shlex
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Max
from django.http import HttpResponseBase
from django.shortcuts import render
from django.urls import path

from accounts.models import Role
from evals.datasets import files, transfer
from evals.datasets import services as datasets
from evals.models import Run
from evals.runs import services as runs
from ingest.delivery import BadInput
from tracelens.api.base import read_query
from tracelens.api.datasets import CaseQuery, DatasetExportQuery, download
from tracelens.console.access import ProjectRequest, View, go_to, project_view

ROWS, RUNS_SHOWN = 50, 5


def problems_in_form(view: View) -> View:
    """Shows a mistake inside the form that was sent, which keeps what was typed."""

    @functools.wraps(view)
    def answer(request: ProjectRequest, **arguments: Any) -> HttpResponseBase:
        try:
            return view(request, **arguments)
        except BadInput as error:
            if not (request.htmx and request.method == "POST"):
                raise
            return render(request, "console/evals/_problem.html", {"problem": str(error)})

    return answer


def typed(request: ProjectRequest, name: str) -> str:
    return form_text(request.POST.get(name, ""))


def form_text(text: str) -> str:
    """Browsers send every line break as CRLF."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")


def _change(request: ProjectRequest) -> datasets.DatasetChange:
    return datasets.DatasetChange(typed(request, "name"), typed(request, "description"), typed(request, "pipeline"))


@project_view(get=Role.VIEWER, post=Role.REVIEWER)
@problems_in_form
def listing(request: ProjectRequest) -> HttpResponseBase:
    if request.method == "POST":
        return go_to(request, "dataset", datasets.create(request.project, _change(request), actor=request.actor).pk)
    newest = Run.objects.filter(dataset__project=request.project).values("dataset").annotate(last=Max("pk"))
    last_runs = {run.dataset_id: run for run in runs.of_project(request.project).filter(pk__in=newest.values("last"))}
    rows = [(dataset, last_runs.get(dataset.pk)) for dataset in datasets.listed(request.project)]
    return render(request, "console/evals/datasets.html", {"rows": rows})


@project_view(get=Role.VIEWER, post=Role.REVIEWER)
@problems_in_form
def page(request: ProjectRequest, dataset_id: int) -> HttpResponseBase:
    dataset = request.project.datasets.get(pk=dataset_id)
    if request.method == "POST":
        datasets.edit(dataset, _change(request), actor=request.actor)
        return go_to(request, "dataset", dataset.pk)
    found = datasets.search(dataset, read_query(request.GET, CaseQuery).q)
    context = {
        "dataset": dataset,
        "page": Paginator(found, ROWS).get_page(request.GET.get("page")),
        "runs": runs.of_project(request.project).filter(dataset=dataset)[:RUNS_SHOWN],
        "pipelines": list(request.project.pipelines.order_by("name")),
        "command": f"python -m tracelens_client eval myapp:answer --dataset={shlex.quote(dataset.name)}",
    }
    return render(request, "console/evals/dataset.html", context)


@project_view(post=Role.REVIEWER)
@problems_in_form
def upload(request: ProjectRequest, dataset_id: int) -> HttpResponseBase:
    dataset = request.project.datasets.get(pk=dataset_id)
    if "file" not in request.FILES:
        raise BadInput("file: choose a JSON Lines or CSV file")
    data = request.FILES.getlist("file")[0].read(files.MOST_BYTES + 1)
    stored = transfer.import_file(dataset, data, replace="replace" in request.POST, actor=request.actor)
    messages.success(request, f"{stored.added:,} added, {stored.replaced:,} replaced, {stored.unchanged:,} unchanged.")
    if stored.unchecked:
        advice = "only the trace will be checked. If the file has answers, name that column “expected”."
        messages.warning(request, f"Cases with no expected answer: {stored.unchecked:,}. For those, {advice}")
    return go_to(request, "dataset", dataset.pk)


@project_view(get=Role.VIEWER)
def export(request: ProjectRequest, dataset_id: int) -> HttpResponseBase:
    return download(request.project.datasets.get(pk=dataset_id), read_query(request.GET, DatasetExportQuery).format)


@project_view(post=Role.ADMIN)
def removal(request: ProjectRequest, dataset_id: int) -> HttpResponseBase:
    datasets.delete(request.project.datasets.get(pk=dataset_id), actor=request.actor)
    return go_to(request, "datasets")


urlpatterns = [
    path("datasets", listing, name="datasets"),
    path("datasets/<int:dataset_id>", page, name="dataset"),
    path("datasets/<int:dataset_id>/import", upload, name="dataset_import"),
    path("datasets/<int:dataset_id>/export", export, name="dataset_export"),
    path("datasets/<int:dataset_id>/delete", removal, name="dataset_removal"),
]
