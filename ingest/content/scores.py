"""What a score means: conditions on its value, and which scores are complaints. Pure."""

import math
import operator
import re
from collections.abc import Mapping
from typing import NamedTuple

from ingest.delivery import BadInput
from tracelens_client.wire import Flag, Score

Value = bool | float | str
OPERATORS = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_CONDITION = re.compile(rf"(.*?)(?:({'|'.join(OPERATORS)})(.*))?", re.DOTALL)

THUMBS_DOWN = frozenset(("thumbs_down", "thumb_down", "downvote", "dislike", "disliked", "👎"))
# Score names whose lowest value is surely a complaint, which `escalated=0` and `sentiment=negative` are not.
_RATING = re.compile(
    r"(?:(?:user|human|answer|is)_)?"
    r"(?:feedback|thumbs?(?:_up(?:_down)?)?|vote|liked?|correct(?:ness)?|helpful(?:ness)?)|user_score"
)
BAD_LABELS = frozenset(("down", "negative", "bad", "incorrect", "wrong", "fail", "no", "unhelpful", "not_helpful"))


class Condition(NamedTuple):
    """With no operator, any score of that name meets it. A boolean compares as 0 or 1."""

    name: str
    operator: str = ""
    text: str = ""

    @property
    def number(self) -> float | None:
        return read_number(self.text)

    def holds(self, value: Value) -> bool:
        if isinstance(value, str):
            return self.operator in ("=", "!=") and (value == self.text) == (self.operator == "=")
        return self.number is not None and OPERATORS[self.operator](value, self.number)


def read_condition(text: str) -> Condition:
    parts = _CONDITION.fullmatch(text)
    assert parts
    condition = Condition(*(part.strip() for part in parts.groups("")))
    is_whole = condition.name and bool(condition.operator) == bool(condition.text)
    if not is_whole or condition.text.startswith(("=", "<", ">")):
        raise BadInput(f"score: “{text[:200]}” is not a name, or a condition such as helpfulness<0.5 or tone=rude")
    if condition.operator not in ("", "=", "!=") and condition.number is None:
        raise BadInput(f"score: {condition.operator} needs a number, and “{condition.text[:200]}” is not one")
    return condition


def read_number(text: str) -> float | None:
    try:
        number = float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def read_value(typed: str) -> Value:
    """What a person means by the text in a form."""
    number = read_number(typed)
    return typed if number is None else bool(number) if typed.isalpha() else number


def shown(value: Value) -> str:
    return value if isinstance(value, str) else str(value).lower() if isinstance(value, bool) else f"{value:.15g}"


def flag_of(score: Score, rules: Mapping[str, str]) -> Flag | None:
    """The flag that a score raises. `rules` says by name when one does, such as "<0.5", or "" for never."""
    if not (score.trace_id and _is_complaint(score, rules)):
        return None
    reason = score.comment or f"{score.name}: {shown(score.value)}"
    return Flag(trace_id=score.trace_id, span_id=score.span_id, reason=reason, expected=score.expected)


def _is_complaint(score: Score, rules: Mapping[str, str]) -> bool:
    if score.flag is not None:
        return score.flag
    if score.name in rules:
        return bool(rules[score.name]) and read_condition(f"it{rules[score.name]}").holds(score.value)
    name, value = _plain(score.name), score.value
    if isinstance(value, str):
        return bool(
            score.expected or _plain(value) in THUMBS_DOWN or (_RATING.fullmatch(name) and _plain(value) in BAD_LABELS)
        )
    if name in THUMBS_DOWN:
        return value > 0
    return bool((score.expected and value < 1) or (_RATING.fullmatch(name) and value <= 0))


def _plain(words: str) -> str:
    return re.sub(r"[\s-]+|(?<=[a-z])(?=[A-Z])", "_", words.strip()).lower()
