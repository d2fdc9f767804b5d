"""A `Diagnoser` that lets models improve on the rules' diagnosis. Whatever they do, it returns one."""

import logging
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from detection.assist.config import configured
from detection.assist.decisions import DecisionGate
from detection.assist.exchange import exchange_of
from detection.assist.gateway import Gateway, MemoryLedger
from detection.assist.judge import judge_trace
from detection.detect import Detection
from detection.results import CheckSetting, Signal
from forensics.assist.briefing import Briefing
from forensics.assist.explainer import PLANTED, explain
from forensics.assist.weighing import SETTLED, Finding, weigh
from forensics.diagnose import diagnose
from forensics.families import FAMILIES
from forensics.offline import Diagnoser, Similar, by_rules
from forensics.results import Diagnosis

log = logging.getLogger(__name__)
# When blame moves, the two steps' confidence is pooled, and the new cause gets this much of it.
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
    record, diagnosis = detection.record, ruled
    exchange, settled = exchange_of(record), bool(ruled.root_cause and ruled.root_cause.confidence >= SETTLED)
    judgements, signals = judge_trace(gate, exchange, criteria, settings)
    if signals:
        detection = _with_signals(detection, signals)
        keep = ruled.root_cause.span_id if ruled.root_cause and settled else None
        diagnosis = diagnose(detection, similar=similar, blame=keep)
        if (cause := diagnosis.root_cause) and (not ruled.root_cause or ruled.root_cause.span_id != cause.span_id):
            diagnosis = _decided(diagnosis, decided_by=signals[0].decided_by)
    weighing = weigh(gate, Briefing(record, exchange, diagnosis), settled=settled)
    if weighing.finding and not settled:
        diagnosis = _blaming(weighing.finding, diagnosis, detection, similar)
    notes = [*diagnosis.notes, *weighing.notes]
    return explain(gate, replace(diagnosis, judgements=judgements + weighing.judgements, notes=notes), record)


def _with_signals(detection: Detection, signals: list[Signal]) -> Detection:
    health, severities = detection.health, {signal.severity for signal in signals}
    if "error" in severities:
        health = "failed"
    elif "warning" in severities and health == "healthy":
        health = "degraded"
    return replace(detection, health=health, signals=[*detection.signals, *signals])


def _blaming(finding: Finding, before: Diagnosis, detection: Detection, similar: Similar) -> Diagnosis:
    """Roles, evidence and the template's claims are made again by the rules' own walk, from the model's signal."""
    assert before.root_cause
    opinion, old = finding.opinion, before.root_cause
    family = opinion.family.label
    if opinion.span_id == old.span_id and family in (old.family, "unknown"):
        return before
    signal = Signal(
        span_id=opinion.span_id,
        check="model_review",
        severity="warning",
        score=opinion.health.confidence,
        message="A model found its output faulty, given its input.",
        family=family,
        excerpts=[finding.excerpt] if finding.excerpt else [],
        decided_by=opinion.health.decided_by,
    )
    # Health stays as it was: this model has seen the flags.
    after = diagnose(replace(detection, signals=[*detection.signals, signal]), similar=similar, blame=opinion.span_id)
    assert after.root_cause
    shares = {cause.span_id: cause.confidence for cause in before.candidates}
    if opinion.span_id != old.span_id:
        pooled = old.confidence + shares.get(opinion.span_id, 0)
        shares |= {opinion.span_id: pooled * MOVED_SHARE, old.span_id: pooled * (1 - MOVED_SHARE)}
    others = [replace(c, confidence=shares[c.span_id]) for c in before.candidates if c.span_id != opinion.span_id]
    after = replace(after, candidates=[after.root_cause, *sorted(others, key=lambda cause: -cause.confidence)])
    after = _decided(after, decided_by=opinion.health.decided_by, confidence=shares[opinion.span_id], family=family)
    return replace(after, suggested_fix=FAMILIES[family].fix)


def _decided(diagnosis: Diagnosis, **changes: str | float) -> Diagnosis:
    assert diagnosis.root_cause
    cause = replace(diagnosis.root_cause, **changes)
    return replace(diagnosis, root_cause=cause, candidates=[cause, *diagnosis.candidates[1:]])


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
