"""A trace's page, the parts of it that refresh, and what people do there."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import redirect, render
from django.urls import path
from django_htmx.http import replace_url
from msgspec import Struct

from accounts import audit
from accounts.models import Role
from evals.reviews import services as reviews
from forensics.families import FAMILIES
from forensics.jobs.analysis import request_analysis
from ingest.models import Trace
from ingest.query.selectors import find_trace
from ingest.writing import flags
from ingest.writing.store import flag_trace
from tracelens.api.base import read_address, read_query
from tracelens.api.browsing import ComparisonQuery, as_download, compared
from tracelens.console.access import ProjectRequest, go_to, project_url, project_view
from tracelens.console.evals import review_form
from tracelens.console.traces.panel import panel
from tracelens.console.traces.structure import structure
from tracelens.console.traces.values import value_html
from tracelens.console.traces.view_state import Place, Reading, verdict
from tracelens.lifecycle.deletion import delete_traces
from tracelens_client import wire


class FlagForm(Struct):
    reason: str = ""
    expected: str = ""


@project_view(get=Role.VIEWER)
def page(request: ProjectRequest, trace_id: str) -> HttpResponse:
    return render(request, "console/traces/page.html", _whole(_reading(request, trace_id)))


@project_view(get=Role.VIEWER)
def progress(request: ProjectRequest, trace_id: str) -> HttpResponse:
    """Polled while an analysis is under way. It answers with no content until there is something new."""
    reading = Reading(find_trace(request.project, trace_id), _place_in_browser(request))
    if reading.stage == request.GET.get("stage"):
        return HttpResponse(status=204)
    return render(request, "console/traces/body.html", _whole(reading))


@project_view(get=Role.VIEWER)
def structure_part(request: ProjectRequest, trace_id: str) -> HttpResponse:
    reading = _reading(request, trace_id)
    return render(request, "console/traces/structure.html", _shared(reading) | structure(reading))


@project_view(get=Role.VIEWER)
def span_part(request: ProjectRequest, trace_id: str) -> HttpResponse:
    reading = _reading(request, trace_id)
    return render(request, "console/traces/span.html", _shared(reading) | panel(reading, reading.place.span))


@project_view(get=Role.VIEWER)
def compare(request: ProjectRequest, trace_id: str) -> HttpResponse:
    trace = find_trace(request.project, trace_id)
    query = read_address(request.GET, ComparisonQuery, beside=("step",))
    try:
        other, difference = compared(trace, query)
    except Trace.DoesNotExist:
        return render(request, "console/traces/compare.html", {"trace": trace, "unknown": query.other}, status=404)
    return render(request, "console/traces/compare.html", {"trace": trace, "other": other, "diff": difference})


@project_view(get=Role.VIEWER)
def download(request: ProjectRequest, trace_id: str) -> HttpResponseBase:
    return as_download(request.project, [[find_trace(request.project, trace_id)]], trace_id, "jsonl")


@project_view(post=Role.REVIEWER)
def flag(request: ProjectRequest, trace_id: str) -> HttpResponseBase:
    form = read_query(request.POST, FlagForm)
    find_trace(request.project, trace_id)
    said = wire.Flag(trace_id=trace_id, reason=form.reason.strip(), expected=form.expected.strip() or None)
    flag_trace(request.project, said, actor=request.actor)
    return _analyse(request, trace_id)


@project_view(post=Role.REVIEWER)
def unflag(request: ProjectRequest, trace_id: str, flag_id: int) -> HttpResponseBase:
    flags.remove(find_trace(request.project, trace_id), flag_id=flag_id, actor=request.actor)
    return _refreshed(request, Reading(find_trace(request.project, trace_id), _place_in_browser(request)))


@project_view(post=Role.REVIEWER)
def analyse(request: ProjectRequest, trace_id: str) -> HttpResponseBase:
    return _analyse(request, trace_id)


@project_view(post=Role.REVIEWER)
def review(request: ProjectRequest, trace_id: str, diagnosis_id: int) -> HttpResponseBase:
    """The address names the diagnosis that the reviewer saw, which a newer one may have replaced since."""
    trace, place = find_trace(request.project, trace_id), _place_in_browser(request)
    review_form.save(request, trace.diagnoses.get(pk=diagnosis_id))
    if not place.queue:
        return _refreshed(request, Reading(find_trace(request.project, trace_id), place))
    following = reviews.next_in_queue(request.project, after=trace)
    if following is None:
        messages.success(request, "Saved. Nothing else waits for a review.")
        return go_to(request, "review_queue")
    messages.success(request, "Saved. This is the next in the queue.")
    return go_to(request, "trace", following.trace_id, query={"queue": 1})


@project_view(post=Role.ADMIN)
def delete(request: ProjectRequest, trace_id: str) -> HttpResponseBase:
    unfinished = delete_traces(request.project, [find_trace(request.project, trace_id).pk])
    audit.record(request.project, actor=request.actor, action="trace.delete", target=trace_id)
    later = " Its last copies go in the background." if unfinished else ""
    messages.success(request, f"Trace {trace_id} was deleted.{later}")
    return go_to(request, "traces")


def _analyse(request: ProjectRequest, trace_id: str) -> HttpResponseBase:
    trace, queue = find_trace(request.project, trace_id), _place_in_browser(request).queue
    request_analysis(trace)
    # With no span in the address, the result opens at its root cause.
    address = project_url(request, "trace", trace_id, query={"queue": 1} if queue else None)
    return replace_url(_refreshed(request, Reading(trace, Place(queue=queue))), address)


def _refreshed(request: ProjectRequest, reading: Reading) -> HttpResponse:
    if not request.htmx:
        return redirect("trace", request.project.slug, reading.trace.trace_id)
    return render(request, "console/traces/body.html", _whole(reading))


def _reading(request: ProjectRequest, trace_id: str) -> Reading:
    return Reading(find_trace(request.project, trace_id), read_query(request.GET, Place))


def _place_in_browser(request: ProjectRequest) -> Place:
    return read_query(QueryDict((request.htmx.current_url or "").partition("#")[0].partition("?")[2]), Place)


def _shared(reading: Reading) -> dict[str, Any]:
    return {"reading": reading, "trace": reading.trace, "diagnosis": reading.diagnosis, "result": reading.result}


def _whole(reading: Reading) -> dict[str, Any]:
    details = reading.record.trace
    extra = {"details": details, "metadata": details.metadata and value_html(details.metadata), "families": FAMILIES}
    return _shared(reading) | verdict(reading) | structure(reading) | panel(reading, reading.selected) | extra


urlpatterns = [
    path("progress", progress, name="trace-progress"),
    path("structure", structure_part, name="trace-structure"),
    path("span", span_part, name="trace-span"),
    path("compare", compare, name="trace-compare"),
    path("download", download, name="trace-download"),
    path("flag", flag, name="trace-flag"),
    path("unflag/<int:flag_id>", unflag, name="trace-unflag"),
    path("analyse", analyse, name="trace-analyse"),
    path("review/<int:diagnosis_id>", review, name="trace-review"),
    path("delete", delete, name="trace-delete"),
]
