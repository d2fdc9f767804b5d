"""Measures health, suspicion and the ranker on each source, with weights that were fitted without it.

python -m benchmarks.accuracy.score DATA PIPELINES   # cross-validated
python -m benchmarks.accuracy.score --unseen FOLDER...   # the shipped weights, on runs that are in no fit
"""

import argparse
import gc
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean
from zlib import crc32

from benchmarks.accuracy import fit, samples, sources
from benchmarks.accuracy.samples import Samples
from benchmarks.accuracy.sources import Case, Source
from benchmarks.intervals import share, table
from forensics.diagnose import SURE
from forensics.offline import diagnose_all
from forensics.results import Diagnosis

FOLDS, TASK_FOLDS = 6, 4  # Each of the real sources is then left out alone.
BY_TASK = ("who_and_when", "tau_airline")  # Each is the only source of its kind, so it is split and not left out.
HEALTH = ("Successes called failed", "Failed or degraded", "Failures called failed")
CAUSES = ("Exact step", "Top three", "With the expected answer", "No baselines", "No baselines, expected answer")
Marks = defaultdict[str, list[bool]]


class Scores:
    """The outcomes of one row of the tables."""

    def __init__(self) -> None:
        self.marks: Marks = defaultdict(list)
        self.suspicions: dict[bool, list[float]] = {True: [], False: []}

    def add_health(self, case: Case, found: Diagnosis) -> None:
        self.suspicions[bool(case.ok)].append(found.suspicion)
        self.marks[HEALTH[0 if case.ok else 2]].append(found.health == "failed")
        if case.ok:
            self.marks[HEALTH[1]].append(found.health != "healthy")

    def add_cause(self, measure: str, case: Case, found: Diagnosis) -> None:
        right = [cause.span_id in case.causes for cause in found.candidates]
        self.marks[measure].append(any(right[:1]))
        if measure == CAUSES[0]:
            self.marks[CAUSES[1]].append(any(right[:3]))
        if right and found.candidates[0].confidence >= SURE:
            self.marks["sure"].append(right[0])

    def auc(self) -> str:
        pairs = [(bad > good) + (bad == good) / 2 for bad in self.suspicions[False] for good in self.suspicions[True]]
        return f"{mean(pairs):.2f}" if pairs else "–"


def rows_of(source: Source, case: Case) -> Iterator[str]:
    if source.kind == "pipeline":
        yield "natural RAG failures" if case.is_natural_rag else "pipelines"
    else:
        yield {"app": "apps", "written": "written runs"}.get(source.kind, source.name)
    if case.causes and case.causes.isdisjoint(span.span_id for span in case.record.spans):
        yield "causes in an earlier turn"


def measure(source: Source, judged: set[str], scores: defaultdict[str, Scores]) -> None:
    """All of a source's runs are diagnosed together, as `tracelens diagnose` would, and `judged` are counted."""
    cases = source.cases
    for case, found in zip(cases, diagnose_all([case.record for case in cases]), strict=True):
        for row in rows_of(source, case) if case.id in judged and case.ok is not None else ():
            scores[row].add_health(case, found)
    labelled = {case.id for case in cases if case.id in judged and case.ok is False and case.causes}
    for expected in (False, True)[: bool(labelled) + any(case.expected and case.id in labelled for case in cases)]:
        records = [case.flagged(expected=expected) for case in cases]
        for case, record, found in zip(cases, records, diagnose_all(records), strict=True):
            results = {CAUSES[2 * expected]: found}
            if source.kind == "pipeline" and case.id in labelled:
                results[CAUSES[3 + expected]] = next(diagnose_all([record]))
            for row in rows_of(source, case) if case.id in labelled else ():
                for name, result in results.items():
                    scores[row].add_cause(name, case, result)


def cross_validate(read: Sequence[Samples], as_spans: Sequence[Source]) -> defaultdict[str, Scores]:
    order = [each.source.name for each in sorted(read, key=lambda each: (each.source.kind, each.source.name))]

    def fold_of(source: Source, case: Case) -> int:
        name = source.name.partition(",")[0]
        return crc32(case.group.encode()) % TASK_FOLDS if name in BY_TASK else order.index(name) % FOLDS

    scores = defaultdict[str, Scores](Scores)
    for fold in range(FOLDS):
        kept = [
            Samples(
                source,
                [run for run in runs if fold_of(source, run.case) != fold],
                [failure for failure in failures if fold_of(source, failure.case) != fold],
            )
            for source, runs, failures in read
        ]
        fit.fit([each for each in kept if each.runs or each.failures])
        for source in (*(each.source for each in read), *as_spans):
            if judged := {case.id for case in source.cases if fold_of(source, case) == fold}:
                measure(source, judged, scores)
    return scores


def as_shipped(folders: Sequence[Path]) -> defaultdict[str, Scores]:
    """One row for each folder."""
    scores = defaultdict[str, Scores](Scores)
    for path in (path for folder in folders for path in sorted(folder.glob("*.xz"))):
        source = sources.read_cases(path, "real")._replace(name=path.parent.name)
        measure(source, {case.id for case in source.cases}, scores)
    return scores


def report(scores: dict[str, Scores]) -> None:
    rows = sorted(scores.items())
    table(
        ["Source", *HEALTH, "AUC"],
        ([name, *(share(own.marks[each]) for each in HEALTH), own.auc()] for name, own in rows if own.suspicions[True]),
    )
    table(
        ["Source", *CAUSES, f"Right at {SURE} or more"],
        ([name, *(share(own.marks[each]) for each in (*CAUSES, "sure"))] for name, own in rows if own.marks[CAUSES[0]]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("pipelines", type=Path, nargs="?")
    parser.add_argument("--unseen", type=Path, nargs="+", default=[])
    options = parser.parse_args()
    gc.set_threshold(1_000_000, 10, 1000)  # Every run is kept, and searching them all for garbage is slow.
    if options.unseen:
        report(as_shipped(options.unseen))
    elif options.data:
        read = [samples.read(source) for source in sources.load(options.data, options.pipelines)]
        report(cross_validate(read, list(sources.logs_as_spans(options.data))))
    else:
        parser.error("give DATA or --unseen")


if __name__ == "__main__":
    main()
