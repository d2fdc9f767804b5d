"""The small formulas that give a number from the named numbers beside it."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, permutations
from math import inf, prod

MOST_OPERANDS, MOST_OF_THREE = 7, 5


def formulas(value: float, error: float, operands: Mapping[str, Sequence[float]], *, is_new: bool) -> set[str]:
    """Each formula that comes within `error` of the value, as a person would write it."""
    low, high = value - error, value + error
    lists = {name: values for name, values in operands.items() if len(values) > 1}
    found = {form for form, result in _of_lists(lists) if low <= result <= high}
    single = sorted([(name, values[-1]) for name, values in operands.items()][-MOST_OPERANDS:])
    single += [(f"sum({name})", sum(values)) for name, values in list(lists.items())[:2]]
    if not is_new and not any(operand in (0, 1) for _, operand in single):
        return found  # Only nought or one could make a sum come out as one of its operands.
    found.update(_of_two(low, high, single))
    if len(single) <= MOST_OF_THREE:
        found.update(_of_three(low, high, single))
    for name, operand in single[:MOST_OPERANDS] if len(single) <= 3 else ():
        # A rate or an offset of the step's own shows by coming again.
        if operand and value != operand:
            found |= {f"{name} × {value / operand:.3g}", f"{name} {'+-'[value < operand]} {abs(value - operand):g}"}
    return found


_EITHER_WAY = ("{} + {}", "{} × {}", "{} × {} / 100", "|{} - {}|")
_ONE_WAY = ("{} - {}", "{} / {}", "{} × (1 + {})", "{} × (1 - {})", "{} × (1 + {} / 100)", "{} × (1 - {} / 100)")
_OF_THREE = (
    *("{} × {} + {}", "{} × {} - {}", "({} + {}) × {}", "{} + {} - {}", "{} + {} + {}", "{} × {} × {}"),
    *("min({}, {}) - {}", "{} × {} × (1 - {})", "{} × {} × (1 - {} / 100)", "{} × {} × (1 + {})"),
)


def _of_lists(lists: Mapping[str, Sequence[float]]) -> Iterator[tuple[str, float]]:
    for name, values in lists.items():
        yield from ((f"sum({name})", sum(values)), (f"mean({name})", sum(values) / len(values)))
        yield from ((f"max({name})", max(values)), (f"min({name})", min(values)), (f"count({name})", len(values)))
    for (a, xs), (b, ys) in combinations(list(lists.items())[:4], 2):
        if len(xs) == len(ys):
            yield f"sum({a} × {b})", sum(map(prod, zip(xs, ys, strict=True)))


def _of_two(low: float, high: float, single: list[tuple[str, float]]) -> Iterator[str]:
    for (a, x), (b, y) in permutations(single, 2):
        product = x * y
        results = [x - y, x / y if y else inf, x + product, x - product, x + product / 100, x - product / 100]
        if a < b:
            results += (x + y, product, product / 100, abs(x - y))
        for form, result in zip(_ONE_WAY + _EITHER_WAY, results, strict=False):
            if low <= result <= high:
                yield form.format(a, b)


def _of_three(low: float, high: float, single: list[tuple[str, float]]) -> Iterator[str]:
    for (a, x), (b, y) in combinations(single, 2):
        both, product = x + y, x * y
        for c, z in single:
            if c in (a, b):
                continue
            results = [product + z, product - z, both * z, both - z, both + z, product * z, max(min(x, y) - z, 0)]
            results += (product * (1 - z), product * (1 - z / 100), product * (1 + z))
            for form, result in zip(_OF_THREE, results, strict=True):
                if low <= result <= high:
                    yield form.format(a, b, c)
