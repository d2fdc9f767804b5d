"""Fits the weights of forensics/conversation/weights.py, and prints them.

python -m benchmarks.fit_conversation DATA/who_and_when
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from forensics.conversation.clues import Clue
from forensics.conversation.ranking import candidates, probabilities
from forensics.conversation.weights import WEIGHTS
from ingest.adapters.files import chat
from ingest.merge import assemble
from ingest.record import Record

PENALTY = 1.0  # A standard normal prior on each weight.
ROUNDS = 120
STEP = 0.012
MOMENTUM = 0.85


class Failure(NamedTuple):
    split: str
    question: str
    record: Record
    step: str
    clues: dict[str, list[Clue]]  # By span id.


def read_failures(folder: Path) -> list[Failure]:
    """Only the log, the question and the right answer go into the record."""
    failures = []
    for path in sorted(folder.glob("*/*.json")):
        run = json.loads(path.read_bytes())
        flag = {"reason": "The answer is wrong.", "expected": str(run["ground_truth"])}
        log = {"trace_id": "log", "question": run["question"], "messages": run["history"], "flag": flag}
        (record,) = assemble([chat.translate(log)])
        clues = {turn.span.span_id: found for turn, found in candidates(record)}
        failures.append(Failure(path.parent.name, run["question"], record, str(run["mistake_step"]), clues))
    if not failures:
        raise SystemExit(f"{folder} holds no Who&When logs")
    return failures


def fit(failures: Sequence[Failure]) -> dict[str, float]:
    """Gradient ascent with momentum on the penalised log-likelihood, which is concave."""
    weights, velocity = dict.fromkeys(WEIGHTS, 0.0), dict.fromkeys(WEIGHTS, 0.0)
    for _ in range(ROUNDS):
        gradient = {name: -PENALTY * weight for name, weight in weights.items()}
        for failure in failures:
            chances = probabilities(list(failure.clues.values()), weights)
            for (span_id, clues), chance in zip(failure.clues.items(), chances, strict=True):
                for clue in clues:
                    gradient[clue.name] += ((span_id == failure.step) - chance) * clue.strength
        for name, slope in gradient.items():
            velocity[name] = MOMENTUM * velocity[name] + STEP * slope
            weights[name] += velocity[name]
    return {name: round(weight, 2) for name, weight in weights.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    print(json.dumps(fit(read_failures(parser.parse_args().folder)), indent=4))


if __name__ == "__main__":
    main()
