"""Markdown tables, and shares with their uncertainty."""

from collections.abc import Iterable, Sequence
from math import sqrt

Z = 1.96


def share(outcomes: Iterable[bool], *, interval: bool = True) -> str:
    """The share of true outcomes, with Wilson's 95% interval and the count."""
    seen = list(outcomes)
    if not seen:
        return "–"
    n, p = len(seen), sum(seen) / len(seen)
    if not interval:
        return f"{p:.0%}"
    middle, scale = p + Z**2 / (2 * n), 1 + Z**2 / n
    reach = Z * sqrt(p * (1 - p) / n + Z**2 / (4 * n**2))
    return f"{p:.1%} ({100 * abs(middle - reach) / scale:.0f}–{100 * (middle + reach) / scale:.0f}; n={n})"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print()
