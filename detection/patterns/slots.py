"""Reads a payload as named values, be it a record, JSON in a message, lines of `name: value` or figures in prose."""

import re
from itertools import islice
from typing import Any, NamedTuple

from detection.matching import half_a_digit
from detection.payload import Payload, Texts
from detection.structure import BOOKKEEPING, ISO_DATE, iso_day, nearest_key, parse_json, scalars
from detection.text import Text, is_number, stem
from detection.view import TraceView

PROSE = "~"  # Marks a name that is only the word before a figure.
MOST_SLOTS = 24
MOST_PIECES = 120
LONGEST_VALUE, LONGEST_PROSE = 5, 150  # In words.
_LINE = re.compile(r"^[ \t*#-]*+(\w[\w ]{1,24})\**+: *+(\S.{0,40})$", re.M)
_NEGATIVE = re.compile(r"[^\w-]{0,2}[-−][^\w-]{0,2}\d")


class Value(NamedTuple):
    written: str
    terms: set[str]
    amount: float | None  # For a date, its day.

    @property
    def error(self) -> float:
        """How far the amount may have been rounded."""
        return half_a_digit(f"{self.amount or 0:.4f}".rstrip("0"))

    def is_same(self, other: "Value") -> bool:
        if self.amount is not None or other.amount is not None:
            return self.amount == other.amount
        return other.terms <= self.terms and len(self.terms) <= len(other.terms) + 2


Slots = dict[str, list[Value]]


def slots_of(payload: Payload) -> Slots:
    """Of more than can be compared, the last: in a conversation those are the latest."""
    found: Slots = {}
    if payload.calls:
        _read_data(payload.data, payload.texts, found)
    else:
        for path, text in payload.pieces[-MOST_PIECES:]:
            _read(nearest_key(path) if not payload.chat else "", text, payload.texts, found)
    return found if len(found) <= MOST_SLOTS else dict(list(found.items())[-MOST_SLOTS:])


def slots_of_request(view: TraceView) -> Slots:
    """Its names by the word before them, as in "from Oslo", and its figures by the word after, as in "5 nights"."""
    question, found = view.question, Slots()
    words = ["", *question.words, ""]
    for before, word, after in zip(words, question.words, words[2:], strict=False):
        if word in question.numbers:
            if after.isalpha() and is_number(word) and len(word) < 16:
                found.setdefault(f"{PROSE}number of {after[:30]}", []).append(Value(word, {word}, float(word)))
        elif (term := stem(word)) in view.keys and stem(before) not in view.keys:
            found.setdefault(f"{PROSE}name after {before[:30]}", []).append(Value(word, {term}, None))
    return found


def _read_data(data: Any, texts: Texts, found: Slots) -> None:
    for path, leaf in islice(scalars(data, BOOKKEEPING), MOST_PIECES):
        if type(leaf) in (str, int, float):
            _read(nearest_key(path), texts[str(leaf)], texts, found)


def _read(name: str, text: Text, texts: Texts, found: Slots) -> None:
    raw = text.raw
    if raw[:1] in "{[`" and (data := parse_json(raw)) is not None:
        _read_data(data, texts, found)
    elif (len(text.words) <= LONGEST_VALUE and len(text.numbers) <= 1) or (ISO_DATE.match(raw) and len(raw) < 36):
        if text.terms:
            found.setdefault(name[:40], []).append(Value(raw, text.terms, _amount(text)))
    elif len(text.words) <= LONGEST_PROSE:
        for key, written in _LINE.findall(raw) if "\n" in raw else ():
            if (value := texts[written]).terms and not value.numbers and len(value.words) <= LONGEST_VALUE:
                found.setdefault(key.lower(), []).append(Value(written, value.terms, None))
        if text.numbers:
            _read_figures(name, text, found)


def _read_figures(name: str, text: Text, found: Slots) -> None:
    """A figure in prose is known by the last word before it."""
    for word in text.words:
        if word in text.numbers:
            amount = float(word) if is_number(word) and len(word) < 16 else None
            found.setdefault(f"{PROSE}{name[:40]}", []).append(Value(word, {word}, amount))
        elif stem(word):
            name = word


def _amount(text: Text) -> float | None:
    if ISO_DATE.match(text.raw):
        return day.toordinal() if (day := iso_day(text.raw)) else None
    if (
        not text.numbers
        or not is_number(word := min(text.numbers))
        or len(word) > 24
        or (text.raw[0].isalpha() and "-" in text.raw)
    ):
        return None
    return -float(word) if _NEGATIVE.match(text.raw) else float(word)
