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


def told(step: Step, name: str, message: str, *pointers: Pointer, family: str = "", value: float = 1.0) -> Clue:
    """A clue with what the step did, in words that follow its name."""
    return Clue(
        step, name, value, Finding(0, message, [*pointers] or [(step.made, None)], step, family or family_of(step))
    )
