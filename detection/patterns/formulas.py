"""The small formulas that give a number from the named numbers beside it.

A formula is kept as its form and its operands, with tabs between: "{} × {}", "price", "quantity".
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations, permutations
from math import inf, prod
from operator import add, mul, sub

Operands = Mapping[str, Sequence[float]]
MOST_OPERANDS, MOST_OF_THREE, MOST_WITH_A_CONSTANT = 7, 5, 3
CONSTANT, SUM = "#", "Σ"  # Before an operand: a number of the step's own, and the sum of a list.
RATE_ERROR = 0.006  # A rate is kept to three digits.

_OF_A_LIST: dict[str, Callable[[Sequence[float]], float]] = {
    "sum({})": sum,
    "mean({})": lambda values: sum(values) / len(values),
    "max({})": max,
    "min({})": min,
    "count({})": len,
}
_OF_ROWS = "sum({} × {})"
_EITHER_WAY: dict[str, Callable[..., float]] = {
    "{} + {}": add,
    "{} × {}": mul,
    "{} × {} / 100": lambda x, y: x * y / 100,
    "|{} - {}|": lambda x, y: abs(x - y),
}
_ONE_WAY: dict[str, Callable[..., float]] = {
    "{} - {}": sub,
    "{} / {}": lambda x, y: x / y if y else inf,
    "{} × (1 + {})": lambda x, y: x * (1 + y),
    "{} × (1 - {})": lambda x, y: x * (1 - y),
    "{} × (1 + {} / 100)": lambda x, y: x * (1 + y / 100),
    "{} × (1 - {} / 100)": lambda x, y: x * (1 - y / 100),
}
_OF_THREE: dict[str, Callable[..., float]] = {
    "{} × {} + {}": lambda x, y, z: x * y + z,
    "{} × {} - {}": lambda x, y, z: x * y - z,
    "({} + {}) × {}": lambda x, y, z: (x + y) * z,
    "{} + {} - {}": lambda x, y, z: x + y - z,
    "{} + {} + {}": lambda x, y, z: x + y + z,
    "{} × {} × {}": lambda x, y, z: x * y * z,
    "min({}, {}) - {}": lambda x, y, z: max(min(x, y) - z, 0),
    "{} × {} × (1 - {})": lambda x, y, z: x * y * (1 - z),
    "{} × {} × (1 - {} / 100)": lambda x, y, z: x * y * (1 - z / 100),
    "{} × {} × (1 + {})": lambda x, y, z: x * y * (1 + z),
}
_OF_NUMBERS = _EITHER_WAY | _ONE_WAY | _OF_THREE


def fitting(value: float, error: float, operands: Operands, *, is_new: bool) -> Iterator[str]:
    """Formulas that come within `error` of the value. Those that seldom do are not all tried."""
    lists = {name: values for name, values in operands.items() if len(values) > 1}
    for name, values in lists.items():
        yield from (f"{form}\t{name}" for form, of in _OF_A_LIST.items() if abs(of(values) - value) <= error)
    for (a, xs), (b, ys) in combinations(list(lists.items())[:4], 2):
        if abs(_of_rows(xs, ys) - value) <= error:
            yield f"{_OF_ROWS}\t{a}\t{b}"
    single = sorted([(name, values[-1]) for name, values in operands.items()][-MOST_OPERANDS:])
    single += [(SUM + name, sum(values)) for name, values in list(lists.items())[:2]]
    if is_new or any(operand in (0, 1) for _, operand in single):
        yield from _of_numbers(value - error, value + error, single)
    for name, operand in single if is_new and len(single) <= MOST_WITH_A_CONSTANT else ():
        if operand:  # A rate or an offset of the step's own shows by coming again.
            yield f"{{}} × {{}}\t{name}\t{CONSTANT}{value / operand:.3g}"
            yield f"{{}} {'+-'[value < operand]} {{}}\t{name}\t{CONSTANT}{abs(value - operand):g}"


def _of_numbers(low: float, high: float, single: list[tuple[str, float]]) -> Iterator[str]:
    for forms, pairs in ((_EITHER_WAY, combinations(single, 2)), (_ONE_WAY, permutations(single, 2))):
        for (a, x), (b, y) in pairs:
            yield from [f"{form}\t{a}\t{b}" for form, of in forms.items() if low <= of(x, y) <= high]
    for (a, x), (b, y) in combinations(single, 2) if len(single) <= MOST_OF_THREE else ():
        for c, z in (other for other in single if other[0] not in (a, b)):
            yield from [f"{form}\t{a}\t{b}\t{c}" for form, of in _OF_THREE.items() if low <= of(x, y, z) <= high]


def _of_rows(xs: Sequence[float], ys: Sequence[float]) -> float:
    return sum(map(prod, zip(xs, ys, strict=True))) if len(xs) == len(ys) else inf


def holds(formula: str, value: float, error: float, operands: Operands) -> bool | None:
    """None where an operand is missing, or the formula has no value."""
    form, *names = formula.split("\t")
    columns = [[float(name[1:])] if name[0] == CONSTANT else operands.get(name.removeprefix(SUM)) for name in names]
    given = [column for column in columns if column]
    if len(given) < len(names):
        return None
    if form in _OF_A_LIST:
        result = _OF_A_LIST[form](given[0])
    elif form == _OF_ROWS:
        result = _of_rows(*given)
    else:
        result = _OF_NUMBERS[form](*(sum(c) if name[0] == SUM else c[-1] for name, c in zip(names, given, strict=True)))
    is_rate = form == "{} × {}" and names[1][0] == CONSTANT
    apart = abs(result - (abs(value) if form[0] == "|" else value))
    return None if result == inf else apart <= error + is_rate * RATE_ERROR * abs(value)


def written(formula: str) -> str:
    form, *names = formula.split("\t")
    return form.format(*(f"sum({name[1:]})" if name[0] == SUM else name.removeprefix(CONSTANT) for name in names))
