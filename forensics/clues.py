"""What speaks for or against a step being the cause."""

from typing import NamedTuple

from detection.findings import Finding, Pointer, family_of
from detection.run.steps import Step


class Clue(NamedTuple):
    """A feature of the ranker. One with a `finding` can be told to a person."""

    step: Step
    name: str
    value: float = 1.0
    finding: Finding | None = None
    sign: int = 0  # That of its weight, where reason settles it. The fit then chooses only its size.


def hint(step: Step, name: str, value: float = 1.0) -> Clue:
    """A clue against the step that is not worth a sentence."""
    return Clue(step, name, value, sign=1)


def excuse(step: Step, name: str, value: float = 1.0) -> Clue:
    return Clue(step, name, value, sign=-1)


def told(step: Step, name: str, message: str, *pointers: Pointer, family: str = "", value: float = 1.0) -> Clue:
    """A clue against the step with what it did, in words that follow its name."""
    finding = Finding(0, message, [*pointers] or [(step.made, None)], step, family or family_of(step))
    return Clue(step, name, value, finding, sign=1)
