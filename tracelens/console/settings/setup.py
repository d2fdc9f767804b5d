"""How to send traces. It stands in for the other pages while a project has none."""

from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django_htmx.http import HttpResponseClientRedirect

from accounts.models import Role
from ingest.query.selectors import visible
from tracelens.console.access import ProjectRequest, project_url, project_view
from tracelens.console.settings import recipes


@project_view(get=Role.VIEWER)
def settings_tab(request: ProjectRequest) -> HttpResponse:
    return render(request, "console/settings/setup.html", _context(request))


@project_view(get=Role.VIEWER)
def first_trace(request: ProjectRequest) -> HttpResponse:
    """Polled by the empty page."""
    if is_empty(request):
        return HttpResponse(status=204)
    return HttpResponseClientRedirect(project_url(request, "traces"))


def is_empty(request: ProjectRequest) -> bool:
    return not visible(request.project).exists()


def empty_page(request: ProjectRequest, title: str) -> HttpResponse:
    return render(request, "console/no_traces.html", _context(request) | {"title": title})


def _context(request: ProjectRequest) -> dict[str, Any]:
    # The Host header is only shown back to the browser that sent it.
    address = settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")
    return {"address": address, "recipes": [recipes.whole(key, address) for key in recipes.RECIPES]}
