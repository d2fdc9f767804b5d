import sys
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from tracelens.commands.options import data_option, find_project, open_database, plain_errors, project_option
from tracelens.commands.output import progress, whole_file


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True))
@data_option
@project_option
def import_traces(files: tuple[str, ...], data: Path | None, slug: str) -> None:
    """Store the traces in FILES, which may be any files or folders that `diagnose` reads.

    The server may be running; it analyses them. Importing a file again changes nothing.
    """
    open_database(data)
    from ingest.adapters.files.sources import Files, find
    from ingest.transfer import Importer

    project, problems = find_project(slug), 0

    def report(problem: str) -> None:
        nonlocal problems
        problems += 1
        print(f"Error: {problem}", file=sys.stderr)

    sources, importer = list(find(files, report)), Importer(project, report)
    total = None if "-" in files else sum(Path(source.name).stat().st_size for source in sources)
    with plain_errors(), progress("Importing", total or None) as advance:
        reader = Files(report, advance)
        for source in sources:
            for delivery in reader.read(source):
                importer.add(delivery, reader.bytes_read)
        importer.finish()
    if note := reader.note():
        click.echo(note, err=True)
    if len(reader.skipped) == len(sources):
        report(f"no trace files in {', '.join(files)}")
    left_out = ", without the items named above" if problems else ""
    click.echo(f"Imported {importer.stored_spans:,} spans into {slug}{left_out}")
    sys.exit(1 if problems else 0)


@click.command("export")
@click.argument("file", default="-", type=click.Path(dir_okay=False, allow_dash=True))
@data_option
@project_option
@click.option("--trace", "trace_ids", multiple=True, metavar="ID", help="Only this trace. May be repeated.")
@click.option("--search", "q", default="", metavar="WORDS", help="Only traces that hold all these words.")
@click.option("--status", type=click.Choice(["pending", "healthy", "degraded", "failed"]))
@click.option("--health", type=click.Choice(["pending", "healthy", "degraded", "failed"]))
@click.option("--flagged", is_flag=True, default=None, help="Only flagged traces.")
@click.option("--since", type=click.DateTime(), metavar="TIME", help="Only traces started since then, in UTC.")
@click.option("--until", type=click.DateTime(), metavar="TIME", help="Only traces started before then, in UTC.")
def export_traces(
    file: str, data: Path | None, slug: str, trace_ids: tuple[str, ...], **filters: str | bool | datetime | None
) -> None:
    """Write a project's traces, with their payloads, flags and scores, to FILE or standard output as JSON Lines."""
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
    with plain_errors(), whole_file(file) as stream, progress("Exporting", total, shown=not stream.isatty()) as advance:
        for lines in transfer.exported(pages):
            stream.writelines(lines)
            count += 1
            advance(1)
    click.echo(f"Exported {count:,} trace{'s' * (count != 1)}" + (f" to {file}" if file != "-" else ""), err=True)
