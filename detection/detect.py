"""Runs the checks over one trace, weighs what they observe, and gives the trace's health and suspicion."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from detection.baselines.baseline import Baseline
from detection.checks import Check
from detection.checks.registry import checks_for
from detection.findings import Finding, Observation
from detection.results import CheckSetting, Health, Signal
from detection.run.soft_errors import went_wrong
from detection.run.steps import Step
from detection.run.tree import NO_CONTENT
from detection.run.view import TraceView
from detection.scoring.lessons import Lessons
from detection.scoring.scorer import NO_SETTING, health_of, signals_of, weigh
from detection.scoring.suspicion import suspicion_of
from ingest.record import Record

log = logging.getLogger(__name__)
EARLIER_TURNS = 8
MOST_COMPARED = 300  # Of a longer run, only the last steps are compared with their baselines.


class Knowledge(Struct, kw_only=True):
    """What a project knows beside the trace itself."""

    settings: Mapping[str, CheckSetting] = {}
    baselines: Mapping[str, Baseline] = {}  # Those of the trace's app, by component.
    lessons: Lessons = Lessons()
    earlier: Callable[[], Sequence[Record]] = tuple  # The session's turns before this one, oldest first.


class Detection(Struct, kw_only=True):
    record: Record
    view: TraceView
    knowledge: Knowledge
    observed: list[Finding]  # What the trace itself shows, before it is weighed.
    findings: list[Finding]  # Those behind the signals, and the hints that are too faint to show.
    signals: list[Signal]
    health: Health
    notes: list[str]
    added: list[Finding] = []  # Those of the findings that came after the checks, such as a judge's.

    @property
    def is_blind(self) -> bool:
        """Whether too little was recorded to judge the answer. Such a run is never called healthy."""
        return NO_CONTENT in self.notes

    def suspicion(self) -> float:
        return suspicion_of(self.view, self.findings)


def detect(record: Record, knowledge: Knowledge | None = None, *, after: TraceView | None = None) -> Detection:
    """`after` is the view of the session's turn before this one."""
    view, broken = TraceView(record, after), dict[str, None]()
    knowledge = knowledge or Knowledge()
    view.faults = knowledge.lessons.faults
    observed = list(_observe(view.steps, knowledge, broken, compares=False))
    return _weighed(view, observed, knowledge, [*view.notes, *_notes(broken)])


def judge_again(detection: Detection, knowledge: Knowledge) -> Detection:
    """With other baselines. The trace is not read again."""
    return _weighed(detection.view, detection.observed, knowledge, detection.notes)


def _weighed(view: TraceView, observed: list[Finding], knowledge: Knowledge, notes: list[str]) -> Detection:
    for step in view.work:
        whole = knowledge.baselines.get(step.component)
        step.baseline = whole.jobs.get(step.job) if whole and step.job else whole
    broken: dict[str, None] = {}
    known = [step for step in view.work[-MOST_COMPARED:] if step.baseline and step.baseline.runs]
    known = [step for step in known if not (went_wrong(step) or step.recalls)]
    candidates = [*map(replace, observed), *_observe(known, knowledge, broken, compares=True)]
    weighed = (weigh(each, knowledge.settings.get(each.check, NO_SETTING), knowledge.lessons) for each in candidates)
    findings = list(filter(None, weighed))
    signals = [*signals_of(findings), *_no_content(view)]
    return Detection(
        record=view.record,
        view=view,
        knowledge=knowledge,
        observed=observed,
        findings=findings,
        signals=signals,
        health=health_of(signals),
        notes=[*notes, *_notes(broken)],
    )


def _no_content(view: TraceView) -> Iterator[Signal]:
    """It degrades the run, and is no finding: it makes no step a suspect and no run more suspicious."""
    if NO_CONTENT in view.notes and view.last:
        yield Signal(span_id=view.last.id, check="no_content", severity="warning", score=0, message=NO_CONTENT)


def _observe(
    steps: Iterable[Step], knowledge: Knowledge, broken: dict[str, None], *, compares: bool
) -> Iterator[Finding]:
    off = {name for name, setting in knowledge.settings.items() if not setting.enabled}
    seen: set[tuple[Step | None, str]] = set()
    for step in steps:
        for check in checks_for(step, compares=compares):
            try:
                for each in () if check.name in off else check.run(step, step.view) or ():
                    finding = _finding(each, check, step)
                    if not finding.feature or (finding.step, finding.feature) not in seen:
                        seen.add((finding.step, finding.feature))
                        yield finding
            except Exception as error:
                if check.name not in broken:  # An exception's message may hold traced text.
                    log.warning(
                        "check %s raised %s", check.name, type(error).__name__, exc_info=log.isEnabledFor(logging.DEBUG)
                    )
                broken[check.name] = None


def _finding(seen: Finding | Observation, check: Check, step: Step) -> Finding:
    if isinstance(seen, Observation):
        seen = Finding(0, seen.message, seen.pointers, seen.step, seen.family, feature=f"{check.name}.{seen.feature}")
    seen.check, seen.step, seen.family = check.name, seen.step or step, seen.family or check.family
    seen.score = min(float(seen.score), 1.0)
    return seen


def _notes(broken: Iterable[str]) -> list[str]:
    return [f"The check {name} raised an error, so its result is missing." for name in broken]
