"""Whether the arguments of a tool call come from the request or from earlier results."""

import re
from collections.abc import Iterator
from math import isclose

from detection.checks.registry import check
from detection.findings import Observation, Pointer, quoted
from detection.grounding.contradictions import are_comparable
from detection.grounding.names import CALENDAR
from detection.run.context import Entry
from detection.run.requests import MOST_FIELDS, Argument, arguments_of, offered_to
from detection.run.soft_errors import came_up_empty
from detection.run.steps import Step, once_per_step
from detection.run.view import TraceView
from detection.text import Text
from detection.text.figures import MISSING, Figures
from detection.text.passage import terms_of
from detection.text.units import MONEY, UNITS
from detection.text.values import Value, look_alike, shape
from detection.text.words import stem

LONGEST_NAME, MOST_ENTRIES, REACH = 4, 12, 12
LONGEST_LABEL = 20  # In characters.
_LAST_WORD = re.compile(r"\b([^\W\d]+) \Z")
_RELATIVE = re.compile(r"day\b|tomorrow|week|month|year|tonight|morning|evening|\d(?:st|nd|rd|th)\b", re.I)
_ZONE = re.compile(r"Z|\+00:?00| ?UTC")
_CORRECTS = re.compile(r"\b(?:should be|make (?:it|that)|I meant|actually|instead|correction)\b", re.I)
_CODE = re.compile(r"[A-Z]{2,4}")  # A model knows those of airports, countries, currencies and shares.


@check(
    "invented_argument",
    "An argument appears nowhere in the request or in earlier results.",
    types=("llm",),
    family="bad_arguments",
    proofs=("swapped_id", "swapped_value", "swapped_name"),
)
def invented_argument(step: Step, view: TraceView) -> Iterator[Observation]:
    context = step.context
    if not context or context.is_partial or not (request := context.request) or not arguments_of(step):
        return
    later = (each for each in (step, *view.after(step, REACH)) if each.made.calls or each.kind == "tool")
    used = terms_of(each.made.text if each.made.calls else each.input.text for each in later)
    used |= terms_of(entry.text for entry in context.latest(MOST_ENTRIES) if entry.role == "call")
    for argument in arguments_of(step):
        yield from (_of_values if argument.text.values else _of_name)(step, argument, request, used)


def _of_values(step: Step, argument: Argument, request: Entry, used: set[str]) -> Iterator[Observation]:
    assert step.context
    tool, _, text = argument
    unused = [
        each
        for each in request.text.values
        if not (_figures_passed(step).holders(each) if each.kind == "date" else step.texts[each.written].terms <= used)
    ]
    for value in text.values[:MOST_FIELDS]:
        written, terms = value.written, step.texts[value.written].terms
        is_id = (value.kind == "code" and not written[:4].isdigit()) or (written.isdigit() and len(written) > 4)
        is_new = bool(step.context.lacks(terms)) if is_id else _is_unexplained(value, terms, step, request.text)
        is_worked_out = is_id and is_new and written.isdigit() and not _is_unexplained(value, terms, step, request.text)
        if not is_new and (correction := _corrected(value, step, unused)):
            message = f"gave {tool} {quoted(written)}, which the user had since changed to {quoted(correction.written)}"
            yield Observation("superseded", message, [(step.made, written), (request.payload, correction.written)])
        if is_worked_out or not (is_new or (is_id and not terms <= request.text.terms)):
            continue
        rival = next((other for other in unused if _could_be_meant(other, value, text, is_id=is_id)), None)
        pointers: list[Pointer] = [(step.made, value.written), (request.payload, rival.written if rival else None)]
        if rival:
            feature = ("swapped_id" if is_id else "swapped_value") if is_new else "other_id"
            message = f"gave {tool} {quoted(value.written)} where the request says {quoted(rival.written)}"
            yield Observation(feature, message, pointers)
        elif is_id and (meant := _looked_up(argument, step)):
            message = f"gave {tool} {quoted(written)} where the last result says {quoted(meant)}"
            yield Observation("passed_over_id", message, [(step.made, written), (step.input, meant)])
        elif is_new and is_id and (meant := _mistyped(value, step)):
            message = f"gave {tool} {quoted(written)} where a result says {quoted(meant)}"
            yield Observation("mistyped_id", message, [(step.made, written), (step.input, meant)])
        elif is_new and not value.is_count and not _converts(value, text, request.text):
            message = f"gave {tool} {quoted(value.written)}, which is not in the request or in any result"
            yield Observation("unknown_id" if is_id else f"unknown_{value.kind}", message, pointers)
        elif is_new and value.amount > 1 and written == text.raw and not step.view.is_open_ended:
            yield Observation("unknown_count", f"gave {tool} {quoted(written)}, which nobody had named", pointers)


def _corrected(value: Value, step: Step, unused: list[Value]) -> Value | None:
    """The figure with which the latest request replaces one that the user gave before."""
    assert step.context
    request = step.context.request
    if (
        not request
        or len(unused) != 1
        or not _CORRECTS.search(request.text.raw)
        or Figures([request.text]).holders(value)
    ):
        return None
    earlier = Figures(entry.text for entry in step.context.entries if entry.role == "user")
    is_alike = unused[0].kind == value.kind and (
        value.kind != "number" or look_alike(unused[0].written, value.written) or are_comparable(unused[0], value)
    )
    later = Figures(each.text for other in step.view.after(step, REACH) for each in arguments_of(other))
    is_ignored = len(request.text.values) == 1 and not later.holders(unused[0]) and "?" not in unused[0].sentence
    return unused[0] if is_alike and is_ignored and earlier.holders(value) else None


def _looked_up(argument: Argument, step: Step) -> str | None:
    """The one value that the step's latest result has under the argument's name, if the call takes another."""
    results = (source.made for source in step.sources if source.kind == "tool")
    found = {str(leaf) for made in results for key, leaf in made.fields[:MOST_FIELDS] if key == argument.key}
    is_other = len(found) == 1 and found.isdisjoint(str(leaf) for _, leaf in step.made.fields)
    return found.pop() if is_other and not step.view.is_open_ended else None


def _mistyped(value: Value, step: Step) -> str | None:
    """The known id that it is but for a slip, where the call then found nothing."""
    known = figures_known(step).of_kind(value.kind) if any(map(came_up_empty, step.tools)) else []
    alike = (each.written for each in known if shape(each.written) == shape(value.written))
    return next((each for each in alike if look_alike(each, value.written)), None)


def _is_unexplained(value: Value, terms: set[str], step: Step, request: Text) -> bool:
    """Whether a figure is not in the conversation, and does not follow from it or from today's date."""
    assert step.context
    if value.kind == "code" or not (value.kind == "date" or step.context.lacks(terms)):
        return False
    is_dated = value.kind == "date" or (value.is_year and not any(each.is_year for each in request.values))
    is_relative = _RELATIVE.search(request.raw) or not request.names.isdisjoint(CALENDAR)
    if is_dated and is_relative and not any(each.kind == "date" for each in request.values):
        return False
    return figures_known(step).support(value, request.values) is MISSING


@once_per_step
def figures_known(step: Step) -> Figures:
    assert step.context
    return Figures(entry.text for entry in (*step.context.opening, *step.context.latest(MOST_ENTRIES)))


@once_per_step
def _figures_passed(step: Step) -> Figures:
    return Figures(each.text for each in arguments_of(step))


def _converts(value: Value, text: Text, request: Text) -> bool:
    """Whether it is a factor in a sum, such as the 1000 that makes kilos of grams."""
    if not text.raw.endswith(("*", "/", "* ", "/ "), 0, value.start):
        return False
    asked = {each.unit for each in request.values if each.unit}
    ratios = (unit.size / other.size for unit in asked for other in UNITS.values() if other.dimension == unit.dimension)
    return any(isclose(a, r, rel_tol=0.01) for ratio in ratios for r in (ratio, 1 / ratio) for a in value.amounts)


def _could_be_meant(asked: Value, value: Value, text: Text, *, is_id: bool) -> bool:
    if Figures([text]).stated(asked) is not MISSING:
        return False
    if (
        value.kind == asked.kind == "time"
        and _ZONE.match(value.raw, value.end)
        and not (value.amount - asked.amount) % 15
    ):
        return False
    if asked.unit and asked.unit != MONEY and any(_is_in_another_unit(asked, each) for each in text.values):
        return False
    if is_id:
        return shape(asked.written) == shape(value.written)
    return asked.kind == value.kind and (
        value.kind == "date"
        or look_alike(asked.written, value.written)
        or are_comparable(asked, value)
        or _label_of(asked) == _label_of(value) != ""
    )


def _is_in_another_unit(asked: Value, value: Value) -> bool:
    assert asked.unit
    units = (unit for unit in UNITS.values() if unit.dimension == asked.unit.dimension and value.unit in (None, unit))
    return any(isclose(asked.in_base_unit, value.amount * unit.size + unit.zero, rel_tol=0.01) for unit in units)


def _label_of(value: Value) -> str:
    """The "day" of "day 9"."""
    found = _LAST_WORD.search(value.raw, max(value.start - LONGEST_LABEL, 0), value.start)
    return stem(found[1].lower()) if found else ""


def _of_name(step: Step, argument: Argument, request: Entry, used: set[str]) -> Iterator[Observation]:
    assert step.context
    tool, _, word = argument
    if not word.terms or len(word.words) > LONGEST_NAME:
        return
    is_new = step.context.lacks(word.terms) == word.terms
    keys = step.view.keys if request.text is step.view.question else request.text.names
    named = keys - request.text.numbers - CALENDAR - used if len(request.text.terms) < MOST_FIELDS else set()
    pointers: list[Pointer] = [(step.made, word.raw), (request.payload, named)]
    if named and not word.raw.isupper() and word.terms.isdisjoint(request.text.terms) and word.raw[0].isupper():
        message = f"gave {tool} {quoted(word.raw)} where the request says {quoted(request.text.as_written(named))}"
        is_described = f" of {request.text.as_written(named)}" in request.text.raw  # "The capital of Australia".
        yield Observation("swapped_name" if is_new and not is_described else "other_name", message, pointers)
    elif word.terms.isdisjoint(request.text.terms) and (meant := _looked_up(argument, step)):
        message = f"gave {tool} {quoted(word.raw)} where the last result says {quoted(meant)}"
        yield Observation("passed_over_word", message, [(step.made, word.raw), (step.input, meant)])
    elif is_new and word.raw not in str(offered_to(step).get(tool)) and not _abbreviates(word, request.text):
        feature = "unknown_code" if _CODE.fullmatch(word.raw) else "unknown_word"
        yield Observation(feature, f"gave {tool} {quoted(word.raw)}, which nobody had mentioned", pointers)


def _abbreviates(word: Text, request: Text) -> bool:
    return any(term.startswith(own) for term in request.terms for own in word.terms)
