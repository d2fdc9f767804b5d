"""What a step could ask of its tools, what it did ask, and what of the user's request no lookup was asked."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from detection.run.envelopes import QUERY_LANGUAGE, parse_json
from detection.run.payload import Payload
from detection.run.steps import Step, once_per_step
from detection.run.view import TraceView, lookups_of
from detection.text import Text, absent
from detection.text.dates import calendar_names
from detection.text.figures import MISSING, Figures
from detection.text.lexicon import listed
from detection.text.passage import terms_of
from detection.text.values import YEAR_AND_MONTH, Value
from detection.text.words import stems, words_of_name

MOST_FIELDS, REACH = 40, 8
LONGEST_ID = 40
# A model chooses these for itself.
FREE_KEYS = listed("""
limit k top_k n count max max_results page page_size size offset timeout thought summary reason note description
title subject body content message text code command cmd path query query_list q format order sort input
lat lon lng latitude longitude
""")
ALSO_OF_IDS = listed("order code")
# Pydantic AI and smolagents take the answer itself as a call, and it may be worked out or freely worded.
ANSWERING_TOOLS = ("final_result", "final_answer")
TOOL_LISTS = ("tools", "gen_ai.tool.definitions", "ai.prompt.tools")
SETTINGS = ("invocation_params", "llm.invocation_parameters")
SQL_WORDS = listed("""
AND AS ASC AVG BY CASE DESC ELSE END FROM IN IS JOIN LEFT LIKE MAX MIN NOT NULL ON OR SUM THEN WITH
""")
_CONDITION = re.compile(r"(\w+)\)? ?(?:[<>=]{1,2}|i?like|between|in \() ?(?:'%?([^'%]{1,40})%?'|(\d[\d.]*))", re.I)
_TODAY = re.compile(r"\btoday(?: is|'s date|:)", re.I)
_ABBREVIATION = re.compile(r"\b[A-Z]{2,4}\b")


class Tool(NamedTuple):
    description: str
    schema: Any


class Argument(NamedTuple):
    tool: str
    key: str
    text: Text


@once_per_step
def offered_to(step: Step) -> dict[str, Tool]:
    """The tools that a model could call, wherever its sender records them. Empty if any is in an unknown form."""
    holders = (step.input.value, step.attributes, *(_parsed(step.attributes.get(key)) for key in SETTINGS))
    lists = (_parsed(holder.get(key)) for holder in holders if isinstance(holder, dict) for key in TOOL_LISTS)
    found = {}
    for tool in map(_parsed, next((each for each in lists if isinstance(each, list)), ())):
        tool = tool.get("function", tool) if isinstance(tool, dict) else None
        if not isinstance(tool, dict) or not isinstance(tool.get("name"), str):
            return {}
        schema = tool.get("parameters") or tool.get("input_schema") or tool.get("inputSchema")
        found[tool["name"]] = Tool(str(tool.get("description") or ""), _parsed(schema))
    return found


def _parsed(value: Any) -> Any:
    return parse_json(value) if isinstance(value, str) else value


@once_per_step
def arguments_of(step: Step) -> list[Argument]:
    """Those that say what is wanted, and are not the model's to choose. Of a query, they are its conditions."""
    found: list[Argument] = []
    for tool, arguments in _calls(step):
        for key, leaf in arguments.fields[:MOST_FIELDS]:
            if isinstance(leaf, str) and QUERY_LANGUAGE.match(leaf):
                conditions = _CONDITION.findall(leaf)[:MOST_FIELDS]
                found += (Argument(tool, name.lower(), step.texts[word or number]) for name, word, number in conditions)
            elif type(leaf) in (str, int, float) and (key not in FREE_KEYS or _is_an_id(key, step.texts[str(leaf)])):
                found.append(Argument(tool, key, step.texts[str(leaf)]))
    return found


def _is_an_id(key: str, text: Text) -> bool:
    return (
        key in ALSO_OF_IDS
        and len(text.raw) < LONGEST_ID
        and any(v.kind == "code" and v.written == text.raw for v in text.values)
    )


def _calls(step: Step) -> Iterator[tuple[str, Payload]]:
    for call in step.made.calls:
        if not call.name.startswith(ANSWERING_TOOLS):
            yield call.name, Payload(step.id, "output", call.arguments, step.texts)
    for tool in () if step.made.calls else lookups_of(step):
        if tool.kind == "tool" and tool.input.terms <= step.made.terms:
            yield tool.name, tool.input


def today_of(step: Step) -> Value | None:
    """The date that a model's instructions give as today's."""
    opening = (entry.text for entry in step.context.opening if entry.role == "system") if step.context else ()
    values = (value for text in opening if "today" in text.words for value in text.values[:MOST_FIELDS] if value.days)
    return next((value for value in values if _TODAY.search(value.raw, max(value.start - 30, 0), value.start)), None)


def month_of(value: Value) -> int | None:
    if value.days:
        return value.days[0].month
    return int(value.written[5:]) if YEAR_AND_MONTH.fullmatch(value.written) else None


def is_for_a_schema(step: Step) -> bool:
    """Whether it is a search for what a query is then written from. Its results need not speak of what was asked."""
    return step.kind == "search" and any(each.runs_a_program for each in step.view.after(step, REACH))


def unasked(view: TraceView, terms: set[str]) -> set[str]:
    """Those of the question's terms that no lookup was asked or returned, in words, as a date or as a code."""
    lookups = [step for step in view.fetchers if not is_for_a_schema(step)]
    asked = [step.input.text for step in lookups] + [step.made.text for step in view.work if step.made.calls]
    names = [view.texts[" ".join(words_of_name(step.name))] for step in lookups]
    if not (missing := absent(terms, terms_of([*asked, *names, *(step.made.text for step in lookups)]))):
        return missing
    figures, (months, weekdays) = Figures(asked), calendar_names()
    implied = [months[month - 1] for month in filter(None, map(month_of, figures.values))]
    implied += (weekdays[day.weekday()] for day in figures.days)
    missing = missing.difference(stems([*implied, *(name[:3] for name in implied)]))
    for value in view.question.values:
        if figures.stated(value) is not MISSING:
            missing -= view.texts[value.phrase].terms
    initials = {code[0].lower() for text in asked for code in _ABBREVIATION.findall(text.raw) if code not in SQL_WORDS}
    return {term for term in missing if not (term in view.question.names and term[0] in initials)}
