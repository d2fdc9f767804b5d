"""Writes the evidence and the claims of a diagnosis from its findings, with no model."""

from collections.abc import Iterable

from detection.findings import WARNING, Finding, quoted
from detection.results import Excerpt
from detection.steps import Step
from detection.view import TraceView
from forensics.results import Claim, Evidence, Role

MOST_FINDINGS = 2  # Of the root cause.
MOST_OTHERS = 2  # Of the steps that carried its effect, and again of those that were unwell beside it.
MOST_EXCERPTS = 3
NOTES = {
    "input": "What {} was given",
    "output": "What {} returned",
    "error": "The error of {}",
    "attributes": "From {}",
}


class Explanation:
    def __init__(self, view: TraceView) -> None:
        self.view = view
        self.evidence: list[Evidence] = []
        self.claims: list[Claim] = []
        self._ids: dict[tuple[object, ...], str] = {}

    def state(self, sentence: str, excerpts: Iterable[Excerpt | None], step: Step) -> None:
        """Add a claim about a step. It always cites that step, if anything of it was recorded."""
        found = [excerpt for excerpt in excerpts if excerpt][:MOST_EXCERPTS]
        if all(excerpt.span_id != step.id for excerpt in found):
            own = step.made.excerpt() or step.error.excerpt() or step.input.excerpt()
            found += [own] if own else []
        if found and all(claim.text != sentence for claim in self.claims):
            ids = [self._cite(excerpt, sentence if not place else None) for place, excerpt in enumerate(found)]
            self.claims.append(Claim(text=sentence, evidence_ids=list(dict.fromkeys(ids))))

    def _cite(self, excerpt: Excerpt, note: str | None) -> str:
        key = (excerpt.span_id, excerpt.field, excerpt.path, excerpt.start, excerpt.end, note)
        if key not in self._ids:
            self._ids[key] = name = f"E{len(self.evidence) + 1}"
            step = self.view.by_id.get(excerpt.span_id)
            fields = {field: getattr(excerpt, field) for field in excerpt.__struct_fields__}
            self.evidence.append(
                Evidence(id=name, note=note or NOTES[excerpt.field].format(step.name if step else ""), **fields)
            )
        return self._ids[key]

    def add_cause(self, cause: Step, findings: list[Finding]) -> None:
        for finding in [f for f in findings if f is findings[0] or f.strength >= (WARNING if f.is_vague else 0.3)][
            :MOST_FINDINGS
        ]:
            self.state(finding.sentence(), finding.excerpts(), cause)

    def add_others(self, role: Role, roles: dict[str, Role], findings: dict[Step, list[Finding]]) -> None:
        shown = [
            f
            for step, own in findings.items()
            if roles[step.id] == role
            for f in own[:1]
            if f.severity and f.weight and not f.is_vague
        ]
        for finding in sorted(shown, key=lambda finding: -finding.strength)[:MOST_OTHERS]:
            assert finding.step
            self.state(finding.sentence(), finding.excerpts(), finding.step)

    def add_answer(self, last: Step, wrong: set[str]) -> None:
        if excerpt := last.output.excerpt(wrong & last.output.main.terms):
            self.state(f"{last.name} returned {quoted(excerpt.quote)}.", [excerpt], last)
