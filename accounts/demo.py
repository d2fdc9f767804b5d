"""The project that `serve --demo` fills, and the key that lasts while the example apps run."""

from itertools import count

from django.db import transaction
from django.utils.text import slugify

from accounts.keys import create_key
from accounts.members import create_project
from accounts.models import ApiKey, Project, Scope

KEY_NAME = "example apps"


@transaction.atomic
def open_project() -> tuple[Project, str]:
    """The demo's project, and a key of it. Somebody's own project that is called "demo" is left alone."""
    project = Project.objects.filter(demo=True, erasing=False).first()
    if project is None:
        names = ("Demo" if number == 1 else f"Demo {number}" for number in count(1))
        name = next(name for name in names if not Project.objects.filter(slug=slugify(name)).exists())
        project = create_project(name, actor="server")
        project.demo = True
        project.save(update_fields=["demo"])
    return project, create_key(project, name=KEY_NAME, scope=Scope.FULL, actor="server")[1]


def remove_keys() -> None:
    ApiKey.objects.filter(project__demo=True, name=KEY_NAME).delete()
