"""Finds who got a sum wrong, when the expected answer follows from numbers that the trace holds."""

from itertools import combinations
from math import log10

from detection.checks.tools import adds_up
from detection.findings import Finding, family_of, quoted
from detection.matching import derivable, digits
from detection.steps import Step
from detection.text import is_number
from detection.view import TraceView
from forensics.lineage.needles import Needle
from forensics.lineage.trail import CHECK

MOST_OPERANDS = 8  # Among more numbers than this, some sum gives almost any answer.


def miscalculation(right: Needle, wrong: Needle, steps: list[Step], view: TraceView) -> Finding | None:
    """`steps` are those that lead to the answer, in order."""
    number = max(right.numbers, key=digits, default=None)
    if not number or not right.is_short or len(right.text.numbers) > 1:
        return None
    known = set(view.question.numbers)
    if sum(len(step.made.numbers) for step in steps if step.fetches and step.made.size > 60) > 2 * MOST_OPERANDS:
        return None
    everything = known.union(*(_amounts(step) for step in steps if step.fetches and not adds_up(step)))
    if digits(number) > 1 and (in_another_unit := _wrong_unit(number, wrong, everything, steps)):
        return in_another_unit
    able = []
    tried: dict[frozenset[str], bool] = {}
    for step in steps:
        operands = frozenset(known & step.given_terms)
        if step.kind == "tool" and operands and step.made.size < 20:  # It may state the rate that it applied.
            operands |= _amounts(step) - wrong.numbers
        if operands not in tried:
            tried[operands] = _follows(number, operands)
        if step.kind != "wrapper" and not adds_up(step) and tried[operands]:
            able.append(step)
            if step.kind == "tool" and not wrong.numbers.isdisjoint(step.made.numbers):
                return _blaming(step)
            kept = operands & step.made.numbers
            if (kept or step.made.numbers - step.given_terms) and not derivable(number, kept, units=False):
                return _blaming(step)
        if step.fetches and not adds_up(step):
            known |= _amounts(step)
    writers = [step for step in able if step.made.numbers] or able
    return _blaming(writers[0] if writers[0].made.calls else writers[-1]) if writers else None


def _follows(number: str, operands: frozenset[str]) -> bool:
    if digits(number) > 1:
        return len(operands) <= MOST_OPERANDS and derivable(number, operands, units=False)
    # Some ratio rounds to almost any one digit, so that must come exactly from very few numbers.
    values = sorted(float(word) for word in operands if is_number(word)) if len(operands) <= 3 else []
    return any(float(number) in (a + b, b - a, a * b) for a, b in combinations(values, 2))


def _blaming(step: Step) -> Finding:
    message = "had the numbers from which the expected answer follows, and did not reach it"
    return Finding(
        0.6, message, [(step.made, None), (step.input, None)], step, family_of(step), symptom=True, check=CHECK
    )


def _wrong_unit(number: str, wrong: Needle, known: set[str], steps: list[Step]) -> Finding | None:
    """An answer that is out by about a power of ten points to a source that gave cents for euros, or the like."""
    said = max((float(other) for other in wrong.numbers if len(other) < 18), default=0)
    if not said or len(known) > MOST_OPERANDS or len(number) > 18 or not float(number):
        return None
    power = round(ratio := log10(said / float(number)))
    if not power or abs(ratio - power) > 0.2:
        return None
    for step in steps:
        for amount in sorted(_amounts(step))[:8] if step.fetches and not adds_up(step) else ():
            if derivable(number, known - {amount} - wrong.numbers | {f"{float(amount) / 10**power:f}"}, units=False):
                message = f"returned {quoted(amount)}, which gives the expected answer only in another unit"
                return Finding(
                    0.6, message, [(step.made, {amount})], step, "bad_tool_result", symptom=True, check=CHECK
                )
    return None


def _amounts(step: Step) -> set[str]:
    """The numbers of a result that are quantities, not parts of dates or identifiers."""
    fields = [leaf for _, leaf in step.made.fields[:100] if type(leaf) in (int, float)] if step.made.size < 50 else []
    typed = {word for leaf in fields for word in step.texts[repr(leaf)].numbers}
    in_prose = (text.numbers for _, text in step.made.pieces if len(text.words) > 3)
    return {word for word in typed.union(*in_prose) if len(word) < 18 and word.replace(".", "", 1).isdecimal()}
