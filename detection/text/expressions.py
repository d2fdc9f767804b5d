"""Sums that are written out, such as `3 × $40 = $120`."""

import ast
import operator
import re
from collections.abc import Callable, Iterator

from detection.text.dates import date_at
from detection.text.passage import Text

LONGEST_SUM = 300
ROUNDING = 0.006  # Working is often shown with fewer digits than it was done with.
_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_SIGNS = str.maketrans({"×": "*", "x": "*", "÷": "/", "−": "-", "$": None, "€": None, "£": None})
_SUM_BEFORE = re.compile(
    r"(?:^|\n- |[:=\n—] ?|\b(?!(?:x|times|plus|minus|of|by|and) )[A-Za-z]+ )\**(?:\((?![^=]*\)))?"
    r"((?:[\d$€£(][\d$€£().,]*+ ?[-+*/×x÷−] ?)+[\d$€£(][\d$€£().,]*+) ?= ?\**[$€£]?$"
)
_GROUPING = re.compile(r"(?<=\d),(?=\d{3}\b)")


def evaluate(written: str) -> float | None:
    """None unless it is plain arithmetic."""
    if len(written) > LONGEST_SUM or date_at(written, 0) or re.fullmatch(r"\d+(?:[-/]\d+)+", written):
        return None
    try:
        tree = ast.parse(_GROUPING.sub("", written).translate(_SIGNS).strip(), mode="eval").body
        return _value_of(tree) if isinstance(tree, ast.BinOp) else None
    except (SyntaxError, ValueError, KeyError, ArithmeticError):
        return None


def _value_of(node: ast.expr) -> float:
    if isinstance(node, ast.BinOp):
        return _OPERATORS[type(node.op)](_value_of(node.left), _value_of(node.right))
    number = ast.literal_eval(node)
    if not isinstance(number, int | float):
        raise ValueError("not a number")
    return float(number)


def wrong_sums(text: Text) -> Iterator[tuple[str, float]]:
    """Each sum whose stated result is not what it comes to, in any scale, with what it does come to."""
    for result in text.values:
        found = (
            _SUM_BEFORE.search(text.raw, max(result.start - LONGEST_SUM, 0), result.start)
            if result.kind == "number" and "=" in text.raw[max(result.start - 6, 0) : result.start]
            else None
        )
        if (
            not found
            or re.match(r"%? ?[-+*/×x÷−^]\s?[\d$(]", text.raw[result.end : result.end + 6])
            or (right := evaluate(found[1])) is None
        ):
            continue
        amounts = (amount / scale for amount in result.amounts for scale in (1, 100, result.scale))
        if all(
            abs(abs(right) - amount) > max(2 * result.error * amount / (result.amount or 1), ROUNDING * amount)
            for amount in amounts
        ):
            yield text.raw[found.start(1) : result.end], right
