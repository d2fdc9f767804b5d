"""Whether an answer reads a tool's list of records rightly: its extreme, and its length."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from detection.checks.registry import check
from detection.findings import Observation, quoted
from detection.grounding.lexicon import FRAMING
from detection.run.steps import Step
from detection.run.view import TraceView
from detection.text import Text
from detection.text.lexicon import ENGLISH, RANKS
from detection.text.values import Value
from detection.text.words import stems, tokenise, words_of_name

MOST_RECORDS, REACH = 30, 3
LONGEST_KIND = 2  # In words, as in "vegetarian dish".
TOTALS = ("total", "total_count", "totalCount", "total_results")
_LEAST = re.compile(r"\b(?:cheapest|lowest|smallest|fewest|shortest)\b", re.I)
_MOST = re.compile(r"\b(?:highest|biggest|largest|longest|most expensive)\b", re.I)
_NARROWED = re.compile(r"\b(?:second|third|next|other|except|apart|besides|not|per|with|under|over|least|that)\b", re.I)
_SO_FAR = re.compile(r"\b(?:at least|so far|first|page|more)\b", re.I)
_HOW_MANY = re.compile(r"\bhow many\b", re.I)
Record = dict[str, Any]


@check(
    "misread_records",
    "An answer names another record than the cheapest or the largest, or takes one page of a list for all of it.",
    types=("llm",),
    family="reasoning_error",
    proofs=("extreme", "page"),
)
def misread_records(step: Step, view: TraceView) -> Iterator[Observation]:
    if step is not view.author or view.is_dialogue or not step.made.said.values:
        return
    question = view.question.raw
    if not (_HOW_MANY.search(question) or _LEAST.search(question) or _MOST.search(question)):
        return
    results = [tool for tool in view.before(step, REACH) if tool.kind == "tool" and tool.made.passages]
    if len(results) == 1 and (records := _records_in(results[0].made.data)):
        yield from _of_page(step, results[0], records)
        yield from _of_extreme(step, results[0], records)


def _records_in(data: Any) -> list[Record]:
    lists = [each for each in (data.values() if isinstance(data, dict) else [data]) if isinstance(each, list)]
    found = lists[0] if len(lists) == 1 and 1 < len(lists[0]) <= MOST_RECORDS else []
    return found if all(isinstance(each, dict) and each.keys() == found[0].keys() for each in found) else []


def _of_page(step: Step, tool: Step, records: list[Record]) -> Iterator[Observation]:
    data, said = tool.made.data, step.made.said
    total = next((data[key] for key in TOTALS if type(data.get(key)) is int), 0) if isinstance(data, dict) else 0
    is_paged = total > len(records) and any("more" in key or "next" in key for key in data if data[key])
    first = said.values[0]
    is_owned = any(each.amount == total for each in said.values) or _SO_FAR.search(said.raw)
    if is_paged and first.amount == len(records) and not is_owned:
        message = f"wrote {quoted(first.phrase)}, which is one page of the {total} that {tool.name} counts"
        yield Observation("page", message, [(step.made, first.written), (tool.made, str(total))])


def _of_extreme(step: Step, tool: Step, records: list[Record]) -> Iterator[Observation]:
    question, opening = step.view.question, step.made.said.sentences[0]
    least, most = _LEAST.search(question.raw), _MOST.search(question.raw)
    asked = least or most
    if not asked or (least and most) or _NARROWED.search(f"{question.raw} {opening.raw}"):
        return
    given = [(record, key, value) for value in opening.values for record in records for key in _keys_of(value, record)]
    if len(given) != 1 or asked[0].lower() not in opening.raw.lower():
        return
    [(chosen, key, value)] = given
    if not RANKS.isdisjoint(words_of_name(key)) or not _lists_only(tool, question.raw[asked.end() :]):
        return
    for other in records:
        is_beyond = type(other[key]) in (int, float) and (
            other[key] < chosen[key] if least else other[key] > chosen[key]
        )
        if is_beyond and _is_as_eligible(other, chosen, key, step.view.subject - FRAMING):
            rival = f"{tool.name} lists one with {key} {other[key]}"
            message = f"gave {quoted(value.phrase)} as the {asked[0].lower()}, though {rival}"
            yield Observation("extreme", message, [(step.made, value.written), (tool.made, str(other[key]))])
            return


def _lists_only(tool: Step, wanted: str) -> bool:
    """Whether the tool's name or an argument's says that each record is of the kind that `wanted` opens with."""
    kind = takewhile(lambda word: word not in ENGLISH, tokenise(wanted)[:LONGEST_KIND])
    names = (word for name in (tool.name, *dict(tool.input.fields)) for word in words_of_name(name))
    return set(stems(kind)) <= set(stems(names))


def _keys_of(value: Value, record: Record) -> list[str]:
    amounts = () if value.is_count or value.kind != "number" else value.amounts
    return [key for key, leaf in record.items() if type(leaf) in (int, float) and leaf in amounts]


def _is_as_eligible(other: Record, chosen: Record, key: str, subject: set[str]) -> bool:
    """Whether they differ only in that number and in one name, so that no condition can have ruled it out."""
    differing = [name for name in chosen if name != key and chosen[name] != other[name]]
    is_named = len(differing) == 1 and isinstance(chosen[differing[0]], str)
    return is_named and subject.isdisjoint(Text(f"{chosen[differing[0]]} {other[differing[0]]}").terms)
