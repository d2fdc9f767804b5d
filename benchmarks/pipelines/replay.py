"""How much replay raises top-1 accuracy.

    python -m benchmarks.pipelines.replay --data DATA [--only rag]

Each of the top candidates gets a corrected output: what its own code returns for its recorded input with no fault
switched on. That stands for a developer who always knows the right output of a step, so the gain is an upper bound.
The rest of the pipeline keeps its fault. A natural failure has no such correction, and gains nothing.
"""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import tracelens_client as tl
from benchmarks.intervals import share, table
from benchmarks.pipelines import chores, files
from benchmarks.pipelines.generate import Example, examples
from benchmarks.pipelines.harness import Run, Split, load, switched_on
from benchmarks.pipelines.score import CONDITIONS, under
from forensics.offline import diagnose_all
from forensics.results import Diagnosis
from ingest.merge import assemble
from tracelens_client.replay import verify

CANDIDATES = 3


class Outcome(NamedTuple):
    pipeline: str
    before: bool
    after: bool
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


def replayed(name: str, example: Example, diagnosis: Diagnosis) -> Outcome:
    pipeline, steps = load(name), vars(chores) | vars(import_module(f"benchmarks.pipelines.{name}"))

    def app(**arguments: Any) -> str:
        with switched_on(Run(example.case.expected, example.run.fault, example.run.decoy)):
            return pipeline.entry(**arguments)

    verification = verify(
        app,
        example.batch.spans,
        lambda answer: pipeline.judge(example.case, answer) is True,
        patches=corrections(steps, example, diagnosis),
        allow_tools=steps,  # None of them has a side effect.
    )
    named = diagnosis.root_cause.span_id if diagnosis.root_cause else None
    after = verification.span_id if verification.verified else named
    return Outcome(name, named == example.label.cause, after == example.label.cause, verification.verified)


def outcomes(name: str, data: Path) -> Iterator[Outcome]:
    made = examples(name, data, Split.TEST)
    records = assemble(deepcopy(example.batch) for example in made)
    diagnoses = diagnose_all(under(CONDITIONS["inferred"], records, [example.label for example in made]))
    for example, diagnosis in zip(made, diagnoses, strict=True):
        if example.label.cause:
            yield replayed(name, example, diagnosis)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds xquad/ and clapnq/")
    parser.add_argument("--only", nargs="+", choices=[*files.TUNED, files.HELD_OUT])
    options = parser.parse_args()
    results = [one for name in options.only or [*files.TUNED, files.HELD_OUT] for one in outcomes(name, options.data)]
    groups = {
        "Tuned pipelines": [result for result in results if result.pipeline != files.HELD_OUT],
        "Held out": [result for result in results if result.pipeline == files.HELD_OUT],
    }
    table(
        ["Failures", "Top-1 without replay", "With replay", "Verified", "Right when verified"],
        (
            [
                title,
                share(result.before for result in group),
                share(result.after for result in group),
                share(result.verified for result in group),
                share(result.after for result in group if result.verified),
            ]
            for title, group in groups.items()
        ),
    )


if __name__ == "__main__":
    main()
