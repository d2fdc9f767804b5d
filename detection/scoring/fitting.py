"""Fits a conditional logit. A logistic regression is the case of two options, one of which has no features."""

from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from detection.scoring.weights import Features

ROUNDS, STEP = 250, 0.15
FIRST_MOMENT, SECOND_MOMENT = 0.85, 0.99


class Choice(NamedTuple):
    options: Sequence[Features]
    right: Set[int]  # Any of these places will do.
    weight: float = 1


def yes_or_no(features: Features, answer: bool, weight: float = 1) -> Choice:
    return Choice([features | {"bias": 1}, {}], {0 if answer else 1}, weight)


def fit(
    choices: Sequence[Choice],
    *,
    penalty: float,
    prior: Mapping[str, float] = {},
    least: Mapping[str, float] = {},
    most: Mapping[str, float] = {},
) -> Features:
    """The likeliest weights under a normal prior around `prior`, by Adam. `penalty` is the prior's precision.

    `least` and `most` bound some of the weights.
    """
    import numpy

    names = sorted(
        {name for choice in choices for option in choice.options for name in option} | prior.keys() | least.keys()
    )
    column = {name: place for place, name in enumerate(names)}
    options = [option for choice in choices for option in choice.options]
    rows = numpy.repeat(numpy.arange(len(options)), [len(option) for option in options])
    columns = numpy.array([column[name] for option in options for name in option], int)
    values = numpy.array([value for option in options for value in option.values()], float)
    group = numpy.repeat(numpy.arange(len(choices)), [len(choice.options) for choice in choices])
    is_right = numpy.array([place in choice.right for choice in choices for place in range(len(choice.options))])
    worth = numpy.array([choice.weight for choice in choices])[group]
    centre = numpy.array([prior.get(name, 0.0) for name in names])
    floor = numpy.array([least.get(name, -numpy.inf) for name in names])
    ceiling = numpy.array([most.get(name, numpy.inf) for name in names])
    weights, mean, square = centre.copy(), numpy.zeros(len(names)), numpy.zeros(len(names))
    for turn in range(1, ROUNDS + 1):
        odds = numpy.exp(numpy.bincount(rows, values * weights[columns], len(options)).clip(-60, 60))
        wanted = odds * is_right
        surprise = wanted / numpy.bincount(group, wanted)[group] - odds / numpy.bincount(group, odds)[group]
        slope = numpy.bincount(columns, values * (surprise * worth)[rows], len(names)) - penalty * (weights - centre)
        mean = FIRST_MOMENT * mean + (1 - FIRST_MOMENT) * slope
        square = SECOND_MOMENT * square + (1 - SECOND_MOMENT) * slope**2
        weights += STEP * (1 - turn / ROUNDS) * mean / (numpy.sqrt(square / (1 - SECOND_MOMENT**turn)) + 1e-8)
        weights = weights.clip(floor, ceiling)
    return {
        name: rounded for name, weight in zip(names, weights.tolist(), strict=True) if (rounded := round(weight, 2))
    }
