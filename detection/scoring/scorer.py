"""Decides what each observation is worth, and with that a run's health."""

from collections.abc import Iterable

from detection.checks import CHECKS
from detection.findings import Finding
from detection.results import CheckSetting, Health, Severity, Signal
from detection.scoring.lessons import Lessons
from detection.scoring.weights import Worth, shipped

# For a finding that states its own score, as a user's check does.
ERROR, WARNING = 0.8, 0.5
ORDER: list[Severity | None] = [None, "info", "warning", "error"]
UNMEASURED = Worth()
NO_SETTING = CheckSetting()
CRASH = "span_error.crashed"  # No review makes a run that ended in an error a healthy one.


def weigh(finding: Finding, setting: CheckSetting, lessons: Lessons) -> Finding | None:
    """Gives the finding its score and severity. None if it is to count for nothing."""
    step, check = finding.step, CHECKS[finding.check]
    assert step
    if finding.feature:
        if check.excusable and step.baseline and step.baseline.is_habit(finding.feature):
            return None
        worth, rule = (
            shipped().features.get(finding.feature, UNMEASURED),
            check.rules.get(finding.feature.partition(".")[2]),
        )
        severity = max(worth.severity, rule, key=ORDER.index)
        is_presumed = rule == "error" or (rule == "warning" and worth is UNMEASURED)
        finding.score = max(worth.score, ERROR if is_presumed else 0)
    else:
        severity = finding.severity or (
            "error" if finding.score >= ERROR else "warning" if finding.score >= WARNING else None
        )
    severity = min(severity, check.severity, key=ORDER.index)
    if (step.component, check.name) in lessons.dismissed and finding.feature != CRASH:
        severity = min(severity, "warning", key=ORDER.index)
    if setting.min_score is not None:
        if finding.score < setting.min_score:
            return None
        severity = max(severity, "warning", key=ORDER.index)
    finding.severity = severity and (setting.severity or severity)
    return finding


def signals_of(findings: Iterable[Finding]) -> list[Signal]:
    """One for each check on each step: its gravest finding."""
    shown: dict[tuple[int, str], Finding] = {}
    for finding in sorted(findings, key=gravity):
        if finding.severity and finding.step:
            shown[finding.step.index, finding.check] = finding
    ordered = sorted(shown.items(), key=lambda pair: (pair[0][0], -ORDER.index(pair[1].severity), -pair[1].score))
    return [finding.signal() for _, finding in ordered]


def gravity(finding: Finding) -> tuple[int, float]:
    return ORDER.index(finding.severity), finding.score


def health_of(signals: list[Signal]) -> Health:
    severities = {signal.severity for signal in signals}
    return "failed" if "error" in severities else "degraded" if "warning" in severities else "healthy"
