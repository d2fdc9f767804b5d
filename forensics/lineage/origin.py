"""With no right value to go by: who made the wrong one, and whether the models read their sources well."""

import re

from detection.checks.arguments import caller_of
from detection.checks.retrieval import nearest_search, query_of
from detection.checks.tools import adds_up
from detection.findings import family_of, quoted
from detection.matching import derivable, matches, negations
from detection.outcomes import gives_nothing
from detection.steps import Step
from detection.text import Text, share
from detection.view import TraceView, downstream
from forensics.lineage.trail import MOST_PASSAGES, Lineage

MOST_MODELS = 20
LONGEST_RECORD = 100  # In words.
_DIGITS = re.compile(r"\d+")


def follow_wrong(lineage: Lineage) -> None:
    origin = lineage.origin
    models = [step for step in lineage.steps if step.kind == "model" and step in lineage.path][-MOST_MODELS:]
    if origin:
        _blame_origin(lineage, origin)
    before = len(lineage.findings)
    for step in models:
        _judge_reading(lineage, step)
    for finding in lineage.findings[before:]:  # A guess at how a model read must not excuse a plain fault after it.
        if finding.step and lineage.plain & downstream([finding.step]) - {finding.step}:
            finding.score /= 4
    if models and origin and origin.fetches and not lineage.never_present:
        _judge_stopover(lineage, origin, models[-1])
    if models and not lineage.wrong and not lineage.no_answer and not models[-1].made.calls:
        lineage.accuse(models[-1], 0.2, "reasoning_error", "chose the answer", (models[-1].made, None))


def _blame_origin(lineage: Lineage, origin: Step) -> None:
    wrong, answer = lineage.wrong, lineage.answer
    message, shown = f"is where {lineage.wrong_in(origin)} first appears", (origin.made, wrong.terms)
    if origin.kind in ("model", "code") and origin.input.recorded and not wrong.is_among(origin.input.terms):
        numbers = wrong.numbers - origin.given_terms
        computed = bool(numbers) and all(derivable(number, origin.input.numbers) for number in numbers)
        score = 0.2 if computed or wrong.terms.isdisjoint(answer.numbers | answer.names) else 0.45
        if origin.kind == "code":
            lineage.accuse(origin, score / 2, "altered_value", message, shown)
        else:
            lineage.accuse(origin, score, "reasoning_error" if computed else "hallucination", message, shown)
    elif adds_up(origin) and (writer := caller_of(origin)):
        message = f"wrote the sum that {origin.name} worked out"
        lineage.accuse(writer, 0.12, "reasoning_error", message, (writer.made, None))
    elif origin.fetches and not lineage.never_present:
        family = "bad_source" if origin.kind == "search" else "bad_tool_result"
        lineage.accuse(origin, 0.07, family, message, shown, (origin.input, None))
        _judge_pick(lineage, origin)


def _judge_pick(lineage: Lineage, tool: Step) -> None:
    """Where a record has several values of one form, a model had to pick, and may have picked the wrong one."""
    if tool.kind != "tool" or not isinstance(tool.made.data, dict) or tool.made.size > LONGEST_RECORD:
        return
    values = [text for _, text in tool.made.pieces if text.numbers and len(text.words) <= 3]
    pickers = (step for step in tool.consumers if step.kind == "model" and lineage.wrong.is_among(step.made.terms))
    if picker := next(pickers, None):
        taken = [text for text in values if text.spaced in picker.made.main.spaced or text.terms <= picker.made.terms]
        forms = {_DIGITS.sub("9", text.raw) for text in taken if lineage.wrong.is_among(text.terms)}
        if other := next((text for text in values if text not in taken and _DIGITS.sub("9", text.raw) in forms), None):
            message = f"took {lineage.wrong_in(picker)} from a record that also has {quoted(other.raw)}"
            lineage.accuse(picker, 0.12, family_of(picker), message, (picker.made, None), (tool.made, other.raw))


def _judge_stopover(lineage: Lineage, origin: Step, last: Step) -> None:
    """A value that was used to look something else up was a means, and not the answer."""
    for step in lineage.view.after(origin, 12):
        if step.kind == "search" and step.index < last.index and lineage.wrong.is_among(step.input.terms):
            message = f"answered with {lineage.wrong_in(last)}, which was only a step on the way"
            lineage.accuse(last, 0.5, "reasoning_error", message, (last.made, None), (step.input, None))
            return


def _judge_reading(lineage: Lineage, step: Step) -> None:
    """Whether a model that answered from documents took the passage that best matches what it was asked."""
    view, search, reply = lineage.view, nearest_search(step), step.made.said
    if not search or step.made.calls or not step.input.recorded:
        return
    asked = query_of(search, view).terms
    if any(view.question.spaced in text.spaced for _, text in step.input.pieces) and _has_one_query(view):
        asked = view.subject or asked
    offered = [p for p in step.input.passages[:MOST_PASSAGES] if p.raw[-1:] not in "?？؟"]
    passages = [p for p in offered if share(p.terms, search.content_terms) > 0.7 and p.terms - asked]
    if not passages:
        return
    fit = dict(zip(passages, matches(asked, passages), strict=True))
    best = max(passages, key=fit.__getitem__)
    shown = ((step.made, reply.terms - asked), (step.input, best.raw))
    if gives_nothing(reply):
        if share(asked, best.terms) >= 0.7:
            lineage.accuse(step, 0.4, "refusal", "gave no answer though a passage matches the question", *shown)
    elif negations(reply) > negations(best) and share(asked | best.terms, reply.terms) > 0.25:
        lineage.accuse(step, 0.35, "hallucination", "denies something where its best source does not", *shown)
    elif lineage.answer.words and (used := _drawn_on(reply, asked, passages)):
        if (margin := fit[best] - max(fit[passage] for passage in used)) > 0.1:
            message = "answered from a passage that matches the question less well than another"
            lineage.accuse(step, min(0.1 + margin, 0.5), "reasoning_error", message, *shown)
        elif len(best.terms - asked - reply.terms) <= 4:
            lineage.clear([step], 0.4)  # The best passage leaves no other answer to give.
        elif not asked <= best.terms:
            message = "took its answer from a passage that only partly matches the question"
            lineage.accuse(step, 0.16, "reasoning_error", message, *shown)


def _has_one_query(view: TraceView) -> bool:
    return len({query_of(step, view) for step in view.work[:MOST_PASSAGES] if step.kind == "search"}) == 1


def _drawn_on(reply: Text, asked: set[str], passages: list[Text]) -> list[Text]:
    said = reply.terms - asked
    said = (said & (reply.numbers | reply.names)) or said
    return [passage for passage in passages if said and share(said, passage.terms) >= 0.6]
