"""Projects and the people in them."""

import secrets

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.text import slugify

from accounts import audit
from accounts.models import Member, Project, Role


@transaction.atomic
def create_project(name: str, *, actor: str) -> Project:
    project = Project(name=name.strip(), slug=slugify(name)[:50] or secrets.token_hex(4))
    project.full_clean()
    project.save()
    audit.record(project, actor=actor, action="project.create", target=project.slug)
    return project


@transaction.atomic
def set_member(project: Project, username: str, role: Role, *, actor: str) -> str | None:
    """Add a member or change their role. Somebody new gets an account, whose password is returned this once."""
    username, password = User.normalize_username(username.strip()), None
    user = User.objects.filter(username=username).first()
    if user is None:
        User(username=username).clean_fields(exclude=["password"])
        password = new_password()
        user = User.objects.create_user(username, password=password)
    if role != Role.ADMIN:
        _keep_an_admin(project, user)
    Member.objects.update_or_create(project=project, user=user, defaults={"role": role})
    audit.record(project, actor=actor, action="member.set", target=username, role=role.label.lower())
    return password


@transaction.atomic
def remove_member(member: Member, *, actor: str) -> None:
    _keep_an_admin(member.project, member.user)
    member.delete()
    audit.record(member.project, actor=actor, action="member.remove", target=member.user.username)


@transaction.atomic
def reset_password(user: User, *, actor: str) -> str:
    """Also ends the user's sessions."""
    password = new_password()
    user.set_password(password)
    user.save(update_fields=["password"])
    for project in Project.objects.filter(members__user=user):
        audit.record(project, actor=actor, action="password.reset", target=user.username)
    return password


def new_password() -> str:
    return secrets.token_urlsafe(12)


def _keep_an_admin(project: Project, leaving: User) -> None:
    admins = project.members.select_for_update().filter(role=Role.ADMIN)
    if [admin.user_id for admin in admins] == [leaving.pk]:
        raise ValidationError(f"{leaving.username} is the only admin of this project; make another one first.")
