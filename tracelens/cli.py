"""The `tracelens` command. Each subcommand imports what it needs when it runs, so that all of them start quickly."""

import click

from tracelens.commands import diagnose, serve


@click.group(commands=[serve.serve, diagnose.diagnose])
@click.version_option(package_name="tracelens-server")
def main() -> None:
    """Names the step that made an LLM app answer badly."""
