"""Who may open a page. Every view under /p/<slug>/ is wrapped in `project_view`."""

import functools
from collections.abc import Callable
from typing import Any, cast
from urllib.parse import urlsplit

from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import ObjectDoesNotExist
from django.http import HttpRequest, HttpResponseBase, HttpResponseNotAllowed, HttpResponseRedirect
from django.urls import is_valid_path, reverse
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from accounts.access import projects_of, role_in
from accounts.models import Project, Role
from ingest.delivery import BadInput
from ingest.storage.payloads import StorageUnavailable
from tracelens.console.errors import problem

View = Callable[..., HttpResponseBase]


class ProjectRequest(HttpRequest):
    """What a project's view is given. Templates read the same names from `request`."""

    user: User
    htmx: HtmxDetails
    project: Project
    projects: list[Project]  # All that the user may see.
    role: Role
    can_review: bool
    can_admin: bool
    actor: str  # For the audit log.


def project_view(*, get: Role | None = None, post: Role | None = None) -> Callable[[View], View]:
    """Names the lowest role for each method that a view answers, which stays readable as `view.roles`.

    The view may raise `DoesNotExist` for a 404 and `BadInput` for a 400 that shows its message.
    """
    roles = {method: role for method, role in {"GET": get, "HEAD": get, "POST": post}.items() if role}

    def guard(view: View) -> View:
        @functools.wraps(view)
        def guarded(request: ProjectRequest, slug: str, **arguments: Any) -> HttpResponseBase:
            if not request.user.is_authenticated:
                return _to_login(request)
            if not _enter(request, slug):
                return problem(request, 404)
            needed = roles.get(request.method or "")
            if needed is None:
                return HttpResponseNotAllowed(roles)
            if request.role < needed:
                return problem(request, 403, f"This needs the {needed.label.lower()} role in {request.project.name}.")
            try:
                return view(request, **arguments)
            except ObjectDoesNotExist:
                return problem(request, 404)
            except BadInput as error:
                return problem(request, 400, str(error))
            except StorageUnavailable:
                return problem(request, 503, "The payload store does not answer. Nothing is lost; try again shortly.")

        cast(Any, guarded).roles = roles
        return guarded

    return guard


def project_url(request: ProjectRequest, name: str, *arguments: Any, query: dict[str, Any] | None = None) -> str:
    return reverse(name, args=[request.project.slug, *arguments], query=query)


def go_to(request: ProjectRequest, name: str, *arguments: Any, query: dict[str, Any] | None = None) -> HttpResponseBase:
    """Sends the whole window to one of the project's pages, also from an HTMX request."""
    return _redirect(request, project_url(request, name, *arguments, query=query))


def _enter(request: ProjectRequest, slug: str) -> bool:
    projects = list(projects_of(request.user))
    project = next((project for project in projects if project.slug == slug), None)
    role = role_in(project, request.user) if project else None
    if project is None or role is None:
        return False
    request.project, request.projects, request.role = project, projects, role
    request.can_review, request.can_admin = role >= Role.REVIEWER, role >= Role.ADMIN
    request.actor = request.user.get_username()
    return True


def _to_login(request: ProjectRequest) -> HttpResponseBase:
    """Afterwards, back to the page that was open: a form's own address may answer only a POST."""
    referrer = urlsplit(request.headers.get("Referer", ""))._replace(scheme="", netloc="").geturl()
    tried = (request.htmx.current_url_abs_path, request.get_full_path(), referrer)
    return _redirect(request, redirect_to_login(next(filter(_is_page, tried), None) or "/").url)


def _is_page(address: str | None) -> bool:
    match = is_valid_path(urlsplit(address or "").path)
    return bool(match and "GET" in getattr(match.func, "roles", ()))


def _redirect(request: ProjectRequest, url: str) -> HttpResponseBase:
    return HttpResponseClientRedirect(url) if request.htmx else HttpResponseRedirect(url)
