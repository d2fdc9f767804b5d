"""Writes the evidence and the claims of a diagnosis from its findings, with no model."""

from collections.abc import Iterable

from detection.findings import Finding, family_of, quoted
from detection.results import Excerpt
from detection.run.payload import Payload
from detection.run.steps import Step
from detection.run.view import TraceView
from forensics.results import Claim, Evidence

MOST_FINDINGS = 2  # Of the root cause.
MOST_OTHERS = 2  # Of the steps that carried its effect, and again of those that were unwell beside it.
MOST_EXCERPTS = 3
NOTES = {
    "input": "What {} was given",
    "output": "What {} returned",
    "error": "The error of {}",
    "attributes": "From {}",
}


def part_played(step: Step) -> Finding:
    """For a step that is suspected only for its part in the run: what it did, so that a person can judge that."""
    made = step.made
    if made.calls:
        did = f"called {made.calls[0].name} with {quoted(made.text.raw)}"
    elif step.fetches and made.pieces:
        did = f"returned {quoted(made.documents[0].text.raw if made.documents else made.text.raw)}"
    else:
        did = f"wrote {quoted(made.said.raw)}" if made.said.raw else "ran"
    return Finding(
        0,
        f"{did}, and is suspected only for its part in the run",
        [(made, None)],
        step,
        family_of(step),
    )


class Explanation:
    def __init__(self, view: TraceView) -> None:
        self.view = view
        self.evidence: list[Evidence] = []
        self.claims: list[Claim] = []
        self._ids: dict[tuple[object, ...], str] = {}

    def state(self, sentence: str, excerpts: Iterable[Excerpt | None], step: Step) -> None:
        """Add a claim about a step. It always cites that step, if anything of it was recorded."""
        found = [excerpt for excerpt in excerpts if excerpt and excerpt.span_id in step.view.by_id][:MOST_EXCERPTS]
        if all(excerpt.span_id != step.id for excerpt in found):
            found += _first_excerpt(step.made, step.error, step.input)
        if found and all(claim.text != sentence for claim in self.claims):
            ids = [
                self._cite(excerpt, sentence if not place else None, step.view) for place, excerpt in enumerate(found)
            ]
            self.claims.append(Claim(text=sentence, evidence_ids=list(dict.fromkeys(ids))))

    def _cite(self, excerpt: Excerpt, note: str | None, turn: TraceView) -> str:
        key = (turn, excerpt.span_id, excerpt.field, excerpt.path, excerpt.start, excerpt.end, note)
        if key not in self._ids:
            self._ids[key] = name = f"E{len(self.evidence) + 1}"
            fields = {field: getattr(excerpt, field) for field in excerpt.__struct_fields__}
            note = note or NOTES[excerpt.field].format(turn.by_id[excerpt.span_id].name)
            trace_id = None if turn is self.view else turn.record.trace.trace_id
            self.evidence.append(Evidence(id=name, note=note, trace_id=trace_id, **fields))
        return self._ids[key]

    def add_cause(self, findings: list[Finding]) -> None:
        for finding in [findings[0], *(f for f in findings[1:] if f.family != "drift")][:MOST_FINDINGS]:
            assert finding.step
            self.state(finding.sentence(), finding.excerpts(), finding.step)

    def add_others(self, findings: list[Finding]) -> None:
        shown = [
            finding for finding in findings if finding.severity in ("warning", "error") and finding.family != "drift"
        ]
        for finding in sorted(shown, key=lambda finding: -finding.score)[:MOST_OTHERS]:
            assert finding.step
            self.state(finding.sentence(), finding.excerpts(), finding.step)

    def add_answer(self, last: Step, wrong: set[str]) -> None:
        if excerpt := last.output.excerpt(self.view.texts[" ".join(wrong)].terms):
            self.state(f"{last.name} returned {quoted(excerpt.quote)}.", [excerpt], last)


def _first_excerpt(*payloads: Payload) -> list[Excerpt]:
    return next(([excerpt] for payload in payloads if (excerpt := payload.excerpt())), [])
