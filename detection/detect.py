"""Runs the checks over one trace, weighs what they find, and gives the trace's health."""

import logging
from collections.abc import Iterator, Mapping
from itertools import groupby

from msgspec import Struct

from detection.checks import CHECKS, Check
from detection.checks.arguments import was_put_right
from detection.checks.registry import checks_for
from detection.findings import ERROR, FAINTEST, SURVIVED, WARNING, Finding, any_of, combined
from detection.habits import is_excusable
from detection.history import Baseline
from detection.patterns.comparison import is_accounted_for
from detection.results import CheckSetting, Edge, Health, Severity, Signal
from detection.steps import Step
from detection.view import TraceView
from ingest.record import Record

log = logging.getLogger(__name__)

RANK: dict[Severity | None, int] = {None: 0, "info": 1, "warning": 2, "error": 3}
# These judge meaning by the words alone. What they see is worth a warning more often than it is the cause.
BY_WORDS = {"lost_subject": 0.85, "irrelevant_documents": 0.85, "dropped_best_match": 0.88, "unusual_wording": 0.8}
PLAIN = 0.89  # Such as a name that was swapped for another.
OF_COPIES = ("altered_value", "lost_content")  # These take a step to be passing values on, not working them out.
LEAST_DOUBT, TOGETHER = 0.4, 0.75
NO_SETTING = CheckSetting()


class Detection(Struct, kw_only=True):
    record: Record
    health: Health
    signals: list[Signal]
    edges: list[Edge]
    view: TraceView
    findings: list[Finding]  # Those behind the signals, and the hints that are too faint to show.
    notes: list[str]


def detect(
    record: Record,
    *,
    settings: Mapping[str, CheckSetting] = {},
    baselines: Mapping[str, Baseline] = {},
    earlier: Detection | None = None,
) -> Detection:
    """`earlier`, a detection of the same record that is no longer needed, saves reading the record again."""
    view = earlier.view if earlier else TraceView(record)
    view.history = baselines
    broken: dict[str, None] = {}
    by_step: dict[Step, dict[str, Finding]] = {}
    for finding in _run_checks(view, settings, broken):
        assert finding.step
        own = by_step.setdefault(finding.step, {})
        if finding.check not in own or finding.score > own[finding.check].score:
            own[finding.check] = finding
    findings = [
        finding
        for step in sorted(by_step, key=lambda step: step.index)
        for finding in _weigh(step, list(by_step[step].values()), view, settings)
    ]
    _add_up(findings)
    signals = [finding.signal() for finding in findings if finding.severity]
    return Detection(
        record=record,
        health=health_of(signals),
        signals=signals,
        edges=view.edges(),
        view=view,
        findings=findings,
        notes=[*view.notes, *(f"The check {name} raised an error, so its result is missing." for name in broken)],
    )


def health_of(signals: list[Signal]) -> Health:
    severities = {signal.severity for signal in signals}
    return "failed" if "error" in severities else "degraded" if "warning" in severities else "healthy"


def _run_checks(view: TraceView, settings: Mapping[str, CheckSetting], broken: dict[str, None]) -> Iterator[Finding]:
    off = {name for name, setting in settings.items() if not setting.enabled}
    for step in view.steps:
        baseline = view.baseline(step)
        has_baseline = bool(baseline and baseline.sound) and step.kind != "wrapper"
        for check in checks_for(step, last=step is view.last, has_baseline=has_baseline):
            if check.name in off or check.name in step.passed:
                continue
            try:
                view.consulted, passed = False, True
                for finding in check.run(step, view) or ():
                    if finding.score >= FAINTEST:
                        passed = False
                        yield _completed(finding, check, step)
                if passed and not view.consulted:
                    step.passed.add(check.name)
            except Exception as error:
                if check.name not in broken:  # An exception's message may hold traced text.
                    log.warning("check %s raised %s", check.name, type(error).__name__)
                broken[check.name] = None


def _completed(finding: Finding, check: Check, step: Step) -> Finding:
    finding.check, finding.step, finding.family = check.name, finding.step or step, finding.family or check.family
    finding.score = min(float(finding.score), 1.0)
    finding.excusable = is_excusable(finding)
    if finding.score < PLAIN:
        finding.weight *= BY_WORDS.get(check.name, 1)
    return finding


def _weigh(step: Step, findings: list[Finding], view: TraceView, settings: Mapping[str, CheckSetting]) -> list[Finding]:
    """Give one step's findings their severities, strongest first."""
    if baseline := view.baseline(step):
        for finding in findings:
            baseline.habits.allow_for(finding, compares=CHECKS[finding.check].compares)
    if any(CHECKS[finding.check].compares for finding in findings) and was_put_right(step, view):
        findings = [finding for finding in findings if not CHECKS[finding.check].compares]
    if any(finding.check in OF_COPIES for finding in findings) and _computes_as_ever(step, view):
        findings = [finding for finding in findings if finding.check not in OF_COPIES]
    findings.sort(key=lambda finding: -finding.strength)
    for finding in findings:
        setting = settings.get(finding.check, NO_SETTING)
        severity = finding.severity or (
            "error" if finding.score >= ERROR else "warning" if finding.score >= WARNING else None
        )
        finding.may_add_up = not finding.severity and setting == NO_SETTING and view.bearing(step) >= 0.5
        if RANK[severity] > RANK[CHECKS[finding.check].severity]:
            severity = CHECKS[finding.check].severity
        if severity == "error" and view.bearing(step) < 0.5:
            severity = "warning"
        if setting.min_score is not None:
            severity = (severity or "warning") if finding.score >= setting.min_score else None
        finding.severity = severity and (setting.severity or severity)
    return [f for f in findings if f.severity or settings.get(f.check, NO_SETTING).min_score is None]


def _computes_as_ever(step: Step, view: TraceView) -> bool:
    is_record = step.kind == "code" and isinstance(step.made.data, dict) and step.made.size <= len(step.made.fields)
    return is_record and is_accounted_for(step, view)


def _add_up(findings: list[Finding]) -> None:
    """Several doubts on the way to the answer make an error between them, which goes to the strongest."""
    doubts = [f for f in findings if f.may_add_up and f.strength >= LEAST_DOUBT and f.check not in SURVIVED]
    able = [f for f in doubts if f.severity == "warning" and CHECKS[f.check].severity == "error"]
    if able and all(finding.severity != "error" for finding in findings):
        steps = [combined(own) for _, own in groupby(doubts, key=lambda finding: finding.step)]
        if any_of(steps) >= TOGETHER:
            max(able, key=lambda finding: finding.strength).severity = "error"
