"""Whether a difference between two sets of traces is more than chance."""

import math
from statistics import NormalDist
from typing import NamedTuple

from msgspec import Struct

# A feature counts as only on one side if it is this many times as common there, with a p-value this low.
ONE_SIDED_RATIO, ONE_SIDED_CHANCE = 8, 0.002
FEWEST_FOR_A_MEAN = 20


class Share(NamedTuple):
    hits: int
    of: int

    @property
    def rate(self) -> float:
        return self.hits / self.of if self.of else 0


class Mean(NamedTuple):
    values: int
    mean: float
    mean_square: float

    @property
    def squared_error(self) -> float:
        return max(self.mean_square - self.mean**2, 0) / (self.values - 1)


class Interval(Struct):
    low: float
    high: float


def chance_of_more(this: Share, other: Share) -> float:
    """Fisher's exact test, one-sided: how often chance would give `this` so many of the hits."""
    hits, total = this.hits + other.hits, this.of + other.of
    ways = (_log_choose(this.of, k) + _log_choose(other.of, hits - k) for k in range(this.hits, min(hits, this.of) + 1))
    all_ways = _log_choose(total, hits)
    return min(sum(math.exp(way - all_ways) for way in ways), 1)


def only_in(this: Share, other: Share) -> bool:
    return this.rate > ONE_SIDED_RATIO * other.rate and chance_of_more(this, other) < ONE_SIDED_CHANCE


def between_shares(before: Share, after: Share, risk: float) -> Interval | None:
    """Newcombe's interval for the difference, which misses it with the chance `risk`."""
    if not before.of or not after.of:
        return None
    z, change = NormalDist().inv_cdf(1 - risk / 2), after.rate - before.rate
    (old_low, old_high), (new_low, new_high) = _wilson(before, z), _wilson(after, z)
    return Interval(
        change - math.hypot(after.rate - new_low, old_high - before.rate),
        change + math.hypot(new_high - after.rate, before.rate - old_low),
    )


def between_means(before: Mean, after: Mean, risk: float) -> Interval | None:
    """Welch's interval, on the degrees of freedom of the smaller side."""
    fewest = min(before.values, after.values)
    if fewest < FEWEST_FOR_A_MEAN:
        return None
    z, change = NormalDist().inv_cdf(1 - risk / 2), after.mean - before.mean
    freedom = fewest - 1  # Student's t, by the Cornish-Fisher expansion.
    t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    reach = t * math.sqrt(before.squared_error + after.squared_error)
    return Interval(change - reach, change + reach)


def _wilson(share: Share, z: float) -> tuple[float, float]:
    centre, reach = share.hits + z**2 / 2, z * math.sqrt(share.hits * (1 - share.rate) + z**2 / 4)
    return (centre - reach) / (share.of + z**2), (centre + reach) / (share.of + z**2)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
