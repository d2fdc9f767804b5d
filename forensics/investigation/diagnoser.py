"""A `Diagnoser` that lets models improve on the rules' diagnosis. Whatever they do, it returns one."""

import logging
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from detection.detect import Detection
from detection.findings import Finding, Pointer
from detection.llm.config import configured
from detection.llm.decisions import DecisionGate
from detection.llm.gateway import Gateway, MemoryLedger
from detection.llm.judge import judge_trace
from detection.results import CheckSetting
from detection.scoring.scorer import health_of
from forensics.diagnose import diagnose, verdict_of
from forensics.explanation.explainer import PLANTED, explain
from forensics.families import FAMILIES
from forensics.investigation.briefing import Briefing
from forensics.investigation.weighing import Charge, is_settled, weigh
from forensics.lineage.elsewhere import Similar
from forensics.offline import Diagnoser, by_rules
from forensics.results import Diagnosis

log = logging.getLogger(__name__)
# When blame moves, the two steps' confidence is pooled, and the new cause gets this much, or what the old one had.
MOVED_SHARE = 0.75
BY_RULES = "This diagnosis is by the rules alone."


def diagnoser_for(model: str | None = None) -> Diagnoser:
    """For commands and benchmarks. `model` stands in for TRACELENS_MODEL; with nothing configured, the rules."""
    config, ledger = configured(model), MemoryLedger()
    return assisted(lambda: Gateway(config, ledger)) if config.any else by_rules


def assisted(
    gateway: Callable[[], Gateway], criteria: Sequence[str] = (), settings: Mapping[str, CheckSetting] | None = None
) -> Diagnoser:
    def with_models(detection: Detection, similar: Similar) -> Diagnosis:
        ruled = by_rules(detection, similar)
        if not detection.record.spans:
            return ruled
        gate = DecisionGate(gateway(), planted=any(signal.family == PLANTED for signal in detection.signals))
        try:
            diagnosis = _improved(gate, detection, similar, ruled, criteria, settings or {})
        except Exception as error:
            log.exception("models could not be used")
            note = f"Using the models failed with {type(error).__name__}; the log has the details. {BY_RULES}"
            return replace(ruled, notes=[*ruled.notes, note])
        return replace(diagnosis, notes=[*diagnosis.notes, *_notes(gate, diagnosis)])

    return with_models


def _improved(
    gate: DecisionGate,
    detection: Detection,
    similar: Similar,
    ruled: Diagnosis,
    criteria: Sequence[str],
    settings: Mapping[str, CheckSetting],
) -> Diagnosis:
    diagnosis, settled = ruled, is_settled(ruled, detection.record)
    judged = judge_trace(gate, detection.view, criteria, settings)
    if failed := [(one.finding, one.judgement.decided_by) for one in judged if one.finding]:
        detection = _with_findings(detection, failed)
        detection.health = health_of(detection.signals)
        blamed = ruled.root_cause.span_id if ruled.root_cause else None
        diagnosis = diagnose(detection, similar=similar, blame=blamed if settled else None)
        if diagnosis.root_cause and diagnosis.root_cause.span_id != blamed:
            diagnosis.root_cause.decided_by = failed[0][1]
    weighing = weigh(gate, Briefing(detection.view, diagnosis), settled=settled)
    if weighing.charge and not settled:
        diagnosis = _blaming(weighing.charge, diagnosis, detection, similar)
    judgements = [*(one.judgement for one in judged), *weighing.judgements]
    diagnosis = replace(diagnosis, judgements=judgements, notes=[*diagnosis.notes, *weighing.notes])
    return explain(gate, diagnosis, detection.record)


def _with_findings(detection: Detection, found: list[tuple[Finding, str]]) -> Detection:
    """Each finding comes with who decided it."""
    return replace(
        detection,
        findings=[*detection.findings, *(finding for finding, _ in found)],
        added=[*detection.added, *(finding for finding, _ in found)],
        signals=[*detection.signals, *(replace(finding.signal(), decided_by=who) for finding, who in found)],
    )


def _blaming(charge: Charge, before: Diagnosis, detection: Detection, similar: Similar) -> Diagnosis:
    """The rules' own walk makes the roles, evidence and claims again. Health stays: this model has seen the flags."""
    assert before.root_cause
    (span_id, health, family), old = charge.opinion, before.root_cause
    step, kind = detection.view.by_id[span_id], FAMILIES.get(family.label, FAMILIES["unknown"])
    message = f"made faulty output ({kind.title.lower()}), in a model's view"
    pointers: list[Pointer] = [charge.excerpt] if charge.excerpt else []
    finding = Finding(health.confidence, message, pointers, step, family.label, "warning", check="model_review")
    after = diagnose(_with_findings(detection, [(finding, health.decided_by)]), similar=similar, blame=span_id)
    cause = after.root_cause
    assert cause
    if span_id == old.span_id and cause.family in (old.family, "unknown"):
        return before
    shares = {candidate.span_id: candidate.confidence for candidate in before.candidates}
    if span_id != old.span_id:
        pooled = old.confidence + shares.get(span_id, 0)
        moved = max(pooled * MOVED_SHARE, old.confidence)
        shares |= {span_id: round(moved, 3), old.span_id: round(pooled - moved, 3)}
    cause = replace(cause, confidence=shares[span_id], decided_by=health.decided_by)
    others = [replace(c, confidence=shares[c.span_id]) for c in before.candidates if c.span_id != span_id]
    candidates = [cause, *sorted(others, key=lambda other: -other.confidence)]
    return replace(after, root_cause=cause, candidates=candidates, verdict=verdict_of(cause))


def _notes(gate: DecisionGate, diagnosis: Diagnosis) -> list[str]:
    notes = list(dict.fromkeys(map(str, gate.failures)))
    if (
        gate.asked
        and diagnosis.explained_by == "template"
        and all(j.decided_by == "rules" for j in diagnosis.judgements)
    ):
        why = " ".join(notes) or "No model was sure of its answers."
        return [f"{why} {BY_RULES}"]
    return notes
