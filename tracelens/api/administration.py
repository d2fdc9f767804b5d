"""A project's members, keys, audit log and data. A full key acts as one of the project's admins."""

from datetime import datetime
from typing import Annotated, Any, Literal

from django.db.models import QuerySet
from django.urls import path
from msgspec import Meta, Struct, convert

from accounts import keys, logins, members
from accounts.models import AuditEntry, Project, Role, Scope
from ingest.delivery import BadInput
from tracelens.api.base import Endpoint, operation
from tracelens.api.diagnoses import NewJob
from tracelens.console.login import public_url
from tracelens.lifecycle import erasure, retention

AUDIT_PAGE = 100


class Membership(Struct):
    username: str
    role: Literal["viewer", "reviewer", "admin"]


class MemberRow(Struct):
    id: int
    username: str
    role: str


class Invitation(Struct):
    invitation_url: str | None  # Only for a new account. It sets the password, once, within three days.


class NewKey(Struct):
    name: Annotated[str, Meta(min_length=1, max_length=100)]
    scope: Literal["ingest", "read", "full"] = "ingest"


class KeyRow(Struct):
    id: int
    name: str
    scope: str
    hint: str
    created_at: datetime
    revoked_at: datetime | None


class KeySecret(Struct):
    id: int
    key: str


class AuditQuery(Struct):
    before: Annotated[int, Meta(ge=0, le=2**62, description="Only entries with a lower id.")] | None = None


class AuditRow(Struct):
    id: int
    created_at: datetime
    actor: str
    action: str
    target: str
    detail: dict[str, Any]


class Retention(Struct):
    """Null is no limit."""

    days: Annotated[int, Meta(ge=1, le=retention.MOST_DAYS)] | None = None
    megabytes: Annotated[int, Meta(ge=1, le=retention.MOST_MEGABYTES)] | None = None


class UserErasure(Struct):
    user_id: Annotated[str, Meta(min_length=1)]


class ProjectErasure(Struct):
    slug: Annotated[str, Meta(description="The project's own slug, as confirmation.")]

    def confirm(self, project: Project) -> None:
        if self.slug != project.slug:
            raise BadInput(f"Nothing was deleted. To confirm, type “{project.slug}”.")


def audit_page(project: Project, query: AuditQuery) -> QuerySet[AuditEntry]:
    entries = project.audit_entries.order_by("-pk")
    return (entries if query.before is None else entries.filter(pk__lt=query.before))[:AUDIT_PAGE]


class Members(Endpoint):
    @operation("List members", reply=list[MemberRow])
    def get(self) -> list[MemberRow]:
        found = self.project.members.select_related("user").order_by("pk")
        return [MemberRow(member.pk, member.user.username, Role(member.role).label.lower()) for member in found]

    @operation("Add a member or change their role", body=Membership, reply=Invitation)
    def post(self, body: Membership) -> Invitation:
        user, new = members.set_member(self.project, body.username, Role[body.role.upper()], actor=self.actor)
        return Invitation(public_url(self.request, logins.invitation_path(user)) if new else None)


class OneMember(Endpoint):
    @operation("Remove a member", status=204)
    def delete(self, member_id: int) -> None:
        members.remove_member(self.project.members.get(pk=member_id), actor=self.actor)


class Keys(Endpoint):
    @operation("List API keys", reply=list[KeyRow])
    def get(self) -> list[KeyRow]:
        return convert(list(self.project.keys.order_by("pk")), list[KeyRow], from_attributes=True)

    @operation("Make an API key, which is shown only now", body=NewKey, reply=KeySecret, status=201)
    def post(self, body: NewKey) -> KeySecret:
        key, secret = keys.create_key(self.project, name=body.name, scope=Scope(body.scope), actor=self.actor)
        return KeySecret(key.pk, secret)


class OneKey(Endpoint):
    @operation("Revoke an API key", status=204)
    def delete(self, key_id: int) -> None:
        keys.revoke_key(self.project.keys.get(pk=key_id), actor=self.actor)


class AuditLog(Endpoint):
    @operation(f"Read the audit log, the latest {AUDIT_PAGE} entries first", query=AuditQuery, reply=list[AuditRow])
    def get(self, query: AuditQuery) -> list[AuditRow]:
        return convert(list(audit_page(self.project, query)), list[AuditRow], from_attributes=True)


class RetentionLimits(Endpoint):
    @operation("Get the retention limits", reply=Retention)
    def get(self) -> Retention:
        return Retention(self.project.retention_days, self.project.retention_megabytes)

    @operation("Set the retention limits", body=Retention, reply=Retention)
    def put(self, body: Retention) -> Retention:
        retention.configure(self.project, days=body.days, megabytes=body.megabytes, actor=self.actor)
        return body


class RetentionPreview(Endpoint):
    @operation("See what retention limits would delete now", query=Retention, reply=retention.RetentionEffect)
    def get(self, query: Retention) -> retention.RetentionEffect:
        return retention.preview(self.project, days=query.days, megabytes=query.megabytes)


class EraseUser(Endpoint):
    @operation("Delete every trace and eval case of one of the app's users", body=UserErasure, reply=NewJob, status=202)
    def post(self, body: UserErasure) -> NewJob:
        return NewJob(erasure.erase_user(erasure.User(self.project, body.user_id), actor=self.actor).pk)


class EraseProject(Endpoint):
    @operation("Delete this project and all in it", body=ProjectErasure, reply=ProjectErasure, status=202)
    def post(self, body: ProjectErasure) -> ProjectErasure:
        body.confirm(self.project)
        erasure.erase_project(self.project)
        return body


urlpatterns = [
    path("v1/members", Members.as_view()),
    path("v1/members/<int:member_id>", OneMember.as_view()),
    path("v1/keys", Keys.as_view()),
    path("v1/keys/<int:key_id>", OneKey.as_view()),
    path("v1/audit", AuditLog.as_view()),
    path("v1/retention", RetentionLimits.as_view()),
    path("v1/retention/preview", RetentionPreview.as_view()),
    path("v1/erasures/user", EraseUser.as_view()),
    path("v1/erasures/project", EraseProject.as_view()),
]
