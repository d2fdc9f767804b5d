"""The home page: failing traces, grouped by the component at fault and the way it failed."""

from typing import get_args

from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponseBase
from django.shortcuts import render
from msgspec.structs import asdict

from accounts.models import Role
from forensics.groups import services as groups
from forensics.groups.periods import Window
from forensics.models import GroupStatus
from tracelens.api.base import read_query
from tracelens.api.diagnoses import GroupChange, GroupQuery
from tracelens.console.access import ProjectRequest, go_to, project_view
from tracelens.console.settings import setup
from tracelens.console.submissions import unchanged

CONSEQUENCES = {
    "open": "is open again",
    "resolved": "is resolved. It reopens if it fails this way again",
    "ignored": "is ignored. It is still counted, and calls no webhook",
}


@project_view(get=Role.VIEWER)
def page(request: ProjectRequest) -> HttpResponseBase:
    query = read_query(request.GET, GroupQuery)
    counts = dict(request.project.failure_groups.values_list("status").annotate(Count("pk")))
    if not counts and setup.is_empty(request):
        return setup.empty_page(request, "Failures")
    found = groups.ranked(request.project, **asdict(query))
    if query.cursor and not found.results:  # The last groups of the last page were resolved.
        return go_to(request, "failures", query=request.GET.dict() | {"cursor": 0})
    context = {
        "query": query,
        "groups": found.results,
        "next": found.next,
        "last": query.cursor + len(found.results),
        "statuses": [(status, counts.get(status, 0)) for status in GroupStatus.values],
        "total": counts.get(query.status, 0),
        "windows": get_args(Window),
    }
    return render(request, "console/failures.html", context)


@project_view(post=Role.REVIEWER)
def set_status(request: ProjectRequest, group_id: int) -> HttpResponseBase:
    group, status = request.project.failure_groups.get(pk=group_id), read_query(request.POST, GroupChange).status
    with unchanged(request, lambda: request.project.failure_groups.get(pk=group_id).status):
        groups.set_status(group, GroupStatus(status), actor=request.actor)
    messages.success(request, f"{group.component_key} {CONSEQUENCES[status]}.")
    return go_to(request, "failures", query=request.GET.dict())
