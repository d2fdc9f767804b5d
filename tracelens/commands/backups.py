from pathlib import Path
from typing import TYPE_CHECKING

import click

from tracelens.commands.options import data_option, open_database, plain_errors
from tracelens.environment import start_django

if TYPE_CHECKING:
    from tracelens.lifecycle.backup.tables import Manifest

missing_option = click.option(
    "--allow-missing-payloads", "allow_missing", is_flag=True, help="Go on although some spans' content is lost."
)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@data_option
@missing_option
def backup(file: Path, data: Path | None, allow_missing: bool) -> None:
    """Write everything to FILE, a zip file. The server may be running."""
    open_database(data)
    from tracelens.lifecycle.backup.save import save

    with plain_errors():
        click.echo(f"Saved {_contents(save(file, allow_missing=allow_missing))} to {file}")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@data_option
@missing_option
def restore(file: Path, data: Path | None, allow_missing: bool) -> None:
    """Load a backup into a new data folder or an empty database, of either kind, and check it against FILE."""
    with plain_errors():
        start_django(data)
        from tracelens.lifecycle.backup.restore import restore

        click.echo(f"Restored and checked {_contents(restore(file, allow_missing=allow_missing))}")


def _contents(manifest: "Manifest") -> str:
    traces, rows = manifest.rows["ingest_trace"], sum(manifest.rows.values())
    lost = f", and {manifest.missing_payloads:,} MISSING" if manifest.missing_payloads else ""
    return f"{traces:,} traces ({rows:,} rows, {manifest.payloads:,} payloads{lost})"
