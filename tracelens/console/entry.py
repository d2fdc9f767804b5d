"""Addresses that name no project, and lead to one."""

from typing import cast

from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from accounts.access import projects_of
from accounts.models import Role
from ingest.query.selectors import visible
from tracelens.console.access import ProjectRequest, go_to, project_view
from tracelens.console.errors import problem

PROJECT_COOKIE = "tracelens_project"  # The last one opened; static/js/console.js sets it.


@login_required
def home(request: HttpRequest) -> HttpResponse:
    projects = list(projects_of(cast(User, request.user)))
    slugs = [project.slug for project in projects]
    if not slugs and request.user.is_superuser:
        return redirect("new-project")
    if not slugs:
        return render(request, "console/no_project.html")
    last = request.COOKIES.get(PROJECT_COOKIE)
    if last in slugs:
        return redirect("failures", last)
    demo = next((project for project in projects if project.demo), None)
    return redirect("failures", demo.slug if demo and not visible(projects[0]).exists() else slugs[0])


@login_required
def find_trace(request: HttpRequest, trace_id: str) -> HttpResponse:
    for project in projects_of(cast(User, request.user)):
        if visible(project).filter(trace_id=trace_id).exists():
            return redirect("trace", project.slug, trace_id)
    return problem(request, 404, "None of your projects has this trace. If it was just sent, reload in a moment.")


@project_view(get=Role.VIEWER)
def project_home(request: ProjectRequest) -> HttpResponseBase:
    return go_to(request, "failures")


@project_view(get=Role.VIEWER)
def settings_home(request: ProjectRequest) -> HttpResponseBase:
    return go_to(request, "setup")
