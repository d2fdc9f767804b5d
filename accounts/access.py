"""Which projects a person may see, and as what. A superuser is an admin of every project."""

from django.contrib.auth.models import User
from django.db.models import QuerySet

from accounts.models import Member, Project, Role


def projects_of(user: User) -> QuerySet[Project]:
    projects = Project.objects.filter(erasing=False).order_by("pk")
    return projects if user.is_superuser else projects.filter(members__user=user)


def role_in(project: Project, user: User) -> Role | None:
    if user.is_superuser:
        return Role.ADMIN
    member = Member.objects.filter(project=project, user=user).first()
    return Role(member.role) if member else None
