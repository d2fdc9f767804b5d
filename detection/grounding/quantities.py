"""The figures of a source, and whether one of an answer's is among them or follows from them."""

import re

from detection.grounding import arithmetic
from detection.grounding.arithmetic import holds
from detection.grounding.dates import Dates
from detection.grounding.figures import (
    LARGEST_COUNT,
    Figure,
    amounts,
    han_numbers,
    readings,
    spaced_numbers,
    spelled_numbers,
    unit_after,
)
from detection.grounding.lexicon import CARDINALS, CURRENCIES, FOREIGN_CARDINALS, MONTHS, ORDINALS, SHORT_FORMS
from detection.lazy import lazy
from detection.matching import digits

HEDGED_ERROR = 0.1  # "About 500" stands for 450 to 550.
PRECISE = 4  # Significant digits.

_SIGNS = tuple(CURRENCIES)
_SHORT_RANGE = re.compile(r"[-–/](?<=(\d\d)\d\d.)(\d\d)\b(?![-/])")
_HEDGE = re.compile(
    r"(?:[~≈约約近]|\b(?:about|around|approx\w*\.?|roughly|nearly|almost|over|under|than|least|some|(?:up|close) to"
    r"|estimated|etwa|rund|knapp|ungefähr|circa|ca\.|environ|près de|aproximadamente|un[oa]s|cerca de|около|примерно))"
    r"[\s*]{0,3}(?:[$€£]|[A-Z]{3} )?$",
    re.I,
)
_HEDGE_AFTER = re.compile(r"[^\s\d]{0,3}(?:左右|多|余|ほど)| (?:\w+ )?or so\b")
_BARE_HOUR = re.compile(
    r"(?<![:\d])(\d\d?)(?:[.h](\d\d))? ?(?:-|–|to |and |bis |o'clock|h\b|Uhr|[点時时])|(\d\d?)h(\d\d)"
)
_COUNT = re.compile(r"(\d(?<![\w.].)\d?)[ -][^\W\d]")
_PERIOD = re.compile(r"\**(?: [\w€]+){0,3}?\**(?:/| (?:per |a |each )?)(year|annual|month|week)(?:ly)?\b")
_RATES: dict[str, dict[str, float]] = {
    "year": {"month": 12, "week": 52},
    "month": {"year": 1 / 12, "annual": 1 / 12},
    "week": {"day": 7},
}
_HOURS = re.compile(r"\b(\d\d?) ?h(?:ours?|rs?)?,? ?(?:and )?(\d\d?) ?m")
_COMPOUND_WORDS = frozenset(
    ["hundred", "thousand", "million", "billion", "dozen", *(word for word in CARDINALS if word.endswith("ty"))]
)
_MONTH_NUMBERS = {name: number for number, name in enumerate(MONTHS, 1)}
_IMPLIED = {**ORDINALS, **CARDINALS, "once": 1, "single": 1, "twice": 2, "both": 2, "pair": 2, "couple": 2, "half": 50}
_IMPLIED |= {"decade": 10, "century": 100, "week": 7, "fortnight": 14, **FOREIGN_CARDINALS, **_MONTH_NUMBERS}
_IMPLIED |= {short: _MONTH_NUMBERS[name] for short, name in SHORT_FORMS.items() if name in _MONTH_NUMBERS}

# For each unit, what a value in a neighbouring unit is multiplied by to give it.
_CONVERSIONS = {
    unit: factors
    for units, factors in {
        "% percent prozent": (100,),
        "km kilometer kilometre": (1.609344, 0.001),
        "mile mph": (1 / 1.609344,),
        "meter metre": (0.3048, 1000, 0.01),
        "feet foot ft": (1 / 0.3048, 1 / 12),
        "cm centimeter centimetre": (2.54, 100, 0.1),
        "inch inche": (1 / 2.54, 12),
        "kg kilogram": (0.45359237, 0.001),
        "lb pound": (1 / 0.45359237,),
        "g gram": (28.3495, 1000),
        "second": (60, 0.001),
        "minute": (60, 1 / 60),
        "hour": (1 / 60, 24, 1 / 3600),
        "day": (7, 1 / 24),
        "week": (1 / 7,),
        "month": (12,),
        "year": (1 / 12, 10, 1 / 365),
    }.items()
    for unit in units.split()
}


class Quantities:
    """The costlier readings are made only when a plain one fails."""

    def __init__(self, text: str, vocabulary: set[str]) -> None:
        self.text, self.vocabulary = text, vocabulary
        self.readings = readings(text)
        self.numbers = {value for reading in self.readings if not reading.is_time for value in reading.values}

    def states(self, figure: Figure, text: str) -> bool:
        """Whether the source holds this figure of `text`, in any format, or one that rounds to it."""
        values, _, is_time, unscaled, is_list = figure.reading
        if is_time:
            return not (self._times.isdisjoint(values) and self._bare_hours.isdisjoint(values))
        if is_list:  # The 26 of 31.07.26 is a year.
            return all(part in self.numbers or self._implies(part) or 2000 + part in self.numbers for part in values)
        if not self.numbers.isdisjoint(values) or any(map(self._implies, values)):
            return True
        if unscaled in self.numbers and _has_scale(text[figure.start : figure.end], self.vocabulary):
            return True  # "3 million", from "3 to 5 million".
        for start, end, value in spaced_numbers(text, max(figure.start - 20, 0), figure.end + 20):
            if start <= figure.start < end and self._near(value, 0.499):
                return True
        return self._rounds_to(figure, text)

    def _implies(self, value: float) -> bool:
        if (value <= 100 and value in self._small) or (value >= 1000 and value in self._large):
            return True
        return value in self._spelled or value in self._unscaled

    def _rounds_to(self, figure: Figure, text: str) -> bool:
        value, step = figure.reading.values[0], figure.reading.step
        if 1000 < value < 2100 and figure.end - figure.start == 4 and not step:  # It may be a year.
            return self._near(value + 4.5, 4.5) if text.startswith(("s", "'s"), figure.end) else self._near(value, 0.5)
        if not self._near(value, max(HEDGED_ERROR * value, step, 1)):
            return False
        if value > LARGEST_COUNT and _is_hedged(figure, text):
            step = max(step, 2, 2 * min(HEDGED_ERROR * value, _grain(value)))
        if step:
            return self._near(value, step / 2 + 1e-9)
        if value <= LARGEST_COUNT:  # Scores below 1 are everywhere, and 4.5 stars are neither 4 nor 5.
            return value > 1 and self._near(value, 0.499)
        # 12,300 is 12,345 rounded, but 500 is not 487: too many numbers are as near as that.
        zeros = len(str(value)) - (significant := digits(str(value)))
        return self._near(value, 10**zeros / 2 if significant >= 2 and zeros >= 2 else 0.5)

    def converts(self, figure: Figure, text: str) -> bool:
        """Whether a change of unit gives this figure from one of the source's."""
        value, step = figure.reading.values[0], figure.reading.step or 1
        unit = unit_after(text, figure)
        if any(self._near(value / factor, step / 2 / factor) for factor in _CONVERSIONS.get(unit, ())):
            return True
        if unit in ("c", "celsiu", "f", "fahrenheit"):
            return self._near(value * 1.8 + 32, 5) if unit[0] == "c" else self._near((value - 32) / 1.8, 1)
        if (period := _PERIOD.match(text, figure.end)) and self._is_rate(value, step, period[1]):
            return True
        if unit in ("day", "night", "tage", "tagen") and value in self.dates.intervals:
            return True
        if unit.startswith(("h", "m")):
            for match in _HOURS.finditer(text, max(figure.start - 16, 0), figure.end + 16):
                if match.start() <= figure.start < match.end() and 60 * int(match[1]) + int(match[2]) in self.numbers:
                    return True
        is_money = step == 0.01 or text.endswith(_SIGNS, 0, figure.start)
        return is_money and self._near(value * 100, 0.001)  # Kept in cents.

    def _is_rate(self, value: float, step: float, period: str) -> bool:
        """18 a year, of 1.5 a month."""
        factors = _RATES["year" if period == "annual" else period].items()
        error = step / 2 if step < 1 else 1e-9
        return any(
            self._near(value / factor, error / factor)
            for other, factor in factors
            if not self.vocabulary.isdisjoint((other, f"{other}ly"))
        )

    def yields(self, figure: Figure, text: str, shown: frozenset[float]) -> bool:
        """Whether arithmetic gives this figure. `shown` are the answer's other numbers that are not in doubt."""
        value, step = figure.reading.values[0], figure.reading.step
        percent = unit_after(text, figure) in ("%", "percent", "prozent")
        error = step / 2 + 1e-9 if step else 0.5 if percent or value > 100 or _is_hedged(figure, text) else 1e-9
        if self._columns and self._sums_up(value, error, percent=percent):
            return True
        known = self._operands
        precise = len(known) > arithmetic.MOST_OPERANDS and digits(str(value)) >= PRECISE
        return holds(arithmetic.results(known, self._years, shown, precise, percent, self._has_rates), value, error)

    def _sums_up(self, value: float, error: float, *, percent: bool) -> bool:
        totals, others = self._summaries
        if holds(others, value, error) or holds(totals, value, error):
            return True
        if percent:  # A row's share of its column.
            short = [
                column for column in self._columns if len(column) <= arithmetic.MOST_OPERANDS and sum(column) > 100
            ]
            return any(abs(100 * cell / sum(column) - value) <= error for column in short for cell in column)
        if digits(str(value)) < PRECISE or len(self._operands) > arithmetic.MOST_FOR_A_PRECISE_VALUE:
            return False
        # With postage, or less a discount.
        return any(
            holds(totals, value + sign * extra, error)
            for extra in self._operands
            if extra < arithmetic.LARGEST_OPERAND
            for sign in (1, -1)
        )

    def is_measure(self, figure: Figure, text: str) -> bool:
        """A price or a quantity of the source's kind, which the answer cannot have counted for itself."""
        unit = unit_after(text, figure)
        if unit in self.counted or text.endswith(_SIGNS, 0, figure.start):
            return True
        return unit in _CONVERSIONS and not self.vocabulary.isdisjoint((unit, f"{unit}s"))

    def _near(self, value: float, error: float) -> bool:
        return holds(self._ordered, value, error)

    @lazy
    def dates(self) -> Dates:
        return Dates(self.text)

    @lazy
    def _operands(self) -> frozenset[float]:
        """A small number that only rates or ranks records, one after another, is not one to multiply by."""
        ranks = {value for column in self._columns for value in column if value <= LARGEST_COUNT and value.is_integer()}
        return amounts(self.text, self.readings) - (ranks and ranks - set(map(int, _COUNT.findall(self.text))))

    @lazy
    def _years(self) -> frozenset[float]:
        return arithmetic.years_in(self.text)

    @lazy
    def _columns(self) -> list[list[float]]:
        return arithmetic.columns(self.text)

    @lazy
    def _summaries(self) -> tuple[list[float], list[float]]:
        totals, others = arithmetic.summaries(self._columns)
        return sorted(totals), sorted(others)

    @lazy
    def _has_rates(self) -> bool:
        return "%" in self.text or not self.vocabulary.isdisjoint(("percent", "pct", "prozent"))

    @lazy
    def _times(self) -> set[float]:
        return {value for reading in self.readings if reading.is_time for value in reading.values}

    @lazy
    def _ordered(self) -> list[float]:
        return sorted(self.numbers | self._spelled)

    @lazy
    def _spelled(self) -> set[float]:
        """Spelled numbers of several words or characters."""
        found = set() if self.vocabulary.isdisjoint(_COMPOUND_WORDS) else spelled_numbers(self.text)
        return found if self.text.isascii() else found.union(han_numbers(self.text))

    @lazy
    def _unscaled(self) -> set[float | None]:
        return {reading.unscaled for reading in self.readings}

    @lazy
    def _large(self) -> set[float]:
        """2 500, and the 2024 of 2023-24."""
        found = {value for _, _, value in spaced_numbers(self.text, 0, len(self.text))}
        return found.union(int(century + year) for century, year in _SHORT_RANGE.findall(self.text))

    @lazy
    def _small(self) -> set[float]:
        """Those that a word stands for, and the parts of times."""
        found: set[float] = {_IMPLIED[word] for word in _IMPLIED.keys() & self.vocabulary}
        for hour, minute in (divmod(time, 60) for time in self._times):
            found.update((hour, minute, hour % 12, round(hour + minute / 100, 2)))  # 14.30 is a time in German.
        return found

    @lazy
    def _bare_hours(self) -> set[float]:
        """The 9 of "9 to 5 pm" is a time too."""
        found = {60 * int(a or c) + int(b or d or 0) for a, b, c, d in _BARE_HOUR.findall(self.text)}
        named = {minutes for word, minutes in (("noon", 720), ("midnight", 0)) if word in self.vocabulary}
        return {*found, *(minutes + 720 for minutes in found), *named}

    @lazy
    def counted(self) -> set[str]:
        """The words that follow a number."""
        return {word.removesuffix("s") for word in re.findall(r"\d[ -]([a-z]+)", self.text)}


def _is_hedged(figure: Figure, text: str) -> bool:
    return bool(_HEDGE.search(text, max(figure.start - 20, 0), figure.start) or _HEDGE_AFTER.match(text, figure.end))


def _grain(value: float) -> int:
    """What a round number was counted in: 100 for 1,200, and 50 for 1,250."""
    grain = 1
    while value % (10 * grain) == 0 and grain < value:
        grain *= 10
    return 5 * grain if value % (5 * grain) == 0 else grain


def _has_scale(written: str, vocabulary: set[str]) -> bool:
    scale = written.lower().lstrip("0123456789.,- ")
    return scale in vocabulary or f"{scale}s" in vocabulary
