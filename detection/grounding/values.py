"""Compares the figures of one statement with the source's."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Literal

from detection.grounding.dates import Written, written_dates
from detection.grounding.figures import SPELLED_WORDS, Figure, amounts, figures, unit_after
from detection.grounding.lexicon import SCALES
from detection.grounding.source import Source
from detection.grounding.words import terms_of
from detection.lazy import lazy

MOST_SHOWN = 6  # An answer that repeats more numbers than this is too long for its sentences to share their working.

Status = Literal["stated", "derived", "missing_count", "missing_number"]

_DIGIT = re.compile(r"\d")
# Beside these, equal digits do not make equal figures.
_QUALIFIED = re.compile(r"\d(?::\d| ?[AaPp]\.?[Mm]\b|[A-Za-z百千万萬만亿億억]|[\u00a0\u202f']\d)")
_NEED_READING = SPELLED_WORDS | {word for word in SCALES if len(word) > 2}


class Working:
    """The numbers of an answer that are the source's or follow from them, with which it may go on to calculate."""

    def __init__(self, answer: str, source: Source) -> None:
        self.answer, self.source = answer, source
        self.derived: frozenset[float] = frozenset()

    @lazy
    def _repeated(self) -> frozenset[float]:
        return amounts(self.answer) & self.source.figures.numbers

    def shown(self, statement: str) -> frozenset[float]:
        if len(self._repeated) + len(self.derived) <= MOST_SHOWN:
            return self._repeated | self.derived
        own = amounts(statement)
        return (own & self._repeated) | (own & self.derived)


class Values:
    def __init__(self, text: str, plain: list[str], working: Working) -> None:
        self.text, self.words, self.working, self.source = text, plain, working, working.source
        self.accounted: set[str] = set()  # Terms that belong to a figure, and are judged with it.

    def judge(self, *, bare: bool) -> Iterator[tuple[Figure, Status]]:
        text = self.text
        for figure in figures(text, spelled=not SPELLED_WORDS.isdisjoint(self.words)):
            glued = text.startswith(("st", "rd"), figure.end)
            if not (written := text[figure.start : figure.end + 2 * glued]).isdigit():
                self.accounted.update(terms_of(written))
            yield figure, self._status(figure, bare)

    def days_meant(self) -> set[date]:
        """The dates of its own that follow from the source's."""
        return {meant for _, _, day in self._dates for meant in self.source.figures.dates.meant_by(day)}

    def _status(self, figure: Figure, bare: bool) -> Status:
        known, text = self.source.figures, self.text
        if known.states(figure, text) or self._is_whole_week(figure):
            return "stated"
        if figure.reading.is_time:
            return "missing_number"
        if self._is_derived(figure):
            self.accounted.update(terms_of(unit_after(text, figure)))
            if not figure.is_count:
                self.working.derived |= {figure.reading.values[0]}
            return "derived"
        if not figure.is_count or bare or known.is_measure(figure, text):
            return "missing_number"
        is_in_a_date = any(start <= figure.start < end for start, end, _ in self._dates)
        return "missing_number" if is_in_a_date else "missing_count"

    def _is_whole_week(self, figure: Figure) -> bool:
        """The 7 of "7 days a week", which the timetable is left to judge."""
        return figure.reading.values == (7,) and unit_after(self.text, figure) == "day" and bool(self.source.timetable)

    def _is_derived(self, figure: Figure) -> bool:
        known, text, value = self.source.figures, self.text, figure.reading.values[0]
        may_be_in_a_date = figure.reading.is_list or value <= 31 or 1900 < value < 2100
        if may_be_in_a_date and any(start <= figure.start < end for start, end in self._reckoned):
            return True
        if figure.reading.is_list:
            return False
        return known.converts(figure, text) or known.yields(figure, text, self.working.shown(text))

    @lazy
    def _dates(self) -> list[Written]:
        return list(written_dates(self.text))

    @lazy
    def _reckoned(self) -> list[tuple[int, int]]:
        return [(start, end) for start, end, day in self._dates if self.source.figures.dates.meant_by(day)]


def are_repeated(text: str, plain: list[str], source: Source) -> bool:
    """Whether any numbers in it are plain ones among the source's words, so that none needs reading."""
    is_known = source.vocabulary.issuperset([word for word in plain if not word.isalpha()])
    return is_known and _NEED_READING.isdisjoint(plain) and not _QUALIFIED.search(text)


def has_figures(text: str, plain: list[str]) -> bool:
    return _DIGIT.search(text) is not None or not SPELLED_WORDS.isdisjoint(plain)
