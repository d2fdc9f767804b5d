"""The two small statistics that runs and reviews need."""

import math

SIGNIFICANCE = 0.05
_Z = 1.959964  # 95% of a normal distribution lies within this many deviations.


def sign_test(up: int, down: int) -> float:
    """The exact two-sided p-value that pairs are as likely to move up as down. On pass and fail, McNemar's test."""
    pairs = up + down
    scale = math.lgamma(pairs + 1) - pairs * math.log(2)
    tail = sum(math.exp(scale - math.lgamma(k + 1) - math.lgamma(pairs - k + 1)) for k in range(min(up, down) + 1))
    return min(1.0, 2 * tail)


def wilson_interval(successes: int, total: int) -> tuple[float, float]:
    centre = successes + _Z**2 / 2
    reach = _Z * math.sqrt(successes * (total - successes) / total + _Z**2 / 4)
    return max((centre - reach) / (total + _Z**2), 0.0), min((centre + reach) / (total + _Z**2), 1.0)
