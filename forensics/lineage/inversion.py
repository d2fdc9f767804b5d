"""Works the expected answer back through the sum that gave the wrong one, to the operand that had to be different."""

from collections.abc import Iterator, Sequence
from itertools import permutations
from math import isclose, log10
from typing import Literal, NamedTuple

from detection.text import Text
from detection.text.expressions import evaluate
from detection.text.values import Value

FORMS = {2: ("{}+{}", "{}-{}", "{}*{}", "{}/{}"), 3: ("{}+{}+{}", "{}*{}+{}", "({}+{})*{}", "({}-{})*{}", "{}*{}*{}")}
MOST_OPERANDS = 8
MOST_LUCK = 0.25  # That an operand comes out as a round number by chance.


class Sum(NamedTuple):
    form: str  # With `{}` for each operand.
    operands: Sequence[Value]

    def at(self, place: int, amount: float) -> float | None:
        amounts = [amount if at == place else value.amount for at, value in enumerate(self.operands)]
        return evaluate(self.form.format(*(f"{each:.10f} " for each in amounts)))

    def gives(self, result: Value) -> bool:
        return abs((self.at(-1, 0) or 0) - result.amount) <= result.error


class Needed(NamedTuple):
    """What one operand had to be. `how` says what makes that believable."""

    operand: Value
    low: float
    high: float
    how: Literal["scale", "inverse", "round", ""]


def as_written(text: Text) -> Sum | None:
    """A calculator's input."""
    operands = [value for value in text.values if value.kind == "number"]
    if evaluate(text.raw) is None or len(operands) > MOST_OPERANDS:
        return None
    edges = [0, *(edge for value in operands for edge in (value.start, value.end)), len(text.raw)]
    return Sum("{}".join(text.raw[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)), operands)


def behind(result: Value, operands: Sequence[Value]) -> Sum | None:
    """The sum that a model did in its head."""
    sums = (Sum(form, order) for form in FORMS.get(len(operands), ()) for order in permutations(operands))
    return next((each for each in sums if each.gives(result)), None)


def needed(found: Sum, right: Value) -> Iterator[Needed]:
    """For each operand that the result is linear in."""
    error = (right.step or 0.01) / 2
    for place, operand in enumerate(found.operands):
        now, once, twice = (found.at(place, operand.amount + change) for change in (0, 1, 2))
        if (
            now is None
            or once is None
            or twice is None
            or once == now
            or not isclose(twice - once, once - now, rel_tol=1e-4)
        ):
            continue
        low, high = sorted(operand.amount + (right.amount + slack - now) / (once - now) for slack in (-error, error))
        if low > 0:
            yield Needed(operand, low, high, _how(operand, low, high))


def _how(operand: Value, low: float, high: float) -> Literal["scale", "inverse", "round", ""]:
    if operand.amount and low <= operand.amount * 10 ** round(log10(high / operand.amount)) <= high:
        return "scale"
    if operand.amount and isclose(1 / operand.amount, (low + high) / 2, rel_tol=0.002):
        return "inverse"
    step = operand.step or 1
    return "round" if high - low < MOST_LUCK * step and low <= round((low + high) / 2 / step) * step <= high else ""
