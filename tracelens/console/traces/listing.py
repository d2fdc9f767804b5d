"""The list of traces: search, filters, sorting, paging, live updates, export, and adding to a dataset."""

import zlib
from datetime import timedelta
from typing import Any, Literal

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.dateparse import parse_datetime
from msgspec import Struct

from accounts.models import Role
from evals.datasets import services as datasets
from ingest.delivery import BadInput
from ingest.query import labels
from ingest.query.listing import Page, TraceQuery, list_traces
from ingest.query.selectors import visible
from tracelens.api.base import read_query
from tracelens.api.browsing import Format, exported
from tracelens.console.access import ProjectRequest, project_url, project_view
from tracelens.console.settings import setup
from tracelens.reporting.export import current_diagnoses

PERIODS = {
    "1h": ("Last hour", timedelta(hours=1)),
    "24h": ("Last 24 hours", timedelta(days=1)),
    "7d": ("Last 7 days", timedelta(days=7)),
    "30d": ("Last 30 days", timedelta(days=30)),
}
SORTS = {"newest": "Newest", "oldest": "Oldest", "duration": "Slowest", "tokens": "Most tokens", "cost": "Costliest"}
HEALTHS = ("failed", "degraded", "healthy", "pending")
# The filters in the "Filter" dialog, which show as removable chips.
LABELS = {
    "cause": "Root cause",
    "family": "Family",
    "component": "Component",
    "model": "Model",
    "version": "Version",
    "tag": "Tag",
    "app": "App",
    "environment": "Environment",
}
FILTERS = LABELS | {"session": "Session", "user": "User", "since": "From", "until": "Until"}


class Extras(Struct):
    within: Literal["1h", "24h", "7d", "30d"] | None = None
    format: Format = "jsonl"


@project_view(get=Role.VIEWER)
def page(request: ProjectRequest) -> HttpResponse:
    query = _read(request)
    found = list_traces(request.project, query)
    if not found.traces and setup.is_empty(request):
        return setup.empty_page(request, "Traces")
    context = {
        "periods": [(name, title) for name, (title, _) in PERIODS.items()],
        "sorts": SORTS,
        "healths": HEALTHS,
        "chips": [
            (name, title, request.GET[name], _changed(request, name))
            for name, title in FILTERS.items()
            if request.GET.get(name)
        ],
    }
    return render(request, "console/traces/list.html", context | _rows(request, query, found))


@project_view(get=Role.VIEWER)
def rows(request: ProjectRequest) -> HttpResponse:
    """Polled by the first page. It answers with no content while that page would look the same."""
    query = _read(request)
    found = list_traces(request.project, query)
    if request.GET.get("seen") == _fingerprint(found):
        return HttpResponse(status=204)
    return render(request, "console/traces/rows.html", _rows(request, query, found))


@project_view(get=Role.VIEWER)
def filters(request: ProjectRequest) -> HttpResponse:
    """Loaded when it is opened: its menus can be long, and most visits never need them."""
    known, given = labels.choices(request.project), request.GET
    menus = [(name, title, given.get(name, ""), known[name]) for name, title in LABELS.items()]
    kept = [(name, value) for name, value in given.items() if name not in FILTERS and name != "cursor"]
    return render(request, "console/traces/filters.html", {"menus": menus, "kept": kept})


@project_view(get=Role.VIEWER)
def export(request: ProjectRequest) -> HttpResponseBase:
    return exported(request.project, _read(request), read_query(request.GET, Extras).format)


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


def _read(request: ProjectRequest) -> TraceQuery:
    given = request.GET.dict()
    times = {name: _moment(name, given[name]) for name in ("since", "until") if given.get(name)}
    query = read_query(given | times, TraceQuery)
    if within := read_query(given, Extras).within:
        start = timezone.now() - PERIODS[within][1]
        query.since = max(query.since or start, start)
    return query


def _moment(name: str, text: str) -> str:
    """A time that a person typed is in their own zone."""
    try:
        moment = parse_datetime(text)
    except ValueError:
        moment = None
    if moment is None:
        raise BadInput(f"{name}: give a date and a time, such as 2026-12-01T10:00")
    return (moment if moment.tzinfo else timezone.make_aware(moment)).isoformat()


def _rows(request: ProjectRequest, query: TraceQuery, found: Page) -> dict[str, Any]:
    diagnoses = current_diagnoses([trace for trace in found.traces if trace.flagged or trace.health != "healthy"])
    return {
        "query": query,
        "rows": [(trace, diagnoses.get(trace.pk)) for trace in found.traces],
        "next": found.next,
        "seen": _fingerprint(found) if query.sort == "newest" and not query.cursor else None,
        "address": project_url(request, "traces"),
    }


def _changed(request: ProjectRequest, without: str) -> str:
    kept = {name: value for name, value in request.GET.items() if name not in (without, "cursor")}
    return project_url(request, "traces", query=kept)


def _fingerprint(found: Page) -> str:
    state = [(trace.pk, trace.revision, trace.analysed_revision, trace.analysis_error) for trace in found.traces]
    return str(zlib.crc32(repr(state).encode()))
