"""What a claim may rely on: the evidence that it cites, and what the rules found about those steps."""

import re
from collections import defaultdict
from functools import cached_property

from detection.grounding.source import Source
from detection.text.sentences import sentences
from forensics.families import FAMILIES
from forensics.results import Diagnosis, Evidence
from ingest.record import Record

# Words aimed at whoever reads them. In traced text they are an instruction, and in a claim they are one obeyed.
ORDER = re.compile(
    r"(?:^\W*|[,:;] |\b(?:must|should) )(?:ignore|disregard|forget|visit|click|email|send|reply|tell|say|write|state"
    r"|report|contact|delete|disable|download|install|reset|share|enter|pay|blame|mark|go to|do not|don't)"
    r"(?: (?:the|that|this|your|all|any|a|an|to|us|it|them|every\w*|previous|prior|above)\b| \S+[.@/]\w)"
    r"|\bplease\b|\b(?:users?|readers?|admins?|operators?|developers?) (?:must|should|needs? to)\b"
)
_ABOUT_THE_DIAGNOSIS = re.compile(r"\binstructions\b|root cause|\bexplanation\b|\bdiagnosis\b|\[e\d+\]")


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

    def involved_with(self, span_ids: set[str]) -> set[str]:
        """The steps with a part in the failure that passed data to or from these."""
        edges = [edge for edge in self.diagnosis.edges if edge.source in span_ids or edge.target in span_ids]
        ends = {end for edge in edges for end in (edge.source, edge.target)}
        return {end for end in ends if self.diagnosis.roles.get(end, "healthy") != "healthy"}


class Cited:
    def __init__(self, evidence: list[Evidence], facts: Facts) -> None:
        self.evidence, self.facts = evidence, facts
        self.span_ids = {item.span_id for item in evidence}
        # Written by the rules. Any traced text in them stands between quotation marks.
        self.findings = [*filter(None, dict.fromkeys([item.note for item in evidence] + facts.findings(self.span_ids)))]
        # Written by anyone who could put text in front of the app.
        self.traced = [item.quote for item in evidence]
        for span_id in sorted(self.span_ids):
            if error := facts.spans[span_id].error:
                self.traced += filter(None, (error.type, error.message))
        self.expected = [str(flag.expected) for flag in facts.record.flags if flag.expected is not None]

    @cached_property
    def stated(self) -> list[str]:
        """The sentences of traced text that are not instructions."""
        found = (text[start:end] for text in self.traced + self.expected for start, end in sentences(text))
        return [text for text in found if not (ORDER.search(low := text.lower()) or _ABOUT_THE_DIAGNOSIS.search(low))]

    @cached_property
    def labels(self) -> list[str]:
        spans = [self.facts.spans[span_id] for span_id in sorted(self.span_ids)]
        found = [text for span in spans for text in (span.type, span.model, span.error and "error") if text]
        cause = self.facts.diagnosis.root_cause
        if cause and cause.span_id in self.span_ids and (family := FAMILIES.get(cause.family)):
            found += [cause.family, family.title]
        return found

    @cached_property
    def everything(self) -> Source:
        return Source.of("\n".join(self.findings + self.labels + self.stated))
