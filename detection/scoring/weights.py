"""The fitted weights. `python -m benchmarks.accuracy.fit` writes the file."""

from collections.abc import Mapping, Sequence
from functools import cache
from math import exp
from pathlib import Path

import msgspec
from msgspec import Struct

from detection.results import Severity

FILE = Path(__file__).with_name("weights.json")
Features = dict[str, float]


class Worth(Struct, omit_defaults=True):
    score: float = 0.5  # The chance that a run with this feature went wrong, from even odds.
    severity: Severity | None = None  # What it has earned.


class Weights(Struct):
    version: int
    statement: Features  # That one sentence of an answer is unsupported.
    answer: Features  # That some sentence is.
    features: dict[str, Worth]
    suspicion: Features
    suspicion_with_encoder: Features
    ranker: Features
    ranker_with_encoder: Features


@cache
def shipped() -> Weights:
    return msgspec.json.decode(FILE.read_bytes(), type=Weights)


def total(weights: Mapping[str, float], features: Mapping[str, float]) -> float:
    return sum([weights.get(name, 0) * value for name, value in features.items()])


def shares(weights: Mapping[str, float], options: Sequence[Mapping[str, float]]) -> list[float]:
    """A conditional logit's answer."""
    scores = [total(weights, option) for option in options]
    best = max(scores)
    odds = [exp(score - best) for score in scores]
    whole = sum(odds)
    return [each / whole for each in odds]


def chance(weights: Mapping[str, float], features: Mapping[str, float]) -> float:
    """A logistic regression's answer."""
    return 1 / (1 + exp(-max(min(weights.get("bias", 0) + total(weights, features), 20), -20)))
