"""What the checks found, as clues: a defect counts against its step, and excuses the steps that it fed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from detection.checks import CHECKS
from detection.findings import Finding
from detection.run.graph import downstream, makers, upstream
from detection.run.soft_errors import came_up_empty, erred, is_at_a_loss, refusal_of, went_wrong
from detection.run.steps import Step
from detection.run.view import lookups_of, made_up_for_by
from detection.scoring.suspicion import logit
from detection.text import absent, share
from forensics.clues import Clue, excuse, hint
from forensics.lineage.following import Lineage
from forensics.ranking.calls import OWN_CHECKS
from forensics.ranking.priors import setting_of

FEWEST_RUNS, AMPLE_RUNS = 8, 40
EVEN, LITTLE = 0.5, 0.25
TELLING = 1.2  # Log-odds.
GUESSES = tuple(
    f"ungrounded_answer.{kind}" for kind in ("name", "likely", "possibly", "doubtful_number", "doubtful_time")
)
HARMLESS = ("recovered", "unused", "empty_results.worked_around", "span_error.refused", "error_in_reply.refused")
# To pass an error on, or to have nothing to say when given nothing, is no defect.
SYMPTOMS = ("span_error.passed_on", "refusal.abstained")


def faulty(findings: list[Finding]) -> set[Step | None]:
    return {finding.step for finding in findings if finding.score > EVEN and not _is_departure(finding)}


def misled(findings: list[Finding]) -> set[Step]:
    """The lookups that missed when they were asked for something that nobody had named."""
    askers = (each.step for each in findings if each.step and each.check in OWN_CHECKS and each.score > EVEN)
    return {tool for step in askers for tool in step.tools or lookups_of(step) if _lacks_what_was_meant(tool)}


def _lacks_what_was_meant(lookup: Step) -> bool:
    keys = lookup.view.keys if lookup.kind == "search" else set()
    heard = lookup.input.terms | lookup.made.terms
    is_off_topic = lookup.kind == "search" and share(lookup.view.subject, lookup.input.terms) < LITTLE
    return came_up_empty(lookup) or bool(absent(keys, heard)) or is_off_topic


def clues(lineage: Lineage, steps: list[Step], findings: list[Finding], compared: set[Step]) -> Iterator[Clue]:
    """`compared` are the steps that had enough healthy runs to be compared with."""
    is_open = setting_of(steps[-1].view) in ("research", "dialogue", "team")  # There most runs show something.
    # What follows a proven fault is bound to be unusual.
    spoiled = downstream(finding.step for finding in findings if finding.step and finding.severity == "error")
    findings = [each for each in findings if not (_is_departure(each) and (is_open or each.step in spoiled))]
    compared = set() if is_open else compared - spoiled
    own: defaultdict[Step | None, list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.step and finding.feature in GUESSES and _is_starved(finding.step, lineage):
            yield Clue(finding.step, "guesses for want of material", 1, finding)
        elif finding.step and finding.feature in SYMPTOMS:
            yield Clue(finding.step, finding.feature, 1, finding)
        elif finding.step and finding.feature.endswith(HARMLESS) and finding.step.fetches:
            yield Clue(finding.step, "was made up for", 1, finding, sign=-1)
        elif finding.step and _is_inherited(finding, own):
            yield excuse(finding.step, "inherits a defect")
        elif not (finding.step and _is_departure(finding) and _had_nothing(finding.step)):
            own[finding.step].append(finding)
    weight = {step: max((_weight(each) for each in own[step]), default=0) for step in steps}
    usual = {step: max((_weight(each) for each in own[step] if not _is_departure(each)), default=0) for step in steps}
    unmended = [step for step in steps if _is_unmended(step)]
    for step in unmended:
        yield (Clue if is_open else hint)(
            step, f"{'erred' if erred(step) else 'found nothing'} for good{' in an open-ended run' * is_open}"
        )
    proofs = [step for step in steps if any(finding.severity == "error" for finding in own[step])]
    # The turn's own proof comes before an earlier turn's, unless that one fed it.
    fed = upstream(proofs[-1:])
    first = next((step for step in proofs if step in fed or step.view is proofs[-1].view), None)
    above: dict[Step, float] = {}  # The gravest defect upstream.
    # A model that is handed the wrong material makes things up, and a reranker then drops the best of a bad lot.
    provoked = downstream(taker for step in steps if usual[step] >= TELLING for taker in step.consumers)
    for step in steps:
        above[step] = max((max(above.get(source, 0), weight.get(source, 0)) for source in step.sources), default=0)
        for finding in own[step]:
            name = f"{finding.feature}: model" if step.context and _is_departure(finding) else finding.feature
            value = _trust(finding) if name else _weight(finding)
            yield Clue(step, name or "own score", value, finding, sign=finding.score > EVEN)
        if gravest := max(own[step], key=_weight, default=None):
            yield Clue(step, "gravest defect", usual[step], gravest, sign=1)
            departure = max((_weight(each) for each in own[step] if _is_departure(each)), default=0)
            yield Clue(step, "gravest departure", departure, gravest, sign=1)
            if step is first:
                yield Clue(step, "proof after a defect" if step in provoked else "first proof", 1, gravest, sign=1)
            elif step in proofs:
                yield Clue(step, "later proof", 1, gravest, sign=1)
        elif step in compared:
            yield excuse(step, f"as usual: {step.kind}")
        if above[step] and not is_open:
            yield excuse(step, "fed by a defect", above[step])


def _is_inherited(finding: Finding, own: Mapping[Step | None, list[Finding]]) -> bool:
    """Whether a step that fed this one had said the same."""
    assert finding.step
    earlier = (each for maker in makers(finding.step) if maker.kind == "model" for each in own.get(maker, ()))
    return not _is_departure(finding) and any(each.message == finding.message for each in earlier)


def _is_starved(step: Step, lineage: Lineage) -> bool:
    """Whether a model's lookups brought it nothing to answer from."""
    lookups = [other for other in step.view.fetchers if other.index < step.index and other in step.view.path]
    is_lacking = lineage.state == "absent" and any(other.kind == "search" for other in lookups)
    return bool(lookups) and (is_lacking or is_at_a_loss(step) or _is_unmended(lookups[-1]))


def _is_unmended(step: Step) -> bool:
    """A cache that misses, or a log that is down, is followed by a lookup that does not depend on it."""
    if not (step.fetches and went_wrong(step)) or made_up_for_by(step) or refusal_of(step):
        return False
    return step.kind == "search" or step.call is not None or (erred(step) and step in step.view.path)


def _had_nothing(step: Step) -> bool:
    """Then whatever it does is unusual."""
    return any(map(went_wrong, step.sources)) or is_at_a_loss(step)


def _weight(finding: Finding) -> float:
    return max(logit(finding.score), 0) * _trust(finding)


def _trust(finding: Finding) -> float:
    """A few healthy runs show little of what is usual."""
    baseline = finding.step.baseline if finding.step and _is_departure(finding) else None
    return min(baseline.runs / AMPLE_RUNS, 1) if baseline else 1


def _is_departure(finding: Finding) -> bool:
    return finding.check in CHECKS and CHECKS[finding.check].compares
