"""How often replay verifies a cause, and how often that cause is right.

    python -m benchmarks.pipelines.replay --data DATA [--only rag]

Each of the top candidates gets a corrected output: what its own code returns for its recorded input with no fault
switched on. That stands for a developer who always knows the right output of a step, so the share is an upper bound.
The rest of the pipeline keeps its fault. A natural failure has no such correction, and is never verified.
The replays are planned and judged by the code behind `python -m tracelens_client replay`.
"""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

import tracelens_client as tl
from benchmarks.intervals import share, table
from benchmarks.pipelines import chores, files
from benchmarks.pipelines.generate import Example, examples
from benchmarks.pipelines.harness import Run, Split, load, switched_on
from evals.replay.proof import prove
from evals.specs import CaseSpec
from forensics.offline import diagnose_all
from forensics.results import Diagnosis
from ingest.merge import assemble
from ingest.record import Record
from tracelens_client.evals.proving import Diagnosed, try_repairs

CANDIDATES = 3


class Outcome(NamedTuple):
    right: bool
    verified: bool


def corrections(steps: dict[str, Any], example: Example, diagnosis: Diagnosis) -> dict[str, Any]:
    spans = {span.span_id: span for span in example.batch.spans}
    found = {}
    for cause in diagnosis.candidates[:CANDIDATES]:
        span = spans[cause.span_id]
        # Sound code can still raise on the bad input that it was given; then there is nothing to correct.
        with suppress(Exception), switched_on(Run(example.case.expected, decoy=example.run.decoy)), tl.capture():
            found[span.span_id] = chores.retry(steps[span.name or ""], **span.input)
    return found


def replayed(name: str, example: Example, record: Record, diagnosis: Diagnosis) -> Outcome:
    pipeline, steps = load(name), vars(chores) | vars(import_module(f"benchmarks.pipelines.{name}"))

    def app(**arguments: Any) -> str:
        with switched_on(Run(example.case.expected, example.run.fault, example.run.decoy)):
            return pipeline.entry(**arguments)

    proof = try_repairs(
        app,
        example.batch.spans,
        msgspec.convert(diagnosis, Diagnosed, from_attributes=True),
        corrections(steps, example, diagnosis),
        partial(prove, record, diagnosis, CaseSpec(input=None, expected=example.case.expected)),
        allow_tools=[*steps, *(span.name or "" for span in record.spans)],  # None of them has a side effect.
    )
    return Outcome(proof.span_id == example.label.cause, proof.span_id is not None)


def outcomes(name: str, data: Path) -> Iterator[Outcome]:
    made = examples(name, data, Split.TEST)
    records = assemble(deepcopy(example.batch) for example in made)
    records = files.flagged(records, [example.label for example in made])
    for example, record, diagnosis in zip(made, records, diagnose_all(records), strict=True):
        if example.label.cause:
            yield replayed(name, example, record, diagnosis)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds xquad/ and clapnq/")
    parser.add_argument("--only", nargs="+", choices=files.EVERY)
    options = parser.parse_args()
    results = [one for name in options.only or files.EVERY for one in outcomes(name, options.data)]
    verified = [result for result in results if result.verified]
    table(
        ["Verified", "Right when verified"],
        [[share(result.verified for result in results), share(result.right for result in verified)]],
    )


if __name__ == "__main__":
    main()
