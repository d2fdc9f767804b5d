"""How to connect a coding agent."""

from django.http import HttpResponse
from django.shortcuts import render

from accounts.models import Role
from tracelens.console.access import ProjectRequest, project_view
from tracelens.console.login import public_url


@project_view(get=Role.VIEWER)
def page(request: ProjectRequest) -> HttpResponse:
    return render(request, "console/settings/agents.html", {"address": public_url(request, "/").rstrip("/")})
