"""Weighs the statements of an answer into one score and a decision."""

from typing import Any

from detection.grounding.compare import Comparison
from detection.grounding.findings import Grounding
from detection.grounding.source import Source
from detection.grounding.statements import statements


def compare(answer: str, given: Any, *, sourced: bool | None = None) -> list[Comparison]:
    found = list(statements(answer))
    if not found or sourced is False:
        return []
    source = Source(given)
    if source.sets_another_task() or not (sourced or source.holds_material()):
        return []
    return [Comparison(start, text, source, alone=len(found) == 1) for start, text in found]


def check(answer: str, given: Any, *, sourced: bool | None = None) -> Grounding:
    findings = [found for each in compare(answer, given, sourced=sourced) for found in each.findings if found.hard]
    if not findings:
        return Grounding()
    message = f"“{answer[findings[0].start : findings[0].end]}” {findings[0].reason}."
    return Grounding(score=0.8, ungrounded=True, hard=True, findings=findings, message=message)
