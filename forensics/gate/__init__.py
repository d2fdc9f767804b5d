"""The grounding gate: an explanation keeps only the claims that the evidence they cite supports."""

from forensics.gate.drafts import split_claims
from forensics.gate.rules import Entails, check_claims

__all__ = ["Entails", "check_claims", "split_claims"]
