"""Finds who got a sum wrong, by working the expected answer back through the sums that gave the wrong one.

If 340.66 came of 314.20 × 1.0842 and 635.56 was expected, then 314.20 should have been 586.20. If that is the sum of
two numbers which the step that wrote 314.20 was given, that step is the cause.
"""

import re
from collections.abc import Iterator
from itertools import combinations, permutations
from math import log10
from typing import NamedTuple

from detection.checks.arguments import caller_of
from detection.checks.tools import runs_a_program
from detection.findings import Finding, Pointer, family_of, quoted
from detection.lazy import lazy
from detection.matching import half_a_digit, results
from detection.payload import Payload
from detection.steps import Step
from detection.text import Text, is_number
from forensics.lineage.needles import Date
from forensics.lineage.trail import CHECK, Lineage

MOST_STEPS, MOST_LEVELS, MOST_BRANCHES = 200, 4, 4
MOST_OPERANDS, MOST_OF_THREE, MOST_OF_SUBSETS = 16, 7, 10
LONGEST_TEXT = 4000
SPREAD = 4  # The results of sums lie within about this many powers of e of each other.
MOST_LUCK = 0.3
_JOINED_DIGIT = re.compile(r"[-./:_\[][0-9]")
_NO_AMOUNT = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}|\d+:\d\d|[A-Za-z][-_]\d+|\[\d+\]")


class Goal(NamedTuple):
    """A number that a step gave, and what it had to be for the expected answer to follow."""

    gave: float
    wanted: float
    error: float


class Slip(NamedTuple):
    luck: float  # The chance that numbers would fit as well by accident.
    step: Step
    message: str


def miscalculation(lineage: Lineage) -> Finding | None:
    right, wrong = lineage.right, lineage.wrong
    if isinstance(right, Date) or not right.is_short or len(right.numbers) != 1 or len(wrong.numbers) != 1:
        return None
    wanted, gave = min(right.numbers), min(wrong.numbers)
    if max(len(wanted), len(gave)) > 16 or not float(wanted):
        return None
    slips = _Sums(lineage).slips(Goal(float(gave), float(wanted), half_a_digit(wanted)), lineage.target.index, 0)
    slip = min(slips, key=lambda slip: slip.luck, default=None)
    if not slip or slip.luck > MOST_LUCK:
        return None
    step = slip.step
    pointers: list[Pointer] = [(step.made, None), (step.input, None)]
    return Finding(0.8 * (1 - slip.luck), slip.message, pointers, step, family_of(step), symptom=True, check=CHECK)


class _Sums:
    def __init__(self, lineage: Lineage) -> None:
        self.lineage = lineage
        self.steps = [s for s in lineage.steps if s in lineage.path and s.kind != "wrapper"][-MOST_STEPS:]
        self._amounts: dict[Payload, set[float]] = {}

    @lazy
    def material(self) -> set[float]:
        """The numbers of the request and the results. Those of instructions and worked examples are no operands."""
        entry = self.lineage.view.entry
        return _amounts_in(self.lineage.view.question).union(
            self.amounts(entry.input) if entry and not entry.input.chat else (),
            *(self.amounts(step.made) for step in self.steps if step.type != "prompt"),
        )

    def amounts(self, payload: Payload) -> set[float]:
        if payload not in self._amounts:
            self._amounts[payload] = set().union(*(_amounts_in(text) for _, text in payload.pieces[:200]))
        return self._amounts[payload]

    def given(self, step: Step) -> set[float]:
        return set().union(*map(self.amounts, step.given)) & self.material

    def slips(self, goal: Goal, latest: int, level: int) -> Iterator[Slip]:
        written = _written(goal.gave)
        makers = (s for s in self.steps if s.index <= latest and written in s.made.terms)
        makers = (s for s in makers if goal.gave in self.amounts(s.made))
        step = next((s for s in makers if goal.gave not in self.amounts(s.input)), None)
        if not step or level > MOST_LEVELS:
            return
        operands = self.given(step)
        if (
            step.kind in ("tool", "code") and self.amounts(step.input) and step.made.size < 25
        ):  # It may state the rate that it applied.
            operands = operands | self.amounts(step.made) - {goal.gave}
        earlier = list(_operands_needed(goal, operands)) if step.kind != "search" else []
        if step.kind == "tool" and not earlier and len(asked := self.amounts(step.input)) == 1 and goal.gave:
            scale = min(asked) / goal.gave  # It may convert by a rate of its own.
            earlier = [Goal(min(asked), goal.wanted * scale, (goal.error + _error(goal.gave)) * abs(scale))]
            writer = caller_of(step)
        else:
            writer = caller_of(step) if step.kind == "tool" and earlier else None
        if not step.fetches or (step.kind == "tool" and not runs_a_program(step) and self.amounts(step.input)):
            yield from _unreached(step, goal, operands, 20 if writer else 4 if earlier else 1)
        if writer:  # The tool did as it was told.
            yield from _unreached(writer, goal, self.given(writer), 1)
        if step.fetches or not earlier:
            yield from self._misread(step, goal)
        for needed in earlier[:MOST_BRANCHES]:
            for slip in self.slips(needed, step.index - 1, level + 1):
                yield slip._replace(luck=slip.luck * min(len(earlier), MOST_BRANCHES))

    def _misread(self, maker: Step, goal: Goal) -> Iterator[Slip]:
        """A number was taken as it stood, where a neighbour was needed, or the same in another unit, or a sum."""
        later = (s for s in self.steps if s.index > maker.index and goal.gave in self.amounts(s.made))
        offered = len(self.amounts(maker.made))
        taker = next((s for s in later if s.kind == "model" or len(self.amounts(s.made)) * 2 <= offered), None)
        taker = taker and (caller_of(taker) if taker.fetches else taker)
        if taker and maker.fetches:
            yield from _unreached(taker, goal, self.given(taker), 1.5)
        ratio = goal.gave / goal.wanted if goal.wanted else 0
        if ratio > 0 and (power := round(log10(ratio))) and abs(goal.gave / 10**power - goal.wanted) <= goal.error:
            baseline = self.lineage.view.baseline(maker)
            as_ever = baseline and baseline.sound >= 8 and self.lineage.doubts.get(maker, 0) < 0.3
            culprit = (caller_of(maker) if runs_a_program(maker) else taker) if as_ever and maker.fetches else None
            message = f"{_led_to(culprit or maker, goal)}, which leads to the expected answer only in another unit"
            yield Slip(_luck(4, goal) / 2, culprit or maker, message)


def _unreached(step: Step, goal: Goal, operands: set[float], handicap: float) -> Iterator[Slip]:
    """Whether the wanted number follows from what the step was given, by the simplest sum that there is."""
    values = sorted(filter(None, operands))
    tried, low, high = 0, goal.wanted - goal.error, goal.wanted + goal.error
    for found in _tiers(values, goal.gave):
        tried += len(found)
        if (luck := _luck(tried, goal) * handicap) > MOST_LUCK:
            return
        if [result for result in found if low <= result <= high]:
            had = "was given the number" if found is values else "had the numbers"
            message = f"{had} from which the expected answer follows, and {_led_to(step, goal)}"
            yield Slip(luck, step, message)
            return


def _led_to(step: Step, goal: Goal) -> str:
    written = _written(goal.gave)
    return f"gave {quoted(written)}" if written in step.made.terms else "asked for something that gave another figure"


def _tiers(values: list[float], gave: float) -> Iterator[list[float]]:
    yield values
    yield [result for a, b in combinations(values[:MOST_OPERANDS], 2) for result in (a + b, b - a)]
    if gave:  # One operand left out, or taken twice.
        yield [result for x in values for result in (gave + x, gave - x, gave * x, gave / x)]
    if len(values) <= MOST_OPERANDS:
        yield list(results(values, units=False, three=False))
        yield [result for a, b in permutations(values, 2) for result in (gave + a - b, gave * a / b)]
        yield list(results(values, units=True, three=len(values) <= MOST_OF_THREE))
    if len(values) <= MOST_OF_SUBSETS:
        yield [sum(subset) for size in range(3, len(values)) for subset in combinations(values, size)]


def _luck(tries: int, goal: Goal) -> float:
    return tries * 2 * goal.error / abs(goal.wanted) / SPREAD if goal.wanted else 1


def _operands_needed(goal: Goal, operands: set[float]) -> Iterator[Goal]:
    """For each simple sum that gives what the step gave: what one operand had to be, the others being right."""
    gave, wanted, error = goal.gave, goal.wanted, goal.error + _error(goal.gave)
    values = sorted(filter(None, operands)) if len(operands) <= MOST_OPERANDS else []
    low, high = gave - _error(gave), gave + _error(gave)
    yield from (Goal(a, wanted, goal.error) for a in values if low <= a <= high)
    for a, b in permutations(values, 2) if gave else ():
        if low <= a + b <= high or low <= a - b <= high:
            yield Goal(a, a + wanted - gave, goal.error)
        elif low <= b - a <= high:
            yield Goal(a, a - wanted + gave, goal.error)
        elif b != 1:
            for factor in (b, 1 / b, b / 100, 1 + b / 100, 1 - b / 100):
                if low <= a * factor <= high:
                    yield Goal(a, a * wanted / gave, error * a / gave)
                    break
    if len(values) > 2 and low <= sum(values) <= high:
        yield from (Goal(a, a + wanted - gave, goal.error) for a in values)


def _amounts_in(text: Text) -> set[float]:
    """The numbers that are quantities, not parts of dates, times or identifiers."""
    if not text.numbers or len(text.raw) > LONGEST_TEXT:
        return set()
    if _JOINED_DIGIT.search(text.raw):  # The full pattern takes ten times as long.
        text = Text(_NO_AMOUNT.sub(" ", text.raw))
    return {float(word) for word in text.numbers if is_number(word) and len(word) < 20}


def _written(value: float) -> str:
    return repr(value).removesuffix(".0")


def _error(value: float) -> float:
    """A number with one decimal may have been written with two."""
    return min(half_a_digit(_written(value)), 0.0051) if value % 1 else 0.51
