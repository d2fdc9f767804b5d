"""Faults that a reviewer has confirmed before."""

from collections.abc import Iterator

from detection.baselines.profile import profile_of
from detection.checks.registry import check
from detection.findings import Observation
from detection.run.steps import Step
from detection.run.view import TraceView


@check(
    "known_fault",
    "A step gave the very output for the very input that a reviewer confirmed as the cause of a failure.",
    types=("llm", "tool", "retriever", "reranker", "transform", "decision"),
    rules={"repeated": "error"},
)
def known_fault(step: Step, view: TraceView) -> Iterator[Observation]:
    if view.faults and step.made.recorded and (family := view.faults.get(profile_of(step).fault_key)):
        message = "did just what a reviewer confirmed as the cause of an earlier failure"
        yield Observation("repeated", message, [(step.made, None), (step.news, None)], family=family)
