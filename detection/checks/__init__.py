"""The checks. Importing a module of them registers its checks in `CHECKS`."""

from detection.checks.preserved import passages, queries, requests, texts  # noqa: F401
from detection.checks.protocol import calls, errors, loops, outputs, results, templates  # noqa: F401
from detection.checks.registry import CHECKS, Check, check
from detection.checks.relevant import lookups, routes  # noqa: F401
from detection.checks.supported import actions, answers, arguments, arithmetic, consistency, records  # noqa: F401
from detection.checks.usual import departures, reviewed  # noqa: F401
from detection.findings import Finding, Observation

__all__ = ["CHECKS", "Check", "Finding", "Observation", "check"]
