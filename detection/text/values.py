"""Numbers, dates, times and codes, read by value and with their places: 1,200, 1.2k and "twelve hundred" are one."""

import re
import unicodedata
from collections.abc import Iterator
from datetime import date
from itertools import chain
from typing import Literal

from detection.lazy import lazy
from detection.text.dates import date_at
from detection.text.sentences import REACH, sentence_at
from detection.text.tables import column_at
from detection.text.units import MONEY, SCALES, Unit, unit_of, unit_of_field, unit_of_power
from detection.text.words import spelled, spells_a_number, stems, stems_of, tokenise, words_of_name

Kind = Literal["number", "date", "time", "code"]
LONGEST_NUMBER = 40  # Characters. Anything longer is a code.
LARGEST_COUNT = 10  # A writer may have counted this many things for itself.
HEDGED_ERROR = 0.1  # "About 500" stands for 450 to 550.
NEARBY = 48  # How far a field's name or a hedge is sought, in characters.

_MERIDIEM = r" ?[AaPp]\.?[Mm]\b"
_LONG_SCALES = "|".join(sorted((word for word in SCALES if len(word) > 2), key=len, reverse=True))
_DIGITS = re.compile(
    rf"\d(?:(?P<time>\d?:(?![1-9]{_MERIDIEM})\d\d?(?!\d)(?::\d\d(?:\.\d+)?)?(?:{_MERIDIEM})?|\d?(?:\.\d\d)?{_MERIDIEM})"
    r"|\d*+(?:[.,]\d+|[\u00a0\u202f']\d{3}\b){0,6}"
    rf"(?P<scale>[ -]?(?i:{_LONG_SCALES})\b|(?:[kKMB]|[bm]n|m)\b|[百千万萬만亿億억])?)"
)
_CODE_START = re.compile(r"(?:[A-Za-z0-9]+_|[A-Z]+-)*[A-Za-z0-9]*$")
_CODE_END = re.compile(r"(?:[A-Za-z0-9_]|-(?=[A-Z0-9]))*")
YEAR_AND_MONTH = re.compile(r"20[2-9]\d-(?:0[1-9]|1[0-2])(?![-\d])")
_GLUED = re.compile(r"([A-Za-z]+\b|h(?=\d\d?m?\b))|-[A-Z][a-z]|[A-Za-z_]")
_SPACED = re.compile(r"(?: (?:, )?\d{3}\b(?![.,]?\d{3})){1,4}(?:[.,](\d\d?)\b)?")
_FRACTION = re.compile(" ?([¼½¾⅓⅔])")
_AFTER = re.compile(
    r"\**(?:\s?[-–] ?[\d.,]+| (?:to|or) [\d.,]+)?[ -]?(?:°|º|degrees? )? ?"
    r"([%¢元天周年]|[$€£](?!\d)|[^\W\d_]+[23]?)(?:[ -]([^\W\d_]+))?"
)
_SIGN = re.compile(r"(?:[$€£¥₹]|\b(?:USD|EUR|GBP|CHF))[\s*(]{0,3}(?:[\d.,]+ ?[-–] ?)?$")
_ASSIGNS = re.compile(r"""[:=](?:\*\*)? ?\[?\\?["']?-?[$€£]?$""")
# A field's name, backwards from its colon. Read forwards, it would be tried from every letter before it.
_KEY_BACKWARDS = re.compile(r""" ?(?:["']\\?|\*\*)?([\w -]{0,40}[^\W\d])""")
_HEDGE = re.compile(
    r"(?:[~≈约約近]|\b(?:about|around|approx\w*\.?|roughly|nearly|almost|over|under|than|some|close to"
    r"|estimated|etwa|rund|knapp|ungefähr|circa|ca\.|environ|près de|aproximadamente|un[oa]s|cerca de|около|примерно))"
    r"[\s*]{0,3}(?:[$€£]|[A-Z]{3} )?$",
    re.I,
)
_HEDGE_AFTER = re.compile(r"[^\s\d]{0,3}(?:左右|多|余|ほど)| (?:\w+ )?or so\b|-?(?:odd|ish)\b|\+")
_CLAUSE_END = re.compile(r"[;,] |\s\|\s*\n| (?:and|but|while|whereas|or|against|versus|vs\.?) ")
_UNIT_FIELD = re.compile(r"""\b(?:units?|uom)["']?: ?["'](?:deg|°)?(\w+)["']""")
_MEASURES = [(word,) for word in ("value", "reading", "max", "min", "mean", "avg")]
_LETTER = r"[^\W\d_]"
_LETTERS = re.compile(f"{_LETTER}+")
_JOINERS = ("and", "y", "et", "e", "und")
_ARTICLES = ("one", "un", "una", "uno", "une", "ein", "eine", "eins", "um", "uma", "een", "o", "zero")
_HAN_DIGITS = {**{char: value for value, char in enumerate("零一二三四五六七八九")}, "〇": 0, "两": 2}
_HAN = re.compile(f"[{''.join(_HAN_DIGITS)}十][{''.join(_HAN_DIGITS)}十百千万萬亿億]{{0,15}}")


class Value:
    """`raw[start:end]`. "1.200" has two `amounts`, as has "9:30", in minutes. A date's are its days' ordinals."""

    def __init__(
        self, raw: str, start: int, end: int, kind: Kind, amounts: tuple[float, ...], step: float = 0, scale: int = 1
    ) -> None:
        self.raw, self.start, self.end, self.kind, self.amounts = raw, start, end, kind, amounts
        self.amount = amounts[0] if amounts else 0
        self.step = step  # The size of its last digit, where it looks rounded.
        self.scale = scale  # The million of "3 million".
        self.about: set[str] | None = None  # The terms of what it speaks of, once grounding has asked.

    def __repr__(self) -> str:
        return f"<Value {self.written}>"

    @property
    def written(self) -> str:
        return self.raw[self.start : self.end]

    @lazy
    def phrase(self) -> str:
        """With its currency sign or its unit, for quoting."""
        sign = self.start - self.raw.endswith(tuple("$€£¥₹"), 0, self.start)
        named = self._after and self.kind == "number" and (self._unit_after or self.noun)
        end = (
            self._after.end(2 if self._unit_after and not unit_of(self._after[1].lower()) else 1)
            if self._after and named
            else self.end
        )
        return self.raw[sign : end if sign == self.start else self.end].replace("*", "")

    @lazy
    def _after(self) -> re.Match[str] | None:
        return _AFTER.match(self.raw, self.end)

    @lazy
    def _unit_after(self) -> Unit | None:
        """A word may stand between, as in "3 business days"."""
        if not self._after:
            return None
        if 1900 < self.amount < 2100 and self._after[1] in ("year", "fiscal"):
            return None
        first, second = (" ".join(tokenise(word or "")) or word or "" for word in self._after.groups())
        if first == "m" and re.search(r"\d ?h(?:rs?|ours?)? ?$", self.raw[max(self.start - 8, 0) : self.start]):
            return unit_of("min")
        if unit := unit_of_power(first, second):
            return unit
        is_decade = first == "s" and self.amount > 1000 and not self.amount % 10
        return (
            None if is_decade else unit_of(first) or (unit_of(second) if len(second) > 2 and stems_of(first) else None)
        )

    @lazy
    def unit(self) -> Unit | None:
        if self.kind != "number":
            return None
        if _SIGN.search(self.raw, max(self.start - 16, 0), self.start):
            return MONEY
        return self._unit_after or unit_of_field(self.key) or self._unit_of_record

    @property
    def _unit_of_record(self) -> Unit | None:
        """As in {"value": 8.6, "unit": "bar"}."""
        found = _UNIT_FIELD.search(self.sentence) if self.key[-1:] in _MEASURES else None
        return found and unit_of(found[1].lower())

    @lazy
    def key(self) -> tuple[str, ...]:
        """The words of the field's name, if it is a field's value."""
        found = _key_before(self.raw, self.start)
        return words_of_name(self.raw[found] if found else column_at(self.raw, self.start))

    @lazy
    def noun(self) -> str:
        """The stem of what it counts: the word after it, or the last of its field's name."""
        after = stems_of(self._after[1]) if self._after and self.kind == "number" else ()
        return after[0] if after else "".join(stems(self.key[-1:]))

    @lazy
    def is_hedged(self) -> bool:
        return bool(
            _HEDGE.search(self.raw, max(self.start - 20, 0), self.start) or _HEDGE_AFTER.match(self.raw, self.end)
        )

    @property
    def is_count(self) -> bool:
        return self.kind == "number" and self.amount <= LARGEST_COUNT and not self.step and not self.unit

    @property
    def unscaled(self) -> float:
        """The 3 of "3 million". A long whole number keeps every digit."""
        return self.amount / self.scale if self.scale > 1 else self.amount

    @property
    def in_base_unit(self) -> float:
        """Amounts have no sign, which matters only on a scale that does not start at zero."""
        assert self.unit
        is_below = self.unit.dimension == "temperature" and self.raw.endswith((" -", "*-", "−", ":-"), 0, self.start)
        return (-self.amount if is_below else self.amount) * self.unit.size + self.unit.zero

    @property
    def is_citation(self) -> bool:
        return self.raw.endswith("[", 0, self.start) and self.raw.startswith("]", self.end) and self.is_count

    @lazy
    def is_year(self) -> bool:
        return self.kind == "number" and 1000 < self.amount < 2100 and self.written.isdigit() and not self.unit

    @property
    def days(self) -> list[date]:
        return [date.fromordinal(int(day)) for day in self.amounts] if self.kind == "date" else []

    @lazy
    def error(self) -> float:
        """How far the true amount may be. 12,300 is 12,345 rounded, but 500 is not 487 unless it is hedged."""
        if self.is_year:
            return 0
        whole = str(int(self.amount))
        zeros = len(whole) - len(whole.rstrip("0"))
        error = self.step / 2 or (10**zeros / 2 if 2 <= zeros <= len(whole) - 2 else 0.499)
        return (
            max(error, min(HEDGED_ERROR * self.amount, 10**zeros * self.scale), self.step) if self.is_hedged else error
        )

    @lazy
    def sentence(self) -> str:
        """The sentence, the line or the record that holds it, with the record's own key."""
        raw, at = self.raw, self.start
        opening, closing = raw.rfind("{", max(at - REACH, 0), at), raw.find("}", at, at + REACH)
        if self.key and opening >= 0 and "}" not in raw[opening:at]:
            named = _key_before(raw, opening)
            return raw[named.start if named else opening : closing if closing > 0 else at + REACH]
        return raw[slice(*sentence_at(raw, at))]

    @lazy
    def clause(self) -> str:
        """As much of its sentence as speaks of it alone."""
        if self.key and "{" in self.sentence:
            return self.sentence
        start, end = sentence_at(self.raw, self.start)
        for stop in _CLAUSE_END.finditer(self.raw, start, end):
            if stop.end() <= self.start and any(map(str.isdigit, self.raw[start : stop.start()])):
                start = stop.end()
            elif stop.start() >= self.end and any(map(str.isdigit, self.raw[stop.end() : end])):
                return self.raw[start : stop.start()]
        return self.raw[start:end]


def _key_before(raw: str, at: int) -> slice | None:
    """The name of the field whose value starts at a place."""
    if not (sign := _ASSIGNS.search(raw, max(at - 10, 0), at)):
        return None
    found = _KEY_BACKWARDS.match(raw[max(at - NEARBY, 0) : sign.start()][::-1])
    return found and slice(sign.start() - found.end(1), sign.start() - found.start(1))


def shape(written: str) -> str:
    """A-1042 and B-7730 have one shape."""
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d", "0", written))


def is_slip(first: str, second: str) -> bool:
    """Whether two numbers of three digits or more differ in one digit, or in the order of two."""
    differ = [(a, b) for a, b in zip(first, second, strict=False) if a != b]
    swapped = len(differ) == 2 and differ[0] == differ[1][::-1]
    return len(first) == len(second) and len(first.replace(".", "").strip("0")) > 2 and (len(differ) == 1 or swapped)


def look_alike(first: str, second: str) -> bool:
    """Whether one number could be a slip for the other: a digit changed, moved, added or lost, or a shifted point."""
    a, b = (re.sub(r"\D", "", written) for written in (first, second))
    if first == second or min(len(a), len(b)) < 2:
        return False
    if a.strip("0") == b.strip("0") or sorted(a) == sorted(b):
        return True
    return is_slip(a, b) or (abs(len(a) - len(b)) == 1 and (a in b or b in a))


def values_in(raw: str, words: list[str], language: str) -> list[Value]:
    """In order. `words` are the text's own."""
    found = [*_in_digits(raw), *_in_words(raw, words, language)]
    if not raw.isascii():
        found += (Value(raw, *m.span(), "number", (_read_han(m[0]),)) for m in _HAN.finditer(raw) if m[0] != "一")
    return sorted(found, key=lambda value: value.start)


def _in_digits(raw: str) -> Iterator[Value]:
    at, whole, whole_end = 0, 0.0, 0
    while match := _DIGITS.search(raw, at):
        if "," in match[0] and _is_in_a_list(raw, match):
            match = _DIGITS.match(raw, match.start(), raw.index(",", match.start())) or match
        value = (
            _code(raw, match, at) or _date(raw, match) or (_time(raw, match) if match["time"] else _number(raw, match))
        )
        if value.kind == "number":  # 2 500 may be one number or two, so each part also has the amount of the whole.
            if value.start >= whole_end:
                whole, whole_end = _spaced(value)
            value.amounts += (whole,) * (value.start < whole_end)
        at = value.end + (value.kind == "date" and raw.startswith("T", value.end))
        yield value


def _is_in_a_list(raw: str, match: re.Match[str]) -> bool:
    """In JSON's [5,13] the comma is no part of a number."""
    return raw.endswith(("[", ",", "[-", ",-"), 0, match.start()) and raw.startswith(("]", ","), match.end())


def _spaced(first: Value) -> tuple[float, int]:
    """The number whose thousands are set apart by spaces, and its end, if this is its first part."""
    rest = first.end - first.start < 4 and first.written.isdigit() and _SPACED.match(first.raw, first.end)
    if not rest:
        return 0, 0
    digits = re.sub(r"\D", "", first.raw[first.start : rest.end()])
    return int(digits) / 10 ** len(rest[1] or ""), rest.end()


def _code(raw: str, match: re.Match[str], floor: int) -> Value | None:
    """Digits that belong to an identifier or a name: A-1042, 9f3c2ab, Q1, 7-Eleven."""
    start, end = match.span()
    before = raw[max(start - 2, floor) : start]
    joined = before[-1:].isascii() and (
        before[-1:].isalpha() or before[-1:] == "_" or (before[-1:] == "-" and before[0].isupper())
    )
    if joined and (raw.endswith(("USD", "EUR", "GBP", "CHF"), 0, start) or (before == "h" and end - start <= 3)):
        joined = False
    if not joined and (month := YEAR_AND_MONTH.match(raw, start)):
        return Value(raw, *month.span(), "code", ())
    glued = None if match["time"] else _GLUED.match(raw, end)
    is_suffix = (
        glued and glued[1] and (unit_of(word := glued[1].lower()) or word in ("st", "nd", "rd", "th", "er", "x"))
    )
    if not joined and (not glued or is_suffix) and end - start <= LONGEST_NUMBER:
        return None
    opening = _CODE_START.search(raw, max(start - LONGEST_NUMBER, floor), start)
    closing = _CODE_END.match(raw, start)
    assert opening
    assert closing
    return Value(raw, opening.start(), max(closing.end(), start + 1), "code", ())


def _date(raw: str, match: re.Match[str]) -> Value | None:
    found = None if match["time"] else date_at(raw, match.start())
    return found and Value(raw, found[0], found[1], "date", tuple(day.toordinal() for day in found[2]))


def _time(raw: str, match: re.Match[str]) -> Value:
    hour, minute, *_ = map(int, [*re.findall(r"\d+", match[0]), "0"])
    half = re.sub("[^apm]", "", match[0].lower())
    hours = {"am": [hour % 12], "pm": [hour % 12 + 12]}.get(half, [hour, hour + 12] if 0 < hour < 12 else [hour])
    return Value(raw, *match.span(), "time", tuple(each % 24 * 60 + minute for each in hours))


def _number(raw: str, match: re.Match[str]) -> Value:
    start, end = match.span()
    if match[0].isdecimal() and not _FRACTION.match(raw, end):
        return Value(raw, start, end, "number", (int(match[0]),))
    suffix = (match["scale"] or "").strip(" -").lower()
    if suffix == "m" and match["scale"] == "m" and not _SIGN.search(raw, max(start - 4, 0), start):
        suffix, end = "", end - 1  # Metres or minutes.
    digits = raw[start : match.start("scale") if match["scale"] else end]
    groups, marks = re.split(r"\D", digits), re.findall(r"\D", digits)
    amounts: list[float] = [int("".join(groups))]
    if len(marks) > 1 and len(set(marks)) == 1 and any(len(group) != 3 for group in groups[1:]):
        if marks[0] == ",":  # Cells of a row.
            return Value(raw, start, start + len(groups[0]), "number", (int(groups[0]),))
        return Value(raw, start, end, "code", ())  # A version or an address.
    if marks and marks[-1] in ".,":
        decimal = float(f"{''.join(groups[:-1])}.{groups[-1]}")
        if len(groups[-1]) != 3 or len(set(marks)) > 1 or not int(groups[0]):
            amounts = [decimal]
        elif len(marks) == 1 and not (marks == [","] and raw.endswith(("$", "£"), 0, start)):
            amounts.insert(marks == [","], decimal)
    if fraction := _FRACTION.match(raw, end):
        return Value(raw, start, fraction.end(), "number", (amounts[0] + unicodedata.numeric(fraction[1]),), 0.1)
    step = 10.0 ** -len(groups[-1]) if isinstance(amounts[0], float) else 0
    if not (scale := SCALES.get(suffix)):
        return Value(raw, start, end, "number", tuple(amounts), step)
    return Value(
        raw, start, end, "number", tuple(round(each * scale, 3) for each in amounts), (step or 1) * scale, scale
    )


def _in_words(raw: str, words: list[str], language: str) -> Iterator[Value]:
    is_number = spells_a_number(language)
    if not (numbers := set(filter(is_number, filter(str.isalpha, words)))):
        return
    lowered, end = raw.replace("İ", "I").lower(), 0  # Only that letter grows longer in lower case.
    if language != "en":  # `words` have lost their accents.
        numbers = set(filter(is_number, _LETTERS.findall(lowered)))
    places = (re.finditer(rf"{word}(?<!{_LETTER}{word})(?!{_LETTER})", lowered) for word in numbers)
    for first in sorted(chain.from_iterable(places), key=re.Match.start):
        if first.start() >= end:
            run = [first]
            while (word := _LETTERS.match(raw, run[-1].end() + 1)) and (
                word[0].lower() in numbers or word[0] in _JOINERS
            ):
                run.append(word)
            end = run[-1].end()
            yield from _read_run(raw, run, language)


def _read_run(raw: str, run: list[re.Match[str]], language: str) -> Iterator[Value]:
    """The longest stretches of some number words that spell one number each."""
    while run:
        start = run[0].start()
        for length in range(min(len(run), 12), 0, -1):
            written = raw[start : run[length - 1].end()].lower()
            if run[length - 1][0] not in _JOINERS and (number := spelled(written, language)) is not None:
                value = Value(raw, start, run[length - 1].end(), "number", (number,))
                follows_digits = any(map(str.isdigit, raw[max(start - 2, 0) : start]))  # 3 million, or 7-Eleven.
                if not follows_digits and (written not in _ARTICLES or (value.unit and written != "o")):
                    yield value
                break
        run = run[length:]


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
