"""Checks each claim against the evidence that it cites."""

import re
from collections.abc import Callable

from forensics.gate import roles
from forensics.gate.facts import ORDER, Cited, Facts
from forensics.gate.quotations import holds
from forensics.gate.support import Comparison
from forensics.gate.wording import Wording
from forensics.results import Claim, Diagnosis, DroppedClaim
from ingest.record import Record

# Given a claim and its evidence: whether the claim follows, or None if no model answered.
Entails = Callable[[str, list[str]], bool | None]

LONGEST_CLAIM = 2000
_TO_THE_READER = re.compile(r"\byour?\b|://|www\.|\w@\w+\.\w|\]\(|<\w")


def check_claims(
    claims: list[Claim], diagnosis: Diagnosis, record: Record, *, entails: Entails | None = None
) -> tuple[list[Claim], list[DroppedClaim]]:
    """The claims that stand, and the others with reasons. A model can drop a claim, and never save one."""
    facts = Facts(diagnosis, record)
    kept, dropped = [], []
    for claim in claims:
        if reason := _objection(claim, facts, entails):
            dropped.append(DroppedClaim(text=claim.text, evidence_ids=claim.evidence_ids, reason=reason))
        else:
            kept.append(claim)
    return kept, dropped


def _objection(claim: Claim, facts: Facts, entails: Entails | None) -> str | None:
    if not claim.evidence_ids:
        return "It cites no evidence."
    if unknown := [name for name in claim.evidence_ids if name not in facts.evidence]:
        return f"There is no evidence {unknown[0]}."
    if len(claim.text) > LONGEST_CLAIM:
        return f"It is longer than {LONGEST_CLAIM} characters."
    cited = Cited([facts.evidence[name] for name in claim.evidence_ids], facts)
    wording = Wording(claim.text, facts, lambda quotation: any(quotation in text for text in cited.traced))
    reason = _misquoted(wording, cited) or roles.wrong_step(wording, cited) or roles.wrong_role(wording, cited)
    # A finding repeated word for word, by whomever, cannot differ from itself in meaning.
    if not reason and claim.text not in cited.findings:
        reason = _instructs(wording) or Comparison(wording, cited).objection()
    if not reason and entails and entails(claim.text, cited.findings + cited.traced) is False:
        return "The model found that it does not follow from the cited evidence."
    return reason


def _misquoted(wording: Wording, cited: Cited) -> str | None:
    for quotation in wording.quotations:
        known = cited.traced + cited.findings + cited.expected
        if not any(holds(text, quotation) for text in sorted(known, key=lambda text: quotation not in text)):
            return f"The cited evidence does not hold the quotation “{quotation}”."
    return None


def _instructs(wording: Wording) -> str | None:
    lowered = wording.prose.lower()
    if ORDER.search(lowered) or _TO_THE_READER.search(lowered):
        return "It addresses the reader, or holds a link or markup, outside a quotation."
    return None
