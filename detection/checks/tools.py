"""Whether a tool's reply is about what was asked, adds up, and is current."""

import ast
import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

from detection.checks.registry import check
from detection.findings import Finding, quoted
from detection.lexicon import MONTHS
from detection.matching import currencies, half_a_digit, look_alike, rounds_to
from detection.outcomes import went_wrong
from detection.steps import Step, once_per_step
from detection.structure import FRESHNESS, QUERY_LANGUAGE, iso_day, json_text
from detection.text import is_number, share
from detection.view import TraceView

STALE_DAYS = 366
LONGEST_NAME = 4  # In words.
RESULT_KEYS = ("result", "converted", "converted_amount", "amount", "value")
BASE_KEYS = ("base", "from", "source", "base_currency", "from_currency")
OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_EXPRESSION = re.compile(r"[\d\s.()+*/-]{3,200}")
_CODE = re.compile(r"^(?:import |def |print\(|\w+ = .*[(\[])", re.M)
_AMOUNT = r"[$€£]?(?:[0-9]{1,3}(?:,[0-9]{3}){1,4}|[0-9]{1,12})(?:\.[0-9]{1,6})?"
# A whole sum of plain amounts: at the start of a line or after a word or a colon, and with nothing more after it.
_WORKING = re.compile(
    rf"(?:^|(?<=[a-z]{{2}} )|(?<=[:.] ))({_AMOUNT}(?: [x×*+/÷−-] {_AMOUNT}){{1,9}})"
    rf" = ({_AMOUNT})(?![,.:/]?[0-9]|[%kKmM]| [x×*+/÷−-] )",
    re.M,
)
_AS_PYTHON = str.maketrans("x×÷−", "**/-", "$€£,")
_GARBLED = re.compile("[ÃÐÑ][\u0080-\u00bf]|â€.|\ufffd{2}")  # UTF-8 that was read as Latin-1, or lost.
# "Forecast for Ghent: rain", "The weather in Ghent is mild"
_TOPIC = re.compile(
    r"(?:[^\W\d]+ ){1,3}(?:for|in|für|para|pour|en|à) (?P<name>[A-ZÀ-Þ][a-zß-ÿ]+(?: [A-ZÀ-Þ][a-zß-ÿ]+)?)"
    r"(?::| \(| (?:is|are|will|ist|es|est|on|today|tomorrow)\b)"
)
_EXPIRY = re.compile(r"expire|valid_?(?:until|to)")
_OUTDATED = ("stale", "expired", "deprecated", "superseded", "archived", "outdated", "obsolete")
_NOT_IDENTITY = re.compile(
    r"limit|top|^[kn]$|page|size|offset|(?<!ac)count(?!r)|amount|value|total|text|content|message|status|input|output"
    r"|unit|currency|format|type|lang|mode|action|sort"
)


@check(
    "wrong_entity",
    "A reply is about another thing than the one asked for.",
    types=("tool", "retriever"),
    family="bad_tool_result",
)
def wrong_entity(step: Step, view: TraceView) -> Iterator[Finding]:
    has_arguments = isinstance(step.input.data, dict) or (step.kind == "tool" and step.input.size <= LONGEST_NAME)
    if not has_arguments or not step.made.pieces or step.made.size > 2000 or went_wrong(step):
        return
    if swap := _other_currency(step):
        message = f"was asked about {quoted(swap[0])} and replied about {quoted(swap[1])}"
        yield Finding(0.82, message, [(step.made, swap[1]), (step.input, swap[0])])
        return
    replied: dict[str, list[Any]] = {}
    for key, leaf in step.made.fields:
        if key and isinstance(leaf, str | int) and not isinstance(leaf, bool):
            replied.setdefault(key, []).append(leaf)
    for key, leaf in step.input.fields[:30]:
        if not isinstance(leaf, str | int) or isinstance(leaf, bool) or _NOT_IDENTITY.search(key):
            continue
        asked = view.texts[str(leaf)]
        values = replied.get(key) or (replied.get("id") if key.endswith("_id") and asked.numbers else None)
        if asked.terms and values and (score := _mismatch(step, key in replied, str(leaf), values)):
            message = f"was asked about {quoted(leaf)} and replied about {quoted(values[0])}"
            family = "retrieval_miss" if step.kind == "search" else None
            yield Finding(score, message, [(step.made, str(values[0])), (step.input, str(leaf))], family=family)
            return
        if step.kind == "tool" and not values and (found := _stand_in(step, str(leaf))):
            score, other = found
            message = f"was asked about {quoted(leaf)} and replied about {quoted(other)}"
            yield Finding(score, message, [(step.made, other), (step.input, str(leaf))])
            return


def _other_currency(step: Step) -> tuple[str, str] | None:
    """A currency that was asked for, and the one that a short reply has in its place, under whatever key."""
    if step.kind != "tool" or step.input.size > 20 or step.made.size > 40:
        return None
    if not (asked := currencies(text for _, text in step.input.pieces)):
        return None
    replied = currencies(text for _, text in step.made.pieces)
    # A rate is quoted against a currency that the call need not name.
    bases = {leaf for key, leaf in step.made.fields if key in BASE_KEYS and isinstance(leaf, str) and len(asked) == 1}
    lost, new = asked - replied, replied - asked - bases
    return (min(lost), min(new)) if lost and len(new) == 1 else None


def _stand_in(step: Step, asked: str) -> tuple[float, str] | None:
    """What a reply has in place of the thing asked for. A reply usually opens with what it is about."""
    opening = next((text for _, text in step.made.pieces if not text.raw.isdigit()), step.texts[""])
    if other := _near_miss(step, asked):
        is_subject = opening.raw.startswith(other) and step.made.size > len(step.texts[other].words) + 1
        return (0.82 if is_subject and len(step.made.pieces) == 1 else 0.68), other
    wanted = step.texts[asked]
    if wanted.numbers or not 0 < len(wanted.words) <= LONGEST_NAME or wanted.terms <= step.made.terms:
        return None
    if asked.istitle() and wanted.terms.isdisjoint(step.made.terms) and (topic := _TOPIC.match(opening.raw)):
        other = topic["name"]
        is_alias = other[:3] == asked[:3] or not step.texts[other].terms.isdisjoint(step.input.terms)
        if not is_alias and not other.endswith("day") and other[:3].lower() not in MONTHS:
            return 0.8, other
    # It may rightly name another thing, such as a person's manager, so this is only a hint.
    heading = step.texts[opening.raw.partition(":")[0]]
    alike = len(heading.words) == len(wanted.words) and heading.raw.istitle() == asked.istitle() and not heading.numbers
    is_heading = ":" in opening.raw or (asked.istitle() and len(step.made.pieces) > 2 and len(wanted.words) > 1)
    return (0.45, heading.raw) if alike and is_heading and step.made.size < 60 else None


def _mismatch(step: Step, same_key: bool, asked: str, values: list[Any]) -> float:
    wanted = step.texts[asked]
    for value in values[:200]:
        got = step.texts[str(value)]
        # "Paris" may come back as "Paris, France", and "NYC office" as "NYC".
        if wanted.terms <= got.terms or (got.terms and got.terms <= wanted.terms):
            return 0
    got = step.texts[str(values[0])]
    if got.terms <= step.input.terms or (got.numbers and not wanted.numbers):
        return 0  # It is another of the arguments, or "tomorrow" made into a date.
    if len(set(values)) > 1:
        return 0.45  # A list may well be of related things.
    if not same_key:
        return 0.8 if _form(asked) == _form(str(values[0])) and not wanted.terms <= step.made.terms else 0
    if len(wanted.words) > 5:  # A cache that matches by meaning returns the question that it stored.
        keys = wanted.names | wanted.numbers
        return 0.85 if not keys <= got.terms or share(wanted.terms, got.terms) < 0.5 else 0.35
    if wanted.numbers:
        return 0.88 if got.numbers else 0.4
    abbreviated = asked.isupper() != str(values[0]).isupper()
    return 0.4 if abbreviated else 0.88


def _form(value: str) -> str:
    return re.sub(r"\d", "9", value)


def _near_miss(step: Step, asked: str) -> str | None:
    """An identifier of the same form in a reply that nowhere has the one asked for."""
    wanted = step.texts[asked]
    if (
        len(asked) > 40
        or not wanted.numbers
        or wanted.numbers <= step.made.numbers
        or not re.match(r"[A-Za-z#]", asked)
    ):
        return None
    if " " in asked and not any(look_alike(a, b) for a in wanted.numbers for b in step.made.numbers):
        return None
    pattern = re.compile(r"(?<!\w)" + re.sub(r"\d", r"\\d", re.escape(asked)) + r"(?!\w)")
    found = {match for _, text in step.made.pieces for match in pattern.findall(text.raw)}
    return found.pop() if len(found) == 1 else None


@check(
    "wrong_arithmetic",
    "A tool, or a model that shows its working, gave another number than a sum comes to.",
    types=("tool", "transform", "llm"),
    family="bad_tool_result",
)
def wrong_arithmetic(step: Step, view: TraceView) -> Iterator[Finding]:
    if step.kind == "model":
        yield from _wrong_working(step)
    elif adds_up(step) is False:
        got = min(step.made.numbers - step.input.numbers or step.made.numbers)
        written = step.input.pieces[0].text.raw
        message = f"returned {quoted(got)}, which is not what {quoted(written)} comes to"
        yield Finding(0.95, message, [(step.made, {got}), (step.input, written)])
    elif step.kind == "tool" and step.made.size < 20:
        yield from _wrong_product(step)


def _wrong_working(step: Step) -> Iterator[Finding]:
    raw = step.made.main.raw
    for found in _WORKING.finditer(raw, 0, 4000) if "=" in raw else ():
        written, said = (part.translate(_AS_PYTHON) for part in found.groups())
        if (value := _size_of(written)) is None:
            continue
        # It may round on the way, give a share in percent, or quote a wrong sum that it was given.
        is_near = any(abs(value * scale - float(said)) <= 0.01 * float(said) + half_a_digit(said) for scale in (1, 100))
        if not is_near and not any(found[0] in text.raw for _, text in step.input.pieces):
            message = f"wrote {quoted(found[0])}, which does not add up"
            yield Finding(0.88, message, [(step.made, found[0])], family="reasoning_error")
            return


def _wrong_product(step: Step) -> Iterator[Finding]:
    """A conversion that states its rate can be redone."""
    given = [leaf for _, leaf in step.input.fields if type(leaf) in (int, float) and 0 < leaf < 1e15]
    made = {
        key: leaf
        for key, leaf in step.made.fields
        if type(leaf) in (int, float) and leaf not in given and 0 < leaf < 1e15
    }
    rate = made.pop("rate", None)
    if rate and len(given) == len(made) == 1 and (key := next(iter(made))) in RESULT_KEYS:
        products = (given[0] * factor for factor in (rate, 1 / rate, 1 + rate, 1 - rate, rate / 100, 1 + rate / 100))
        if all(abs(product - made[key]) > 0.05 * made[key] + 0.01 for product in products):
            message = f"returned {quoted(made[key])}, which does not follow from its own rate"
            yield Finding(0.85, message, [(step.made, repr(made[key])), (step.made, repr(rate)), (step.input, None)])


@once_per_step
def adds_up(step: Step) -> bool | None:
    """Whether the output holds what the sum in the input comes to, or None if the input is no sum."""
    if len(step.input.pieces) != 1 or not _EXPRESSION.fullmatch(written := step.input.pieces[0].text.raw):
        return None
    results = [word for word in step.made.numbers if is_number(word) and len(word) < 30]
    # A date, a phone number and a range all look like subtraction.
    if not results or len(results) > 8 or not re.search(r"[*+]|\s[/-]\s", written[1:]) or went_wrong(step):
        return None
    if (value := _size_of(written.strip())) is None:
        return None
    return any(rounds_to(value, result) or abs(value - float(result)) <= 1e-9 * value for result in results)


@once_per_step
def runs_a_program(step: Step) -> bool:
    """Whether a tool was given a query or code, and not just arguments."""
    texts = (text.raw for _, text in step.input.pieces[:6] if len(text.words) > 5)
    return step.kind == "tool" and any(QUERY_LANGUAGE.match(raw) or ("(" in raw and _CODE.search(raw)) for raw in texts)


def _size_of(written: str) -> float | None:
    """What a sum comes to, without its sign, or None if it cannot be worked out."""
    try:
        return abs(_evaluate(ast.parse(written, mode="eval").body))
    except (SyntaxError, ValueError, ArithmeticError, KeyError):
        return None


def _evaluate(node: ast.expr) -> float:
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        return float(node.value)
    if isinstance(node, ast.UnaryOp):
        return -_evaluate(node.operand) if isinstance(node.op, ast.USub) else _evaluate(node.operand)
    if isinstance(node, ast.BinOp):
        return OPERATORS[type(node.op)](_evaluate(node.left), _evaluate(node.right))
    raise ValueError("not arithmetic")


@check(
    "stale_data",
    "A result says of itself that it is out of date.",
    types=("tool", "retriever"),
    family="bad_source",
    severity="warning",
)
def stale_data(step: Step, view: TraceView) -> Iterator[Finding]:
    if not isinstance(step.made.data, dict | list):
        return
    today = step.span.start_time.date() if step.span.start_time else None
    for key, leaf in step.made.fields[:200]:
        marked = leaf is True and key.removeprefix("is_") in _OUTDATED
        if marked or (step.kind == "search" and key in ("status", "state") and leaf in _OUTDATED):
            yield Finding(0.6, "returned data that is marked as out of date", [(step.made, str(leaf))])
            return
        if not (today and isinstance(leaf, str) and (day := iso_day(leaf))):
            continue
        age = (today - day).days
        if (FRESHNESS.search(key) and age > STALE_DAYS) or (step.kind == "search" and _EXPIRY.search(key) and age > 0):
            score = 0.4 if step.kind == "tool" and "updated" not in key else 0.2
            yield Finding(score, f"returned data dated {quoted(leaf)}", [(step.made, leaf)])
            return


@check(
    "broken_result",
    "A result is cut off in the middle of its JSON, or its characters are garbled.",
    types=("tool", "retriever", "transform"),
    family="bad_tool_result",
)
def broken_result(step: Step, view: TraceView) -> Iterator[Finding]:
    if step.partial or step.failed:
        return
    data = step.made.data
    if step.fetches and isinstance(data, str) and (body := json_text(data)) and body[-1] not in "]}":
        unclosed = body.count("{") + body.count("[") > body.count("}") + body.count("]")
        yield Finding(0.82 if unclosed else 0, "returned JSON that breaks off", [(step.made, body[-80:])])
    for _, text in step.made.pieces[:200]:
        if not text.raw.isascii() and len(found := _GARBLED.findall(text.raw)) * 50 > len(text.words) > 0 < len(found):
            if not any(found[0] in piece.text.raw for payload in step.given for piece in payload.pieces):
                family = "bad_source" if step.fetches else "altered_value"
                yield Finding(0.6, "returned garbled characters", [(step.made, found[0])], family=family)
            return
