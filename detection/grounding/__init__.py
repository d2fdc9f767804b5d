"""Checks a model's answer against what the model was given, with no model."""

from detection.grounding.findings import Finding, Grounding
from detection.grounding.verdict import check

__all__ = ["Finding", "Grounding", "check"]
