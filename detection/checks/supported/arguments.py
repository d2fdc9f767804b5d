"""Whether the arguments of a tool call come from the request or from earlier results."""

import re
from collections.abc import Iterator
from math import isclose

from detection.checks.registry import check
from detection.findings import Observation, Pointer, quoted
from detection.grounding.contradictions import are_comparable
from detection.run.context import Context, Entry
from detection.run.envelopes import QUERY_LANGUAGE
from detection.run.payload import Payload
from detection.run.steps import Step, once_per_step
from detection.run.view import TraceView, lookups_of
from detection.text import Text
from detection.text.figures import MISSING, Figures
from detection.text.lexicon import listed
from detection.text.passage import terms_of
from detection.text.units import UNITS
from detection.text.values import Value, look_alike, shape

MOST_FIELDS, LONGEST_NAME, MOST_ENTRIES = 40, 4, 12
# A model chooses these for itself.
FREE_KEYS = listed("""
limit k top_k n count max max_results page page_size size offset timeout thought summary reason note description
title subject body content message text code command cmd path query query_list q format order sort
lat lon lng latitude longitude
""")
# Pydantic AI and smolagents take the answer itself as a call, and it may be worked out or freely worded.
ANSWERING_TOOLS = ("final_result", "final_answer")
_RELATIVE = re.compile(r"day\b|tomorrow|week|month|year|tonight", re.I)
_CODE = re.compile(r"[A-Z]{2,4}")  # A model knows those of airports, countries, currencies and shares.
_QUOTED = re.compile(r"'([^'%]{1,40})'")


@check(
    "invented_argument",
    "An argument appears nowhere in the request or in earlier results.",
    types=("llm",),
    family="bad_arguments",
    proofs=("swapped_id", "swapped_value"),
)
def invented_argument(step: Step, view: TraceView) -> Iterator[Observation]:
    context = step.context
    if not context or context.is_partial or not (request := context.request):
        return
    if not (calls := list(_calls(step))):
        return
    later = [step, *view.after(step, 12)]
    used = terms_of(
        each.made.text if each.made.calls else each.input.text
        for each in later
        if each.made.calls or each.kind == "tool"
    )
    used |= terms_of(entry.text for entry in context.latest(MOST_ENTRIES) if entry.role == "call")
    for name, arguments in calls:
        for key, leaf in arguments.fields[:MOST_FIELDS]:
            if type(leaf) in (str, int, float) and key not in FREE_KEYS:
                text = view.texts[str(leaf)]
                yield from (
                    _of_values(step, name, text, request, used, context)
                    if text.values
                    else _of_name(step, name, text, request, used, context)
                )


def _calls(step: Step) -> Iterator[tuple[str, Payload]]:
    for call in step.made.calls:
        if not call.name.startswith(ANSWERING_TOOLS):
            yield call.name, Payload(step.id, "output", call.arguments, step.texts)
    if not step.made.calls:
        yield from (
            (tool.name, tool.input)
            for tool in lookups_of(step)
            if tool.kind == "tool" and tool.input.numbers <= step.made.terms
        )


def _of_values(
    step: Step, tool: str, text: Text, request: Entry, used: set[str], context: Context
) -> Iterator[Observation]:
    unused = [each for each in request.text.values if each.kind == "date" or not step.texts[each.written].terms <= used]
    for value in text.values[:MOST_FIELDS]:
        written, terms = value.written, step.texts[value.written].terms
        is_id = (value.kind == "code" and not written[:4].isdigit()) or (written.isdigit() and len(written) > 4)
        is_new = bool(context.lacks(terms)) if is_id else _is_unexplained(value, terms, step, request.text)
        is_worked_out = is_id and is_new and written.isdigit() and not _is_unexplained(value, terms, step, request.text)
        if is_worked_out or not (is_new or (is_id and not terms <= request.text.terms)):
            continue
        rival = next((other for other in unused if _could_be_meant(other, value, text, is_id=is_id)), None)
        pointers: list[Pointer] = [(step.made, value.written), (request.payload, rival.written if rival else None)]
        if rival:
            feature = ("swapped_id" if is_id else "swapped_value") if is_new else "other_id"
            yield Observation(
                feature, f"gave {tool} {quoted(value.written)} where the request says {quoted(rival.written)}", pointers
            )
        elif is_new and not value.is_count and not _converts(value, text, request.text):
            message = f"gave {tool} {quoted(value.written)}, which is not in the request or in any result"
            yield Observation("unknown_id" if is_id else f"unknown_{value.kind}", message, pointers)


def _is_unexplained(value: Value, terms: set[str], step: Step, request: Text) -> bool:
    """Whether a figure is not in the conversation, and does not follow from it or from today's date."""
    assert step.context
    if value.kind == "code" or not (value.kind == "date" or step.context.lacks(terms)):
        return False
    is_dated = value.kind == "date" or (value.is_year and not any(each.is_year for each in request.values))
    if is_dated and _RELATIVE.search(request.raw):
        return False
    return _figures_known(step).support(value, request.values) is MISSING


@once_per_step
def _figures_known(step: Step) -> Figures:
    assert step.context
    return Figures(entry.text for entry in (*step.context.opening, *step.context.latest(MOST_ENTRIES)))


def _converts(value: Value, text: Text, request: Text) -> bool:
    """Whether it is a factor in a query, such as the 1000 that makes kilos of grams, or turns a unit that was asked."""
    if not text.raw.endswith(("*", "/", "* ", "/ "), 0, value.start):
        return False
    asked = {each.unit for each in request.values if each.unit}
    ratios = (unit.size / other.size for unit in asked for other in UNITS.values() if other.dimension == unit.dimension)
    is_ratio = any(isclose(a, r, rel_tol=0.01) for ratio in ratios for r in (ratio, 1 / ratio) for a in value.amounts)
    return is_ratio or QUERY_LANGUAGE.match(text.raw) is not None


def _could_be_meant(asked: Value, value: Value, text: Text, *, is_id: bool) -> bool:
    if Figures([text]).stated(asked) is not MISSING:
        return False
    if is_id:
        return shape(asked.written) == shape(value.written)
    return asked.kind == value.kind and (
        value.kind == "date" or look_alike(asked.written, value.written) or are_comparable(asked, value)
    )


def _of_name(
    step: Step, tool: str, text: Text, request: Entry, used: set[str], context: Context
) -> Iterator[Observation]:
    for word in [Text(raw) for raw in _QUOTED.findall(text.raw)] or [text]:
        if not word.terms or len(word.words) > LONGEST_NAME:
            continue
        is_new = context.lacks(word.terms) == word.terms
        named = request.text.names - used if len(request.text.terms) < MOST_FIELDS else set()
        pointers: list[Pointer] = [(step.made, word.raw), (request.payload, named)]
        if named and word.raw[0].isupper() and not word.raw.isupper() and word.terms.isdisjoint(request.text.terms):
            message = f"gave {tool} {quoted(word.raw)} where the request says {quoted(request.text.as_written(named))}"
            yield Observation("swapped_name" if is_new else "other_name", message, pointers)
        elif is_new:
            feature = "unknown_code" if _CODE.fullmatch(word.raw) else "unknown_word"
            yield Observation(feature, f"gave {tool} {quoted(word.raw)}, which nobody had mentioned", pointers)
