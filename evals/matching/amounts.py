"""Whether two values are the same. Stricter than grounding, which lets a model round what it read."""

import re
from math import isclose

from detection.text.dates import are_one_day
from detection.text.units import MONEY, RATIO
from detection.text.values import Value

CONVERSION_ERROR = 0.005
_CURRENCIES = {
    code: re.compile(names, re.IGNORECASE)
    for code, names in {
        "USD": r"\$|usd|dollar",
        "EUR": "€|eur",
        "GBP": "£|gbp|pound",
        "JPY": "¥|jpy|yen",
        "INR": "₹|inr|rupee",
        **{code: code for code in ("CHF", "CAD", "AUD", "CNY", "SEK", "NOK", "DKK", "PLN")},
    }.items()
}
_NEXT_WORD = re.compile(r"\s?(?:[$€£¥₹]|[A-Za-z]+)")
_LAST_WORD = re.compile(r"(?:[$€£¥₹]|\b[A-Z]{3})\s?$")
_MINUS = re.compile(r"(?<![\w%)])-[$€£]?$")


def are_equal(expected: Value, given: Value, scale: int = 1) -> bool:
    """`scale` is the million of a question that asks for a figure "in millions"."""
    if expected.is_year and given.kind == "date":
        return any(day.year == expected.amount for day in given.days)
    if "code" in (expected.kind, given.kind):
        return _code(expected) == _code(given)
    if expected.kind != given.kind:
        return False
    if expected.kind == "date":
        return any(are_one_day(one, other) for one in expected.days for other in given.days)
    if expected.kind == "time":
        return not _times(expected).isdisjoint(_times(given))
    ours, theirs = _currencies(expected), _currencies(given)
    if ours and theirs and ours.isdisjoint(theirs):
        return False
    return _are_equal_numbers(expected, given, scale)


def are_comparable(first: Value, second: Value) -> bool:
    """Whether one could stand in the other's place."""
    return (first.kind, first.unit and first.unit.dimension) == (second.kind, second.unit and second.unit.dimension)


def _are_equal_numbers(expected: Value, given: Value, scale: int) -> bool:
    ours, theirs = _signed(expected), _signed(given)
    shift = scale if expected.scale == 1 and given.scale == scale else 1
    shift = 100 if given.unit == RATIO and not expected.unit and abs(ours) < 1 < abs(theirs) else shift
    theirs = theirs / shift if shift > 1 else theirs
    if expected.unit and given.unit and expected.unit != given.unit:
        one, other = ((amount * u.size + u.zero) for amount, u in ((ours, expected.unit), (theirs, given.unit)))
        slack = 1e-9 if expected.unit.dimension == MONEY.dimension else CONVERSION_ERROR
        return are_comparable(expected, given) and isclose(one, other, rel_tol=slack)
    if expected.unit and not given.unit and given.noun and given.noun != expected.noun and not _currencies(given):
        return False
    # 3.14159 is a right answer where 3.14 is expected, and not the other way round.
    if (given.step or 1) / shift < expected.step and abs(ours - theirs) <= expected.step / 2:
        return True
    return ours == (round(theirs, 9) if shift > 1 else theirs) or (
        ours * theirs > 0 and expected.amount in given.amounts[1:] and not given.step
    )


def _times(value: Value) -> set[float]:
    """The times that it may mean: 2:00 can also be 14:00, and 02:00 cannot."""
    return set(value.amounts[:1] if value.written.startswith("0") else value.amounts)


def _signed(value: Value) -> float:
    return -value.amount if _MINUS.search(value.raw[max(value.start - 3, 0) : value.start]) else value.amount


def _currencies(value: Value) -> set[str]:
    around = _LAST_WORD.search(value.raw[max(value.start - 5, 0) : value.start]), _NEXT_WORD.match(value.raw, value.end)
    written = [found[0].strip() for found in around if found]
    return {code for code, names in _CURRENCIES.items() if any(map(names.match, written))}


def _code(value: Value) -> str:
    """A code or version, normalised. The value of "v1.2.3" ends at "v1", so the rest is added from the text."""
    rest = re.match(r"(?:\.\d+)*", value.raw[value.end : value.end + 20])
    return re.sub(r"^v(?=\d)|[-_ ]", "", f"{value.written}{rest and rest[0]}".lower())
