"""Dates in digits or words, with the names of months and days from Babel."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import cache

from babel.dates import get_day_names, get_month_names

from detection.text.languages import LATIN

NO_YEAR = 4  # Stands in where none is written. It is a leap year, so every day of the calendar is in it.
LONGEST_MONTH = 12

_IN_DIGITS = re.compile(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)(?!\d)日?|(\d\d?)([-/.])(\d\d?)\5(\d{4}|\d\d)(?!\d|\.\d)")
_ORDINAL = r"(\d\d?)(?:st|nd|rd|th|er|º)?"
_DAY_FIRST = re.compile(rf"{_ORDINAL}\.?(?: of| de)?[ -]([^\W\d]{{3,12}})(?:\.?,?(?: de)?[ -](\d{{4}})\b)?")
_FIRST_DAY = re.compile(rf"({_ORDINAL})(?: ?[-–] ?| (?:to|and|until|or) )")  # As in "12-15 June".
_AFTER_MONTH = re.compile(rf"{_ORDINAL}\b(?![.:,]\d)(?:,? (\d{{4}})\b)?")
_BEGUN = re.compile(rf"\b([A-Za-z]{{3,9}})\.? {_ORDINAL}(?: ?[-–] ?| to )$")  # As in "June 12-15".
_LAST_DAY = re.compile(rf"{_ORDINAL}\b(?![.:,]\d| ?[ap]\.?m\b| [A-Z][a-z]{{2}})(?:,? (\d{{4}})\b)?")
_MONTH_BEFORE = re.compile(r"\b([A-Za-z]{3,9})\.? $")
_ALSO_WORDS = ("may", "march", "mar", "ago", "set", "out", "gen", "mag", "des")  # Months only with a capital.


@cache
def months() -> dict[str, int]:
    found = {"sept": 9}
    for locale in reversed((*LATIN, "ru")):
        for names in (get_month_names("abbreviated", locale=locale), get_month_names("wide", locale=locale)):
            found |= {name.lower().rstrip("."): number for number, name in names.items()}
    return found


@cache
def calendar_names(locale: str = "en") -> tuple[list[str], list[str]]:
    """The months from January and the days from Monday, in lower case."""
    tables = get_month_names("wide", locale=locale), get_day_names("wide", locale=locale)
    of_months, of_days = ([names[number].lower() for number in sorted(names)] for names in tables)
    return of_months, of_days


def month_of(word: str) -> int | None:
    return None if word in _ALSO_WORDS else months().get(word.lower())


def date_at(raw: str, at: int) -> tuple[int, int, list[date]] | None:
    """The date whose first digit stands at a place: its start, its end, and both readings of 03/04/2026."""
    for start, end, readings in _candidates(raw, at):
        days = []
        for year, month, day in readings:
            with suppress(ValueError):
                days.append(date(year, month, day))
        if days:
            return start, end, days
    return None


def _candidates(raw: str, at: int) -> Iterator[tuple[int, int, list[tuple[int, int, int]]]]:
    if found := _IN_DIGITS.match(raw, at):
        if found[1]:
            yield at, found.end(), [(int(found[1]), int(found[2]), int(found[3]))]
        else:
            first, second, year = int(found[4]), int(found[6]), int(found[7]) + (2000 if len(found[7]) == 2 else 0)
            yield at, found.end(), [(year, second, first), (year, first, second)]
    if (found := _DAY_FIRST.match(raw, at)) and (month := month_of(found[2])):
        yield at, found.end(), [(int(found[3] or NO_YEAR), month, int(found[1]))]
    found = (first_day := _FIRST_DAY.match(raw, at)) and _DAY_FIRST.match(raw, first_day.end())
    if first_day and found and (month := month_of(found[2])) and int(first_day[2]) < int(found[1]):
        yield at, first_day.end(1), [(int(found[3] or NO_YEAR), month, int(first_day[2]))]
    found = _AFTER_MONTH.match(raw, at) if raw.endswith(" ", 0, at) else None
    if found and (name := _MONTH_BEFORE.search(raw, max(at - LONGEST_MONTH, 0), at)) and (month := month_of(name[1])):
        yield name.start(), found.end(), [(int(found[2] or NO_YEAR), month, int(found[1]))]
    begun = _BEGUN.search(raw, max(at - 2 * LONGEST_MONTH, 0), at) if raw.endswith(("-", "–", "o "), 0, at) else None
    if (
        begun
        and (month := month_of(begun[1]))
        and (found := _LAST_DAY.match(raw, at))
        and int(begun[2]) < int(found[1])
    ):
        yield at, found.end(), [(int(found[2] or NO_YEAR), month, int(found[1]))]


def are_one_day(first: date, second: date) -> bool:
    """Either may have no year."""
    return (first.month, first.day) == (second.month, second.day) and (
        first.year == second.year or NO_YEAR in (first.year, second.year)
    )
