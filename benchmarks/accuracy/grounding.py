"""Fits the `ungrounded_answer` check to RAGTruth, and measures it there, cross-validated, and on short answers.

python -m benchmarks.accuracy.grounding DATA
"""

import argparse
import json
import random
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import mean
from time import process_time
from typing import Any, NamedTuple

from benchmarks.intervals import share
from detection.detect import detect
from detection.grounding import check
from detection.grounding.source import Source
from detection.grounding.verdict import Compared, answer_features, compare
from detection.results import Signal
from detection.scoring import fitting
from detection.scoring.weights import chance, shipped
from detection.text import Text
from ingest.record import Record
from tracelens_client.wire import Span, Trace

TASKS = {"qa": "Question answering", "summary": "Summaries", "data2txt": "Data to text"}
PENALTY = 0.3
FOLDS = 10
SHAPES: dict[str, Callable[[Any], Any]] = {
    "The source itself": lambda source: source,
    "Printed in a prompt": lambda source: f"Write a faithful reply, going by what follows.\n{source}\nReply:",
    "JSON in a chat": lambda source: {
        "messages": [
            {"role": "system", "content": "You are a careful assistant."},
            {"role": "user", "content": json.dumps(source, indent=2)},
        ]
    },
}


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
            source = Source.of(case["source"])
            for response in case["responses"]:
                text, marked = response["response"], [(label["start"], label["end"]) for label in response["labels"]]
                responses.append(Response(task, number, case["source"], text, marked, compare(Text(text), source)))
    return responses


def fit(responses: Sequence[Response]) -> None:
    """Puts in force the weights of a statement's features, and then those of an answer's."""
    weights, checked = shipped(), [response for response in responses if response.compared.statements]
    pairs = [(response, each) for response in checked for each in response.compared.statements]
    marks = [fitting.yes_or_no(each.weigh(), r.is_marked(each.start, each.start + len(each.text))) for r, each in pairs]
    weights.statement = fitting.fit(marks, penalty=PENALTY)
    risks = [[chance(weights.statement, each.features) for each in r.compared.statements] for r in checked]
    marks = [
        fitting.yes_or_no(answer_features(r.compared, own), bool(r.marked))
        for r, own in zip(checked, risks, strict=True)
    ]
    weights.answer = fitting.fit(marks, penalty=PENALTY)


def signal(given: Any, answer: str) -> Signal | None:
    span = Span(
        trace_id="t", span_id="s", name="llm", component_key="llm", type="llm", status="ok", input=given, output=answer
    )
    signals = detect(Record(trace=Trace(trace_id="t"), spans=[span])).signals
    return next((found for found in signals if found.check == "ungrounded_answer"), None)


def cross_validate(responses: list[Response]) -> dict[str, list[tuple[Response, Signal | None]]]:
    """Each response is judged with weights that were fitted without its source."""
    results: dict[str, list[tuple[Response, Signal | None]]] = {shape: [] for shape in SHAPES}
    for fold in range(FOLDS):
        fit([each for each in responses if each.source_number % FOLDS != fold])
        held = [each for each in responses if each.source_number % FOLDS == fold]
        for shape, send in SHAPES.items():
            results[shape] += [(each, signal(send(each.source), each.text)) for each in held]
    return results


def accuracy_row(name: str, results: list[tuple[Response, Signal | None]]) -> str:
    recall = mean(found is not None for each, found in results if each.marked)
    quiet = mean(found is None for each, found in results if not each.marked)
    precision = mean(bool(each.marked) for each, found in results if found)
    figures = precision, recall, 2 * precision * recall / (precision + recall), (recall + quiet) / 2
    return f"| {name} | {len(results)} | {' | '.join(f'{100 * figure:.1f}' for figure in figures)} |"


def print_accuracy(by_shape: dict[str, list[tuple[Response, Signal | None]]]) -> None:
    print("| RAGTruth | Responses | Precision | Recall | F1 | Balanced accuracy |\n|---|---|---|---|---|---|")
    results = next(iter(by_shape.values()))
    for task, title in TASKS.items():
        print(accuracy_row(title, [result for result in results if result[0].task == task]))
    for shape, sent in by_shape.items():
        print(accuracy_row(f"All: {shape[0].lower()}{shape[1:]}".replace("jSON", "JSON"), sent))
    flagged = [(each, found) for each, found in results if found]
    print("\n| Signals | Share |\n|---|---|")
    for low, high in ((0, 0.5), (0.5, 0.8), (0.8, 1.01)):
        right = (bool(each.marked) for each, found in flagged if low <= found.score < high)
        print(f"| Right, at a score of {low} to {min(high, 1)} | {share(right)} |")
    print(f"| Right, of errors | {share(bool(each.marked) for each, found in flagged if found.severity == 'error')} |")
    errors = (found is not None and found.severity == "error" for each, found in results if not each.marked)
    print(f"| Grounded responses given an error | {share(errors)} |")
    located = (
        any(each.is_marked(excerpt.start, excerpt.end) for excerpt in found.excerpts if excerpt.field == "output")
        for each, found in flagged
        if each.marked
    )
    print(f"| Right signals that point into a marked stretch | {share(located)} |")


def short_answers(data: Path) -> Iterator[tuple[str, str, str]]:
    """A kind of case, a prompt and an answer. A wrong answer is another article's."""
    rng = random.Random(0)
    articles = json.loads((data / "xquad" / "xquad.en.json").read_text())["data"]
    cases = [
        (paragraph["context"], asked["question"], asked["answers"][0]["text"])
        for article in articles
        for paragraph in article["paragraphs"]
        for asked in paragraph["qas"]
    ]
    lines = (data / "clapnq" / "clapnq_dev_answerable.jsonl").read_text().splitlines()
    longer = [
        (case["passages"][0]["text"], case["input"], case["output"][0]["answer"]) for case in map(json.loads, lines)
    ]
    for name, group in (("XQuAD", cases), ("CLAPnq", [case for case in longer if case[2]])):
        for context, question, answer in group:
            prompt = f"Context: {context}\n\nQuestion: {question}"
            yield f"{name}, the right answer", prompt, answer
            if (other := rng.choice(group)[2]).lower() not in prompt.lower():
                yield f"{name}, an answer that the passage lacks", prompt, other
            yield f"{name}, no passage given", question, answer


def print_short_answers(data: Path) -> None:
    results: dict[str, list[Signal | None]] = {}
    for kind, prompt, answer in short_answers(data):
        results.setdefault(kind, []).append(signal(prompt, answer))
    print("\n| Answers | Any signal | Error |\n|---|---|---|")
    for kind, found in sorted(results.items()):
        errors = (each is not None and each.severity == "error" for each in found)
        print(f"| {kind} | {share(each is not None for each in found)} | {share(errors, interval=False)} |")


def print_speed(responses: list[Response]) -> None:
    print("\n| Task | Mean input | Mean answer | CPU time |\n|---|---|---|---|")
    for task, title in TASKS.items():
        cases = [each for each in responses if each.task == task]
        began = process_time()
        for each in cases:
            check(each.text, each.source)
        taken = (process_time() - began) / len(cases)
        sizes = mean(len(str(each.source)) for each in cases), mean(len(each.text) for each in cases)
        print(f"| {title} | {sizes[0] / 1000:.1f} KB | {sizes[1] / 1000:.1f} KB | {1000 * taken:.2f} ms |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds ragtruth/, xquad/ and clapnq/")
    data = parser.parse_args().data
    responses = load(data)
    print_accuracy(cross_validate(responses))
    print_short_answers(data)
    print_speed(responses)


if __name__ == "__main__":
    main()
