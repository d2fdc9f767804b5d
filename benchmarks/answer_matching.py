"""How often the default check of an eval case passes a right answer in other words, and a wrong one.

    python -m benchmarks.answer_matching [--misses]

The pairs are model-labelled. The held-out ones were written after the last change to the matcher, and their misses are
never shown. To learn from them, move them into the tuning file and write new ones.
"""

import argparse
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.intervals import share, table
from detection.readers import encoder
from evals.matching.literal import contains
from evals.matching.meaning import difference


class Item(NamedTuple):
    kind: str
    question: str
    expected: str
    right: str
    wrong: str


def items(name: str) -> list[Item]:
    lines = (Path(__file__).parent / "answer_pairs" / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [Item(*line.split(" | ")) for line in lines if not line.startswith("#")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--misses", action="store_true", help="show the tuning set's misses, and no other figure")
    model, tuning = encoder.load(), items("tuning")
    if parser.parse_args().misses:
        for item in tuning:
            if why := difference(item.right, item.expected, item.question, model):
                print(f"Right, but failed: {item.expected} | {item.right} | {why}")
            if not difference(item.wrong, item.expected, item.question, model):
                print(f"Wrong, but passed: {item.expected} | {item.wrong}")
        return
    ways = {
        "`contains`": lambda answer, item: contains(answer, item.expected),
        "`means`, no encoder": lambda answer, item: not difference(answer, item.expected, item.question),
    }
    if model:
        ways["`means`"] = lambda answer, item: not difference(answer, item.expected, item.question, model)
    rows = []
    for name, chosen in (("Tuning", tuning), ("Held out", items("held_out"))):
        for way, passes in ways.items():
            began = time.process_time()
            right, wrong = [passes(i.right, i) for i in chosen], [passes(i.wrong, i) for i in chosen]
            each = (time.process_time() - began) / (2 * len(chosen))
            rows.append((name, way, share(right), share(wrong), f"{each * 1000:.1f} ms"))
    table(("Pairs", "Check", "Right answers passed", "Wrong answers passed", "CPU an answer"), rows)


if __name__ == "__main__":
    main()
