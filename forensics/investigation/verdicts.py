"""What follows from the LLM's report on a run: a cause, a new alarm, or an alarm cleared."""

from msgspec.structs import replace

from detection.llm.calls import ModelFailed
from detection.llm.decisions import SURE, DecisionGate
from detection.results import Excerpt, Judgement, Signal
from detection.scoring.scorer import NO_SETTING, health_of
from forensics.diagnose import verdict_of
from forensics.investigation.citations import Citations
from forensics.investigation.entailment import with_entailment
from forensics.investigation.investigator import Investigator
from forensics.investigation.prompts import Report
from forensics.investigation.submission import Refusal, is_proof, submit
from forensics.investigation.tools import Run
from forensics.results import Diagnosis, Role

# The chances of failure from which the judge degrades a run, and fails it. The second was set on the first sample of
# benchmarks/accuracy/models.py, where a verdict between 0.7 and 0.8 was wrong as often as right.
ALARM, FAILURE = 0.5, 0.8
REVIEW = "model_review"
# By family: the signal's name, and the rules' check whose project settings apply to it.
CHECKS = {"hallucination": ("ungrounded_answer", "ungrounded_answer"), "refusal": ("unanswered_question", "refusal")}


def investigated(gate: DecisionGate, run: Run, ruled: Diagnosis) -> Diagnosis:
    """Raises `ModelFailed`. A model that is told of a flag has no say in health, which is detection's own view."""
    judging = not (run.record.flags or any(map(is_proof, ruled.signals)))
    suspects = [c.span_id if c.trace_id == ruled.trace_id else f"{c.trace_id}/{c.span_id}" for c in ruled.candidates]
    suspects += [signal.span_id for signal in ruled.signals if signal.severity != "info"]
    investigator = Investigator(gate.gateway, run, [name for name in suspects if name in run.steps], judging=judging)
    report = investigator.report()
    found = _followed(gate, investigator, ruled, report)
    if isinstance(found, Refusal):
        found = _followed(gate, investigator, ruled, investigator.corrected(report, found.reasons))
    if isinstance(found, Refusal):
        raise ModelFailed("unsure", f"The model's diagnosis was refused. {found.reasons[0]}")
    return found


def _followed(gate: DecisionGate, investigator: Investigator, ruled: Diagnosis, report: Report) -> Diagnosis | Refusal:
    run, chance, model = investigator.run, report.failure_probability or 0, gate.gateway.config.model
    if investigator.judging and chance < ALARM:
        return _passed(run, _with_judgement(run, ruled, chance), report, chance)
    found = with_entailment(
        gate, lambda entails: submit(run, ruled, report.submission(), author=model, decided_by="llm", entails=entails)
    )
    if isinstance(found, Refusal) or not investigator.judging:
        return found
    signal = _alarm(run, found, chance, saw_all=investigator.saw_all)
    return _with_judgement(run, _failed(found, signal) if signal else ruled, chance)


def _with_judgement(run: Run, diagnosis: Diagnosis, chance: float) -> Diagnosis:
    assert run.view.last
    judgement = Judgement(
        span_id=run.view.last.id,
        check=REVIEW,
        question="Did the run do what was asked, within its own rules?",
        verdict="pass" if chance < ALARM else "fail",
        score=round(1 - chance, 4),
        decided_by="llm",
    )
    return replace(diagnosis, judgements=[*diagnosis.judgements, judgement])


def _alarm(run: Run, found: Diagnosis, chance: float, *, saw_all: bool) -> Signal | None:
    cause, last = found.root_cause, run.view.last
    assert cause
    assert last
    check, tuned_as = CHECKS.get(cause.family, (REVIEW, REVIEW))
    setting = run.detection.knowledge.settings.get(tuned_as, NO_SETTING)
    if not setting.enabled or chance < (setting.min_score or 0):
        return None
    dismissed = (cause.component_key, check) in run.detection.knowledge.lessons.dismissed
    # What seems unsupported may rest on text that was cut or never recorded.
    unseen = cause.family == "hallucination" and (not saw_all or any(step.partial for step in run.view.steps))
    span_id = cause.span_id if cause.trace_id == found.trace_id else last.id
    own = [e for e in found.evidence if e.span_id == span_id and not e.trace_id]
    return Signal(
        span_id=span_id,
        check=check,
        severity=setting.severity or ("error" if chance >= FAILURE and not (unseen or dismissed) else "warning"),
        score=round(chance, 3),
        message=cause.summary,
        family=cause.family,
        excerpts=[Excerpt(**{field: getattr(e, field) for field in Excerpt.__struct_fields__}) for e in own],
        decided_by="llm",
    )


def _failed(found: Diagnosis, signal: Signal) -> Diagnosis:
    signals = [*found.signals, signal]
    causes = [replace(cause, confidence=round(cause.confidence * signal.score, 3)) for cause in found.candidates]
    return replace(
        found,
        health=health_of(signals),
        suspicion=signal.score,
        signals=signals,
        root_cause=causes[0],
        candidates=causes,
        verdict=verdict_of(causes[0]),
    )


def _passed(run: Run, ruled: Diagnosis, report: Report, chance: float) -> Diagnosis:
    """An alarm is cleared by a judge that is sure, and that makes a claim about its step which passes the gate."""
    citations = Citations(run)
    kept, dropped = citations.check(report.quoted_claims, replace(ruled, root_cause=None, candidates=[], roles={}))
    shown = set().union(*map(citations.steps_of, kept)) & set(map(str, report.false_alarms))
    settings = run.detection.knowledge.settings

    def is_cleared(signal: Signal) -> bool:
        unproven = signal.severity == "warning" and signal.decided_by == "rules"
        insisted = settings.get(signal.check, NO_SETTING).severity
        return unproven and not insisted and signal.span_id in shown and 1 - chance >= SURE

    signals = [replace(s, severity="info", decided_by="llm") if is_cleared(s) else s for s in ruled.signals]
    notes = [*ruled.notes, *(f"The model cleared an alarm: {s.message}" for s in ruled.signals if is_cleared(s))]
    if not kept or health_of(signals) != "healthy":
        return replace(ruled, signals=signals, notes=notes)
    roles: dict[str, Role] = dict.fromkeys(ruled.roles, "healthy")
    return replace(
        ruled,
        health="healthy",
        suspicion=round(chance, 3),
        root_cause=None,
        candidates=[],
        roles=roles,
        signals=signals,
        evidence=citations.evidence([*kept, *dropped]),
        claims=kept,
        dropped_claims=dropped,
        verdict="A model read this run and found nothing wrong.",
        explanation=" ".join(claim.text for claim in kept),
        explained_by="llm",
        suggested_fix="",
        notes=notes,
    )
