"""With no right value to go by: who made the wrong one."""

import re

from detection.checks.arguments import caller_of
from detection.checks.reading import reading_of
from detection.checks.tools import adds_up, runs_a_program
from detection.findings import family_of, quoted
from detection.matching import derivable
from detection.steps import Step
from forensics.lineage.trail import Lineage

MOST_MODELS = 20
LONGEST_RECORD = 100  # In words.
_DIGITS = re.compile(r"\d+")


def follow_wrong(lineage: Lineage) -> None:
    origin = lineage.origin
    models = [step for step in lineage.steps if step.kind == "model" and step in lineage.path][-MOST_MODELS:]
    if origin:
        _blame_origin(lineage, origin)
    readings = ((step, reading_of(step, lineage.view)) for step in models if lineage.answer.words)
    lineage.clear((step for step, reading in readings if reading and reading.is_forced), 0.4)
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
    elif (adds_up(origin) or runs_a_program(origin)) and (writer := caller_of(origin)):
        message = f"wrote what {origin.name} worked out"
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
