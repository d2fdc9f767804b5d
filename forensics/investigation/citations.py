"""Turns the quotes behind somebody's claims into evidence, and puts the claims to the grounding gate."""

import re

from msgspec import Struct
from msgspec.structs import asdict, replace

from detection.llm import untrusted
from detection.llm.excerpts import locate, pattern_of
from detection.results import Excerpt
from detection.run.payload import Payload
from detection.run.steps import Step
from forensics.explanation.template import NOTES
from forensics.gate import Entails, check_claims
from forensics.investigation.tools import LONGEST_NAME, Run
from forensics.investigation.transcript import EMPTY, whole
from forensics.results import Claim, Diagnosis, DroppedClaim, Evidence
from ingest.delivery import BadInput

MOST_CLAIMS, MOST_QUOTES, MOST_PARTS, LONGEST_CLAIM = 10, 6, 6, 2000
_ELLIPSIS = re.compile(r"\[?(?:…|\.\.\.)\]?")


class Quote(Struct):
    span_id: str  # As the tools name the step.
    quote: str


class QuotedClaim(Struct):
    text: str
    quotes: list[Quote] = []


class Citations:
    def __init__(self, run: Run) -> None:
        self.run = run
        self._found: dict[tuple[str, str], list[str]] = {}
        # The gate reads the words as they were quoted, which may run over several values. People see exact excerpts.
        self._quoted: dict[str, Evidence] = {}
        self._exact: dict[str, Evidence] = {}

    def check(
        self, claims: list[QuotedClaim], diagnosis: Diagnosis, entails: Entails | None = None
    ) -> tuple[list[Claim], list[DroppedClaim]]:
        """`diagnosis` gives the roles and findings that claims may rely on, so it holds none of their words."""
        cited, dropped = [], []
        for claim in claims[:MOST_CLAIMS]:
            text = " ".join(claim.text.replace("\0", "").split())[: LONGEST_CLAIM + 1]
            try:
                ids = [name for quote in claim.quotes[:MOST_QUOTES] for name in self._cite(quote)]
                cited.append(Claim(text=text, evidence_ids=list(dict.fromkeys(ids))))
            except BadInput as error:
                dropped.append(DroppedClaim(text=text, evidence_ids=[], reason=str(error)))
        kept, refused = self.gated([claim for claim in cited if claim.text], diagnosis, entails)
        return kept, dropped + refused

    def gated(
        self, claims: list[Claim], diagnosis: Diagnosis, entails: Entails | None = None
    ) -> tuple[list[Claim], list[DroppedClaim]]:
        spans = [replace(step.span, span_id=name) for name, step in self.run.steps.items()]
        known = replace(diagnosis, evidence=list(self._quoted.values()))
        return check_claims(claims, known, replace(self.run.record, spans=spans), entails=entails)

    def steps_of(self, claim: Claim) -> set[str]:
        return {self._quoted[name].span_id for name in claim.evidence_ids}

    def evidence(self, claims: list[Claim]) -> list[Evidence]:
        cited = {name for claim in claims for name in claim.evidence_ids}
        return [evidence for name, evidence in self._exact.items() if name in cited]

    def _cite(self, quote: Quote) -> list[str]:
        step = self.run.step(quote.span_id)
        name = self.run.name_of(step)
        if (name, quote.quote) not in self._found:
            found = [(quote.quote, _excerpts(step, quote.quote))]
            if not found[0][1]:  # An ellipsis may stand for words left out.
                parts = [part for part in _ELLIPSIS.split(quote.quote) if part.strip()][:MOST_PARTS]
                found = [(part, _excerpts(step, part)) for part in parts] or found
            if not all(excerpts for _, excerpts in found):
                raise BadInput(f"Step {name} does not hold the quote that is cited from it.")
            if untrusted.addresses_a_model(quote.quote) and not self._is_planted(name):
                raise BadInput("It cites text that gives orders to a model.")
            self._found[name, quote.quote] = [self._add(step, part, one) for part, some in found for one in some]
        return self._found[name, quote.quote]

    def _is_planted(self, name: str) -> bool:
        """Where the rules have found a planted instruction, it is itself the evidence."""
        return any(s.span_id == name and s.family == untrusted.PLANTED for s in self.run.detection.signals)

    def _add(self, step: Step, words: str, excerpt: Excerpt) -> str:
        name, turn = f"E{len(self._exact) + 1}", step.view.record
        note = NOTES[excerpt.field].format(step.name[:LONGEST_NAME])
        trace_id = None if turn is self.run.record else turn.trace.trace_id
        self._exact[name] = exact = Evidence(id=name, note=note, trace_id=trace_id, **asdict(excerpt))
        quote = excerpt.quote if words == EMPTY or not words else " ".join(words.split())
        self._quoted[name] = replace(exact, span_id=self.run.name_of(step), quote=quote)
        return name


def _excerpts(step: Step, words: str) -> list[Excerpt]:
    payloads = {
        "output": step.output,
        "error": step.error,
        "input": step.input,
        "settings": Payload(step.id, "attributes", step.attributes, step.texts),
    }
    pattern, fields = pattern_of(words), whole(step)
    if step.output.is_empty and (not pattern or words == EMPTY or pattern.search(fields["output"])):
        return [step.output.excerpt() or Excerpt(span_id=step.id, field="output", quote="")]
    if not pattern:
        return []
    for field, text in reversed(fields.items()):
        if excerpt := locate(payloads[field], words):
            return [excerpt]
        if match := pattern.search(text):  # It runs over several values, or holds their keys.
            payload, said = payloads[field], step.texts[match[0]].terms
            inside = [piece.raw for _, piece in payload.pieces if piece.raw in match[0] and piece.terms & said]
            found = [payload.excerpt(raw) for raw in sorted(set(inside), key=lambda raw: (-len(raw), raw))[:2]]
            return [excerpt for excerpt in found or [payload.excerpt(said)] if excerpt]
    return []
