"""Dates, read by value, and the dates and durations that follow from them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from itertools import combinations
from typing import NamedTuple

from detection.grounding.lexicon import DAYS, MONTHS
from detection.grounding.words import terms_of
from detection.lazy import lazy

NO_YEAR = 4  # Stands in where none is written. It is a leap year, so every day of the calendar is in it.
MOST_RECKONED = 12  # Beyond this many ways to count from a date, one of them ends on any day by chance.

_MONTH_NUMBERS = {terms_of(name): number for number, name in enumerate(MONTHS, 1) if name != "may"}
_IN_DIGITS = re.compile(r"\d(?<!\d\d)(?:\d{3}[-/.年]\d\d?[-/.月]\d\d?(?!\d)|\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?(?!\d))")
_DAY_FIRST = re.compile(
    r"(\d(?<!\d\d)\d?)(?:st|nd|rd|th|er|\.)?(?: of| de)?[ -]([^\W\d]{3,10})(?:\.?,?(?: de)?[ -](\d{4}))?"
)
_MONTH_FIRST = re.compile(r"([JFMASOND][a-z]{2,8})\.? (\d\d?)(?:st|nd|rd|th)?\b(?:,? (\d{4}))?")
_TIMESTAMP = re.compile(r"(1(?<![\w.]1)[4-9]\d{8})(?:\d{3})?\b")
_DURATION = re.compile(
    r"(\d(?<!\d\d)\d{0,2})[ -]?(?:calendar )?(?:day|night|Tag|Nächte|jour|día|天|(week|Woche|semaine|semana))"
    r"""|(?:days|nights)\\?['"]?: ?(\d{1,3})\b|[Nn]et ?(\d{1,3})\b"""
)


class Written(NamedTuple):
    start: int
    end: int
    day: date


def written_dates(text: str) -> Iterator[Written]:
    """Both readings of 03/04/2026."""
    for match, year, month, day in _readings(text):
        with suppress(ValueError):
            yield Written(*match.span(), date(year, month, day))


def _readings(text: str) -> Iterator[tuple[re.Match[str], int, int, int]]:
    for match in _IN_DIGITS.finditer(text):
        first, second, last = map(int, re.split(r"\D", match[0]))
        if first > 31:
            yield match, first, second, last
        else:
            yield match, last if last > 99 else 2000 + last, second, first
            yield match, last if last > 99 else 2000 + last, first, second
    for pattern, day, name in ((_DAY_FIRST, 1, 2), (_MONTH_FIRST, 2, 1)):
        for match in pattern.finditer(text):
            if month := 5 if match[name] == "May" else _MONTH_NUMBERS.get(terms_of(match[name])):
                yield match, int(match[3] or NO_YEAR), month, int(match[day])


def are_one_day(first: date, second: date) -> bool:
    """Either may have no year."""
    return first == second or first == second.replace(year=NO_YEAR) or second == first.replace(year=NO_YEAR)


def names_of(days: set[date]) -> set[str]:
    """Their months and their days of the week."""
    return {MONTHS[day.month - 1] for day in days} | {DAYS[day.weekday()] for day in days if day.year != NO_YEAR}


class Dates:
    """The dates of a source."""

    def __init__(self, text: str) -> None:
        self.text = text
        stamped = {datetime.fromtimestamp(int(stamp), UTC).date() for stamp in _TIMESTAMP.findall(text)}
        self.days = {written.day for written in written_dates(text)} | stamped

    @lazy
    def intervals(self) -> set[int]:
        """The days between any two, with and without the last."""
        pairs = combinations(sorted(self.days), 2) if len(self.days) ** 2 <= 2 * MOST_RECKONED else ()
        return {(last - first).days + extra for first, last in pairs for extra in (0, 1)}

    def meant_by(self, day: date) -> set[date]:
        """Its dates, and those one of its periods later, that are written so. `day` may have no year."""
        return {each for each in self._reckoned if each == day or each.replace(year=NO_YEAR) == day}

    @lazy
    def _reckoned(self) -> set[date]:
        found = _DURATION.findall(self.text) if self.days else ()
        periods = {int(before or after or net) * (7 if weeks else 1) for before, weeks, after, net in found}
        if len(self.days) * len(periods) > MOST_RECKONED:
            return self.days
        ends = {day + timedelta(period) for day in self.days if day.year < 9000 for period in periods}
        return ends | self.days
