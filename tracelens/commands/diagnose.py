import gc
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tracelens.commands.output import progress, whole_file

if TYPE_CHECKING:
    from forensics.offline import Diagnoser
    from forensics.results import Diagnosis
    from ingest.adapters.files.spool import Spool

PAGE = "tracelens-report.html"


@click.command()
@click.argument("files", nargs=-1, metavar="FILES...", type=click.Path(exists=True, allow_dash=True))
@click.option("--json", "as_json", is_flag=True, help="Print one diagnosis a line, for every trace.")
@click.option(
    "--html",
    "page",
    is_flag=False,
    flag_value=PAGE,
    metavar="[PAGE]",
    help=f"Write a self-contained page of the result.  [default: {PAGE}]",
)
@click.option("--model", help="A litellm model name, to judge, weigh and explain.  [default: TRACELENS_MODEL]")
def diagnose(files: tuple[str, ...], as_json: bool, page: str | None, model: str | None) -> None:
    """Detect and diagnose the traces in FILES, with no server or database.

    FILES are files or folders, gzipped or not: exports of LangSmith, Langfuse, Phoenix, Jaeger or Tempo; OpenTelemetry
    spans; logs of Claude Code, Codex, opencode or SWE-agent; chat messages; or batches. The healthy traces serve as
    baselines.
    """
    files, page = _files_and_page(files, page)
    if as_json and page == "-":
        raise click.UsageError("--json and --html - would both write to standard output")
    gc.set_threshold(20_000, 100)  # Most of what is made lives long, and the collector would walk it again and again.
    from detection.plugins import load_validators
    from forensics.offline import diagnose_all
    from ingest.adapters.files.spool import Spool
    from ingest.delivery import BadInput

    load_validators([name for name in os.environ.get("TRACELENS_VALIDATORS", "").split(",") if name])
    diagnoser = _diagnoser(model)
    problems: list[str] = []
    with closing(Spool()) as records:
        try:
            sources = _read(files, records, problems.append)
        except BadInput as error:
            raise click.ClickException(str(error)) from error
        if not records and not problems:
            problems.append(f"no spans in {', '.join(files)}")
        diagnoses = diagnose_all(records, diagnoser=diagnoser) if records else iter(())
        if records and page:
            _write_page(page, records, map(_print_json, diagnoses) if as_json else diagnoses, sources, problems)
        elif as_json:
            for diagnosis in diagnoses:
                _print_json(diagnosis)
        elif records:
            from tracelens.commands.text_report import print_report

            print_report(zip(records, diagnoses, strict=True))
    for problem in problems:
        click.echo(f"Error: {problem}", err=True)
    sys.exit(1 if problems else 0)


def _files_and_page(files: tuple[str, ...], page: str | None) -> tuple[tuple[str, ...], str | None]:
    """`--html traces.json` names a file to read, and never one to write over."""
    if page and page != "-" and not page.lower().endswith((".html", ".htm")):
        if not Path(page).exists():
            raise click.UsageError(f"{page} is neither a file to read nor a page's name, which ends in .html")
        files, page = (page, *files), PAGE
    if not files:
        raise click.UsageError("name at least one file or folder, or - for standard input")
    if page and not Path(page).parent.is_dir():
        raise click.UsageError(f"there is no folder {Path(page).parent}")
    return files, page


def _diagnoser(model: str | None) -> "Diagnoser":
    from forensics.investigation.diagnoser import diagnoser_for
    from ingest.delivery import BadInput

    try:
        return diagnoser_for(model)
    except BadInput as error:
        raise click.ClickException(str(error)) from error


def _read(names: Iterable[str], records: "Spool", report: Callable[[str], None]) -> list[str]:
    """Secrets are masked, since evidence quotes the trace. Returns the file of each trace."""
    from ingest.adapters.files.sources import Files, find
    from ingest.writing.masking import mask_flag, mask_span, mask_trace
    from tracelens_client.redact import Redactor

    redactor, sources, reader = Redactor(), list(find(names, report)), Files(report)
    with progress("Reading", len(sources), shown=len(sources) > 1) as advance:
        for number, source in enumerate(sources):
            for delivery in reader.read(source):
                delivery.spans = [mask_span(span, redactor)[0] for span in delivery.spans]
                delivery.traces = [mask_trace(trace, redactor) for trace in delivery.traces]
                delivery.flags = [mask_flag(flag, redactor) for flag in delivery.flags]
                records.add(delivery, number)
            advance(1)
    records.settle()
    if note := reader.note():
        click.echo(note, err=True)
    for trace_id in records.flagged_but_absent():
        click.echo(f"Warning: trace {trace_id} is flagged, but these files hold none of its spans", err=True)
    return [sources[number].name for number in records.sources]


def _print_json(diagnosis: "Diagnosis") -> "Diagnosis":
    import msgspec

    sys.stdout.buffer.write(msgspec.json.encode(diagnosis) + b"\n")
    return diagnosis


def _write_page(
    name: str, records: "Spool", diagnoses: Iterable["Diagnosis"], sources: list[str], problems: list[str]
) -> None:
    from tracelens.commands.html_report import Page

    page = Page(records, sources)
    with progress("Diagnosing", len(records)) as advance:
        for position, diagnosis in enumerate(diagnoses):
            page.add(position, diagnosis)
            advance(1)
    try:
        with whole_file(name) as stream:
            stream.write(page.render(problems).encode())
    except OSError as error:
        raise click.ClickException(f"cannot write {name}: {error.strerror}") from error
    click.echo(page.totals + ("" if name == "-" else f". Wrote {name}"), err=True)
