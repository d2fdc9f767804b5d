"""Whether a call puts what the user said in the right places."""

import re
from collections.abc import Iterator
from itertools import product

from detection.checks.registry import check
from detection.findings import Observation, Pointer, quoted
from detection.run.context import Entry
from detection.run.requests import Argument, arguments_of, month_of, offered_to, today_of
from detection.run.steps import Step
from detection.run.view import TraceView
from detection.text import Text
from detection.text.dates import NO_YEAR, calendar_names
from detection.text.lexicon import RANKS, listed
from detection.text.units import unit_of, unit_of_field
from detection.text.values import Value
from detection.text.words import stems, words_of_name

LONGEST_REQUEST, MOST_VALUES = 120, 40  # In words, and in one text.
DAYS_AHEAD = {"yesterday": -1, "today": 0, "tonight": 0, "tomorrow": 1}
FAR = 320  # In days from today. A date that is named with no year is nearer.
SHORTEST_PREFIX = 3  # "prod" stands for "production".
ENDS = {"from": listed("from origin source sender"), "to": listed("to destination dest target recipient")}
# With one of these, a date that is named only bounds the one that is meant, or a journey has a second leg.
_BOUNDED = re.compile(
    r"\b(?:after|before|since|until|till|by|from|between|ago|last|later|earlier|next day|not)\b", re.I
)
_ORDER = re.compile(r"ORDER BY (?P<column>\S+)(?: ASC|(?P<down> DESC))?(?=\s+LIMIT)")
_LEAST = re.compile(r"(?<!at )\b(?:least|fewest|lowest|smallest|cheapest|quickest|earliest|worst.selling)\b", re.I)
_MOST = re.compile(r"(?<!at )\b(?:most|highest|largest|biggest|latest|(?:best|top).sell\w+)\b", re.I)
_ORDINAL = re.compile(r"(?:(?<=day )|(?<=day the )|(?<=on the ))(\d\d?)(?:st|nd|rd|th)(?= *[?.,!]|\Z)")
_KEYLIKE = re.compile(r"\b[A-Z\d]{3,12}\b")
THERE_AND_BACK = re.compile(r"\b(?:back|return|round|vice versa|revers|swap)", re.I)


@check(
    "misread_request",
    "A call has the request's values in the wrong fields, or another day or option than it names.",
    types=("llm",),
    family="bad_arguments",
    proofs=("swapped_fields", "swapped_ends", "other_day", "other_option", "transposed", "other_unit"),
)
def misread_request(step: Step, view: TraceView) -> Iterator[Observation]:
    request = step.context.request if step.context else None
    yield from _other_order(step, request) if request else ()
    if not request or len(request.text.words) > LONGEST_REQUEST:
        return
    if step.made.calls:
        yield from _transposed(step, request)
    if arguments := arguments_of(step):
        for finder in (_misplaced, _other_unit, _reversed, _other_day, _off_today, _other_option, _part_of_a_name):
            yield from finder(step, arguments, request)


def _instead(feature: str, step: Step, argument: Argument, source: Entry, meant: str) -> Observation:
    tool, key, text = argument
    message = f"gave {tool} {quoted(text.raw)} as {key or 'its argument'}, where its input says {quoted(meant)}"
    pointers: list[Pointer] = [(step.made, text.raw), (source.payload, meant)]
    return Observation(feature, message, pointers)


def _transposed(step: Step, request: Entry) -> Iterator[Observation]:
    """A code or a number of the request with its characters in another order, even in a free query."""
    assert step.context
    written, named = (set(_KEYLIKE.findall(text.raw)) for text in (step.made.text, request.text))
    checked = {value.written for each in arguments_of(step) for value in each.text.values}  # By `invented_argument`.
    for own, meant in product(sorted(written - named - checked)[:MOST_VALUES], named - written):
        if sorted(own) == sorted(meant) and step.context.lacks(step.texts[own].terms):
            yield _instead("transposed", step, Argument(step.made.calls[0].name, "", step.texts[own]), request, meant)


def _other_order(step: Step, request: Entry) -> Iterator[Observation]:
    """A query that takes the first rows from the wrong end."""
    question = step.view.question.raw
    if "ORDER BY" in step.made.text.raw and (order := _ORDER.search(step.made.text.raw)):
        least, most = _LEAST.search(question), _MOST.search(question)
        is_plain = not (least and most) and RANKS.isdisjoint(words_of_name(order["column"]))
        if is_plain and (meant := least if order["down"] else most):
            argument = Argument("the query", "its order", step.texts[order[0]])
            yield _instead("other_order", step, argument, request, meant[0])


def _other_unit(step: Step, arguments: list[Argument], request: Entry) -> Iterator[Observation]:
    """The request's very number, in a field for another unit of the same thing."""
    for value in step.made.text.values[:MOST_VALUES]:
        unit, same = value.unit, [each for each in request.text.values if each.amount == value.amount]
        given = same[0].unit if len(same) == 1 and value.key and value.amount else None
        if unit and given and given != unit and given.dimension == unit.dimension not in ("money", "time"):
            argument = Argument(arguments[0].tool, "_".join(value.key), step.texts[value.written])
            yield _instead("other_unit", step, argument, request, same[0].phrase)


def _part_of_a_name(step: Step, arguments: list[Argument], request: Entry) -> Iterator[Observation]:
    for argument in (each for each in arguments if each.text.raw.istitle()):
        whole = re.search(rf"(?<=[a-z\d] )[A-Z][a-z]+ {re.escape(argument.text.raw)}", request.text.raw)
        if whole and not step.texts[whole[0]].terms <= step.made.terms:
            yield _instead("part_of_a_name", step, argument, request, whole[0])


def _misplaced(step: Step, arguments: list[Argument], request: Entry) -> Iterator[Observation]:
    """A number that its source labels as one thing, in the field for another thing that the source has too."""
    assert step.context
    numbers = {each: each.text.values[0].amount for each in arguments if _is_a_number(each.text)}
    sources = [request, *(entry for entry in step.context.new if entry.role == "tool")] if numbers else []
    known = [(value, entry) for entry in sources for value in entry.text.values[:MOST_VALUES] if value.kind == "number"]
    for argument, amount in numbers.items():
        own = [value for value, _ in known if value.amount == amount]
        fitting = [(value, entry) for value, entry in known if _fits(value, argument.key)]
        if (
            own
            and len(fitting) == 1
            and all((value.unit or value.noun) and not _fits(value, argument.key) for value in own)
        ):
            meant, entry = fitting[0]
            holders = [other for other in numbers if numbers[other] == meant.amount]
            if not any(_fits(meant, other.key) for other in holders):
                yield _instead("swapped_fields" if holders else "misplaced", step, argument, entry, meant.phrase)


def _is_a_number(text: Text) -> bool:
    return len(text.words) == len(text.values) == 1 and text.values[0].kind == "number"


def _fits(value: Value, key: str) -> bool:
    words = words_of_name(key)
    unit = unit_of_field(words) or (unit_of(words[-1]) if words else None)
    return value.unit == unit if unit else not {value.noun, *stems(value.key)}.isdisjoint(stems(words))


def _reversed(step: Step, arguments: list[Argument], request: Entry) -> Iterator[Observation]:
    ends = {
        end: [each for each in arguments if not keys.isdisjoint(words_of_name(each.key))] for end, keys in ENDS.items()
    }
    assert step.context
    heard = (entry.text.raw for entry in step.context.entries if entry.role in ("user", "assistant"))
    if any(len(found) != 1 for found in ends.values()) or any(map(THERE_AND_BACK.search, heard)):
        return
    said = request.text.spaced.replace(" the ", " ").replace(" my ", " ")
    follows = {(word, end) for word in ENDS for end in ENDS if f" {word}{ends[end][0].text.spaced}" in said}
    if follows and all(word != end for word, end in follows):
        word, end = min(follows)
        yield _instead("swapped_ends", step, ends[end][0], request, f"{word} {ends[end][0].text.raw}")


def _other_day(step: Step, arguments: list[Argument], request: Entry) -> Iterator[Observation]:
    """For the one date in a turn's calls, where the request names a weekday or a month."""
    assert step.context
    dates = [(each, value) for each in arguments for value in each.text.values[:1] if month_of(value)]
    callers = [other for other in step.view.work if other.context and other.context.request is request]
    if len(dates) != 1 or _BOUNDED.search(request.text.raw):
        return
    values = [value for other in callers for each in arguments_of(other) for value in each.text.values[:1]]
    ordinals = list(_ORDINAL.finditer(request.text.raw)) if not request.text.values[1:] else []
    if (
        len(ordinals) == 1
        and (days := {day.day for value in values for day in value.days})
        and int(ordinals[0][1]) not in days
    ):
        yield _instead("other_day", step, dates[0][0], request, ordinals[0][0].strip())
    months, weekdays = calendar_names()
    for names, own in (
        (weekdays, {weekdays[day.weekday()] for value in values for day in value.days}),
        (months, {months[month - 1] for month in filter(None, map(month_of, values))}),
    ):
        named = [name for name in names if name.title() in request.text.raw and name in request.text.words]
        if own and named and own.isdisjoint(named) and named != ["may"]:
            yield _instead("other_day", step, dates[0][0], request, named[0].title())


def _off_today(step: Step, arguments: list[Argument], request: Entry) -> Iterator[Observation]:
    """For the one date of a call, where the prompt says what day it is."""
    dates = [(each, day) for each in arguments for value in each.text.values[:1] for day in value.days[:1]]
    if len(dates) != 1 or _BOUNDED.search(request.text.raw) or not (today := today_of(step)):
        return
    [(argument, day)] = dates
    named = [word for word in DAYS_AHEAD if word in request.text.words]
    meant = [each for value in request.text.values for each in value.days[:1]]
    if len(named) == 1 and not meant and (day - today.days[0]).days != DAYS_AHEAD[named[0]]:
        yield _instead("other_relative_day", step, argument, request, named[0])
    elif len(meant) == 1 and meant[0].year == NO_YEAR and abs((day - today.days[0]).days) > FAR:
        yield _instead("other_year", step, argument, request, request.text.values[0].written)


def _other_option(step: Step, arguments: list[Argument], request: Entry) -> Iterator[Observation]:
    """Where the tool's schema lists the choices, and the request names one that no call of the turn took."""
    for argument in arguments:
        tool = offered_to(step).get(argument.tool)
        fields = tool.schema.get("properties") if tool and isinstance(tool.schema, dict) else None
        field = fields.get(argument.key) if isinstance(fields, dict) else None
        options = field.get("enum") if isinstance(field, dict) else None
        if isinstance(options, list) and not _named(argument.text, request.text):
            taken = {each.text for other in step.view.work if other.made.calls for each in arguments_of(other)}
            others = (step.texts[str(option)] for option in options)
            meant = next(filter(None, (_named(each, request.text) for each in others if each not in taken)), None)
            if meant and f"from {meant}" not in request.text.raw:  # That is the one to be left.
                yield _instead("other_option", step, argument, request, meant)


def _named(option: Text, request: Text) -> str:
    """The request's word for it."""
    found = {
        term for term in request.terms for own in option.terms if len(own) >= SHORTEST_PREFIX and term.startswith(own)
    }
    return request.as_written(found) if found and len(found) >= len(option.terms) else ""
