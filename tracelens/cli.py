"""The `tracelens` command. Each subcommand imports what it needs when it runs, so that all of them start quickly."""

import click

from tracelens.commands import access, backups, diagnose, encoder, serve, transfer

COMMANDS = [
    serve.serve,
    diagnose.diagnose,
    transfer.import_traces,
    transfer.export_traces,
    encoder.install_encoder,
    backups.backup,
    backups.restore,
    access.create_project,
    access.create_key,
    access.reset_password,
]


@click.group(commands=COMMANDS)
@click.version_option(package_name="tracelens-server")
def main() -> None:
    """Names the step that made an LLM app answer badly."""
