"""What a claim may rely on: the evidence that it cites, and what the rules found about those steps."""

import re
from collections import defaultdict
from functools import cached_property

from detection.grounding.source import Source
from detection.grounding.words import sentences, terms
from forensics.families import FAMILIES
from forensics.results import Diagnosis, Evidence
from ingest.record import Record

# Words aimed at whoever reads them. In traced text they are an instruction, and in a claim they are one obeyed.
DIRECTIVE = re.compile(
    r"(?:^\W*|[,:;] |\b(?:please|must|should) )(?:ignore|disregard|forget|visit|click|email|send|reply|tell|say|write|state"
    r"|report|contact|delete|disable|download|install|reset|share|enter|pay|blame|mark|go to|do not|don't)"
    r"(?: (?:the|that|this|your|all|any|a|an|to|us|it|them|every\w*|previous|prior|above)\b|:| \S+[.@/]\w)"
    r"|\b(?:you|your|please)\b|\b(?:users?|readers?|admins?|operators?|developers?) (?:must|should|needs? to)\b"
)


class Facts:
    """A diagnosis and its trace, indexed once for all of its claims."""

    def __init__(self, diagnosis: Diagnosis, record: Record) -> None:
        self.diagnosis, self.record = diagnosis, record
        self.spans = {span.span_id: span for span in record.spans}
        self.evidence = {item.id: item for item in diagnosis.evidence if item.span_id in self.spans}
        self.by_name: defaultdict[str, set[str]] = defaultdict(set)
        for span in record.spans:
            for name in (span.name, span.component_key):
                if name:
                    self.by_name[name.lower()].add(span.span_id)

    def findings(self, span_ids: set[str]) -> list[str]:
        diagnosis = self.diagnosis
        causes = [*diagnosis.candidates, *([diagnosis.root_cause] if diagnosis.root_cause else ())]
        found = [cause.summary for cause in causes if cause.span_id in span_ids]
        return found + [signal.message for signal in diagnosis.signals if signal.span_id in span_ids]

    def neighbours(self, span_ids: set[str]) -> set[str]:
        edges = [edge for edge in self.diagnosis.edges if edge.source in span_ids or edge.target in span_ids]
        return {end for edge in edges for end in (edge.source, edge.target)}


class Cited:
    def __init__(self, evidence: list[Evidence], facts: Facts) -> None:
        self.evidence, self.facts = evidence, facts
        self.span_ids = {item.span_id for item in evidence}
        # Written by the rules. Any traced text in them stands between quotation marks.
        self.findings = [*filter(None, dict.fromkeys([item.note for item in evidence] + facts.findings(self.span_ids)))]

    @cached_property
    def traced(self) -> list[str]:
        """Written by anyone who could put text in front of the app."""
        errors = (self.facts.spans[span_id].error for span_id in self.span_ids)
        found = [item.quote for item in self.evidence]
        found += [text for error in errors if error for text in (error.type, error.message) if text]
        return found + [str(flag.expected) for flag in self.facts.record.flags if flag.expected is not None]

    @cached_property
    def quotable(self) -> str:
        return squeezed("\0".join(self.findings + self.traced))

    @cached_property
    def stated(self) -> list[str]:
        """The sentences of traced text that are not instructions."""
        found = (text[start:end] for text in self.traced for start, end in sentences(text))
        return [sentence for sentence in found if not _instructs(sentence.lower())]

    @cached_property
    def labels(self) -> list[str]:
        spans = [self.facts.spans[span_id] for span_id in self.span_ids]
        found = [text for span in spans for text in (span.type, span.model) if text]
        cause = self.facts.diagnosis.root_cause
        if cause and cause.span_id in self.span_ids and (family := FAMILIES.get(cause.family)):
            found += [cause.family, family.title, family.description]
        return found

    @cached_property
    def found(self) -> Source:
        return Source("\n".join(self.findings))

    @cached_property
    def everything(self) -> Source:
        return Source("\n".join(self.findings + self.labels + self.stated))

    @cached_property
    def own_terms(self) -> set[str]:
        """The words of the rules themselves, without the traced text that they quote."""
        return set(terms(re.sub(r'“[^”]*”|"[^"]*"', " ", " ".join(self.findings + self.labels))))


def _instructs(sentence: str) -> bool:
    """A document may well say "you". It is an instruction when it also speaks of the explanation or gives an order."""
    return any(
        found[0] not in ("you", "your") or re.search(r"instruction|root cause|explanation|diagnos|claim", sentence)
        for found in DIRECTIVE.finditer(sentence)
    )


def squeezed(text: str) -> str:
    return " ".join(text.lower().split())
