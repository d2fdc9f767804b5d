from pathlib import Path

import click

from tracelens.commands.options import data_option, find_project, open_database, plain_errors, project_option

ACTOR = "command line"


@click.command("reset-password")
@click.argument("username")
@data_option
def reset_password(username: str, data: Path | None) -> None:
    """Give a user a new password, print it, and lift their login block."""
    open_database(data)
    from axes.utils import reset

    from accounts import logins, members

    user, password = members.find_user(username), logins.new_password()
    if user is None:
        raise click.ClickException(f"no user is called {username!r}")
    reset(username=user.username)
    logins.reset_login(user, actor=ACTOR, password=password)
    click.echo(password)


@click.command("create-key")
@click.option("--name", default="command line", show_default=True, help="What the key is for.")
@click.option("--scope", type=click.Choice(["ingest", "read", "full"]), default="full", show_default=True)
@project_option
@data_option
def create_key(name: str, scope: str, slug: str, data: Path | None) -> None:
    """Make an API key and print it. It cannot be shown again."""
    open_database(data)
    from accounts import keys
    from accounts.models import Scope

    click.echo(keys.create_key(find_project(slug), name=name[:100], scope=Scope(scope), actor=ACTOR)[1])


@click.command("create-project")
@click.argument("name")
@data_option
def create_project(name: str, data: Path | None) -> None:
    """Make a project and print its slug."""
    open_database(data)
    from accounts import members

    with plain_errors():
        click.echo(members.create_project(name, actor=ACTOR).slug)
