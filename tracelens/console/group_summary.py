"""What the traces of a failure group share, in a model's words."""

from django.http import HttpResponseBase
from django.shortcuts import render

from accounts.models import Role
from detection.llm.config import configured
from forensics.investigation import summaries
from tracelens.console.access import ProjectRequest, go_to, project_view


@project_view(get=Role.VIEWER, post=Role.REVIEWER)
def page(request: ProjectRequest, group_id: int) -> HttpResponseBase:
    group = request.project.failure_groups.get(pk=group_id)
    if request.method == "POST":
        summaries.request_summary(group, actor=request.actor)
        return go_to(request, "failure-summary", group_id)
    context = {"group": group, "summary": summaries.summary_of(group), "has_model": bool(configured().model)}
    return render(request, "console/group_summary.html", context)
