"""Whether a reply agrees with its own figures."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from detection.checks.registry import check
from detection.checks.supported.arguments import figures_known
from detection.findings import Observation, quoted
from detection.grounding.remarks import ASIDE
from detection.run.steps import Step
from detection.run.view import TraceView
from detection.text import Text
from detection.text.dates import NO_YEAR, calendar_names
from detection.text.lexicon import RANKS
from detection.text.sentences import sentence_at
from detection.text.units import RATIO
from detection.text.values import Value

MOST_VALUES, LONGEST_WEEKDAY = 60, 20
LOWEST_RANK = 60  # A smaller number may be a place in a table that no word names.
_TREND = re.compile(
    r"(?<!not )(?<!n't )\b(?:(?P<up>grew|rose|increased|up)|fell|dropped|decreased|declined|shrank|down)\b"
    r"(?: by| about| roughly)*[\s*]*(?:(?P<percent>\d+(?:\.\d+)?)%)?[\d\s*,.%()$€£]*from[\s*$€£]*\Z"
)
_TO = re.compile(r"[*%]*(?: [^\W\d]+){0,3}\** to[\s*$€£]*")
_COMPARED = re.compile(
    r"[*%]*(?: [^\W\d]+)?[*,]*(?: which| that)? (?:is|are|was|were) \**(?:(?:still|well|just|comfortably|safely) )?"
    r"(?:(?P<less>under|below|less than|within(?= the| your))|over|above|more than)\**"
    r"(?: the| your| our| its)?(?:(?: [^\W\d]+){1,2} of)? [*$€£]*"
)
_A_DIFFERENCE = re.compile(r"[*%]*(?: [^\W\d]+)?? (?:off|more|less|below|above|over|under|short|away|\w+er than)\b")
_LIST = re.compile(r"\**(?: [^\W\d]+){0,4}\**: (?P<items>[^\d:;()\n]+?),? and (?P<last>[^\d:;,()\n]+)\.\Z")
_PARTIAL = re.compile(r"\b(?:includ|among|and\b.*\band\b|others|more|each|both|twice)")
_WEEKDAY = re.compile(r"\b([A-Z][a-z]{2,5}day)\**,? (?:the )?\**\Z")
_A_YEAR = re.compile(r"\b(?:20\d\d|year)\b")
Slip = tuple[str, int, int, str]  # A feature, where its words start and end, and what is wrong with them.


@check(
    "inconsistent_answer",
    "A reply is at odds with its own figures: in a trend, a percentage, a comparison, a count or a weekday.",
    types=("llm",),
    family="reasoning_error",
    proofs=("trend", "percentage", "comparison", "count", "weekday"),
)
def inconsistent_answer(step: Step, view: TraceView) -> Iterator[Observation]:
    text = step.made.main
    if step.acts or not step.context or view.is_team or not (values := text.values[:MOST_VALUES]):
        return
    pairs = [pair for pair in pairwise(values) if _are_of_a_kind(*pair)]
    slips = (
        *(finder(*pair) for pair in pairs for finder in (_of_change, _of_comparison)),
        *(_of_count(value, step) if value.is_count else _of_weekday(value, step) for value in values),
    )
    for feature, start, end, wrong in filter(None, slips):
        written = text.raw[start:end]
        is_repeated = any(Text(written).spaced in entry.text.spaced for entry in step.context.new)
        if not is_repeated and not ASIDE.search(text.raw[sentence_at(text.raw, start)[0] : end]):
            yield Observation(feature, f"wrote {quoted(written)}, {wrong}", [(step.made, written)])


def _are_of_a_kind(first: Value, second: Value) -> bool:
    """A unit may be written only once, as in "from 412 to 365 seconds"."""
    if not first.kind == second.kind == "number" or first.is_year or second.is_year:
        return False
    is_signed = any(each.raw.endswith(("-", "−", "-$", "("), 0, each.start) for each in (first, second))
    return not is_signed and first.unit in (second.unit, None) and first.scale == second.scale


def _of_change(first: Value, second: Value) -> Slip | None:
    raw = first.raw
    if not _TO.fullmatch(raw, first.end, second.start) or not first.amount or first.amount == second.amount:
        return None
    if not (trend := _TREND.search(raw, sentence_at(raw, first.start)[0], first.start)):
        return None
    if (first.amount < second.amount) != bool(trend["up"]):
        slip = "trend", trend.start(), second.end, f"which is a {'fall' if trend['up'] else 'rise'}"
        return None if trend[0].startswith(("up", "down")) or _may_rise_as_it_falls(first, second) else slip
    if not trend["percent"] or second.unit == RATIO:
        return None
    change = 100 * abs(second.amount / first.amount - 1)
    slack = 1 + 100 * (first.error * second.amount / first.amount + second.error) / first.amount * bool(first.step)
    is_wrong = abs(float(trend["percent"]) - change) > max(slack, change / 10)
    return ("percentage", trend.start(), second.end, f"which is {change:.3g}%") if is_wrong else None


def _may_rise_as_it_falls(first: Value, second: Value) -> bool:
    """As a rank does, or a speed that is given as a time."""
    is_a_time = second.unit is not None and second.unit.dimension == "time"
    return (
        is_a_time or max(first.amount, second.amount) <= LOWEST_RANK or not RANKS.isdisjoint(Text(first.sentence).words)
    )


def _of_comparison(first: Value, second: Value) -> Slip | None:
    found = _COMPARED.fullmatch(first.raw, first.end, second.start)
    if not found or first.unit != second.unit or first.amount == second.amount or first.is_count:
        return None
    if _A_DIFFERENCE.match(first.raw, second.end):
        return None
    is_wrong = (first.amount < second.amount) != bool(found["less"])
    return ("comparison", first.start, second.end, "which is the other way round") if is_wrong else None


def _of_count(value: Value, step: Step) -> Slip | None:
    """An item is one thing only if a result has it once, as the whole of a field. "The Lees" may be two."""
    end = sentence_at(value.raw, value.start)[1]
    found = _LIST.match(value.raw[:end], value.end) if value.raw.find(":", value.end, end) > 0 else None
    if not found or _PARTIAL.search(found[0]):
        return None
    items = [item.strip(" *") for item in (*found["items"].split(","), found["last"])]
    held = Counter(str(leaf) for source in step.sources for _, leaf in source.made.fields)
    is_wrong = (
        len(items) + 1 == value.amount and all(held[item] == 1 for item in items) and not held[str(len(items) + 1)]
    )
    return ("count", value.start, end, f"which lists {len(items)}") if is_wrong else None


def _of_weekday(value: Value, step: Step) -> Slip | None:
    """The year may be known only from the input, unless the reply speaks of one itself."""
    found = _WEEKDAY.search(value.raw, max(value.start - LONGEST_WEEKDAY, 0), value.start) if value.days else None
    weekdays = calendar_names()[1]
    if not found or found[1].lower() not in weekdays or len(value.days) > 1:
        return None
    is_dated = value.days[0].year != NO_YEAR or _A_YEAR.search(value.sentence)
    dated = [value] if is_dated else figures_known(step).holders(value)
    right = {weekdays[day.weekday()] for each in dated for day in each.days if day.year != NO_YEAR}
    if not right or found[1].lower() in right:
        return None
    return "weekday", found.start(), value.end, f"which is a {min(right).title()}"
