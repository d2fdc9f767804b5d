"""What the checks found, as clues: a defect counts against its step, and excuses the steps that it fed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from detection.checks import CHECKS
from detection.checks.supported.answers import grounding_of
from detection.findings import Finding
from detection.run.soft_errors import erred, went_wrong
from detection.run.steps import Step
from detection.run.view import made_up_for_by, upstream
from detection.scoring.suspicion import logit
from forensics.clues import Clue
from forensics.ranking.dead_ends import is_at_a_loss
from forensics.ranking.priors import part_of, setting_of

FEWEST_RUNS = 8
TELLING = 1.2  # Log-odds.
SYMPTOMS = ("span_error.passed_on", "refusal.abstained")


def clues(steps: list[Step], findings: Iterable[Finding], compared: set[Step]) -> Iterator[Clue]:
    """`compared` are the steps that had enough healthy runs to be compared with."""
    own: defaultdict[Step | None, list[Finding]] = defaultdict(list)
    for finding in findings:
        own[finding.step].append(finding)
    weight = {step: max((_weight(each) for each in own[step]), default=0) for step in steps}
    usual = {step: max((_weight(each) for each in own[step] if not _is_departure(each)), default=0) for step in steps}
    is_open = setting_of(steps[-1].view) in ("research", "dialogue", "team")  # There most runs show something.
    unmended = [step for step in steps if _is_unmended(step)]
    is_quiet = max(weight.values()) < TELLING and not is_open and not unmended
    for step in unmended:
        yield Clue(step, f"{'erred' if erred(step) else 'found nothing'} for good{' in an open-ended run' * is_open}")
    proofs = [step for step in steps if any(finding.severity == "error" for finding in own[step])]
    # The turn's own proof comes before an earlier turn's, unless that one fed it.
    fed = upstream(proofs[-1:])
    first = next((step for step in proofs if step in fed or step.view is proofs[-1].view), None)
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
            if step in proofs:
                yield Clue(step, "first proof" if step is first else "later proof", 1, gravest)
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


def _is_unmended(step: Step) -> bool:
    """A cache that misses, or a log that is down, is followed by a lookup that does not depend on it."""
    if not (step.fetches and went_wrong(step)) or made_up_for_by(step):
        return False
    return step.kind == "search" or step.call is not None or (erred(step) and step in step.view.path)


def _weight(finding: Finding) -> float:
    """To pass an error on, or to have nothing to say when given nothing, is a symptom and no defect."""
    step = finding.step
    is_starved = step is not None and (any(map(went_wrong, step.sources)) or is_at_a_loss(step))
    if finding.feature in SYMPTOMS or (is_starved and _is_departure(finding)):
        return 0
    return max(logit(finding.score), 0)


def _is_departure(finding: Finding) -> bool:
    return finding.check in CHECKS and CHECKS[finding.check].compares
