"""The checks. Importing a module of them registers its checks in `CHECKS`."""

from detection.checks import (  # noqa: F401
    answers,
    arguments,
    decisions,
    departures,
    errors,
    extraction,
    losses,
    patterns,
    prompts,
    queries,
    reading,
    results,
    retrieval,
    siblings,
    tools,
    values,
)
from detection.checks.registry import CHECKS, Check, check
from detection.findings import Finding

__all__ = ["CHECKS", "Check", "Finding", "check"]
