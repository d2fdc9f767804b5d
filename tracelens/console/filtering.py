"""The filter bar that lists, groups, sessions and the dashboard share."""

import functools
from datetime import UTC, datetime, tzinfo
from typing import Any, TypeVar, get_args
from zoneinfo import ZoneInfo

from django.http import HttpResponse, HttpResponseBase, HttpResponseRedirect, QueryDict
from django.shortcuts import render
from django.utils.dateparse import parse_datetime

from accounts.models import Role
from forensics.groups.services import title_of
from forensics.jobs import recount
from ingest.delivery import BadInput
from ingest.models import Status
from ingest.query import labels, scores
from ingest.query.filters import Selection, TraceFilter
from ingest.query.periods import Window
from tracelens.api.base import read_address
from tracelens.console import formats
from tracelens.console.access import ProjectRequest, View, project_view
from tracelens.console.middleware import zones

S = TypeVar("S", bound=Selection)
WINDOWS = dict(
    zip(
        get_args(Window),
        ("Last hour", "Last 6 hours", "Last 24 hours", "Last 7 days", "Last 30 days", "Last 90 days"),
        strict=True,
    )
)
MENUS = {
    "app": "App",
    "environment": "Environment",
    "version": "Version",
    "model": "Model",
    "cause": "Root cause",
    "family": "Family",
    "component": "Component",
    "tag": "Tag",
}
# These are in the dialog, and show as removable chips.
CHIPS = MENUS | {
    "group": "Failure group",
    "health": "Detection",
    "flagged": "Flagged",
    "session": "Session",
    "user": "User",
    "score": "Score",
    "metadata": "Metadata",
    "since": "From",
    "until": "Until",
}


def with_bar(view: View) -> View:
    """Redirects a submitted filter bar to its canonical address, which does not depend on the viewer's time zone."""

    @functools.wraps(view)
    def tidying(request: ProjectRequest, **arguments: Any) -> HttpResponseBase:
        if "zone" in request.GET:
            return HttpResponseRedirect(f"{request.path}?{_tidied(request.GET).urlencode(safe=':')}".rstrip("?"))
        return view(request, **arguments)

    return tidying


def read(request: ProjectRequest, kind: type[S], *, beside: tuple[str, ...] = ()) -> S:
    given = request.GET.copy()
    for name in ("since", "until"):
        given.setlist(name, [_moment(name, text, UTC) for text in given.getlist(name) if text.strip()])
    return read_address(given, kind, beside=beside)


def bar(request: ProjectRequest, query: Selection, *, any_time: bool = False) -> dict[str, Any]:
    """For console/filter_bar.html."""
    given = [(name, value) for name, values in request.GET.lists() for value in values if value.strip()]
    chips = [(name, value) for name, value in given if name.partition(".")[0] in CHIPS]
    own = (*TraceFilter.__struct_fields__, "cursor", "seen", "key", "sort", "fresh")
    return {
        "query": query,
        "windows": WINDOWS,
        "any_time": any_time,
        "statuses": Status.values if isinstance(query, TraceFilter) else None,
        "chips": [
            (name, value, *_chip(request, query, name, value), _without(request, name, value)) for name, value in chips
        ],
        "kept": [
            (name, value) for name, value in given if name.partition(".")[0] not in own or _is_group_status(query, name)
        ],
        "carried": carried(request, query),
        "recounting": recount.is_under_way(request.project),
    }


def carried(request: ProjectRequest, query: Selection) -> QueryDict:
    """The filter and period alone, for a link to another page."""
    kept = QueryDict(mutable=True)
    for name, values in request.GET.lists():
        if name.partition(".")[0] in query.fields():
            kept.setlist(name, values)
    if query.window:
        kept["window"] = query.window
    return kept


@project_view(get=Role.VIEWER)
def dialog(request: ProjectRequest) -> HttpResponse:
    """Loaded when it is opened: its menus can be long, and most visits never need them."""
    query, known = read(request, TraceFilter), labels.choices(request.project)
    families = dict.fromkeys([*known["family"], *filter(None, [query.family])])
    context = {
        "query": query,
        "menus": [(name, title, getattr(query, name), known[name]) for name, title in MENUS.items()],
        "families": sorted((title_of(name), name) for name in families),
        "healths": Status.values,
        "score_names": scores.names(request.project),
        "conditions": [*query.score, ""],
        "metadata": [*(f"{key}={value}" for key, value in query.metadata.items()), ""],
    }
    return render(request, "console/filters.html", context)


def _is_group_status(query: Selection, name: str) -> bool:
    return name == "status" and not isinstance(query, TraceFilter)


def _tidied(sent: QueryDict) -> QueryDict:
    zone, tidy = ZoneInfo(sent["zone"]) if sent["zone"] in zones() else UTC, QueryDict(mutable=True)
    for name, value in ((name, value.strip()) for name, values in sent.lists() for value in values):
        if name == "metadata" and value:
            key, _, wanted = (part.strip() for part in value.partition("="))
            if not (key and wanted):
                raise BadInput(f"Metadata: write “{value[:200]}” as key=value, such as plan=free")
            tidy.appendlist(f"metadata.{key}", wanted)
        elif value and name != "zone":
            tidy.appendlist(name, _moment(name, value, zone) if name in ("since", "until") else value)
    if "since" in tidy:
        tidy.pop("window", None)
    return tidy


def _moment(name: str, text: str, zone: tzinfo) -> str:
    try:
        moment: datetime | None = parse_datetime(text.strip())
        if moment:
            return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC).isoformat().replace("+00:00", "Z")
    except (ValueError, OverflowError):
        pass
    raise BadInput(f"{name}: give a date and a time, such as 2026-12-01T10:00Z")


def _chip(request: ProjectRequest, query: Selection, name: str, value: str) -> tuple[str, str]:
    field, _, key = name.partition(".")
    if field in ("since", "until"):
        value = formats.exact(getattr(query, field))
    elif field == "family":
        value = title_of(value)
    elif field == "group" and (group := request.project.failure_groups.filter(pk=query.group or 0).first()):
        value = f"{group.component_key}: {title_of(group.family)}"
    return key or CHIPS[field], value


def _without(request: ProjectRequest, name: str, value: str) -> str:
    kept = request.GET.copy()
    kept.setlist(name, [other for other in kept.getlist(name) if other != value])
    kept.pop("cursor", None)
    return f"{request.path}?{kept.urlencode()}".rstrip("?")
