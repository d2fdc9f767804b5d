"""The two values that are followed, and what following them says of each step."""

from collections.abc import Iterable

from detection.findings import ERROR, Finding, Pointer, quoted
from detection.matching import as_written
from detection.outcomes import lets_down
from detection.steps import Step
from detection.view import TraceView, upstream
from forensics.lineage.needles import Date, Needle, right_value, wrong_values

CHECK = "lineage"
MOST_PASSAGES = 400


class Lineage:
    """`findings` accuse steps, and `factors` multiply the odds against them."""

    def __init__(self, view: TraceView, target: Step, expected: str | None, found: list[Finding]) -> None:
        self.view, self.target = view, target
        self.answer = target.output.main
        self.no_answer = lets_down(self.answer)
        # A step whose output is used in healthy runs, and was not here, may have had nothing to give.
        usually_used = [step for step in view.work if view.bearing(step) >= 0.9] if target is view.last else []
        self.path = upstream([target, *usually_used])
        self.steps = view.steps[: target.index + 1]
        self.doubts: dict[Step | None, float] = {}
        for finding in found:
            self.doubts[finding.step] = max(self.doubts.get(finding.step, 0), finding.strength)
        errors = (f.step for f in found if f.severity == "error" and f.strength >= ERROR and not f.is_vague)
        self.plain = {step for step in errors if step in self.path}  # Those that the checks alone show to be faulty.
        self.right = right_value(expected, self.answer, view)
        traced = [(wrong, self._origin_of(wrong)) for wrong in wrong_values(self.right, self.answer, view)]
        made_up = (pair for pair in traced if pair[1] and not pair[1].fetches and len(min(pair[0].terms)) > 1)
        self.wrong, self.origin = next(made_up, traced[0])
        self.findings: list[Finding] = []
        self.factors: dict[Step, float] = {}
        self.never_present = False  # Sources were asked, and none gave the right value.
        self.never_sought = False  # No step held the right value, and no source was asked.

    def _origin_of(self, wrong: Needle) -> Step | None:
        """Going back from the answer, the step that made the wrong value without having been given it."""
        step = self.target if wrong.is_among(self.target.made.terms) and not self.no_answer else None
        while step and not step.fetches:
            holders = [source for source in step.sources if wrong.came_from(source)]
            if not holders and (wrong.is_among(step.input.terms) or not step.input.recorded):
                holders = [other for other in self.view.before(step, 30) if wrong.came_from(other)]
            if not holders:
                break
            step = max(holders, key=lambda holder: holder.index)
        return step

    def accuse(self, step: Step, score: float, family: str, message: str, *pointers: Pointer) -> None:
        self.findings.append(Finding(score, message, [*pointers], step, family, symptom=True, check=CHECK))

    def clear(self, steps: Iterable[Step], factor: float) -> None:
        for step in steps:
            self.factors[step] = min(self.factors.get(step, 1.0), factor)

    def wrong_in(self, step: Step) -> str:
        """The wrong value as the step wrote it, in quotation marks."""
        terms = self.wrong.terms
        if isinstance(self.wrong, Date):  # Its only term is its day.
            return quoted(self.wrong.text.raw)
        holder = max((text for _, text in step.made.pieces), key=lambda text: len(text.terms & terms), default=None)
        return quoted(as_written(terms, holder) if holder else "")
