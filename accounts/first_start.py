"""Makes the first project, admin and key on an empty database."""

from django.contrib.auth.models import User
from django.db import transaction
from msgspec import Struct

from accounts.keys import create_key
from accounts.logins import new_password
from accounts.models import Member, Project, Role, Scope


class FirstSecrets(Struct):
    username: str
    password: str
    api_key: str


@transaction.atomic
def set_up(*, password: str = "", api_key: str = "") -> FirstSecrets | None:
    if User.objects.exists():
        return None
    password = password or new_password()
    admin = User.objects.create_superuser("admin", password=password)
    project, _ = Project.objects.get_or_create(slug="default", defaults={"name": "default"})
    Member.objects.create(project=project, user=admin, role=Role.ADMIN)
    _, api_key = create_key(project, name="first", scope=Scope.FULL, actor="server", secret=api_key)
    return FirstSecrets(admin.username, password, api_key)
