"""Fits the weights in detection/grounding/weights.py, and prints them.

python -m benchmarks.fit_grounding --data FOLDER
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from detection.grounding.source import Source
from detection.grounding.verdict import Compared, answer_features, chance, compare

TASKS = {"qa": "Question answering", "summary": "Summaries", "data2txt": "Data to text"}
Weights = dict[str, float]


class Response(NamedTuple):
    task: str
    source_number: int
    source: Any
    text: str
    marked: list[tuple[int, int]]  # The stretches that RAGTruth's annotators found unsupported.
    compared: Compared

    def is_marked(self, start: int, end: int) -> bool:
        return any(first < end and start + 1 < last for first, last in self.marked)


def load(data: Path) -> list[Response]:
    responses = []
    for task in TASKS:
        for number, line in enumerate((data / "ragtruth" / f"{task}.jsonl").read_text().splitlines()):
            case = json.loads(line)
            for response in case["responses"]:
                text, marked = response["response"], [(label["start"], label["end"]) for label in response["labels"]]
                compared = compare(text, Source(case["source"]), whole=True)
                responses.append(Response(task, number, case["source"], text, marked, compared))
    return responses


def fit(responses: Sequence[Response]) -> tuple[Weights, Weights]:
    """The weights of a statement's features, then those of an answer's."""
    checked = [response for response in responses if response.compared.statements]
    pairs = [(response, each) for response in checked for each in response.compared.statements]
    of_statement = _regress(
        [each.weigh() for _, each in pairs],
        [response.is_marked(each.start, each.start + len(each.text)) for response, each in pairs],
    )
    rows = [
        answer_features(compared, [chance(of_statement, each.features) for each in compared.statements])
        for compared in (response.compared for response in checked)
    ]
    return of_statement, _regress(rows, [bool(response.marked) for response in checked])


def _regress(rows: list[dict[str, float]], labels: list[bool]) -> Weights:
    columns = DictVectorizer(sparse=False)
    model = LogisticRegression(C=5, solver="newton-cholesky").fit(columns.fit_transform(rows), labels)
    fitted = {"bias": model.intercept_[0], **dict(zip(columns.feature_names_, model.coef_[0], strict=True))}
    return {name: round(float(weight), 2) for name, weight in fitted.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds ragtruth/")
    for name, fitted in zip(("STATEMENT", "ANSWER"), fit(load(parser.parse_args().data)), strict=True):
        print(f"{name} = {json.dumps(fitted, indent=4)}")


if __name__ == "__main__":
    main()
