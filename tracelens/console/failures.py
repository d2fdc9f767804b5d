"""The home page: failing traces, grouped by the component at fault and the way it failed."""

from django.contrib import messages
from django.http import HttpResponseBase
from django.shortcuts import render

from accounts.models import Role
from detection.llm.config import configured
from forensics.groups import services as groups
from forensics.models import GroupStatus
from ingest.query.filters import matching
from tracelens.api.base import read_query
from tracelens.api.diagnoses import GroupChange, GroupQuery
from tracelens.console import filtering
from tracelens.console.access import ProjectRequest, go_to, project_view
from tracelens.console.idempotency import unchanged
from tracelens.console.settings import setup

CONSEQUENCES = {
    "open": "is open again",
    "resolved": "is resolved. It reopens if it fails this way again",
    "ignored": "is ignored. It is still counted, and calls no webhook",
}


@project_view(get=Role.VIEWER)
@filtering.with_bar
def page(request: ProjectRequest) -> HttpResponseBase:
    query = filtering.read(request, GroupQuery)
    found = query.answer(request.project)
    if not any(found.counts.values()) and setup.is_empty(request):
        return setup.empty_page(request, "Failures")
    if query.cursor and not found.results:  # The last groups of the last page were resolved.
        return go_to(request, "failures", query=dict(request.GET.lists()) | {"cursor": 0})
    ungrouped = matching(request.project, query.of_traces(status="failed")).filter(failure_group=None).count()
    context = filtering.bar(request, query) | {
        "groups": found.results,
        "next": found.next,
        "last": query.cursor + len(found.results),
        "tabs": found.counts,
        "total": found.counts[query.status],
        "failed": found.grouped + ungrouped,
        "ungrouped": ungrouped,
        "has_model": bool(configured().model),
        "has_apps": len({group.app for group in found.results}) > 1,
    }
    return render(request, "console/failures.html", context)


@project_view(post=Role.REVIEWER)
def set_status(request: ProjectRequest, group_id: int) -> HttpResponseBase:
    group, status = request.project.failure_groups.get(pk=group_id), read_query(request.POST, GroupChange).status
    with unchanged(request, lambda: request.project.failure_groups.get(pk=group_id).status):
        groups.set_status(group, GroupStatus(status), actor=request.actor)
    messages.success(request, f"{group.component_key} {CONSEQUENCES[status]}.")
    return go_to(request, "failures", query=dict(request.GET.lists()))
