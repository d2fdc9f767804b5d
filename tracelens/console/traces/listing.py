"""The list of traces: search, filters, sorting, paging, live updates, export, and adding to a dataset."""

import zlib
from typing import Any

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from accounts.models import Role
from evals.datasets import services as datasets
from forensics import standing
from ingest.delivery import BadInput
from ingest.query import scores
from ingest.query.listing import Page, TraceQuery, list_traces
from ingest.query.selectors import visible
from tracelens.api.browsing import ExportQuery, exported
from tracelens.console import filtering
from tracelens.console.access import ProjectRequest, project_url, project_view
from tracelens.console.settings import setup
from tracelens.reporting.changes import snapshots

SORTS = {
    "newest": "Newest",
    "oldest": "Oldest",
    "suspicion": "Most suspicious",
    "duration": "Slowest",
    "tokens": "Most tokens",
    "cost": "Costliest",
}


@project_view(get=Role.VIEWER)
@filtering.with_bar
def page(request: ProjectRequest) -> HttpResponse:
    query = filtering.read(request, TraceQuery)
    found = list_traces(request.project, query)
    if not found.traces and setup.is_empty(request):
        return setup.empty_page(request, "Traces")
    context = filtering.bar(request, query, any_time=True) | _rows(request, query, found) | {"sorts": SORTS}
    if query.group and (origin := snapshots.origins_of(request.project, [query.group]).get(query.group)):
        context["onset"] = origin.sentences
    return render(request, "console/traces/list.html", context)


@project_view(get=Role.VIEWER)
def rows(request: ProjectRequest) -> HttpResponse:
    """Polled by the first page. It answers with no content while that page would look the same."""
    query = filtering.read(request, TraceQuery, beside=("seen",))
    found = list_traces(request.project, query)
    context = _rows(request, query, found)
    if context["seen"] and request.GET.get("seen") == context["seen"]:
        return HttpResponse(status=204)
    return render(request, "console/traces/rows.html", context)


@project_view(get=Role.VIEWER)
def export(request: ProjectRequest) -> HttpResponseBase:
    query = filtering.read(request, ExportQuery)
    return exported(request.project, query, query.format)


@project_view(post=Role.REVIEWER)
def add_to_dataset(request: ProjectRequest) -> HttpResponseBase:
    chosen = [trace_id for trace_id in request.POST.getlist("trace") if "\0" not in trace_id]
    traces = list(visible(request.project).filter(trace_id__in=chosen).order_by("pk"))
    if not traces:
        raise BadInput("Select at least one trace.")
    dataset, added = datasets.add_traces(request.project, request.POST.get("dataset", ""), traces, actor=request.actor)
    held = f" {len(traces) - added} were there already." if added < len(traces) else ""
    messages.success(request, f"Added {added} of {len(traces)} selected to {dataset.name}.{held}")
    return redirect(dataset)


def _rows(request: ProjectRequest, query: TraceQuery, found: Page) -> dict[str, Any]:
    standings, scored = standing.of_traces(found.traces), scores.of_traces(found.traces)
    return {
        "query": query,
        "rows": [(trace, standings[trace.pk], scored[trace.pk]) for trace in found.traces],
        "has_scores": any(scored.values()),
        "next": found.next,
        "seen": _fingerprint(found, standings, scored) if query.sort == "newest" and not query.cursor else None,
        "address": project_url(request, "traces"),
    }


def _fingerprint(
    found: Page, standings: dict[int, standing.Standing], scored: dict[int, list[scores.StoredScore]]
) -> str:
    state = [
        (t.pk, t.revision, t.analysed_revision, t.analysis_error, standings[t.pk], scored[t.pk]) for t in found.traces
    ]
    return str(zlib.crc32(repr(state).encode()))
