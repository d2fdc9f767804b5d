"""Each run as the product reads it, kept so that other weights can be tried on it without reading it again."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from benchmarks.accuracy.sources import Case, Source
from detection.detect import Detection, judge_again
from detection.findings import Finding
from detection.readers import encoder, similarity
from detection.scoring.lessons import Lessons
from detection.scoring.scorer import NO_SETTING, weigh
from detection.scoring.weights import Features
from forensics.diagnose import rank
from forensics.offline import detect_all
from forensics.ranking.ranker import Ranking


class Run(NamedTuple):
    """For health and suspicion."""

    case: Case
    detection: Detection
    encoded: Features


class Failure(NamedTuple):
    """For the ranker."""

    case: Case
    condition: str
    ranking: Ranking

    @property
    def right(self) -> set[int]:
        return {place for place, step in enumerate(self.ranking.steps) if step.id in self.case.causes}


class Samples(NamedTuple):
    source: Source
    runs: list[Run]
    failures: list[Failure]


def read(source: Source) -> Samples:
    """The healthy runs are the baselines. An app's or a pipeline's failures are also ranked with none, "alone"."""
    runs, failures = [], []
    records = [case.flagged(expected=False) for case in source.cases]
    for case, (detection, similar) in zip(source.cases, detect_all(records, {}), strict=True):
        if case.ok is not None and source.kind != "team":
            reader = encoder.load() if source.kind != "pipeline" and similarity.has_claims(detection.view) else None
            runs.append(Run(case, detection, similarity.of_answer(detection.view, reader) if reader else {}))
        for suffix, seen in _readings(detection, source) if case.causes and case.ok is False else ():
            for expected in (False, True)[: 1 + bool(case.expected and source.kind != "team")]:
                flagged = replace(seen, record=case.flagged(expected=expected))
                ranking = rank(flagged, None if suffix else similar)
                failures.append(Failure(case, ("expected" if expected else "flag") + suffix, ranking))
    return Samples(source, runs, failures)


def _readings(detection: Detection, source: Source) -> Iterator[tuple[str, Detection]]:
    yield "", detection
    if source.kind in ("app", "pipeline"):
        yield ", alone", judge_again(detection, replace(detection.knowledge, baselines={}))


def weighed_again(findings: list[Finding]) -> list[Finding]:
    """By the weights that are now in force."""
    return list(filter(None, (weigh(replace(finding, severity=None), NO_SETTING, Lessons()) for finding in findings)))
