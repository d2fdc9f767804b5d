"""What the commands that open the database share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tracelens.environment import DATABASE_FILE, data_folder, start_django

if TYPE_CHECKING:
    from accounts.models import Project

data_option = click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="TRACELENS_DATA",
    help="The data folder.  [default: ./data]",
)
project_option = click.option("--project", "slug", default="default", show_default=True, help="The project's slug.")


def open_database(data: Path | None, *, create: bool = False, lean: bool = False) -> None:
    """Start Django and bring the schema up to date. With `lean` that is done in a child, as it leaves 30 MB behind."""
    folder = data or data_folder()
    if not (create or os.environ.get("DATABASE_URL") or (folder / DATABASE_FILE).exists()):
        raise click.ClickException(f"{folder} holds no TraceLens data; name the server's folder with --data")
    with plain_errors():
        start_django(folder)
        from tracelens.server import schema, supervisor

        if lean and schema.is_behind():
            supervisor.run_apart(_try_to_migrate)
        schema.bring_up_to_date()


def _try_to_migrate() -> None:
    from tracelens.server import schema

    with suppress(Exception):  # The caller meets it again, and says what it was.
        schema.bring_up_to_date()


@contextmanager
def plain_errors() -> Iterator[None]:
    """What a user can put right ends the command with a sentence, not a traceback."""
    from django.core.exceptions import ValidationError
    from django.db import OperationalError

    from ingest.delivery import BadInput
    from ingest.storage.payloads import StorageUnavailable

    try:
        yield
    except (BadInput, OSError, StorageUnavailable) as error:
        raise click.ClickException(str(error)) from error
    except ValidationError as error:
        raise click.ClickException(" ".join(error.messages)) from error
    except OperationalError as error:
        raise click.ClickException(f"the database failed: {error}") from error


def find_project(slug: str) -> "Project":
    from accounts.models import Project

    project = Project.objects.filter(slug=slug).first()
    if project is None:
        known = ", ".join(Project.objects.values_list("slug", flat=True)) or "none yet"
        raise click.ClickException(f"no project is called {slug!r} (projects: {known})")
    return project
