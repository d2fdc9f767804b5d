"""Datasets: the list, one dataset with its cases, and its files."""

import functools
import shlex
from typing import Any
from urllib.parse import unquote

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Max
from django.http import HttpResponseBase
from django.shortcuts import render
from django.urls import path

from accounts.models import Role
from evals.datasets import services as datasets
from evals.datasets import tables, transfer
from evals.datasets.columns import Use
from evals.models import Dataset, Run
from evals.runs import services as runs
from ingest.delivery import BadInput
from tracelens.api.base import read_query
from tracelens.api.datasets import CaseQuery, DatasetExportQuery, download
from tracelens.console.access import ProjectRequest, View, go_to, project_view
from tracelens.console.idempotency import repeatable, unchanged

ROWS, RUNS_SHOWN = 50, 5
USE_LABELS: dict[Use, str] = {
    "input": "Input",
    "expected": "Expected answer",
    "key": "Key",
    "confirmed": "Confirmed",
    "component_key": "Blamed component",
    "family": "Failure family",
    "trace_id": "Trace id",
    "input_json": "Input, as JSON",
    "checks": "Checks, as JSON",
    "metadata": "All metadata, as JSON",
    "extra": "Keep as metadata",
    "ignore": "Leave out",
}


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


def _details(dataset: Dataset) -> tuple[object, ...]:
    return dataset.name, dataset.description, dataset.pipeline_id, dataset.answer_path


def _change(request: ProjectRequest) -> datasets.DatasetChange:
    return datasets.DatasetChange(*(typed(request, name) for name in datasets.DatasetChange.__struct_fields__))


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
        with unchanged(request, lambda: _details(request.project.datasets.get(pk=dataset_id))):
            datasets.edit(dataset, _change(request), actor=request.actor)
        return go_to(request, "dataset", dataset.pk)
    found = datasets.search(dataset, read_query(request.GET, CaseQuery).q)
    latest = runs.of_project(request.project).filter(dataset=dataset)[:RUNS_SHOWN]
    context = {
        "dataset": dataset,
        "details": _details(dataset),
        "page": Paginator(found, ROWS).get_page(request.GET.get("page")),
        "runs": latest,
        "under_way": not all(run.ended for run in latest),
        "pipelines": list(request.project.pipelines.order_by("name")),
        "command": f"python -m tracelens_client eval myapp:answer --dataset={shlex.quote(dataset.name)}",
    }
    return render(request, "console/evals/dataset.html", context)


@repeatable
@project_view(post=Role.REVIEWER)
@problems_in_form
def preview(request: ProjectRequest, dataset_id: int) -> HttpResponseBase:
    """The browser keeps the file, and sends it again with each change of a column and with the import."""
    dataset = request.project.datasets.get(pk=dataset_id)
    chosen = {} if request.htmx.trigger_name == "file" else _chosen(request)
    shown = transfer.preview(dataset, _file(request), chosen)
    context = {"dataset": dataset, "preview": shown, "uses": USE_LABELS, "replace": "replace" in request.POST}
    return render(request, "console/evals/_import.html", context)


def _file(request: ProjectRequest) -> bytes:
    if "file" not in request.FILES:
        raise BadInput("file: choose an Excel, CSV or JSON Lines file")
    data: bytes = request.FILES.getlist("file")[0].read(tables.MOST_BYTES + 1)
    return data


def _chosen(request: ProjectRequest) -> dict[str, Use]:
    """Names travel percent-encoded, as a browser would change the line breaks in them."""
    pairs = zip(map(unquote, request.POST.getlist("column")), request.POST.getlist("use"), strict=False)
    return {name: use for name, sent in pairs for use in USE_LABELS if use == sent}


@project_view(post=Role.REVIEWER)
@problems_in_form
def upload(request: ProjectRequest, dataset_id: int) -> HttpResponseBase:
    dataset, replace = request.project.datasets.get(pk=dataset_id), "replace" in request.POST
    stored = transfer.import_file(dataset, _file(request), _chosen(request), replace=replace, actor=request.actor)
    messages.success(request, f"{stored.added:,} added, {stored.replaced:,} replaced, {stored.unchanged:,} unchanged.")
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
    path("datasets/<int:dataset_id>/import-preview", preview, name="dataset_import_preview"),
    path("datasets/<int:dataset_id>/export", export, name="dataset_export"),
    path("datasets/<int:dataset_id>/delete", removal, name="dataset_removal"),
]
