"""Numbers and times of day, read by value, so that 1,200, 1.2k and "twelve hundred" are the same figure."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from detection.grounding.lexicon import CARDINALS, SCALES

LONGEST_FIGURE = 200  # Characters, short of where a float overflows.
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
_SPACED = re.compile(
    r"([0-9](?<!\d\d)\d{0,2}(?: (?:, )?\d{3}\b){1,4})(?:[.,](\d\d?)\b)?"
)  # It may also be two numbers.
# The digits of a date, an identifier or a citation, which nobody adds up.
_NO_AMOUNT = re.compile(r"[-_\[0-9](?:(?<=\d{4}-)\d\d-\d\d|(?<=[A-Z]-)\d+|(?<=_)\w+|(?<=\[)\d\d?\]|(?<=[A-Za-z]\d)\w*)")
_UNIT = re.compile(r"[ -]?(?:°|º|degrees? )?\s?(%|[A-Za-z]+)")
SPELLED_WORDS = frozenset((*CARDINALS, *_LARGE.split("|"))) - {"one"}


class Reading(NamedTuple):
    """What some characters may mean: "1.200" is two numbers, and "9:30" two times, in minutes since midnight."""

    values: tuple[float, ...]
    step: float = 0  # The size of its last digit, where it looks rounded.
    is_time: bool = False
    unscaled: float | None = None  # The 3 of "3 million".
    is_list: bool = False  # A date or a version, of which the values are the parts.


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


def readings(text: str) -> set[Reading]:
    return set(map(read, _DIGITS.findall(text)))


def amounts(text: str, found: set[Reading] | None = None) -> frozenset[float]:
    """The numbers that one might calculate with. `found` are the text's readings, if the caller has them."""
    plain = _NO_AMOUNT.sub(" ", text)
    found = found if found is not None and plain == text else readings(plain)
    return frozenset([reading.values[0] for reading in found if not (reading.is_time or reading.is_list)])


def spelled_numbers(text: str) -> set[float]:
    return {_read_spelled(written).values[0] for written in _SPELLED.findall(text)}


def han_numbers(text: str) -> Iterator[int]:
    return map(_read_han, _HAN.findall(text))


def spaced_numbers(text: str, start: int, end: int) -> list[tuple[int, int, float]]:
    """The start, end and value of each number like 2 500."""
    found = _SPACED.finditer(text, start, end)
    return [(*match.span(), float(match[1].replace(",", "").replace(" ", "") + f".{match[2] or 0}")) for match in found]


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
            if is_list:
                return Reading(tuple(map(int, reversed(groups))), is_list=True)
            values = [decimal]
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
