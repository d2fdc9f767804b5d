"""Finds the dates in a text, so that "9 December" and "2026-12-09" are one value."""

from typing import NamedTuple

from detection.lexicon import MONTH_NUMBERS
from detection.text import Text

_FILLERS = ("st", "nd", "rd", "th", "of", "de")


class Day(NamedTuple):
    month: int
    day: int
    year: int = 0  # Where none is written.

    def agrees(self, other: "Day") -> bool:
        return self[:2] == other[:2] and (self.year == other.year or not (self.year and other.year))


def days_in(text: Text) -> list[Day]:
    """04/05/2026 gives both of its readings."""
    words = text.words
    marks = MONTH_NUMBERS.keys() & words | set(filter(_year, text.numbers)) if text.numbers else ()
    days = (day for at, word in enumerate(words) if word in marks for day in _readings(words, at))
    return [day for day in days if 0 < day.month < 13 and 0 < day.day < 32] if marks else []


def _readings(words: list[str], at: int) -> list[Day]:
    """Around the name of a month, or a year."""
    before, earlier, *_ = (*(word for word in words[max(at - 3, 0) : at][::-1] if word not in _FILLERS), "", "")
    after, later, *_ = (*(word for word in words[at + 1 : at + 5] if word not in _FILLERS), "", "")
    if month := MONTH_NUMBERS.get(words[at]):
        return [Day(month, day, _year(later)) if (day := _small(after)) else Day(month, _small(before), _year(after))]
    pairs = ((after, later), (before, earlier), (earlier, before))
    return [Day(_small(month), _small(day), int(words[at])) for month, day in pairs]


def _small(word: str) -> int:
    return int(word) if len(word) < 3 and word.isdecimal() else 0


def _year(word: str) -> int:
    return int(word) if len(word) == 4 and word.isdecimal() and "1000" < word < "2200" else 0
