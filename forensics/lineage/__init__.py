"""Follows the right value and the wrong one through the data flow.

Where the right one was last present tells who lost it, and clears every step before. Where the wrong one first appears
tells who made it, and clears the steps that only passed it on.
"""

from detection.findings import Finding
from detection.steps import Step
from detection.view import TraceView
from forensics.lineage.absence import explain_absence
from forensics.lineage.loss import Loss
from forensics.lineage.origin import follow_wrong
from forensics.lineage.trail import Lineage

__all__ = ["Lineage", "follow"]


def follow(view: TraceView, target: Step, expected: str | None, found: list[Finding]) -> Lineage:
    """`target` gave the bad answer, and `found` is what the checks saw."""
    lineage = Lineage(view, target, expected, found)
    if lineage.right:
        loss = Loss(lineage)
        if loss.explain() if loss.was_present else explain_absence(lineage, in_part=loss.was_present_in_part):
            return lineage
    follow_wrong(lineage)
    return lineage
