"""Numbers and times of day, read by value, so that 1,200, 1.2k and "twelve hundred" are the same figure."""

import re
from bisect import bisect_left
from contextlib import suppress
from datetime import date
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from detection.grounding.lexicon import CARDINALS, DAYS, MONTHS, ORDINALS, SCALES
from detection.lazy import lazy

HEDGED_ERROR = 0.1  # "About 500" stands for 450 to 550.
# With more numbers than this in a source, some pair of them adds up to nearly any value by chance.
MOST_OPERANDS = 10
LONGEST_FIGURE = 200  # Characters, short of where a float overflows.
LARGEST_OPERAND = 10**12
LARGEST_COUNT = 10  # An answer may have counted this many things for itself.

_LONG_SCALES = "|".join(sorted((word for word in SCALES if len(word) > 2), key=len, reverse=True))
_MERIDIEM = r" ?[AaPp]\.?[Mm]\b"
_DIGITS = re.compile(
    rf"\d(?:\d?:(?![1-9]{_MERIDIEM})\d\d?(?!\d)(?::\d\d)?(?:{_MERIDIEM})?|\d?(?:\.\d\d)?{_MERIDIEM}"
    rf"|\d*+(?:[.,]\d{{1,20}}|[\u00a0\u202f']\d{{3}}){{0,6}}"
    rf"(?:[ -]?(?i:{_LONG_SCALES})\b|(?:[kKmMB]|[bm]n)\b|[百千万萬만亿億억])?)"
)
_PARTS = re.compile(r"([\d.,:\u00a0\u202f']*\d)[ -]?(.*)")
_SMALL = "|".join(sorted(CARDINALS, key=len, reverse=True))
_LARGE = "hundred|thousand|million|billion|dozen"
_SPELLED = re.compile(
    rf"\b(?:{_SMALL}|a(?= (?:{_LARGE})))"
    rf"(?:[ -](?:{_LARGE})(?:(?: and)? (?:{_SMALL}))?|(?<=ty)[ -](?:{_SMALL})){{0,6}}\b",
    re.IGNORECASE,
)
_HAN_DIGITS = {**{char: value for value, char in enumerate("零一二三四五六七八九")}, "〇": 0, "两": 2}
_HAN = re.compile(f"[{''.join(_HAN_DIGITS)}十][{''.join(_HAN_DIGITS)}十百千万萬亿億]{{0,15}}")
_SPACED = re.compile(r"\d(?<!\d\d)\d{0,2}(?: (?:, )?\d{3}\b){1,4}")  # 2 500, which may also be two numbers.
_SHORT_RANGE = re.compile(r"[-–/](?<=(\d\d)\d\d.)(\d\d)\b(?![-/])")
_ISO_DATE = re.compile(r"[-/](?<=(\d{4}).)(\d\d)[-/](\d\d)")
_SLASHED_DATE = re.compile(r"\b(\d\d?)[/.](\d\d?)[/.]\d\d")
_HEDGE = re.compile(
    r"(?:about|around|approx\w*\.?|roughly|nearly|almost|over|under|than|least|some|to|estimated|~|约|約)\s?[$€£]?$",
    re.I,
)
_UNIT = re.compile(r"[ -]?(?:°|º|degrees? )?\s?(%|[A-Za-z]+)")
_COMPOUND_WORDS = frozenset([*_LARGE.split("|"), *(word for word in CARDINALS if word.endswith("ty"))])
SPELLED_WORDS = frozenset((*CARDINALS, *_LARGE.split("|"))) - {"one"}
_IMPLIED = {**ORDINALS, **CARDINALS, "once": 1, "single": 1, "twice": 2, "both": 2, "pair": 2, "couple": 2, "half": 50}
_IMPLIED |= {"decade": 10, "century": 100, "week": 7, "fortnight": 14, **{m: n for n, m in enumerate(MONTHS, 1)}}

# For each unit, what a value in a neighbouring unit is multiplied by to give it.
_CONVERSIONS = {
    unit: factors
    for units, factors in {
        "% percent": (100,),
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


class Reading(NamedTuple):
    """What some characters may mean: "1.200" is two numbers, and "9:30" two times, in minutes since midnight."""

    values: tuple[float, ...]
    step: float = 0  # The size of its last digit, where it looks rounded.
    is_time: bool = False
    unscaled: float | None = None  # The 3 of "3 million".


class Figure(NamedTuple):
    start: int
    end: int
    reading: Reading

    @property
    def is_count(self) -> bool:
        value = self.reading.values[0]
        return not self.reading.is_time and 0 <= value <= LARGEST_COUNT and value == int(value)


def figures(text: str, *, spelled: bool = True) -> list[Figure]:
    found = [Figure(*match.span(), read(match[0])) for match in _DIGITS.finditer(text)]
    if spelled:
        found += [Figure(*m.span(), _read_spelled(m[0])) for m in _SPELLED.finditer(text) if m[0].lower() != "one"]
    return found


@lru_cache(maxsize=1 << 14)
def read(written: str) -> Reading:
    if written.isdigit():
        return Reading((int(written[-LONGEST_FIGURE:]),))
    parts = _PARTS.match(written[-LONGEST_FIGURE:])
    assert parts
    digits, suffix = parts[1], parts[2].lower().replace(".", "")
    if suffix in ("am", "pm") or ":" in digits:
        hour, minute, *_ = map(int, [*re.split("[:.]", digits), "0"])
        hours = {"am": [hour % 12], "pm": [hour % 12 + 12]}.get(suffix, [hour, hour + 12] if 0 < hour < 12 else [hour])
        return Reading(tuple(each % 24 * 60 + minute for each in hours), is_time=True)
    groups = re.split(r"\D", digits)
    if len(groups) == 1:
        values: list[float] = [int(digits)]
    else:
        whole, decimal = int("".join(groups)), float(f"{''.join(groups[:-1])}.{groups[-1]}")
        marks = re.findall(r"\D", digits)
        if len(groups[-1]) != 3 or len(set(marks)) > 1:
            is_list = len(marks) > 1 and len(set(marks)) == 1  # A date, a version or "1,2,3".
            values = [int(group) for group in reversed(groups)] if is_list else [decimal]
        else:
            values = [whole] if len(marks) > 1 else [decimal, whole] if marks == ["."] else [whole, decimal]
    step = 10.0 ** -len(groups[-1]) if isinstance(values[0], float) else 0
    if not (scale := SCALES.get(suffix)):
        return Reading(tuple(values), step)
    scaled = [round(value * scale, 3) for value in values]
    # "5m" is as often five metres as five million.
    return Reading((*scaled, *(values if suffix in "mb" else ())), (step or 1) * scale, unscaled=values[0])


def _read_spelled(written: str) -> Reading:
    total = group = 0
    for word in re.split("[ -]", written.lower()):
        scale = SCALES.get(word, 1)
        group = (group or 1) * scale if scale > 1 else group + CARDINALS.get(word, 0)
        if scale >= 1000:
            total, group = total + group, 0
    return Reading((total + group,))


def _read_spaced(written: str) -> int:
    return int(written.replace(",", "").replace(" ", ""))


def _read_han(written: str) -> int:
    total = group = digits = 0
    for char in written:
        scale = 10 if char == "十" else SCALES.get(char)
        if scale is None:
            digits = 10 * digits + _HAN_DIGITS[char]
        elif scale < 10**4:
            group, digits = group + (digits or 1) * scale, 0
        else:
            total, group, digits = total + (group + digits) * scale, 0, 0
    return total + group + digits


def unit_after(text: str, figure: Figure) -> str:
    unit = _UNIT.match(text, figure.end)
    return unit[1].lower().removesuffix("s") if unit else ""


class Figures:
    """The figures of a source. The costlier readings are made only when a plain one fails."""

    def __init__(self, text: str, vocabulary: set[str]) -> None:
        self.text, self.vocabulary = text, vocabulary
        self.numbers: set[float] = set()
        self.times: set[float] = set()
        self.readings = set(map(read, _DIGITS.findall(text)))
        for reading in self.readings:
            (self.times if reading.is_time else self.numbers).update(reading.values)

    def states(self, figure: Figure, text: str) -> bool:
        """Whether the source holds this figure of `text`, in any format, or one that rounds to it."""
        values, step, is_time, unscaled = figure.reading
        if is_time:
            return not (self.times.isdisjoint(values) and self._bare_hours.isdisjoint(values))
        if not (self.numbers.isdisjoint(values) and self._implied.isdisjoint(values)):
            return True
        if values[0] > 20 and not self._spelled.isdisjoint(values):
            return True
        if unscaled in self.numbers and _has_scale(text[figure.start : figure.end], self.vocabulary):
            return True  # "3 million", from "3 to 5 million".
        for match in _SPACED.finditer(text, max(figure.start - 20, 0), figure.end + 20):
            if match.start() <= figure.start < match.end() and _read_spaced(match[0]) in self.numbers:
                return True
        value = values[0]
        is_year = 1000 < value < 2100 and figure.end - figure.start == 4
        if is_year:
            return text.startswith(("s", "'s"), figure.end) and self._near(value + 4.5, 4.5)
        if value > LARGEST_COUNT and _HEDGE.search(text, max(figure.start - 16, 0), figure.start):
            step = max(step, 2 * HEDGED_ERROR * value if value % 5 == 0 else 2)
        return bool(step) and self._near(value, step / 2)

    def yields(self, figure: Figure, text: str) -> bool:
        """Whether one step of arithmetic, or a change of unit, gives this figure from the source's."""
        value, step = figure.reading.values[0], figure.reading.step or 1
        if figure.reading.is_time:
            return False
        unit = unit_after(text, figure)
        if any(self._near(value / factor, step / 2 / factor) for factor in _CONVERSIONS.get(unit, ())):
            return True
        if unit in ("c", "celsiu", "f", "fahrenheit"):
            return self._near(value * 1.8 + 32, 5) if unit[0] == "c" else self._near((value - 32) / 1.8, 1)
        if step == 0.01 and self._near(value * 100, 0.001):
            return True  # Money, kept in cents.
        shown = _written_in(text) & self.numbers
        operands = self._written if len(self._written) <= MOST_OPERANDS else shown
        if len(operands) > MOST_OPERANDS:
            return False
        error = step / 2 if figure.reading.step or unit in ("%", "percent") else 1e-9
        results = _arithmetic(operands, shown, percent=unit in ("%", "percent"), rates=self._has_rates)
        return _holds(results, value, error)

    def _near(self, value: float, error: float) -> bool:
        return _holds(self._ordered, value, error)

    @lazy
    def _written(self) -> frozenset[float]:
        return frozenset(reading.values[0] for reading in self.readings if not reading.is_time)

    @lazy
    def _has_rates(self) -> bool:
        return "%" in self.text

    @lazy
    def _ordered(self) -> list[float]:
        return sorted(self.numbers | self._spelled)

    @lazy
    def _spelled(self) -> set[float]:
        """Spelled numbers of several words."""
        if self.vocabulary.isdisjoint(_COMPOUND_WORDS):
            return set()
        return {_read_spelled(written).values[0] for written in _SPELLED.findall(self.text)}

    @lazy
    def _implied(self) -> set[float]:
        found: set[float] = {_IMPLIED[word] for word in self.vocabulary & _IMPLIED.keys()}
        if not self.text.isascii():
            found.update(map(_read_han, _HAN.findall(self.text)))
        found.update(map(_read_spaced, _SPACED.findall(self.text)))
        found.update(int(century + year) for century, year in _SHORT_RANGE.findall(self.text))
        found.update(part for time in self.times for part in (*divmod(time, 60), time // 60 % 12))
        return found | {reading.unscaled for reading in self.readings if reading.unscaled}

    @lazy
    def _bare_hours(self) -> set[float]:
        """The 9 of "9 to 5 pm" is a time too."""
        found = {60 * int(hour) for hour in re.findall(r"(?<![:\d])(\d\d?) ?(?:-|–|to |and |o'clock|h\b)", self.text)}
        named = {minutes for word, minutes in (("noon", 720), ("midnight", 0)) if word in self.vocabulary}
        return {*found, *(minutes + 720 for minutes in found), *named}

    @lazy
    def counted(self) -> set[str]:
        """The words that follow a number."""
        return {word.removesuffix("s") for word in re.findall(r"\d[ -]([a-z]+)", self.text)}

    @lazy
    def calendar(self) -> set[str]:
        """The months, and the days of the week, of the dates that the source writes in digits."""
        numbers = [int(number) for written in _SLASHED_DATE.findall(self.text) for number in written]
        found = {MONTHS[number - 1] for number in numbers if 1 <= number <= 12}
        for parts in set(_ISO_DATE.findall(self.text)):
            with suppress(ValueError):
                day = date(*map(int, parts))
                found |= {MONTHS[day.month - 1], DAYS[day.weekday()]}
        return found


@lru_cache(maxsize=1)
def _written_in(statement: str) -> frozenset[float]:
    return frozenset([read(written).values[0] for written in _DIGITS.findall(statement)])


def _holds(ordered: list[float], value: float, error: float) -> bool:
    at = bisect_left(ordered, value - error)
    return at < len(ordered) and ordered[at] <= value + error


def _has_scale(written: str, vocabulary: set[str]) -> bool:
    scale = written.lower().lstrip("0123456789.,- ")
    return scale in vocabulary or f"{scale}s" in vocabulary


@lru_cache(maxsize=2)  # The statements of one answer mostly ask the same.
def _arithmetic(operands: frozenset[float], shown: frozenset[float], *, percent: bool, rates: bool) -> list[float]:
    """`percent`: the result is a percentage. `rates`: an operand may be one."""
    results = [sum(shown)]
    for low, high in combinations(sorted(each for each in operands if each < LARGEST_OPERAND), 2):
        if _is_year(high) and high not in shown:
            results += [high - low] if _is_year(low) else []
            continue
        # Small whole numbers are everywhere, as ranks and ids. They add up only where the answer shows its working.
        if low > LARGEST_COUNT or low in shown or low != int(low) or len(operands) <= 3:
            results += (high + low, high - low)
        if low > 0:
            results += (high * low, high / low)
        if rates:
            results += (high * low / 100, high * (1 - low / 100), high * (1 + low / 100))
        if percent and low:
            results += (100 * low / high, 100 * (high - low) / high, 100 * (high - low) / low)
    return sorted(results)


def _is_year(value: float) -> bool:
    return isinstance(value, int) and 1000 < value < 2100 and value % 100 != 0
