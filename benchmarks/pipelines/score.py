"""Scores detection and diagnosis on a generated folder, and prints Markdown tables. Needs no model.

python -m benchmarks.pipelines.score FOLDER [--only rag] [--faults] [--misses inferred] [--model NAME]
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from benchmarks.intervals import share, table
from benchmarks.pipelines import chat_logs, files, naive, speed
from forensics.offline import Diagnoser, by_rules, diagnose_all
from forensics.results import Diagnosis
from ingest.merge import assemble
from ingest.record import Record
from tracelens_client.wire import Flag

CONFIDENT = 0.8


class Condition(NamedTuple):
    edges: bool = False
    flagged: bool = True
    expected: bool = False
    alone: bool = False  # Without the other traces, and so without baselines.


CONDITIONS = {
    "edges": Condition(edges=True, expected=True),
    "inferred": Condition(expected=True),
    "blind": Condition(),
    "unflagged": Condition(flagged=False),
    "alone": Condition(expected=True, alone=True),
    "blind-alone": Condition(alone=True),
}
CHAT = "chat"
FLAGGED = ("edges", "inferred", "blind")


class Result(NamedTuple):
    pipeline: str
    label: files.Label
    record: Record
    diagnoses: dict[str, Diagnosis]
    naive: dict[str, bool]

    def is_right(self, condition: str, top: int = 1) -> bool:
        diagnosis = self.diagnoses[condition]
        named = [diagnosis.root_cause, *diagnosis.candidates[1:top]]
        truth = self.label.cause
        if truth and condition == CHAT:
            truth = chat_logs.message_of(self.record, truth)
        return any(cause and cause.span_id == truth for cause in named)

    def confidence(self, condition: str) -> float:
        cause = self.diagnoses[condition].root_cause
        return cause.confidence if cause else 0.0


def prepare(folder: Path, pipeline: str, condition: Condition) -> list[Record]:
    """The traces as the product gets them under a condition."""
    return under(condition, assemble(files.read_traces(folder, pipeline)), files.read_labels(folder, pipeline))


def under(condition: Condition, records: list[Record], labels: Sequence[files.Label]) -> list[Record]:
    for record, label in zip(records, labels, strict=True):
        if condition.flagged and label.cause:
            expected = label.expected if condition.expected else None
            record.flags = [Flag(trace_id=label.trace_id, reason="The answer is wrong.", expected=expected)]
        for span in () if condition.edges else record.spans:
            span.inputs_from = None
    return records


def evaluate(folder: Path, pipeline: str, diagnoser: Diagnoser) -> list[Result]:
    labels, records = files.read_labels(folder, pipeline), prepare(folder, pipeline, CONDITIONS["edges"])
    found: list[dict[str, Diagnosis]] = [{} for _ in labels]

    def diagnose(name: str, group: Sequence[tuple[int, Record]]) -> None:
        diagnoses = diagnose_all([record for _, record in group], diagnoser=diagnoser)
        for (position, _), diagnosis in zip(group, diagnoses, strict=True):
            found[position][name] = diagnosis

    for name, condition in CONDITIONS.items():
        numbered = list(enumerate(prepare(folder, pipeline, condition)))
        for group in [[one] for one in numbered] if condition.alone else [numbered]:
            diagnose(name, group)
    if pipeline == "agent":
        diagnose(CHAT, list(enumerate(map(chat_logs.as_chat_log, records))))
    # A flag keeps a trace out of the baselines and does not change its health: this is how a new run is judged.
    for fold in range(3):
        healthy = [(i, r) for i, r in enumerate(prepare(folder, pipeline, Condition())) if not labels[i].cause]
        for _, record in healthy[fold::3]:
            record.flags = [Flag(trace_id=record.trace.trace_id)]
        for (position, record), diagnosis in zip(healthy, diagnose_all([r for _, r in healthy]), strict=True):
            if record.flags:
                found[position]["new"] = diagnosis
    rules = {
        "first error": naive.first_error,
        "last model call": naive.last_model_call,
        "best fixed position": naive.best_fixed_position([(r, x.cause) for r, x in zip(records, labels, strict=True)]),
    }
    return [
        Result(pipeline, label, record, diagnoses, {name: rule(record) == label.cause for name, rule in rules.items()})
        for label, record, diagnoses in zip(labels, records, found, strict=True)
    ]


Measure = Callable[[Sequence[Result]], Iterable[bool]]


def _exact(condition: str, outcomes: Sequence[str] = ("injected", "natural"), top: int = 1) -> Measure:
    return lambda results: (
        r.is_right(condition, top) for r in results if r.label.outcome in outcomes and condition in r.diagnoses
    )


def _naive(rule: str) -> Measure:
    return lambda results: (r.naive[rule] for r in results if r.label.cause)


def _called(healths: Sequence[str], outcome: str, condition: str = "unflagged", *, decoys: bool = True) -> Measure:
    return lambda results: (
        r.diagnoses[condition].health in healths
        for r in results
        if r.label.outcome == outcome and (decoys or not r.label.decoy)
    )


def _claims(results: Sequence[Result]) -> list[tuple[float, bool]]:
    return [(r.confidence(name), r.is_right(name)) for r in results if r.label.cause for name in FLAGGED]


MEASURES: list[tuple[str, str, Measure]] = [
    ("Exact span: edges and expected answer given", "95%", _exact("edges")),
    ("Exact span: edges inferred", "90%", _exact("inferred")),
    ("Exact span: edges inferred, no expected answer", "80%", _exact("blind")),
    ("– among the top three", "", _exact("blind", top=3)),
    ("Injected faults only: edges inferred", "", _exact("inferred", ["injected"])),
    ("Natural failures only: edges inferred", "", _exact("inferred", ["natural"])),
    ("Natural failures only: no expected answer", "", _exact("blind", ["natural"])),
    ("No baselines: edges inferred", "", _exact("alone")),
    ("No baselines, no expected answer", "", _exact("blind-alone")),
    ("As plain chat logs, expected answer given", "", _exact(CHAT)),
    *((f"Naive: {rule}", "", _naive(rule)) for rule in ("first error", "last model call", "best fixed position")),
    ("Injected faults called failed, with no flag", "70%", _called(["failed"], "injected")),
    ("– when only healthy runs are the baselines", "", _called(["failed"], "injected", "blind")),
    ("– with no baselines", "", _called(["failed"], "injected", "alone")),
    ("Healthy runs called failed", "≤ 3%", _called(["failed"], "healthy")),
    ("– when not among the baselines", "≤ 3%", _called(["failed"], "healthy", "new")),
    ("– with no baselines", "", _called(["failed"], "healthy", "alone")),
    ("Error-free runs called failed or degraded", "≤ 10%", _called(["failed", "degraded"], "healthy", decoys=False)),
    ("– when not among the baselines", "≤ 10%", _called(["failed", "degraded"], "healthy", "new", decoys=False)),
    ("Diagnoses with confidence 0.8 or more", "50%", lambda rs: (c >= CONFIDENT for c, _ in _claims(rs))),
    ("– of which right", "80%", lambda rs: (right for c, right in _claims(rs) if c >= CONFIDENT)),
]
BY_PIPELINE: dict[str, Measure] = {
    "Exact span, edges inferred": _exact("inferred"),
    "With no expected answer": _exact("blind"),
    "Faults called failed": _called(["failed"], "injected"),
    "Healthy called failed": _called(["failed"], "healthy"),
}


def print_measures(results: Sequence[Result]) -> None:
    sets = {"Held out": files.HELD_OUT, "Tuned": files.TUNED}
    groups = {title: own for title, names in sets.items() if (own := [r for r in results if r.pipeline in names])}
    table(
        ["Measure", "Target", *groups],
        ([name, goal, *(share(measure(own)) for own in groups.values())] for name, goal, measure in MEASURES),
    )
    pipelines = {name: [r for r in results if r.pipeline == name] for name in (*files.HELD_OUT, *files.TUNED)}
    table(
        ["Pipeline", *BY_PIPELINE],
        (
            [f"`{name}`", *(share(measure(own), interval=False) for measure in BY_PIPELINE.values())]
            for name, own in pipelines.items()
            if own
        ),
    )
    table(
        ["Stated confidence", *(f"Right: {title.lower()}" for title in groups)],
        (
            [f"{low} to {min(high, 1)}"]
            + [share(right for c, right in _claims(own) if low <= c < high) for own in groups.values()]
            for low, high in pairwise((0, 0.4, 0.6, 0.8, 0.9, 1.1))
        ),
    )


def print_faults(results: Sequence[Result]) -> None:
    groups: defaultdict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results:
        if result.label.cause:
            groups[result.pipeline, result.label.fault or "natural"].append(result)
    table(
        ["Pipeline", "Fault", "Cases", *FLAGGED, "detected"],
        (
            [*key, str(len(group)), *(str(sum(r.is_right(name) for r in group)) for name in FLAGGED),
             str(sum(r.diagnoses["unflagged"].health == "failed" for r in group))]
            for key, group in sorted(groups.items())
        ),
    )  # fmt: skip


def print_misses(results: Sequence[Result], condition: str) -> None:
    """Wrong causes; under `unflagged`, missed faults and false alarms."""
    for result in (result for result in results if condition in result.diagnoses):
        label, diagnosis = result.label, result.diagnoses[condition]
        names = {span.span_id: f"{span.name}#{place}" for place, span in enumerate(result.record.spans)}
        start = f"{result.pipeline} {label.trace_id} {label.fault or label.outcome} decoy={label.decoy}"
        if condition != "unflagged":
            if label.cause and not result.is_right(condition):
                named = [
                    f"{names.get(c.span_id, c.span_id)} {c.family} {c.confidence:.2f}" for c in diagnosis.candidates[:2]
                ]
                print(f"{start}: cause {names[label.cause]}, named {named}; {label.answer[:60]!r}")
            continue
        alarm = diagnosis.health == "failed" or (diagnosis.health == "degraded" and not label.decoy)
        if (label.fault and diagnosis.health != "failed") or (not label.cause and alarm):
            signals = [f"{names[s.span_id]} {s.check} {s.severity}" for s in diagnosis.signals if s.severity != "info"]
            print(f"{start}: {diagnosis.health} {signals}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=files.EVERY)
    parser.add_argument("--faults", action="store_true", help="add a table by kind of fault")
    parser.add_argument("--misses", nargs="+", choices=[*CONDITIONS, CHAT], default=[], help="list the wrong cases")
    parser.add_argument("--model", help="a litellm model name, to judge the top candidates")
    parser.add_argument("--no-speed", action="store_true")
    options = parser.parse_args()
    diagnoser: Diagnoser = by_rules
    if options.model:
        from forensics.investigation.diagnoser import diagnoser_for

        diagnoser = diagnoser_for(options.model)
    names = options.only or files.pipelines_in(options.folder)
    if not names:
        parser.error(f"{options.folder} holds no labels: run benchmarks.pipelines.generate first")
    results = [result for name in names for result in evaluate(options.folder, name, diagnoser)]
    print_measures(results)
    if options.faults:
        print_faults(results)
    if not options.no_speed:
        sizes = [(10, 200, "4 ms"), (1000, 3, "1,000 ms")]
        rows = ([f"{size:,}", goal, f"{speed.milliseconds(size, repeats):.1f} ms"] for size, repeats, goal in sizes)
        table(["Spans of 2 KB", "Target", "CPU time to detect and diagnose"], rows)
    for condition in options.misses:
        print(f"Misses: {condition}")
        print_misses(results, condition)


if __name__ == "__main__":
    main()
