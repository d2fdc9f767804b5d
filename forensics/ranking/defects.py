"""What the checks found, as clues: a defect counts against its step, and excuses the steps that it fed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from detection.checks import CHECKS
from detection.checks.supported.answers import grounding_of
from detection.findings import Finding
from detection.run.steps import Step
from detection.scoring.suspicion import logit
from forensics.clues import Clue
from forensics.ranking.parts import part_of, setting_of

FEWEST_RUNS = 8
TELLING = 1.2  # Log-odds.


def clues(steps: list[Step], findings: Iterable[Finding], compared: set[Step]) -> Iterator[Clue]:
    """`compared` are the steps that had enough healthy runs to be compared with."""
    own: defaultdict[Step | None, list[Finding]] = defaultdict(list)
    for finding in findings:
        own[finding.step].append(finding)
    weight = {step: max((_weight(each) for each in own[step]), default=0) for step in steps}
    usual = {step: max((_weight(each) for each in own[step] if not _is_departure(each)), default=0) for step in steps}
    is_open = setting_of(steps[-1].view) in ("research", "dialogue", "team")  # There most runs show something.
    is_quiet = max(weight.values()) < TELLING and not is_open
    above: dict[Step, float] = {}  # The gravest defect upstream.
    for step in steps:
        above[step] = max((max(above.get(source, 0), weight.get(source, 0)) for source in step.sources), default=0)
        for finding in own[step]:
            yield Clue(step, finding.feature or "own score", 1 if finding.feature else _weight(finding), finding)
        if gravest := max(own[step], key=_weight, default=None):
            yield Clue(step, "gravest defect", usual[step], gravest)
            yield Clue(
                step, "gravest departure", max((_weight(f) for f in own[step] if _is_departure(f)), default=0), gravest
            )
            yield Clue(
                step,
                f"first defect{' in an open-ended run' if is_open else ''}",
                max(weight[step] - above[step], 0),
                gravest,
            )
            if any(finding.severity == "error" for finding in own[step]):
                yield Clue(step, "proven", 1, gravest)
        elif step in compared:
            yield Clue(step, f"as usual: {step.kind}")
        if is_quiet:
            yield Clue(step, f"nothing found: {part_of(step)}")
        if above[step] and not is_open:
            yield Clue(step, "fed by a defect", above[step])
        if (
            part_of(step) == "author"
            and (grounding := grounding_of(step))
            and not grounding.ungrounded
            and not grounding.doubts
        ):
            yield Clue(step, f"faithful in {setting_of(step.view)}")


def _weight(finding: Finding) -> float:
    """A parent that only raises its child's error again has no defect of its own."""
    return 0 if finding.feature == "span_error.passed_on" else max(logit(finding.score), 0)


def _is_departure(finding: Finding) -> bool:
    return finding.check in CHECKS and CHECKS[finding.check].compares
