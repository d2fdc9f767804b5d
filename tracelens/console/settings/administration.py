"""The settings that only a project's admins see: members, keys, data and the audit log."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models.functions import Lower
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.cache import add_never_cache_headers

from accounts import keys, logins, members
from accounts.access import role_in
from accounts.models import Role, Scope
from ingest.delivery import BadInput
from tracelens.api import administration as forms
from tracelens.api.base import read_query
from tracelens.console.access import ProjectRequest, go_to, project_view
from tracelens.console.idempotency import unchanged, version_of
from tracelens.console.login import public_url
from tracelens.console.settings import audit_words
from tracelens.lifecycle import erasure, retention

ERASURES_SHOWN = 5


@contextmanager
def _reporting(request: ProjectRequest) -> Iterator[None]:
    """A mistake in a form is shown on the form's own page."""
    try:
        yield
    except ValidationError as error:
        messages.error(request, " ".join(error.messages))
    except BadInput as error:
        messages.error(request, str(error))


def _with_secret(request: ProjectRequest, template: str, **context: object) -> HttpResponse:
    """Answers a POST in place: a redirect would have to keep the new secret in a cookie or the session."""
    response = render(request, f"console/settings/{template}.html", context)
    add_never_cache_headers(response)
    return response


@project_view(get=Role.ADMIN, post=Role.ADMIN)
def member_list(request: ProjectRequest) -> HttpResponseBase:
    if request.method != "POST":
        return _members_page(request)
    with _reporting(request):
        given = read_query(request.POST, forms.Membership)
        held = request.project.members.filter(user=members.find_user(given.username)).values_list("role", flat=True)
        with unchanged(request, held.first):
            user, new = members.set_member(
                request.project,
                given.username,
                Role[given.role.upper()],
                actor=request.actor,
                by_superuser=request.user.is_superuser,
            )
        if new:
            return _members_page(request, invited=user)
        messages.success(request, f"The existing account {user.username} now has the {given.role} role.")
    return go_to(request, "members")


@project_view(post=Role.ADMIN)
def member_reset(request: ProjectRequest, member_id: int) -> HttpResponseBase:
    user = request.project.members.get(pk=member_id).user
    if refusal := logins.reset_refusal(user, request.user):
        messages.error(request, refusal)
        return go_to(request, "members")
    logins.reset_login(user, actor=request.actor)
    return _members_page(request, invited=user)


@project_view(post=Role.ADMIN)
def member_removal(request: ProjectRequest, member_id: int) -> HttpResponseBase:
    member = request.project.members.get(pk=member_id)
    with _reporting(request):
        members.remove_member(member, actor=request.actor, by_superuser=request.user.is_superuser)
        messages.success(request, f"{member.user.username} is no longer a member of {request.project.name}.")
    return go_to(request, "members") if role_in(request.project, request.user) else redirect("home")


def _members_page(request: ProjectRequest, invited: User | None = None) -> HttpResponse:
    return _with_secret(
        request,
        "members",
        members=request.project.members.select_related("user__identity").order_by(Lower("user__username")),
        roles=Role.labels,
        sign_on=bool(settings.OIDC_ISSUER),
        invited=invited,
        link=invited and public_url(request, logins.invitation_path(invited)),
    )


@project_view(get=Role.ADMIN, post=Role.ADMIN)
def key_list(request: ProjectRequest) -> HttpResponseBase:
    secret = None
    if request.method == "POST":
        with _reporting(request):
            given = read_query(request.POST, forms.NewKey)
            _, secret = keys.create_key(request.project, name=given.name, scope=Scope(given.scope), actor=request.actor)
    return _with_secret(request, "keys", keys=request.project.keys.order_by("-pk"), secret=secret)


@project_view(post=Role.ADMIN)
def key_revocation(request: ProjectRequest, key_id: int) -> HttpResponseBase:
    keys.revoke_key(request.project.keys.get(pk=key_id), actor=request.actor)
    return go_to(request, "keys")


@project_view(get=Role.ADMIN, post=Role.ADMIN)
def data(request: ProjectRequest) -> HttpResponseBase:
    """Limits that would delete something come back with what that is, to be confirmed."""
    project, context = request.project, {}

    def limits() -> forms.Retention:
        return forms.Retention(project.retention_days, project.retention_megabytes)

    if request.method == "POST":
        with _reporting(request):
            given = read_query(request.POST, forms.Retention)
            doomed = retention.preview(project, days=given.days, megabytes=given.megabytes)
            if doomed.traces and request.POST.get("confirmed") != version_of(given):
                context = {"limits": given, "doomed": doomed, "confirmation": version_of(given), "resent": True}
            else:
                with unchanged(request, limits):
                    retention.configure(project, days=given.days, megabytes=given.megabytes, actor=request.actor)
                messages.success(request, "Retention is saved.")
        if not context:
            return go_to(request, "data")
    shown = {
        "limits": limits(),
        "stored": retention.stored_bytes(project),
        "flagged": retention.flagged_bytes(project),
        "erasures": project.jobs.filter(kind="erase_user").order_by("-pk")[:ERASURES_SHOWN],
    }
    return render(request, "console/settings/data.html", shown | context)


@project_view(post=Role.ADMIN)
def user_erasure(request: ProjectRequest) -> HttpResponseBase:
    with _reporting(request):
        try:
            user = erasure.User(request.project, read_query(request.POST, forms.UserErasure).user_id)
        except erasure.User.DoesNotExist as error:
            raise BadInput(f"Nothing was deleted. There is no such user: {error.__notes__[0]}.") from error
        found = user.traces.count()
        erasure.erase_user(user, actor=request.actor)
        messages.success(request, f"Deleting this user's traces ({found:,}) and the eval cases made from them.")
    return go_to(request, "data")


@project_view(post=Role.ADMIN)
def project_erasure(request: ProjectRequest) -> HttpResponseBase:
    with _reporting(request):
        read_query(request.POST, forms.ProjectErasure).confirm(request.project)
        erasure.erase_project(request.project)
        messages.success(request, f"{request.project.name} is being deleted.")
        return redirect("home")
    return go_to(request, "data")


@project_view(get=Role.ADMIN)
def audit_log(request: ProjectRequest) -> HttpResponseBase:
    entries = list(forms.audit_page(request.project, read_query(request.GET, forms.AuditQuery)))
    older = entries[-1].pk if len(entries) == forms.AUDIT_PAGE else None
    lines = [audit_words.line(entry) for entry in entries]
    return render(request, "console/settings/audit.html", {"lines": lines, "older": older})


urlpatterns = [
    path("members", member_list, name="members"),
    path("members/<int:member_id>/remove", member_removal, name="member-removal"),
    path("members/<int:member_id>/reset", member_reset, name="member-reset"),
    path("keys", key_list, name="keys"),
    path("keys/<int:key_id>/revoke", key_revocation, name="key-revocation"),
    path("data", data, name="data"),
    path("data/erase-user", user_erasure, name="user-erasure"),
    path("data/erase-project", project_erasure, name="project-erasure"),
    path("audit", audit_log, name="audit"),
]
