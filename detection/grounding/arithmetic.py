"""What an answer may have worked out for itself, from few enough numbers that a match is no accident."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import combinations, permutations
from operator import mul

from detection.grounding.figures import LARGEST_COUNT, amounts

# With more numbers than this, some pair of them adds up to nearly any short value by chance.
MOST_OPERANDS = 10
MOST_FOR_A_PRECISE_VALUE = 60
MOST_IN_A_FORMULA = 5
LARGEST_OPERAND = 10**12

_FIELD = re.compile(r"""['"]([\w -]{1,60}+)\\?['"]: ?\\?['"]?[$€£]?(\d{1,12}(?:\.\d{1,9})?)(?![\w:/-])""")
_YEAR = re.compile(r"([12](?<![\d$€£.,].)(?:(?<=1)[1-9]|(?<=2)0)\d\d)(?<!00)(?![.,]?\d| [a-z]{3,}s\b| people)")
_ROW = re.compile(r"^ *\|.*\| *$|\([^()\n]{1,200},[^()\n]{1,200}\)(?=, \(|\])", re.M)


def holds(ordered: list[float], value: float, error: float) -> bool:
    at = bisect_left(ordered, value - error)
    return at < len(ordered) and ordered[at] <= value + error


@lru_cache(maxsize=2)  # The statements of one answer mostly ask the same.
def results(
    known: frozenset[float], years: frozenset[float], shown: frozenset[float], precise: bool, percent: bool, rates: bool
) -> list[float]:
    """In order. `shown`: the known numbers that the answer gives too. `precise`: the value sought has many digits.

    `percent`: it is a percentage. `rates`: an operand may be one.
    """
    found = [float(sum(shown))]
    dates = years - shown if len(known) > 2 else ()
    for low, high in _pairs(known, shown, precise):
        if high in dates:
            found += (high - low,) if low in years else ()
            continue
        # Small whole numbers are everywhere, as ranks and ids. They add up only where the answer shows its working.
        if low > LARGEST_COUNT or low in shown or not low.is_integer() or len(known) <= 3:
            found += (high + low, high - low, high * low, high / (low or 1))
        else:
            found += (high * low, high / (low or 1))
        if rates:
            found += (high * low / 100, high * (1 - low / 100), high * (1 + low / 100))
        if percent and low:
            found += (100 * low / high, 100 * (high - low) / high, 100 * (high - low) / low)
    if 2 < len(shown) <= MOST_IN_A_FORMULA and max(shown) < LARGEST_OPERAND:
        for first, second, third in permutations(map(float, shown), 3):
            found += (first + second + third, first + second - third, first * second + third)
            if rates:
                found += (first * second * (1 - third / 100), first * second * (1 + third / 100))
    large = [float(value) for value in known if LARGEST_COUNT < value < LARGEST_OPERAND]
    if len(large) <= MOST_IN_A_FORMULA:
        found += map(sum, combinations(large, 3))
    found.append(sum(large, 0.0))
    return sorted(found)


def _pairs(known: frozenset[float], shown: frozenset[float], precise: bool) -> Iterable[tuple[float, float]]:
    """Each with its lower number first."""
    if len(shown) > MOST_OPERANDS:
        return ()
    wide = len(known) <= (MOST_FOR_A_PRECISE_VALUE if precise else MOST_OPERANDS)
    pool = sorted([float(value) for value in (known | shown if wide else shown) if value < LARGEST_OPERAND])
    pairs = combinations(pool, 2)
    return pairs if len(known) <= MOST_OPERANDS else (pair for pair in pairs if not shown.isdisjoint(pair))


def years_in(text: str) -> frozenset[float]:
    """Not the 1850 of "1,850", of "$1850" or of "1850 people"."""
    return frozenset(map(int, _YEAR.findall(text)))


def summaries(found: list[list[float]]) -> tuple[list[float], list[float]]:
    """The totals of some columns, and what else one says of them: a length, a mean, a quantity times its price."""
    totals = [sum(column) for column in found]
    others = [value for column in found for value in (len(column), sum(column) / len(column))]
    short = [column for column in found if len(column) <= MOST_OPERANDS][:MOST_OPERANDS]
    for counts, prices in permutations(short, 2):
        if len(counts) == len(prices) and all(map(float.is_integer, counts)) and not all(map(float.is_integer, prices)):
            lines = list(map(mul, counts, prices))
            totals.append(sum(lines))
            others += lines
    return totals, others


def columns(text: str) -> list[list[float]]:
    """The numbers under each key of some records, or in each column of a table or of printed rows."""
    found: defaultdict[str | int, list[float]] = defaultdict(list)
    for key, number in _FIELD.findall(text) if '":' in text or "':" in text else ():
        found[key].append(float(number))
    for row in _ROW.findall(text) if "|" in text or "), (" in text else ():
        for place, cell in enumerate(row.split("|" if "|" in row else ", ")):
            if len(values := amounts(cell)) == 1 and max(values) < LARGEST_OPERAND:
                found[place] += map(float, values)
    return [column for column in found.values() if len(column) > 1]
