"""The one solver for "does this number follow from those", which tries only as many ways as luck could not fit."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, pairwise, permutations, product
from math import prod

from detection.text.units import RATIO, Unit
from detection.text.values import LARGEST_COUNT, Value, is_slip

MOST_LUCK = 0.5  # The number of chance fits to be expected, above which a search proves nothing.
SPREAD = 7  # Amounts lie over about three orders of magnitude, and this is their natural logarithm.
MOST_LUCK_IN_A_SLIP = 0.07  # A slip is proof, so far less luck is allowed.
MOST_SHOWN, MOST_KNOWN, MOST_IN_A_FORMULA, MOST_IN_A_SLIP = 12, 40, 7, 4
WAYS = 6  # Two numbers can be added, subtracted, multiplied or divided, in either order.
COUNT_REACH = 24  # In characters.
LARGEST_OPERAND = 10**15
EXACT = 1e-6
SHIFTS = (1, 100, 0.01, 0.001, 0.0001)
_TIMES = re.compile(r" ?[x×] [^\n$€£=]*[$€£]")  # As between the count and the price in "2 × Ridge 3 at $289".
Operands = tuple[Value, ...]


class Pool:
    """Numbers to calculate with, in order of size."""

    def __init__(self, values: Iterable[Value]) -> None:
        numbers = (v for v in values if v.kind == "number" and 0 < v.amount < LARGEST_OPERAND and not v.is_citation)
        distinct = {amount: v for v in numbers for amount in _usable(v)}
        self.amounts = sorted(distinct)
        self.values = [distinct[amount] for amount in self.amounts]
        self._by_unit: dict[Unit, Pool] = {}

    def in_unit(self, unit: Unit | None) -> "Pool":
        if unit and unit not in self._by_unit:
            self._by_unit[unit] = Pool(value for value in self.values if value.unit == unit)
        return self._by_unit[unit] if unit else Pool(())

    def __len__(self) -> int:
        return len(self.amounts)

    def between(self, one: float, other: float) -> Value | None:
        low, high = (one, other) if one <= other else (other, one)
        at = bisect_left(amounts := self.amounts, low - EXACT)
        return self.values[at] if at < len(amounts) and amounts[at] <= high + EXACT else None


def _usable(value: Value) -> set[float]:
    """A table in millions is added up without them, and cents as the money that they make."""
    found = {value.amount, value.unscaled}
    return (
        found | {value.amount * value.unit.size}
        if value.key and value.unit and value.unit.dimension == "money"
        else found
    )


def derive(target: Value, shown: Pool, known: Pool) -> Operands | None:
    """The numbers that give the target. `shown` stand beside it as its working; `known` are all it might use."""
    rounded = target.step or target.is_hedged or target.unit == RATIO or target.amount > 100
    error = target.error if rounded else EXACT
    chance = max(2 * error, target.step or 1) / max(target.amount, EXACT) / SPREAD  # That one result fits by luck.
    alike = known.in_unit(target.unit)
    for scale in {target.scale, 1}:
        low, high = (target.amount - error) / scale, (target.amount + error) / scale
        for first, second in ((shown, shown), (shown, alike), (shown, known), (known, known)):
            few = (second is shown and len(shown) <= MOST_SHOWN) or len(first) * len(second) * WAYS * chance < MOST_LUCK
            if few and (found := _of_two(target, low, high, first, second)):
                return found
        for pool in (shown, known):
            is_safe = len(pool) ** 3 * WAYS**2 * chance < MOST_LUCK * (WAYS if pool is shown else 1)
            if len(pool) <= MOST_IN_A_FORMULA and is_safe and (found := _of_three(target, low, high, pool)):
                return found
    return _in_another_unit(target, error, known)


def _in_another_unit(target: Value, error: float, known: Pool) -> Operands | None:
    """4.5 GB, from 5000 and 500 MB."""
    if not (own := target.unit):
        return None
    units = {unit for value in known.values if (unit := value.unit) and unit != own and unit.dimension == own.dimension}
    for unit in sorted(units):
        pool = known.in_unit(unit)
        low, high = ((target.amount + each) * own.size / unit.size for each in (-error, error))
        if len(pool) <= MOST_IN_A_FORMULA and (found := _of_two(target, low, high, pool, pool)):
            return found
    return None


def _others(target: Value, low: float, high: float, operand: Value, a: float) -> list[tuple[float, float, bool]]:
    """The ranges in which a second operand would give the target, and whether that is by adding.

    `a` is the first one's amount. Baselines know a formula by its place in this list.
    """
    found = []
    if _can_be_added(operand, target):
        found += [(low - a, high - a, True), (low + a, high + a, True), (a - low, a - high, True)]
    if not operand.is_year:
        found += [(low / a, high / a, False), (low * a, high * a, False)]
        if low and high:
            found.append((a / low, a / high, False))
        if target.unit == RATIO:
            found += [
                (a * low / 100, a * high / 100, False),
                (a * (1 + low / 100), a * (1 + high / 100), False),
                (a * (1 - low / 100), a * (1 - high / 100), False),
            ]
    if operand.unit == RATIO or a < 1:
        rate = a / 100 if operand.unit == RATIO else a
        found += [(low / by, high / by, False) for by in (rate, 1 + rate, 1 - rate) if by]
        found.append((low * (1 + rate), high * (1 + rate), False))
    return found


def _can_be_added(operand: Value, target: Value) -> bool:
    return not (operand.unit and target.unit) or operand.unit.dimension == target.unit.dimension


def _of_two(target: Value, low: float, high: float, first: Pool, second: Pool) -> Operands | None:
    for amount, one in zip(first.amounts, first.values, strict=True) if second.values else ():
        for lowest, highest, adds in _others(target, low, high, one, amount):
            other = second.between(lowest, highest)
            if other and other is not one and (_can_be_added(other, target) if adds else not other.is_year):
                return one, other
    return None


def _of_three(target: Value, low: float, high: float, pool: Pool) -> Operands | None:
    for amount, one in zip(pool.amounts, pool.values, strict=True):
        for lowest, highest, _ in _others(target, low, high, one, amount):
            if lowest > 0 and (found := _of_two(target, lowest, highest, pool, pool)) and one not in found:
                return one, *found
    return None


def formulas(target: Value, named: Mapping[str, Sequence[Value]]) -> Iterator[tuple[object, ...]]:
    """Every way in which the target stands to some named values, so that one which keeps holding can be noticed."""
    low, high = target.amount - (target.step or 1) / 2, target.amount + (target.step or 1) / 2
    single = {name: values[-1] for name, values in list(named.items())[-MOST_SHOWN:] if values and values[-1].amount}
    for name, value in single.items():
        if value.kind == target.kind and value.amount != target.amount:
            yield name, "plus", round(target.amount - value.amount, 2)
            yield name, "times", float(f"{target.amount / value.amount:.3g}")
        for way, result in enumerate(_totals([each.amount for each in named[name]]) if len(named[name]) > 1 else ()):
            if low <= result <= high:
                yield name, "in all", way
    names = sorted(single, key=lambda name: single[name].amount)
    amounts = [single[name].amount for name in names]
    for first, one in single.items() if len(single) > 1 else ():
        for way, (lowest, highest, _) in enumerate(_others(target, low, high, one, one.amount)):
            start = bisect_left(amounts, min(lowest, highest) - EXACT)
            for second in names[start : bisect_right(amounts, max(lowest, highest) + EXACT, start)]:
                if second != first:
                    yield first, second, way


def _totals(amounts: Sequence[float]) -> tuple[float, ...]:
    return sum(amounts), sum(amounts) / len(amounts), len(amounts), min(amounts), max(amounts)


def could_give(target: Value, shown: Pool, known: Pool) -> bool:
    """Whether two numbers, or one that is shown and two more, give the target or a number that is cut down to it."""
    low, high = target.amount - (target.step or 1), target.amount + (target.step or 1)
    pool = Pool([*shown.values, *known.values[:MOST_KNOWN]])
    if target.amount > LARGEST_COUNT:
        low, high = low + EXACT * 2, high - EXACT * 2
    else:
        low = high = target.amount
    if _of_two(target, low, high, shown if shown.values else pool, pool):
        return True
    lines = [a.amount * b.amount for a, b in pairwise(sorted(pool.values[:MOST_SHOWN], key=lambda each: each.start))]
    if any(low <= first + second <= high for first, second in combinations(lines, 2)):
        return True
    rests = (
        (abs(target.amount - sign * one.amount * other.amount), (one, other))
        for one in shown.values[:MOST_IN_A_SLIP]
        for other in pool.values
        for sign in (1, -1)
    )
    return any((third := pool.between(rest, rest)) and third not in used for rest, used in rests)


def follows_plainly(value: Value, operands: Sequence[float]) -> bool:
    """Whether two numbers give it. Their units are not known, so a product or a ratio may be off by a power of ten."""
    error = value.error if value.step or value.unit == RATIO else EXACT
    for a, b in permutations((each for each in operands if each != value.amount), 2):
        scaled = (result * shift for result in (a * b, a / b) for shift in SHIFTS)
        if any(abs(result - value.amount) <= error for result in (a + b, a - b, *scaled)):
            return True
    return False


def is_scaled(value: Value, rival: Value, asked: Sequence[Value], facts: Sequence[Value]) -> bool:
    """As a recipe for four is to one for the ten that were asked about."""
    bases = [each.amount for each in facts[:MOST_KNOWN] if each.amount and each is not rival]
    ratios = (each.amount / base for each in asked[:MOST_IN_A_FORMULA] for base in bases)
    return any(abs(rival.amount * ratio - value.amount) <= value.error for ratio in ratios)


def _workings(target: Value, shown: Sequence[Value]) -> Iterator[tuple[float, Operands]]:
    """What the numbers beside the target come to as a bill: its amounts, each times the count that goes before it."""
    lines: list[tuple[float, Operands]] = []
    own = [each for each in shown if each.raw is target.raw]
    for before, value in pairwise([target, *own]):
        before = next((each for each in own if _TIMES.fullmatch(each.raw, each.end, value.start)), before)
        is_count = before is not target and before.unit != value.unit and value.start - before.end < COUNT_REACH
        if value.unit == target.unit:
            lines.append((before.amount * value.amount, (before, value)) if is_count else (value.amount, (value,)))
    operands = tuple(value for _, values in lines for value in values)
    if len(operands) > 1:
        yield sum(amount for amount, _ in lines), operands
    if len(lines) == 2:
        yield abs(lines[0][0] - lines[1][0]), operands


def worked_out(target: Value, shown: Sequence[Value]) -> Operands | None:
    """The working that stands beside the target: a bill, or a product of numbers in a row."""
    own = [each for each in shown if each.kind == "number" and each.raw is target.raw]
    rows = (tuple(own[at : at + size]) for size in range(3, MOST_IN_A_SLIP + 1) for at in range(len(own) - size + 1))
    results = (*_workings(target, own), *((prod(value.amount for value in row), row) for row in rows))
    return next((operands for result, operands in results if abs(result - target.amount) <= target.error), None)


def near_miss(target: Value, shown: Sequence[Value], known: Sequence[Value]) -> tuple[float, Operands] | None:
    """What some numbers come to, if the target is that but for a slip of a digit, and luck would not have it so."""
    decimals = len(target.written.partition(".")[2])
    written = f"{target.amount:.{decimals}f}"
    digits = len(written.replace(".", "").strip("0"))
    alike = [value for value in known if value.unit == target.unit and value.amount]
    tiers = (
        list(_workings(target, shown)),
        [*_pairs(target, combinations(shown, 2))],
        [*_pairs(target, product(shown, alike))],
    )
    for results in tiers:
        sized = [pair for pair in results if len(f"{pair[0]:.{decimals}f}") == len(written)]
        if len(sized) * digits / 10 ** (digits - 1) > MOST_LUCK_IN_A_SLIP:
            return None
        if slip := next((pair for pair in sized if is_slip(f"{pair[0]:.{decimals}f}", written)), None):
            return slip
    return None


def _pairs(target: Value, pairs: Iterable[tuple[Value, Value]]) -> Iterator[tuple[float, Operands]]:
    for a, b in pairs:
        if a.unit == b.unit == target.unit and a.amount != b.amount:
            yield a.amount + b.amount, (a, b)
        elif a.unit != b.unit and 1 not in (a.amount, b.amount):
            yield a.amount * b.amount, (a, b)


def summaries(values: Sequence[Value]) -> Iterator[tuple[float, Operands]]:
    """What one says of a column of numbers: its length, sum and mean, and its sum weighted by another.

    A bill may add one lone figure to the last, such as postage.
    """
    by_name: defaultdict[object, list[Value]] = defaultdict(list)
    for value in values:
        if value.kind == "number" and value.amount < LARGEST_OPERAND and not value.is_citation:
            by_name[value.key or value.unit or value.noun, id(value.raw)].append(value)
            by_name[value.key or value.unit or value.noun].append(value)
    columns = [tuple(column) for column in by_name.values() if len(column) > 1]
    lone = [column[0] for name, column in by_name.items() if len(column) == 1 and name == column[0].key]
    for column in columns:
        yield from ((result, column) for result in _totals([value.amount for value in column])[:3])
    for counts, prices in permutations(columns[:MOST_SHOWN], 2):
        if len(counts) == len(prices) and counts[0].key != prices[0].key and all(not value.step for value in counts):
            total = sum(a.amount * b.amount for a, b in zip(counts, prices, strict=True))
            yield total, (*prices, *counts)
            yield from ((total + extra.amount, (*prices, *counts, extra)) for extra in lone[:MOST_IN_A_SLIP])
