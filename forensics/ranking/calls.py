"""Whether a model asked for what the user did, and whether the run could go on from the result."""

import re
from collections.abc import Iterator

from detection.findings import Finding, quoted
from detection.grounding.lexicon import FRAMING, GENERAL
from detection.grounding.names import CALENDAR
from detection.run.requests import arguments_of, unasked
from detection.run.soft_errors import erred, found_nothing, went_wrong
from detection.run.steps import Step
from detection.run.view import TraceView, lookups_of, made_up_for_by, plans
from detection.text import absent
from detection.text.expressions import evaluate
from detection.text.passage import terms_of
from detection.text.units import UNITS
from forensics.clues import Clue, excuse, hint, told
from forensics.ranking.priors import part_of, setting_of

MOST_CALLERS, REACH = 12, 8
LONGEST_REQUEST = 4  # In sentences. A longer one tells much that needs no lookup.
DOUBTFUL = 0.6
LONGEST_LIST = 300  # In words.
_REFERENCE = re.compile(r"\b(?:it|its|that|this|those|these|they|them|their|he|she|his|her)\b", re.I)
OWN_CHECKS = ("invented_argument", "misread_request", "lost_subject")


def clues(steps: list[Step], findings: list[Finding]) -> Iterator[Clue]:
    doubted = {finding.step for finding in findings if finding.check in OWN_CHECKS and finding.score > DOUBTFUL}
    for view in dict.fromkeys(step.view for step in steps):
        if setting_of(view) in ("agent", "pipeline") and view.subject:
            askers = [step for step in steps if step.view is view and step.context and (step.made.calls or plans(step))]
            yield from _of_request(view, askers[:MOST_CALLERS], doubted)
    for step in steps:
        if step.fetches:
            yield from _of_lookup(step)
        elif step.context and part_of(step) in ("caller", "planner", "model"):
            yield from _of_writer(step)


def _of_request(view: TraceView, askers: list[Step], doubted: set[Step | None]) -> Iterator[Clue]:
    topic = view.subject - FRAMING - GENERAL
    missing = unasked(view, topic) if askers and view.fetchers else set()
    for step in askers:
        if step in doubted:
            yield hint(step, "puts something in the request's place", len(missing) / (len(missing) + 1))
            yield from (excuse(tool, "was asked for something else") for tool in step.tools or lookups_of(step))
        elif arguments_of(step):
            yield excuse(step, "is as asked")
        elif part_of(step) == "caller" and not step.made.text.terms:
            yield Clue(step, "has no arguments")
    if missing and len(view.question.sentences) <= LONGEST_REQUEST:
        step, lost = askers[0], missing & view.keys - view.question.numbers - CALENDAR - UNITS.keys()
        lost -= terms_of(each.made.text for each in askers)
        message = f"looked nothing up about {quoted(view.question.as_written(lost or missing))}"
        pointers = (step.made, None), (step.input, lost or missing)
        name, value = ("a name", 1) if lost else ("words", len(missing) / len(topic))
        yield told(step, f"leaves out {name} of the request", message, *pointers, family="bad_query", value=value)


def _of_lookup(step: Step) -> Iterator[Clue]:
    if step.call and step.call[0].writes:
        yield excuse(step, "only acknowledges")
    if len(step.input.pieces) == 1 and evaluate(step.input.pieces[0].text.raw) is not None:
        yield excuse(step, "calculates")
    own = step.made.terms - step.input.terms - step.view.question.terms
    later = (other for other in step.view.after(step, REACH) if other.fetches and other in step.view.path)
    if any(not own.isdisjoint(other.input.terms) and not went_wrong(other) for other in later):
        yield excuse(step, f"was followed up: {part_of(step)}")


def _of_writer(step: Step) -> Iterator[Clue]:
    assert step.context
    lookups = lookups_of(step)
    if step.made.calls:
        written = terms_of(step.made.substance) | step.made.text.numbers
    else:
        written = step.made.terms & set().union(*(lookup.input.terms for lookup in lookups)) or step.made.said.terms
    if written and not step.context.lacks(written):
        yield excuse(step, f"adds nothing: {part_of(step)}")
    if any(found_nothing(each) and not erred(each) and (each.call or not made_up_for_by(each)) for each in lookups):
        message = f"asked for {quoted(lookups[0].input.text.raw)}, which found nothing"
        yield told(step, f"asked in vain: {part_of(lookups[0])}", message, family="bad_arguments")
    if _is_unresolved(step, lookups):
        message = f"searched for {quoted(step.made.said.raw)}, without saying what that refers to"
        yield told(step, "leaves a reference unresolved", message, family="bad_query")
    if step.made.calls and (picked := _passed_over(step)):
        message = f"followed up on another record than {quoted(picked)}"
        yield told(step, "followed up on another record", message, family="bad_arguments")
        yield from (excuse(tool, "was asked for another record") for tool in step.tools)


def _is_unresolved(step: Step, lookups: list[Step]) -> bool:
    """Whether it was to make a follow-up question stand alone, and added nothing to it."""
    view, said = step.view, step.made.said
    follows_up = any(each.recalls and each.made.terms for each in view.before(step, REACH)) or view.earlier is not None
    refers = not view.question.names and _REFERENCE.search(said.raw) is not None
    return follows_up and refers and said.terms <= view.question.terms and any(s.kind == "search" for s in lookups)


def _passed_over(step: Step) -> str | None:
    """The record of a list that matches the request better than the one from which the call took its argument."""
    for tool in (source for source in step.sources if source.kind == "tool" and source.made.size < LONGEST_LIST):
        records = tool.made.passages
        taken = [record for record in records if record.numbers & step.made.terms - tool.input.terms]
        if len(records) > 1 and len(taken) == 1:
            best = min(records, key=lambda record: len(absent(step.view.subject, record.terms)))
            if len(step.view.subject & best.terms) > len(step.view.subject & taken[0].terms):
                return best.raw
    return None
