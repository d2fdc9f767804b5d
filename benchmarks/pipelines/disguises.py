"""The same runs as other apps would have recorded them, to show what the accuracy depends on.

python -m benchmarks.pipelines.disguises FOLDER [--only rag] [--disguise NAME] [--misses blind]
"""

import argparse
import json
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.intervals import share, table
from benchmarks.pipelines import files
from benchmarks.pipelines.score import CONDITIONS, Result, prepare, print_misses
from forensics.offline import diagnose_all
from ingest.record import Record
from tracelens_client.wire import Span

SCORED = ("inferred", "blind")


def _opaque_names(record: Record) -> None:
    """Tools keep theirs, which the model's calls repeat."""
    for span in record.spans:
        if span.type != "tool":
            span.name = span.component_key = f"n{zlib.crc32(str(span.name).encode()):x}"


def _bare_inputs(record: Record) -> None:
    for span in record.spans:
        if span.type != "tool":
            values = list(span.input.values())
            span.input = values[0] if len(values) == 1 else values


def _wrapped_outputs(record: Record) -> None:
    for span in record.spans:
        if span.output is not None:
            span.output = {"data": span.output, "request_id": f"req_{span.span_id}", "cached": False}


def _json_text(record: Record) -> None:
    def as_text(value: Any) -> Any:
        return json.dumps(value) if isinstance(value, dict | list) else value

    for span in record.spans:
        span.input, span.output = as_text(span.input), as_text(span.output)


def _few_types(record: Record) -> None:
    for span in record.spans:
        if span.type not in ("llm", "retriever", "tool"):
            span.type = "chain"


def _leaves(record: Record) -> list[Span]:
    parents = {span.parent_span_id for span in record.spans}
    return [span for span in record.spans if span.span_id not in parents]


def _shared_state(record: Record) -> None:
    """As in a graph: each plain step is given all that came before, and adds one key."""
    state = dict(record.spans[0].input)
    for span in _leaves(record):
        made = {} if span.output is None else {f"{span.name}_result": span.output}
        if span.type not in ("llm", "retriever", "tool"):
            span.input, span.output = state | span.input, made or None
        state = state | made


def _silent_parents(record: Record) -> None:
    leaves = {span.span_id for span in _leaves(record)}
    for span in record.spans:
        if span.span_id not in leaves:
            span.input = span.output = None


def _no_attributes(record: Record) -> None:
    for span in record.spans:
        span.attributes = None


DISGUISES: dict[str, Callable[[Record], None]] = {
    "as recorded": lambda record: None,
    "opaque step names": _opaque_names,
    "arguments without names": _bare_inputs,
    "outputs in an envelope": _wrapped_outputs,
    "values as JSON text": _json_text,
    "only llm, retriever and tool typed": _few_types,
    "shared graph state": _shared_state,
    "parents record nothing": _silent_parents,
    "no finish reasons or schemas": _no_attributes,
}


def evaluate(folder: Path, pipeline: str, disguise: Callable[[Record], None]) -> Iterator[Result]:
    diagnoses = {}
    for condition in SCORED:
        records = prepare(folder, pipeline, CONDITIONS[condition])
        for record in records:
            disguise(record)
        diagnoses[condition] = list(diagnose_all(records))
    diagnoses["unflagged"] = diagnoses["blind"]  # A flag changes no health, but keeps the baselines clean.
    for place, label in enumerate(files.read_labels(folder, pipeline)):
        yield Result(pipeline, label, records[place], {name: found[place] for name, found in diagnoses.items()}, {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=files.EVERY, default=files.TUNED)
    parser.add_argument("--disguise", nargs="+", choices=list(DISGUISES), default=list(DISGUISES))
    parser.add_argument("--misses", nargs="+", choices=[*SCORED, "unflagged"], default=[])
    options = parser.parse_args()
    rows = []
    for name in options.disguise:
        results = [one for pipeline in options.only for one in evaluate(options.folder, pipeline, DISGUISES[name])]
        failed = [(result.label.outcome, result.diagnoses["blind"].health == "failed") for result in results]
        columns = [[result.is_right(condition) for result in results if result.label.cause] for condition in SCORED]
        columns += [[called for outcome, called in failed if outcome == wanted] for wanted in ("injected", "healthy")]
        rows.append([name, *(share(column, interval=False) for column in columns)])
        for condition in options.misses:
            print_misses(results, condition)
    table(["Traces", "Exact span", "With no expected answer", "Faults called failed", "Healthy called failed"], rows)


if __name__ == "__main__":
    main()
