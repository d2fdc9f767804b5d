"""The pages about what changed: the history, a comparison, and how a failure group began."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path
from msgspec.structs import replace

from accounts.models import Role
from evals.runs.diff import Piece, marked
from ingest.delivery import BadInput
from ingest.query import labels
from ingest.query.filters import Selection, matching
from tracelens.api.base import read_address
from tracelens.api.changes import Sides
from tracelens.console import filtering, formats
from tracelens.console.access import ProjectRequest, project_url, project_view
from tracelens.reporting.changes import snapshots
from tracelens.reporting.changes.comparison import RISK, Outcome, compare
from tracelens.reporting.changes.differences import Change
from tracelens.reporting.changes.history import Entry, history, merged, of_each_app

TIMES = ("before_since", "before_until", "since", "until")
VERSIONS = ("before_version", "version")
IN_FORM = (*TIMES, *VERSIONS, "by", "window", "app", "environment")
MEASURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "failure_rate": ("Failure rate", "{:.1%}".format),
    "latency": ("Mean latency", formats.duration),
    "cost": ("Mean cost", lambda dollars: f"${dollars:.6f}" if dollars < 0.01 else formats.money(dollars)),
    "score": ("Mean", lambda score: f"{score:.3g}" if abs(score) < 1000 else f"{score:,.0f}"),
}


class Shown(NamedTuple):
    change: Change
    old: list[Piece]
    new: list[Piece]


class OutcomeRow(NamedTuple):
    label: str
    before: str
    after: str
    difference: str
    interval: str
    outcome: Outcome


@project_view(get=Role.VIEWER)
@filtering.with_bar
def history_page(request: ProjectRequest) -> HttpResponse:
    query = filtering.read(request, Selection, beside=("fresh",))
    (since, until), traces = query.period, matching(request.project, query)
    app, as_of, read_alone = query.sources.get("app", ""), None, None
    if query.narrowing <= {"app"} and not (until or "fresh" in request.GET):
        found, as_of = snapshots.history_of(request.project, app) or (of_each_app(traces), None)
    elif app:
        found = history(traces)
    else:  # Each app takes a while to read, so the others are a click away. No filter can ask for traces with no app.
        read_alone = traces.exclude(app="").order_by("-started_at").values_list("app", flat=True).first()
        found = merged([history(traces.filter(app=name)) for name in {read_alone or "", ""}])
    entries = [entry for entry in found.entries if not since or entry.at >= since]
    first = since or traces.order_by("started_at").values_list("started_at", flat=True).first()
    context = {
        "found": found,
        "as_of": as_of,
        "read_alone": read_alone,
        "unread": read_alone and [name for name in snapshots.apps(request.project) if name not in ("", read_alone)],
        "entries": [
            (entry, _shown(entry.changes), _comparison_url(request, entry, entries, first, until)) for entry in entries
        ],
    }
    return render(request, "console/changes/history.html", context | filtering.bar(request, query, any_time=True))


@project_view(get=Role.VIEWER)
def comparison_page(request: ProjectRequest) -> HttpResponse:
    query = _read_sides(request)
    context: dict[str, Any] = {
        "query": query,
        "choices": labels.choices(request.project),
        "confidence": f"{1 - RISK:.0%}",
        "kept": [(name, value) for name, values in request.GET.lists() for value in values if name not in IN_FORM],
    }
    try:
        earlier, later = query.both()
    except BadInput as error:
        return render(request, "console/changes/comparison.html", context | {"problem": str(error)}, status=400)
    found = compare(request.project, earlier, later)
    moments = dict(zip(TIMES, (*earlier.period, *later.period), strict=True))
    times = {name: moment.replace(tzinfo=None).isoformat() for name, moment in moments.items() if moment}
    filters = dict(context["kept"]) | {"app": query.app, "environment": query.environment, "version": query.version}
    later_traces = filters | {name: f"{times[name]}Z" for name in ("since", "until") if name in times}
    context |= {
        "found": found,
        "times": times,
        "changes": _shown(found.changes),
        "outcomes": [_outcome_row(outcome) for outcome in found.outcomes],
        "groups": [(group, _traces_url(request, later_traces | {"group": group.id})) for group in found.groups],
    }
    return render(request, "console/changes/comparison.html", context)


@project_view(get=Role.VIEWER)
def origin_page(request: ProjectRequest, group_id: int) -> HttpResponse:
    group = request.project.failure_groups.get(pk=group_id)
    found = snapshots.origin_of(group)
    context = {
        "group": group,
        "found": found,
        "changes": _shown(found.began_with.changes) if found.began_with else [],
        "traits": [(t, _traces_url(request, {"group": group.pk, t.filter: t.value})) for t in found.traits],
    }
    return render(request, "console/changes/origin.html", context)


def _read_sides(request: ProjectRequest) -> Sides:
    """The form's button says whether its versions or its periods are meant. With neither, the latest deploy or day."""
    given = request.GET.copy()
    for name in {"versions": TIMES, "periods": VERSIONS}.get(given.get("by", ""), ()):
        given.pop(name, None)
    for name in TIMES:
        if len(given.get(name, "")) == len("2000-01-01T00:00"):  # A browser leaves out seconds that are zero.
            given[name] = f"{given[name]}:00"
    query = read_address(given, Sides, beside=("by",))
    if "by" in given or query.before_version or query.since or query.window:
        return query
    latest = matching(request.project, replace(query, version="")).exclude(pipeline_version="").order_by("-started_at")
    versions = latest.values_list("pipeline_version", flat=True)
    later = query.version or versions.first()
    if later and (earlier := versions.exclude(pipeline_version=later).first()):
        return replace(query, before_version=earlier, version=later)
    return replace(query, window="24h")


def _shown(changes: list[Change]) -> list[Shown]:
    return [Shown(change, *marked(change.before, change.after)) for change in changes]


def _comparison_url(
    request: ProjectRequest, entry: Entry, entries: list[Entry], since: datetime | None, until: datetime | None
) -> str:
    """Compares the entry's app, from its change before this one to its change after it."""
    times = [other.at for other in entries if other.app == entry.app]
    start = max((at for at in times if at < entry.at), default=since)
    end = min((at for at in times if at > entry.at), default=until)
    query: dict[str, Any] = {
        name: values for name, values in request.GET.lists() if name not in (*TIMES, "window", "fresh")
    }
    periods = {"before_since": start, "since": entry.at, "until": end}
    query |= {"app": entry.app} if entry.app else {}
    query |= {name: moment.replace(microsecond=0).isoformat() for name, moment in periods.items() if moment}
    return project_url(request, "comparison-of-sides", query=query)


def _traces_url(request: ProjectRequest, filters: dict[str, Any]) -> str:
    return project_url(request, "traces", query={name: value for name, value in filters.items() if value})


def _outcome_row(outcome: Outcome) -> OutcomeRow:
    label, show = MEASURES[outcome.measure]

    def signed(value: float) -> str:
        size = f"{abs(value) * 100:.1f} points" if outcome.measure == "failure_rate" else show(abs(value))
        return f"{'−' if value < 0 else '+'}{size}" if abs(value) > 1e-12 else "0"

    before, after, interval = outcome.before, outcome.after, outcome.interval
    return OutcomeRow(
        f"{label} {outcome.name}".strip(),
        formats.UNKNOWN if before is None else show(before),
        formats.UNKNOWN if after is None else show(after),
        formats.UNKNOWN if before is None or after is None else signed(after - before),
        f"{signed(interval.low)} to {signed(interval.high)}" if interval else "",
        outcome,
    )


urlpatterns = [
    path("changes", history_page, name="changes"),
    path("changes/compare", comparison_page, name="comparison-of-sides"),
    path("failures/<int:group_id>/origin", origin_page, name="group-origin"),
]
