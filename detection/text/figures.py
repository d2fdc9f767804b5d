"""The values of some sources, and whether another value is among them or follows from them."""

import re
from bisect import bisect_left, bisect_right
from calendar import FRIDAY
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from itertools import combinations, pairwise
from typing import Literal, NamedTuple

from detection.lazy import lazy
from detection.text.arithmetic import EXACT, Operands, Pool, could_give, derive, summaries, worked_out
from detection.text.dates import NO_YEAR, are_one_day, months
from detection.text.passage import Text, terms_of
from detection.text.units import DAY, RATIO, TIME, Unit, unit_of
from detection.text.values import Value
from detection.text.words import stems_of, tokenise

MOST_RECKONED = 60  # Beyond this many ways to count from a date or a time, one of them fits by chance.
MOST_RATES = 3
MINUTES_A_DAY = 1440
# The units in which a bare number may have been kept, as sizes in the base unit.
_KEPT_AS = {"money": (0.01, 1e3, 1e6), "ratio": (1, 0.001), "time": (0.001, 1, 60, 3600), "data": (1,), "mass": (1,)}
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_WORDS_FOR = {
    **{word: number for number, word in enumerate(_ORDINALS, 1)},
    "free": 0,
    "no": 0,
    "once": 1,
    "single": 1,
    "one": 1,
    "a": 1,
    "half": 50,
    "twice": 2,
    "both": 2,
    "double": 2,
    "pair": 2,
    "quarterly": 3,
    "couple": 2,
    "week": 7,
    "decade": 10,
    "dozen": 12,
    "noon": 12,
    "fortnight": 14,
    "century": 100,
}


def _factors(written: str) -> list[Value]:
    """Numbers to multiply or divide by. The 12 months of a year do not turn 24 months into 36."""
    found = Text(written).values
    for value in found:
        value.unit = Unit("factor", 1)
    return found


_NEXT_DAY = re.compile(r"\b(?:tomorrow|yesterday)\b", re.I)
_ONE_DAY = Text("1 day").values
# Numbers that everybody knows, with the words that call for them.
_CONSTANTS = (
    (re.compile(r"year|annual|month|jahr|monat|año|mois", re.I), _factors("12, 52, 365, 30, 31")),
    (re.compile(r"week|(?:per|an?|each|every) day|daily|woche|semana", re.I), _factors("7, 24")),
    (re.compile(r"hour|minute|stunde", re.I), _factors("60")),
    (re.compile(r"hal[fv]|double|twice|both|average|pair|couple", re.I), _factors("2")),
    (re.compile(r"each way|round.trip|there and back|return (?:trip|ticket|fare|flight|journey)", re.I), _factors("2")),
    (re.compile(r"quarter", re.I), _factors("4")),
    (re.compile(r"%|percent", re.I), Text("100").values),
)
_DECIMAL, _FRACTION = re.compile(r"\d+\.\d+"), re.compile(r"(?<![\d/])(\d)/([1-9]\d?)(?![\d/])")
_ZONE = re.compile(r"\b(?:[A-Z]{1,2}[SD]?T|UTC|local|time ?zone|\w+ time)\b")
_SHORT_RANGE = re.compile(r"\b(\d\d)\d\d[-–/](\d\d)\b(?![-/])")
_BETWEEN_PARTS = re.compile(r"\W?[A-Za-z]{1,7},? ?(?:and )?")


class Support(NamedTuple):
    how: Literal["stated", "derived", "missing"]
    sources: Operands = ()


MISSING = Support("missing")


class Figures:
    """The costlier readings are made only when a plain one fails."""

    def __init__(self, texts: Iterable[Text]) -> None:
        self.texts = list(texts)
        self.values = [value for text in self.texts for value in text.values]
        numbers = [(amount, v) for v in self.values if v.kind == "number" for amount in {*v.amounts, v.unscaled}]
        numbers.sort(key=lambda pair: pair[0])
        self._amounts, self._numbers = [amount for amount, _ in numbers], [value for _, value in numbers]
        self._places: dict[str, dict[object, list[int]]] = {}  # Of the other values, by their kind and their keys.

    def of_kind(self, kind: str) -> list[Value]:
        return [value for value in self.values if value.kind == kind]

    def account_for(self, values: Sequence[Value], shown: Iterable[Value] = ()) -> dict[Value, Support]:
        """The support for each value of one text, whose sound values may serve as the working of the others.

        `shown` are other numbers that its reader has before them, such as the question's.
        """
        found = {value: self.stated(value) for value in values}
        for whole, parts in _compounds(values):
            if any(found[part] is MISSING for part in parts) and (support := self.support(whole)) is not MISSING:
                found |= dict.fromkeys(parts, support)
        for _ in range(2):  # A result often comes before its working.
            for place, value in enumerate(values):
                if found[value] is MISSING:
                    nearby = (other for other in values[max(place - 8, 0) : place + 6] if found[other] is not MISSING)
                    found[value] = self.derived(value, [*shown, *nearby])
        return found

    def support(self, value: Value, shown: Iterable[Value] = ()) -> Support:
        stated = self.stated(value)
        return self.derived(value, list(shown)) if stated is MISSING else stated

    def stated(self, value: Value) -> Support:
        """Whether the sources hold the value, in any format or unit, or one that rounds to it."""
        if holders := self.holders(value):
            return Support("stated", tuple(holders))
        if value.kind == "code":
            is_implied = self.terms.issuperset(stems_of(value.written))
        elif value.kind == "time":
            is_implied = any(time in self._bare_hours for time in value.amounts)
        else:
            is_implied = value.kind == "number" and self._implies(value)
        return Support("stated") if is_implied else MISSING

    def holders(self, value: Value) -> list[Value]:
        if value.kind == "number":
            return list(self._equal(value)) or list(self._converted(value))
        if value.kind not in self._places:
            places = self._places[value.kind] = {}
            for place, other in enumerate(self.values):
                for key in _keys(other) if other.kind == value.kind else ():
                    places.setdefault(key, []).append(place)
        found = {place for key in _keys(value) for place in self._places[value.kind].get(key, ())}
        others = [self.values[place] for place in sorted(found)]
        if value.kind == "date":
            return [other for other in others if any(are_one_day(a, b) for a in value.days for b in other.days)]
        return others

    def _near(self, amount: float, error: float) -> list[Value]:
        if error < 1 < amount / 10**12:  # A float cannot tell such numbers apart.
            return self._numbers[bisect_left(self._amounts, amount) : bisect_right(self._amounts, amount)]
        return self._numbers[
            bisect_left(self._amounts, amount - error - EXACT) : bisect_right(self._amounts, amount + error + EXACT)
        ]

    def _equal(self, value: Value) -> Iterator[Value]:
        error = value.error if value.amount > 1 or value.step else 0  # Scores below 1 are everywhere.
        for amount in value.amounts:
            near = self._near(amount, error if amount == value.amount else 0)
            yield from (other for other in near if _agree(value.unit, other.unit))
        for scale in (10**3, 10**6, 10**9) if value.scale > 1 else ():  # From a table in thousands or millions.
            others = self._near(value.amount / scale, error / scale if scale <= value.scale else 0)
            yield from (other for other in others if other.scale in (1, scale) and _agree(value.unit, other.unit))

    def _converted(self, value: Value) -> Iterator[Value]:
        if not (unit := value.unit):
            yield from (other for other in self._near(value.amount * 100, 0) if other.unit in (RATIO, unit_of("cent")))
            return
        amount, error = value.in_base_unit, value.error * unit.size
        for base, other_unit, other in self._measures:
            if other_unit.dimension == unit.dimension and other_unit != unit:
                slack = amount * 0.08 if unit.dimension == "data" else max(error, abs(amount) * 0.005)
                if abs(base - amount) <= min(slack, max(abs(amount) / 8, error / 2)) + EXACT:
                    yield other
        for size in _KEPT_AS.get(unit.dimension, ()):
            slack = error / size if value.step or unit == RATIO else 0
            yield from (other for other in self._near(amount / size, slack) if not other.unit)

    def _implies(self, value: Value) -> bool:
        if value.raw.startswith(("s", "'s"), value.end) and value.is_year:
            return any(value.amount <= year < value.amount + 10 for year in (*self._amounts, *self._implied))
        fraction = _FRACTION.search(value.raw, max(value.start - 2, 0), value.end + 4)
        if fraction and fraction.start() <= value.start and self._near(int(fraction[1]) / int(fraction[2]), 0):
            return True
        if value.unit:  # "A day", "half" and "free".
            in_words = value.unit.dimension == TIME.dimension or value.amount == (50 if value.unit == RATIO else 0)
            return in_words and value.amount in self._spans
        return not self._implied.isdisjoint(value.amounts)

    def derived(self, value: Value, shown: list[Value]) -> Support:
        """Whether arithmetic, the calendar or the clock gives the value."""
        if value.kind == "number":
            constants = [number for cue, numbers in _CONSTANTS if cue.search(value.sentence) for number in numbers]
            constants += [rate for rate in self._rates if value.unit and value.unit in map(unit_of, rate.key)][
                :MOST_RATES
            ]
            operands = worked_out(value, shown) or derive(value, Pool([*constants, *shown]), self._pool)
            operands = operands or self._summary(value) or self._interval(value)
        else:
            operands = self._reckoned(value, shown) if value.kind != "code" else None
        return Support("derived", operands) if operands else MISSING

    def may_follow(self, value: Value, shown: list[Value]) -> bool:
        """Whether any short sum gives the value, though it may do so by luck."""
        return could_give(value, Pool(shown), self._pool)

    def _summary(self, value: Value) -> Operands | None:
        error = value.error if value.step or value.is_hedged or value.amount > 100 else EXACT
        for result, column in self._summaries:
            unit = column[0].unit
            size = unit.size / value.unit.size if unit and value.unit and unit.dimension == value.unit.dimension else 1
            if abs(result - value.amount) <= error or abs(result * size - value.amount) <= error:
                return column
            if (
                value.unit == RATIO
                and result > 100
                and any(abs(100 * cell.amount / result - value.amount) <= value.error for cell in column[:10])
            ):
                return column
        return None

    def _interval(self, value: Value) -> Operands | None:
        """The time between two dates or two times of day, with or without the last day."""
        if not value.unit or value.unit.dimension != TIME.dimension:
            return None
        kind, size = ("date", DAY) if value.unit.size >= DAY else ("time", 60)
        distinct = list({each.amount: each for each in self.of_kind(kind)}.values())
        for first, second in combinations(distinct, 2) if len(distinct) ** 2 <= 2 * MOST_RECKONED else ():
            for gap in _gaps(first, second):
                if abs(gap * size / value.unit.size - value.amount) <= max(value.error, value.unit.size > size):
                    return first, second
        return None

    def _reckoned(self, value: Value, shown: list[Value]) -> Operands | None:
        """A date or a time that lies a stated period from a stated one, or the same time in another zone."""
        starts = list({each.amount: each for each in (*self.values, *shown) if each.kind == value.kind}.values())
        if value.kind == "date" and any(are_one_day(day, stamp) for day in value.days for stamp in self._stamps):
            return tuple(self.values[:1])
        is_date = value.kind == "date"
        starts += (
            [] if is_date else list(filter(None, map(_as_time, (*shown, *self.values[-MOST_RECKONED:]))))[:MOST_RATES]
        )
        stated = (*self.values, *shown, *(_ONE_DAY if _NEXT_DAY.search(value.sentence) else ()))
        periods = {(each.amount, each.unit): each for each in stated if _is_period(each, long=is_date)}
        for start in starts if len(starts) * (len(periods) or 1) <= MOST_RECKONED else ():
            if not is_date and _ZONE.search(value.sentence) and not (start.amount - value.amount) % 30:
                return (start,)
            if is_date and _ZONE.search(value.sentence) and _is_across_midnight(value, start):
                return (start,)
            for period in periods.values():
                if _is_later_day(value, start, period) if is_date else _is_later_time(value, start, period):
                    return start, period
        return None

    @lazy
    def terms(self) -> set[str]:
        return terms_of(self.texts)

    @lazy
    def days(self) -> set[date]:
        return {day for value in self.values for day in value.days} | self._stamps

    @lazy
    def _stamps(self) -> set[date]:
        seconds = (amount / size for amount in self._amounts if 10**9 < amount < 10**13 for size in (1, 1000))
        return {datetime.fromtimestamp(stamp, UTC).date() for stamp in seconds if 14e8 < stamp < 2e9}

    @lazy
    def _rates(self) -> list[Value]:
        """Such as `hours_per_day`. They are there to be reckoned with, so an answer need not show them."""
        return [value for text in self.texts if "per" in text.words for value in text.values if "per" in value.key]

    @lazy
    def _pool(self) -> Pool:
        return Pool(self.values)

    @lazy
    def _summaries(self) -> list[tuple[float, Operands]]:
        return list(summaries(self.values))

    @lazy
    def _measures(self) -> list[tuple[float, Unit, Value]]:
        wholes = (whole for text in self.texts for whole, _ in _compounds(text.values))
        return [(v.in_base_unit, v.unit, v) for v in (*self.values, *wholes) if v.unit]

    @lazy
    def _spans(self) -> set[float]:
        """The periods that a word stands for."""
        words = set().union(*(text.words for text in self.texts))
        return {_WORDS_FOR[word] for word in words & _WORDS_FOR.keys()} | {
            24 for word in ("day", "daily") if word in words
        }

    @lazy
    def _implied(self) -> set[float]:
        """Numbers that words stand for, and the parts of dates, times and codes."""
        found = set(self._spans)
        found.update(part for day in self.days for part in (day.year, day.year % 100, day.month, day.day))
        for value in self.values:
            if value.kind == "code":
                found.update(int(digits[:18]) for digits in re.findall(r"\d+", value.written))
                found.update(map(float, _DECIMAL.findall(value.raw, max(value.start - 4, 0), value.end + 4)))
            for hour, minute in (divmod(time, 60) for time in value.amounts if value.kind == "time"):
                found.update((hour, minute, hour % 12, round(hour + minute / 100, 2)))  # 14.30 is a time in German.
        for text in self.texts:
            found.update(int(century + year) for century, year in _SHORT_RANGE.findall(text.raw))
            found.update(months()[word] for word in months().keys() & set(text.words))
        return found

    @lazy
    def _bare_hours(self) -> set[float]:
        """The 9 of "9 to 5 pm" is a time too, as are 14.30 and noon."""
        hours = [
            v.amount for v in self.values if v.kind == "number" and v.amount <= 24 and v.unit in (None, unit_of("h"))
        ]
        hours += [hour for word, hour in (("noon", 12), ("midnight", 0)) if not self.terms.isdisjoint(stems_of(word))]
        return {(60 * int(hour) + round(hour % 1 * 100) + half) % MINUTES_A_DAY for hour in hours for half in (0, 720)}


def _keys(value: Value) -> Sequence[object]:
    """What a date, a time or a code shares with any that is the same. A date may have no year."""
    if value.kind == "date":
        return [(day.month, day.day) for day in value.days]
    return value.amounts if value.kind == "time" else [tuple(tokenise(value.written))]


def _agree(first: Unit | None, second: Unit | None) -> bool:
    return first == second or not (first and second)


def _compounds(values: Sequence[Value]) -> Iterator[tuple[Value, tuple[Value, Value]]]:
    """ "7h 45m" as one value in its smaller unit, with its parts."""
    for large, small in pairwise(values):
        if small.start - large.end >= 14 or not _BETWEEN_PARTS.fullmatch(large.raw, large.end, small.start):
            continue
        if large.unit and small.unit and large.unit.dimension == small.unit.dimension and large.unit > small.unit:
            amount = round(large.amount * large.unit.size / small.unit.size + small.amount, 3)
            whole = Value(large.raw, large.start, small.end, "number", (amount,), small.step or 1)
            whole.unit = small.unit
            yield whole, (large, small)


def _as_time(value: Value) -> Value | None:
    """The 7 of "at 7"."""
    if (
        value.kind != "number"
        or value.unit
        or value.amount > 24
        or not value.raw.endswith(("at ", "by "), 0, value.start)
    ):
        return None
    return Value(value.raw, value.start, value.end, "time", (value.amount * 60, (value.amount + 12) % 24 * 60))


def _is_period(value: Value, *, long: bool) -> bool:
    unit = value.unit
    return bool(unit and unit.dimension == TIME.dimension and (unit.size >= DAY) == long and value.amount < 10_000)


def _gaps(first: Value, second: Value) -> Iterator[float]:
    if first.kind == "time":
        yield from (sign * (a - b) % MINUTES_A_DAY for a in first.amounts for b in second.amounts for sign in (1, -1))
        return
    one, other = first.days[0], second.days[0]
    if NO_YEAR in (one.year, other.year):
        one, other = one.replace(year=NO_YEAR), other.replace(year=NO_YEAR)
        yield 366 - abs((one - other).days)
    yield from (abs((one - other).days) + last for last in (0, 1))


def _is_across_midnight(value: Value, start: Value) -> bool:
    """A timestamp may fall on the day before or after in another zone."""
    near = (start.days[0] + timedelta(sign) for sign in (1, -1)) if 1000 < start.days[0].year < 9000 else ()
    return start.raw.startswith("T", start.end) and any(are_one_day(day, value.days[0]) for day in near)


def _is_later_day(value: Value, start: Value, period: Value) -> bool:
    """Or an earlier one. Months differ in length, and working days skip weekends."""
    assert period.unit
    days = round(period.amount * period.unit.size / DAY)
    is_working = any(word in period.phrase for word in ("business", "working"))
    reach = (
        range(days - 3, days + 4)
        if period.unit.size > 7 * DAY
        else range(days - 1, (days * 7 // 5 + 3) if is_working else days + 1)
    )
    origin = start.days[0].replace(year=2024) if start.days[0].year == NO_YEAR else start.days[0]
    if not 1000 < origin.year < 9000 or days > 300_000:
        return False
    ends = [origin + timedelta(sign * length) for length in reach for sign in (1, -1)]
    ends += [end + timedelta(7 - end.weekday()) for end in ends if end.weekday() > FRIDAY]  # A deadline rolls on.
    return any((end.month, end.day) == (day.month, day.day) for end in ends for day in value.days)


def _is_later_time(value: Value, start: Value, period: Value) -> bool:
    assert period.unit
    minutes = period.amount * period.unit.size / 60
    return any((time + sign * minutes) % MINUTES_A_DAY in value.amounts for time in start.amounts for sign in (1, -1))
