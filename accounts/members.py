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
    if taken := Project.objects.filter(slug=project.slug).first():
        state = "is still being deleted" if taken.erasing else "already exists"
        raise ValidationError(f"A project called {taken.name} {state}. Choose another name.")
    project.full_clean()
    project.save()
    audit.record(project, actor=actor, action="project.create", target=project.slug)
    return project


def find_user(username: str) -> User | None:
    """Ignores case. Where two old accounts differ only in case, the name must match exactly."""
    username = User.normalize_username(username.strip())
    # Compared here, because SQLite folds only ASCII.
    alike = [name for name in User.objects.values_list("username", flat=True) if name.casefold() == username.casefold()]
    if username in alike or len(alike) == 1:
        return User.objects.get(username=username if username in alike else alike[0])
    return None


@transaction.atomic
def set_member(
    project: Project, username: str, role: Role, *, actor: str, by_superuser: bool = False
) -> tuple[User, bool]:
    """Add a member or change their role. Says whether their account is new, and so needs an invitation."""
    user = found = find_user(username)
    if user is None:
        user = User(username=User.normalize_username(username.strip()))
        user.set_unusable_password()
        user.full_clean()
        user.save()
    if role != Role.ADMIN and not by_superuser:
        _keep_an_admin(project, user)
    Member.objects.update_or_create(project=project, user=user, defaults={"role": role})
    audit.record(project, actor=actor, action="member.set", target=user.username, role=role.label.lower())
    return user, found is None


@transaction.atomic
def remove_member(member: Member, *, actor: str, by_superuser: bool = False) -> None:
    if not by_superuser:
        _keep_an_admin(member.project, member.user)
    member.delete()
    audit.record(member.project, actor=actor, action="member.remove", target=member.user.username)


def _keep_an_admin(project: Project, leaving: User) -> None:
    admins = project.members.select_for_update().filter(role=Role.ADMIN)
    if [admin.user_id for admin in admins] == [leaving.pk]:
        raise ValidationError(f"{leaving.username} is the only admin of this project; make another one first.")
