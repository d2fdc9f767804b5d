"""The step at fault in the multi-agent logs of Who&When, cross-validated.

python -m benchmarks.who_and_when DATA/who_and_when [--model NAME]
"""

import argparse
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from random import Random
from unittest.mock import patch

from benchmarks.fit_conversation import Failure, fit, read_failures
from benchmarks.intervals import share, table
from forensics.conversation.weights import WEIGHTS
from forensics.offline import Diagnoser, by_rules, diagnose_all
from forensics.results import Diagnosis

FOLDS = 10


def cross_validate(failures: Sequence[Failure], diagnoser: Diagnoser) -> list[tuple[Failure, Diagnosis]]:
    """The whole product diagnoses each log, with weights fitted on no log that has the same question."""
    questions = sorted({failure.question for failure in failures})
    Random(0).shuffle(questions)
    results = []
    for fold in range(FOLDS):
        held = set(questions[fold::FOLDS])
        with patch.dict(WEIGHTS, fit([failure for failure in failures if failure.question not in held])):
            results += [
                (f, next(diagnose_all([f.record], diagnoser=diagnoser))) for f in failures if f.question in held
            ]
    return results


def _named(failure: Failure, diagnosis: Diagnosis, top: int = 1) -> bool:
    return any(cause.span_id == failure.step for cause in diagnosis.candidates[:top])


def _same_speaker(failure: Failure, diagnosis: Diagnosis) -> bool:
    speakers = {span.span_id: (span.name or "").partition(" (")[0] for span in failure.record.spans}
    return diagnosis.root_cause is not None and speakers[diagnosis.root_cause.span_id] == speakers[failure.step]


def report(results: Sequence[tuple[Failure, Diagnosis]]) -> None:
    splits = sorted({failure.split for failure, _ in results})
    columns = [*([pair for pair in results if pair[0].split == split] for split in splits), results]
    commonest = Counter(failure.step for failure, _ in results).most_common(1)[0][0]
    measures: dict[str, Callable[[Failure, Diagnosis], bool]] = {
        "Exact step": _named,
        "Among the top three": lambda failure, diagnosis: _named(failure, diagnosis, 3),
        "Right speaker": _same_speaker,
        f"Naive: always step {commonest}, the best over both": lambda failure, _: failure.step == commonest,
    }
    table(
        ["Measure", *splits, "Both"],
        (
            [name, *(share(measure(*pair) for pair in column) for column in columns)]
            for name, measure in measures.items()
        ),
    )
    claims = [(d.root_cause.confidence if d.root_cause else 0, _named(failure, d)) for failure, d in results]
    table(
        ["Stated confidence", "Right"],
        (
            [f"{low} to {min(high, 1)}", share(right for confidence, right in claims if low <= confidence < high)]
            for low, high in pairwise((0, 0.3, 0.5, 0.8, 1.1))
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", help="a litellm model name, to judge the top candidates")
    options = parser.parse_args()
    diagnoser: Diagnoser = by_rules
    if options.model:
        from forensics.investigation.diagnoser import diagnoser_for

        diagnoser = diagnoser_for(options.model)
    report(cross_validate(read_failures(options.folder), diagnoser))


if __name__ == "__main__":
    main()
