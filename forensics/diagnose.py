"""Names the step that caused a bad answer, with its evidence."""

from collections.abc import Iterator

from detection.detect import Detection
from detection.findings import SURVIVED, WARNING, Finding, family_of
from detection.results import Signal
from detection.steps import Step
from forensics import conversation
from forensics.explanation.template import Explanation
from forensics.families import FAMILIES
from forensics.gate import check_claims
from forensics.lineage import follow
from forensics.lineage.elsewhere import Elsewhere, Similar
from forensics.results import Cause, Diagnosis, Role
from forensics.walk import Suspect, Walk

MOST_CANDIDATES = 5
LEAST_SHARE = 0.01
MOST_CONFIDENCE = 0.97
GAP_DISCOUNT = 0.8  # For a trace with missing spans, cycles or odd times.
SURE, LIKELY = 0.8, 0.5


def diagnose(detection: Detection, *, similar: Similar | None = None, blame: str | None = None) -> Diagnosis:
    """`similar` finds other traces that hold a text. `blame` names a span to take as the root cause."""
    record, view = detection.record, detection.view
    found = Diagnosis(
        trace_id=record.trace.trace_id,
        health=detection.health,
        root_cause=None,
        roles=_roles_by_signal(detection),
        signals=detection.signals,
        edges=detection.edges,
        notes=list(detection.notes),
    )
    findings = [*detection.findings, *_of_other_signals(detection)]
    troubled = detection.health == "failed" or any(map(_may_be_a_cause, findings))
    if not view.last or not (record.flags or troubled or blame in view.by_id):
        found.verdict = found.explanation = _no_cause(detection)
        return found
    flags = record.flags[::-1]
    target = next(
        (view.by_id[flag.span_id] for flag in flags if flag.span_id in view.by_id and flag.span_id), view.last
    )
    lineage = follow(view, target, next((flag.expected for flag in flags if flag.expected), None), findings)
    elsewhere = Elsewhere(lineage, similar) if similar and lineage.never_present else None
    walk = Walk(view, [*findings, *(elsewhere.findings if elsewhere else ())], lineage)
    suspects = _with_conversation(walk, detection)
    if blame in view.by_id:
        suspects.sort(key=lambda suspect: suspect.step.id != blame)
    _name_cause(found, suspects, detection)
    cause = suspects[0]
    found.roles = walk.roles(cause.step, said_aloud=conversation.is_conversation(record))
    _explain(found, cause, walk, detection)
    if elsewhere and (note := elsewhere.notes.get(cause.step)) and found.root_cause:
        found.explanation += f" {note}"
        found.suggested_fix = f"{note} {found.suggested_fix}"
    return found


def _roles_by_signal(detection: Detection) -> dict[str, Role]:
    unwell = {signal.span_id for signal in detection.signals if signal.severity != "info"}
    return {span.span_id: "degraded" if span.span_id in unwell else "healthy" for span in detection.record.spans}


def _of_other_signals(detection: Detection) -> Iterator[Finding]:
    """Signals that were added after the checks, such as a judge's, count like any other."""
    own = {(finding.step.id, finding.check) for finding in detection.findings if finding.step}
    for signal in detection.signals:
        if (signal.span_id, signal.check) not in own and (step := detection.view.by_id.get(signal.span_id)):
            yield _finding_of(signal, step)


def _finding_of(signal: Signal, step: Step) -> Finding:
    weight = 0.1 if signal.severity == "info" else 1.0
    finding = Finding(signal.score, signal.message, [*signal.excerpts], step, signal.family, signal.severity, weight)
    finding.symptom, finding.check, finding.whole_sentence = True, signal.check, True
    return finding


def _may_be_a_cause(finding: Finding) -> bool:
    """An error that the run got past is no reason to think that its answer is wrong."""
    return finding.severity == "warning" and finding.strength >= WARNING and finding.check not in SURVIVED


def _no_cause(detection: Detection) -> str:
    warning = next((signal for signal in detection.signals if signal.severity == "warning"), None)
    if warning:
        return f"The answer shows no sign of harm, though {warning.message}"
    return "No check found anything wrong with this run."


def _with_conversation(walk: Walk, detection: Detection) -> list[Suspect]:
    """In a log of messages nothing says what each speaker read, so the checks know only of the tool calls."""
    view = detection.view
    if not conversation.is_conversation(detection.record) or not (ranked := conversation.rank(detection.record)):
        return walk.suspects
    first = walk.suspects[0]
    calls_tools = any(step.kind == "tool" and step.input.recorded for step in view.steps)
    trust = (
        min(max(finding.strength for finding in first.findings), 0.9)
        if first.findings and (calls_tools or first.step.failed)
        else 0.0
    )
    merged = {s.step: Suspect(s.step, s.share * trust, s.findings if trust else []) for s in walk.suspects}
    for turn in ranked:
        suspect = merged[view.by_id[turn.span_id]]
        said = Finding(0.3, turn.summary, [*turn.excerpts], suspect.step, turn.family, whole_sentence=True)
        suspect.share += turn.probability * (1 - trust)
        if all(finding.strength < said.strength for finding in suspect.findings):
            suspect.findings = [said]
    return sorted(merged.values(), key=lambda suspect: -suspect.share)


def _name_cause(found: Diagnosis, suspects: list[Suspect], detection: Detection) -> None:
    # The shares are given that the answer is wrong. With no flag, only the signals say that it is.
    scores = [signal.score for signal in detection.signals if signal.severity != "info"]
    wrong = 1.0 if detection.record.flags else min(max(scores, default=0.5) + 0.08, 1.0)
    factor = wrong * (GAP_DISCOUNT if detection.view.notes else 1)
    found.candidates = [
        _cause(suspect, min(suspect.share, MOST_CONFIDENCE) * factor)
        for suspect in suspects[:MOST_CANDIDATES]
        if suspect is suspects[0] or suspect.share >= LEAST_SHARE
    ]
    found.root_cause = cause = found.candidates[0]
    opening = (
        "Root cause" if cause.confidence >= SURE else "Likely cause" if cause.confidence >= LIKELY else "Best guess"
    )
    found.verdict = f"{opening}: {cause.summary}"
    found.suggested_fix = FAMILIES.get(cause.family, FAMILIES["unknown"]).fix


def _cause(suspect: Suspect, confidence: float) -> Cause:
    step = suspect.step
    if suspect.findings:
        family, summary = suspect.findings[0].family or "unknown", suspect.findings[0].sentence()
    else:
        family = family_of(step)
        summary = f"{step.name} passed every check, but is a step that can be wrong without showing it."
    return Cause(
        span_id=step.id, component_key=step.component, family=family, confidence=round(confidence, 3), summary=summary
    )


def _explain(found: Diagnosis, cause: Suspect, walk: Walk, detection: Detection) -> None:
    assert found.root_cause
    explanation = Explanation(detection.view)
    if cause.findings:
        explanation.add_cause(cause.step, cause.findings)
    else:
        explanation.state(found.root_cause.summary, [], cause.step)
    explanation.add_others("propagated", found.roles, walk.findings)
    if walk.lineage.target is not cause.step:
        explanation.add_answer(walk.lineage.target, walk.lineage.wrong.terms)
    explanation.add_others("degraded", found.roles, walk.findings)
    found.evidence = explanation.evidence
    found.claims, found.dropped_claims = check_claims(explanation.claims, found, detection.record)
    found.explanation = " ".join(claim.text for claim in found.claims) or found.verdict
