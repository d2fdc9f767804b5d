import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, BinaryIO, cast

import click

from tracelens.commands.options import data_option, find_project, open_database, plain_errors, project_option

if TYPE_CHECKING:
    from ingest.transfer import Importer

Advance = Callable[[int], None]


class Metered:
    """A file that tells the progress bar how much of it has been read."""

    def __init__(self, stream: IO[bytes], advance: Advance) -> None:
        self.stream, self.advance, self.unclaimed = stream, advance, 0

    def read(self, size: int) -> bytes:
        chunk = self.stream.read(size)
        self.advance(len(chunk))
        self.unclaimed += len(chunk)
        return chunk


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@data_option
@project_option
def import_traces(files: tuple[str, ...], data: Path | None, slug: str) -> None:
    """Store the traces in FILES, which hold batches, OTLP JSON, LangSmith runs or chat logs.

    The server may be running; it analyses them. Importing a file again changes nothing.
    """
    open_database(data)
    from ingest.transfer import Importer

    project, problems, spans = find_project(slug), 0, 0
    total = None if "-" in files else sum(Path(name).stat().st_size for name in files)

    def report(problem: str) -> None:
        nonlocal problems
        problems += 1
        print(f"Error: {name}: {problem}", file=sys.stderr)

    with plain_errors(), _progress("Importing", total or None) as advance:
        for name in files:
            importer = Importer(project, report)
            with click.open_file(name, "rb") as stream:
                _import_file(Metered(stream, advance), importer)
            spans += importer.stored_spans
    click.echo(f"Imported {spans:,} spans into {slug}" + (", without the items named above" if problems else ""))
    sys.exit(1 if problems else 0)


def _import_file(stream: Metered, importer: "Importer") -> None:
    from ingest.adapters.files import reading as files
    from ingest.delivery import BadInput

    try:
        delivery = None
        for delivery in files.read(cast(BinaryIO, stream)):
            importer.add(delivery, stream.unclaimed)
            stream.unclaimed = 0
        if delivery is None:
            importer.report("the file is empty")
    except BadInput as error:
        importer.report(str(error))
    importer.finish()


@click.command("export")
@click.argument("file", default="-", type=click.Path(dir_okay=False, allow_dash=True))
@data_option
@project_option
@click.option("--trace", "trace_ids", multiple=True, metavar="ID", help="Only this trace. May be repeated.")
@click.option("--search", "q", default="", metavar="WORDS", help="Only traces that hold all these words.")
@click.option("--health", type=click.Choice(["pending", "healthy", "degraded", "failed"]))
@click.option("--flagged", is_flag=True, default=None, help="Only flagged traces.")
@click.option("--since", type=click.DateTime(), metavar="TIME", help="Only traces started since then, in UTC.")
@click.option("--until", type=click.DateTime(), metavar="TIME", help="Only traces started before then, in UTC.")
def export_traces(
    file: str, data: Path | None, slug: str, trace_ids: tuple[str, ...], **filters: str | bool | datetime | None
) -> None:
    """Write a project's traces, with their payloads and flags, to FILE or standard output as JSON Lines."""
    given: dict[str, Any] = {name: value for name, value in filters.items() if value}
    if trace_ids and given:
        raise click.UsageError("--trace cannot be combined with other filters")
    open_database(data)
    from ingest import transfer
    from ingest.query import listing, selectors

    project, count = find_project(slug), 0
    visible = selectors.visible(project)
    named = list(visible.filter(trace_id__in=trace_ids).order_by("pk"))
    if missing := set(trace_ids) - {trace.trace_id for trace in named}:
        raise click.ClickException(f"{slug} has no trace {', '.join(sorted(missing))}")
    pages = [named] if named else listing.every_trace(project, listing.TraceQuery(sort="oldest", **given))
    total = None if given else len(named) or visible.count()
    with plain_errors(), _output(file) as stream, _progress("Exporting", total, shown=not stream.isatty()) as advance:
        for page in pages:
            for record in selectors.load_records(page):
                stream.writelines(transfer.lines(record))
                count += 1
                advance(1)
    click.echo(f"Exported {count:,} trace{'s' * (count != 1)}" + (f" to {file}" if file != "-" else ""), err=True)


@contextmanager
def _output(name: str) -> Iterator[IO[bytes]]:
    """An export that fails leaves no part of a file, and does not spoil the one it was to replace."""
    path = Path(name).resolve()
    if name == "-" or (Path(name).exists() and not path.is_file()):
        with click.open_file(name, "wb") as stream:
            yield stream
        return
    partial = path.with_name(f"{path.name}.partial")
    try:
        partial.touch(0o600)
        with partial.open("wb") as stream:
            yield stream
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _progress(title: str, total: int | None, *, shown: bool = True) -> Iterator[Advance]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    hidden = not (shown and console.is_terminal)
    with Progress(console=console, transient=True, redirect_stdout=False, disable=hidden) as progress:
        task = progress.add_task(title, total=total)
        yield lambda amount: progress.advance(task, amount)
