"""Whether the answer is the result that the run worked toward, and a query asks for the sum that was wanted."""

import re
from collections.abc import Iterator

from detection.checks.arguments import caller_of
from detection.checks.registry import check
from detection.checks.tools import RESULT_KEYS, adds_up
from detection.findings import Finding, quoted
from detection.matching import as_written, derivable
from detection.outcomes import gives_nothing, went_wrong
from detection.steps import Step
from detection.structure import QUERY_LANGUAGE
from detection.text import is_number
from detection.view import TraceView

LONGEST_RESULT, LONGEST_ANSWER = 12, 80  # In words.
_AGGREGATE = re.compile(r"\b(sum|count|avg|max|min) ?\(", re.I)
_ASKS_FOR = {
    re.compile(r"\b(?:total|sum|altogether|combined|how many)\b", re.I): {"sum", "count"},
    re.compile(r"\baverage\b", re.I): {"avg"},
    re.compile(r"\b(?:(?:high|low|larg|small|bigg|cheap)est|maximum|minimum)\b", re.I): {"max", "min"},
}
# These leave more than one reading open: "last year", "at least", "how much per night".
_OPEN = re.compile(r"\b(?:how much|number of|mean|typical|per|most|least|top|peak|first|last|worst)\b", re.I)


@check(
    "unused_result",
    "The answer gives a value from the way, and not the result that came of it.",
    types=("llm",),
    family="reasoning_error",
)
def unused_result(step: Step, view: TraceView) -> Iterator[Finding]:
    if step.made.calls or len((reply := step.made.said).words) > LONGEST_ANSWER:
        return
    earlier = view.before(step, 4)
    last = next((other for other in reversed(earlier) if other.fetches and view.is_involved(other)), None)
    if not last or went_wrong(last) or gives_nothing(reply):
        return
    if any(other.fetches and view.is_involved(other) for other in view.after(step, 12)) or step not in view.path:
        return
    readers = [other for other in earlier if other.kind == "model" and other.index > last.index]
    if last.kind == "tool":
        said = reply.numbers - view.question.terms
        holder, means = last, said & last.input.terms
    elif readers:
        said = (reply.terms & step.input.terms) - view.question.terms
        is_query = any(o.kind == "search" and said <= o.input.terms for o in view.before(step, 16))
        holder, means = readers[-1], said if is_query else set()
    else:
        return
    if not means or not (result := _result(holder, last)) or not result <= step.input.terms:
        return
    if result.isdisjoint(reply.terms) and not any(derivable(number, result, units=False) for number in said):
        message = f"answered with {quoted(as_written(means, reply))}, which was only a step on the way"
        yield Finding(0.84, message, [(step.made, means), (holder.made, result)])


def _result(holder: Step, lookup: Step) -> set[str]:
    """What a calculation came to, or what a model read out of the last search."""
    if holder.made.size > LONGEST_RESULT or gives_nothing(holder.made.main):
        return set()
    if holder.kind == "model":
        return holder.made.terms - lookup.input.terms
    if adds_up(holder):
        return holder.made.numbers - holder.input.numbers
    amounts = (leaf for key, leaf in holder.made.fields if key in RESULT_KEYS and type(leaf) is float)
    converts = any(type(leaf) is float for _, leaf in holder.input.fields)
    found = {word for leaf in amounts for word in holder.texts[repr(leaf)].words if converts and is_number(word)}
    return found - holder.input.terms


@check(
    "wrong_aggregate",
    "A database query takes a sum, an average or an extreme where the request asks for another.",
    types=("tool",),
    family="bad_arguments",
)
def wrong_aggregate(step: Step, view: TraceView) -> Iterator[Finding]:
    if len(view.runs_of(step)) > 1 or not QUERY_LANGUAGE.match(query := step.input.main.raw) or not view.subject:
        return
    used = list(_AGGREGATE.finditer(query))
    asked = {found[0]: names for pattern, names in _ASKS_FOR.items() if (found := pattern.search(view.question.raw))}
    # A query that groups or sorts can reach any of them by way of another.
    if len(used) != 1 or not asked or re.search(r"\b(?:group|order) by\b", query, re.I):
        return
    if not any(used[0][1].lower() in names for names in asked.values()) and (writer := caller_of(step)):
        words = next(iter(asked))
        message = f"used {quoted(used[0][1])} where the request says {quoted(words)}"
        score = 0.45 if _OPEN.search(view.question.raw) else 0.82
        yield Finding(score, message, [(writer.made, used[0][0]), (writer.input, words)], writer)
