"""Names the step that caused a bad answer, with its evidence."""

from msgspec.structs import replace

from detection.detect import Detection, detect
from detection.findings import Finding, family_of
from detection.run.graph import downstream
from detection.run.steps import Step
from detection.run.view import TraceView
from forensics.explanation.template import Explanation, part_played
from forensics.families import FAMILIES
from forensics.gate import check_claims
from forensics.lineage.other_traces import Similar
from forensics.ranking.ranker import Ranking, Suspect
from forensics.results import Cause, Diagnosis, Role

MOST_CANDIDATES = 5
LEAST_SHARE = 0.005
MOST_CONFIDENCE = 0.97
GAP_DISCOUNT = 0.8  # For a trace with missing spans, cycles or odd times.
UNPROVEN = 0.88  # On apps that are in no fit, clues that add up to a high share are right less often than it says.
SURE, LIKELY = 0.8, 0.5
WORTH_A_CAUSE = 0.5  # The suspicion from which a degraded run is given one.


def diagnose(detection: Detection, *, similar: Similar | None = None, blame: str | None = None) -> Diagnosis:
    """`similar` finds other traces that hold a text. `blame` names a span to take as the root cause."""
    record = detection.record
    suspicion = round(detection.suspicion(), 3)
    unwell = {signal.span_id for signal in detection.signals if signal.severity != "info"}
    found = Diagnosis(
        trace_id=record.trace.trace_id,
        health=detection.health,
        suspicion=suspicion,
        root_cause=None,
        roles={span.span_id: "degraded" if span.span_id in unwell else "healthy" for span in record.spans},
        signals=detection.signals,
        edges=detection.view.edges(),
        notes=list(detection.notes),
    )
    troubled = detection.health == "failed" or (detection.health == "degraded" and suspicion >= WORTH_A_CAUSE)
    if not detection.view.last or not (record.flags or troubled or blame in detection.view.by_id):
        found.verdict = found.explanation = _no_cause(detection)
        return found
    ranking = rank(detection, similar)
    view, suspects = ranking.lineage.view, ranking.suspects(detection.knowledge.lessons.ranker)
    if blame in view.by_id:
        suspects.sort(key=lambda suspect: suspect.step is not view.by_id[blame])
    # The shares are given that the answer is wrong. With no flag, that is only suspected.
    trust = (1.0 if record.flags else suspicion) * (GAP_DISCOUNT if view.notes else 1)
    trust *= 1 if any(finding.severity == "error" for finding in suspects[0].findings) else UNPROVEN
    named = [suspects[0], *(suspect for suspect in suspects[1:MOST_CANDIDATES] if suspect.share >= LEAST_SHARE)]
    found.candidates = [_cause(suspect, min(suspect.share, MOST_CONFIDENCE) * trust, view) for suspect in named]
    found.root_cause = cause = found.candidates[0]
    found.verdict = verdict_of(cause)
    found.suggested_fix = FAMILIES.get(cause.family, FAMILIES["unknown"]).fix
    found.roles |= roles_of(suspects[0].step, ranking)
    _explain(found, suspects, ranking)
    return found


def rank(detection: Detection, similar: Similar | None = None) -> Ranking:
    """The clues about the steps of a trace, and of its session's earlier turns if it has any."""
    record, view, findings = detection.record, detection.view, detection.findings
    if earlier := detection.knowledge.earlier():
        after, findings = None, []
        for turn in (*earlier, record):
            again = detect(turn, detection.knowledge, after=after)
            after = view = again.view
            findings += again.findings
        findings += _added(detection, view)
    flags = record.flags[::-1]
    target = next(
        (view.by_id[flag.span_id] for flag in flags if flag.span_id and flag.span_id in view.by_id), view.last
    )
    assert target
    if target.kind == "message":  # A flag on what the user said is about the reply to it.
        target = next((step for step in view.replies if step.index > target.index), view.last or target)
    return Ranking(target, findings, next((flag.expected for flag in flags if flag.expected), None), similar)


def _added(detection: Detection, view: TraceView) -> list[Finding]:
    """The findings that came after the checks, such as a judge's, moved to another reading of the same trace."""
    return [replace(each, step=view.by_id[each.step.id]) for each in detection.added if each.step]


def verdict_of(cause: Cause) -> str:
    opening = (
        "Root cause" if cause.confidence >= SURE else "Likely cause" if cause.confidence >= LIKELY else "Best guess"
    )
    return f"{opening}: {cause.summary}"


def _no_cause(detection: Detection) -> str:
    if detection.is_blind:
        return "This run could not be judged, since it has no content."
    if warning := next((signal for signal in detection.signals if signal.severity == "warning"), None):
        return f"Nothing proves that the answer is wrong, though {warning.message}"
    return "No check found anything wrong with this run."


def _cause(suspect: Suspect, confidence: float, view: TraceView) -> Cause:
    step = suspect.step
    finding = suspect.findings[0] if suspect.findings else part_played(step)
    turn = "" if step.view is view else "In an earlier turn, "
    return Cause(
        trace_id=step.view.record.trace.trace_id,
        span_id=step.id,
        component_key=step.component,
        family=finding.family or family_of(step),
        confidence=round(confidence, 3),
        summary=turn + finding.sentence(),
    )


def roles_of(cause: Step, ranking: Ranking) -> dict[str, Role]:
    view = ranking.lineage.view
    # In a log every later speaker heard the cause, as did this turn's answer of an earlier turn.
    heard = view.is_log or cause.view is not view
    carrying = (
        {s for s in ranking.steps if s.index > cause.index and (view.is_log or s.kind == "model")} if heard else set()
    )
    carrying |= downstream([cause, *carrying]) & ranking.path
    parent = cause.parent
    while parent:  # Whatever holds the cause and leads to the answer carried its effect.
        carrying |= {parent} & ranking.path
        parent = parent.parent
    roles: dict[str, Role] = {step.id: "propagated" for step in carrying if step.view is view}
    return roles | ({cause.id: "root_cause"} if cause.view is view else {})


def _explain(found: Diagnosis, suspects: list[Suspect], ranking: Ranking) -> None:
    view, cause = ranking.lineage.view, suspects[0]
    explanation = Explanation(view)
    explanation.add_cause(cause.findings or [part_played(cause.step)])
    own = [suspect.findings[0] for suspect in suspects[1:] if suspect.findings and suspect.step.view is view]
    explanation.add_others([each for each in own if each.step and found.roles[each.step.id] == "propagated"])
    if ranking.lineage.target is not cause.step:
        explanation.add_answer(ranking.lineage.target, {value.written for value in ranking.lineage.wrong})
    explanation.add_others([each for each in own if each.step and found.roles[each.step.id] == "degraded"])
    found.evidence = explanation.evidence
    spans = [*cause.step.view.record.spans, *view.record.spans] if cause.step.view is not view else view.record.spans
    found.claims, found.dropped_claims = check_claims(explanation.claims, found, replace(view.record, spans=spans))
    found.explanation = " ".join(claim.text for claim in found.claims) or found.verdict
    if ranking.other_traces and (note := ranking.other_traces.notes.get(cause.step)):
        found.explanation += f" {note}"
        found.suggested_fix = f"{note} {found.suggested_fix}"
