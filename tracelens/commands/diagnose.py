import gc
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from forensics.offline import Diagnoser
    from ingest.delivery import Delivery


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@click.option("--json", "as_json", is_flag=True, help="Print one diagnosis a line, for every trace.")
@click.option("--model", help="A litellm model name, to judge, weigh and explain.  [default: TRACELENS_MODEL]")
def diagnose(files: tuple[str, ...], as_json: bool, model: str | None) -> None:
    """Detect and diagnose the traces in FILES, with no server or database.

    A file holds batches, OTLP JSON, LangSmith runs or chat logs. The healthy traces serve as baselines.
    """
    import msgspec

    from detection.plugins import load_validators
    from forensics.offline import diagnose_all
    from ingest.delivery import UNKNOWN_TRACE
    from ingest.merge import assemble

    gc.set_threshold(20_000)  # Most of what is made lives to the end, and the collector would walk it again and again.
    load_validators([name for name in os.environ.get("TRACELENS_VALIDATORS", "").split(",") if name])
    diagnoser = _diagnoser(model)
    problems: list[str] = []
    deliveries = [delivery for name in files for delivery in _read(name, problems)]
    records = assemble(deliveries)
    flagged = {flag.trace_id for delivery in deliveries for flag in delivery.flags}
    for trace_id in sorted(flagged - {record.trace.trace_id for record in records} - {UNKNOWN_TRACE}):
        click.echo(f"Warning: trace {trace_id} is flagged, but these files hold none of its spans", err=True)
    if not records and not problems:
        problems.append(f"no spans in {', '.join(files)}")
    if as_json:
        for diagnosis in diagnose_all(records, diagnoser=diagnoser):
            sys.stdout.buffer.write(msgspec.json.encode(diagnosis) + b"\n")
    elif records:
        from tracelens.commands.report import print_report

        print_report(zip(records, diagnose_all(records, diagnoser=diagnoser), strict=True))
    for problem in problems:
        click.echo(f"Error: {problem}", err=True)
    sys.exit(1 if problems else 0)


def _diagnoser(model: str | None) -> "Diagnoser":
    from forensics.investigation.diagnoser import diagnoser_for
    from ingest.delivery import BadInput

    try:
        return diagnoser_for(model)
    except BadInput as error:
        raise click.ClickException(str(error)) from error


def _read(name: str, problems: list[str]) -> Iterator["Delivery"]:
    """What cannot be read is reported, and costs nothing else. Secrets are masked, since evidence quotes the trace."""
    from ingest.adapters.files import reading as files
    from ingest.delivery import BadInput
    from ingest.writing.masking import mask_flag, mask_span, mask_trace
    from tracelens_client.redact import Redactor

    redactor = Redactor()
    try:
        with click.open_file(name, "rb") as stream:
            for delivery in files.read(stream):  # type: ignore[arg-type]
                problems += [f"{name}: {r.reason} (left out)" for r in delivery.rejected]
                delivery.spans = [mask_span(span, redactor)[0] for span in delivery.spans]
                delivery.traces = [mask_trace(trace, redactor) for trace in delivery.traces]
                delivery.flags = [mask_flag(flag, redactor) for flag in delivery.flags]
                yield delivery
    except (BadInput, OSError) as error:
        problems.append(f"{name}: {error}")
