"""Compares words and values: how well passages match a question, and whether a number follows from others."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, permutations
from math import log

from detection.lexicon import CJK_NEGATIONS, CURRENCIES, NEGATIONS
from detection.text import UNSPACED, Text, is_number, stem, tokenise

MOST_OPERANDS = 16
MOST_OPERANDS_OF_THREE = 7
UNITS = (10, 100, 1000, 60, 3600, 24, 12, 7, 1024)
_CODE = re.compile(r"\b[A-Z]{3}\b")
_WORD = re.compile(r"\w+(?:[.,]\d+)*")


def matches(asked: set[str], passages: Sequence[Text]) -> list[float]:
    """How well each passage matches, from 0 to 1. A term counts for more the fewer passages hold it."""
    held = [asked & passage.terms for passage in passages]
    counts: dict[str, int] = {}
    for terms in held:
        for term in terms:
            counts[term] = counts.get(term, 0) + 1
    weights = {term: log(1 + len(passages) / count) for term, count in counts.items()}
    whole = sum(weights.values()) + 0.5 * (len(asked) - len(weights))
    return [sum(weights[term] for term in terms) / whole if terms else 0.0 for terms in held]


def script(text: Text) -> int | None:
    """A number for the writing system of most words. Texts in different ones cannot be compared by their words."""
    if text.raw.isascii():
        return 0
    firsts = sorted(ord(word[0]) for word in text.words[:40] if word[0].isalpha())
    if not firsts:
        return None
    middle = firsts[len(firsts) // 2]
    return 0 if middle < 0x370 or 0x1E00 <= middle < 0x1F00 else 0x3000 if 0x3000 <= middle < 0xA000 else middle >> 8


def as_written(terms: set[str], text: Text) -> str:
    """The first stretch of the text that consists of these terms, as it is written there."""
    start = end = -1
    if not text.raw.isascii() and (
        places := sorted(
            at for term in terms if len(term) == 2 and term >= UNSPACED[0] and (at := text.raw.find(term)) >= 0
        )
    ):
        length = next((n for n, at in enumerate(places) if at != places[0] + n), len(places))
        return text.raw[places[0] : places[0] + length + 1]
    for word in _WORD.finditer(text.raw, text.earliest(terms), 20_000):
        if not terms.isdisjoint(map(stem, tokenise(word[0]))):
            start, end = word.start() if start < 0 else start, word.end()
        elif start >= 0:
            break
    return text.raw[start:end] if start >= 0 else min(terms, default="")


def currencies(texts: Iterable[Text]) -> set[str]:
    """The currency codes in the texts, as they are written."""
    return {code for text in texts for code in _CODE.findall(text.raw) if code.lower() in CURRENCIES}


def negations(text: Text) -> int:
    return sum(word in NEGATIONS for word in text.words) + sum(map(text.raw.count, CJK_NEGATIONS))


def look_alike(first: str, second: str) -> bool:
    """Whether one value could be a slip for the other: a digit changed, moved, added or lost, or a shifted point."""
    a, b = first.replace(".", ""), second.replace(".", "")
    if first == second or max(len(a), len(b)) < 2:
        return False
    if a.strip("0") == b.strip("0") or sorted(a) == sorted(b):
        return True
    if len(a) == len(b):
        return len(a) > 2 and sum(map(str.__ne__, a, b)) <= len(a) // 2
    short, long = sorted((a, b), key=len)
    return len(short) > 1 and (long.startswith(short) or long.endswith(short))


def digits(number: str) -> int:
    return len(number.replace(".", "").strip("0"))


def half_a_digit(number: str) -> float:
    """How far a value may lie from the number and still be written so."""
    return 0.51 * 10.0 ** -len(number.partition(".")[2])


def rounds_to(value: float, number: str) -> bool:
    return abs(value - float(number)) <= half_a_digit(number)


def derivable(number: str, known: Iterable[str], *, units: bool = True) -> bool:
    """Whether a sum of a few known numbers gives this one. Longer sums are tried only where luck could not match."""
    if not is_number(number) or len(number) > 18:
        return False
    values = sorted(filter(None, (float(word) for word in known if is_number(word) and len(word) <= 18)))
    if digits(number) > 1 and any(rounds_to(value, number) for value in values):
        return True
    if len(values) > (MOST_OPERANDS if digits(number) > 2 else 6):
        return False
    three = digits(number) > 2 and len(values) <= (MOST_OPERANDS_OF_THREE if digits(number) > 3 else 4)
    wanted, error = float(number), half_a_digit(number)
    low, high = wanted - error, wanted + error
    return any(low <= result <= high for result in results(values, units=units, three=three))


def results(values: list[float], *, units: bool, three: bool) -> Iterator[float]:
    if len(values) > 2:
        yield from (sum(values), sum(values) / len(values))
    for value in values if units else ():
        for unit in UNITS:
            yield from (value * unit, value / unit)
    for a, b in combinations(values, 2):
        yield from (a + b, b - a, a * b, a / b, b / a, a * b / 100, 100 * a / b, b * (1 + a / 100), b * (1 - a / 100))
    for a, b, c in permutations(values, 3) if three else ():
        yield from ((a + b) * c, (a - b) * c, a * b + c, a * b - c, a + b + c, a + b - c, a * b * c, (a + b) / c)
