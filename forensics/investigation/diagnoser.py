"""A `Diagnoser` that lets models improve on the rules' diagnosis. Whatever they do, it returns one."""

import logging
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from detection.detect import Detection
from detection.llm import untrusted
from detection.llm.calls import ModelFailed
from detection.llm.config import configured
from detection.llm.decisions import DecisionGate
from detection.llm.gateway import Gateway, MemoryLedger
from detection.llm.judge import judge_trace
from detection.scoring.scorer import health_of
from forensics.diagnose import diagnose
from forensics.investigation.jev_ranking import weighed
from forensics.investigation.submission import proven_cause
from forensics.investigation.tools import Run
from forensics.investigation.verdicts import investigated
from forensics.lineage.other_traces import Similar
from forensics.offline import Diagnoser, by_rules
from forensics.results import Diagnosis

log = logging.getLogger(__name__)
BY_RULES = "This diagnosis is by the rules alone."
PLANTED = "The traced text gives orders to a model, so no model was asked about it."


def diagnoser_for(model: str | None = None) -> Diagnoser:
    """For commands and benchmarks. `model` stands in for TRACELENS_MODEL; with nothing configured, the rules."""
    config, ledger = configured(model), MemoryLedger()
    return assisted(lambda: Gateway(config, ledger)) if config.any else by_rules


def assisted(gateway: Callable[[], Gateway], criteria: Sequence[str] = ()) -> Diagnoser:
    def with_models(detection: Detection, similar: Similar) -> Diagnosis:
        ruled = by_rules(detection, similar)
        if not detection.view.last or (detection.is_blind and not ruled.root_cause):  # There is nothing to judge.
            return ruled
        gate = DecisionGate(gateway())
        try:
            diagnosis = _improved(gate, Run(detection), similar, ruled, criteria)
        except Exception as error:
            log.exception("models could not be used")
            note = f"Using the models failed with {type(error).__name__}; the log has the details. {BY_RULES}"
            return replace(ruled, notes=[*ruled.notes, note])
        return replace(diagnosis, notes=[*diagnosis.notes, *_notes(gate, diagnosis)])

    return with_models


def _improved(gate: DecisionGate, run: Run, similar: Similar, ruled: Diagnosis, criteria: Sequence[str]) -> Diagnosis:
    config = gate.gateway.config
    if _is_planted(run):
        gate.failures.append(ModelFailed("planted", PLANTED))
        return ruled
    diagnosis = _judged(gate, run, similar, ruled, criteria)
    if config.model:
        try:
            return investigated(gate, run, diagnosis)
        except ModelFailed as failure:
            gate.failures.append(failure)
    return weighed(gate, run, diagnosis, similar) if config.jev else diagnosis


def _is_planted(run: Run) -> bool:
    """An app's own prompt may well warn its model of such orders, so a system message does not count."""
    if any(signal.family == untrusted.PLANTED for signal in run.detection.signals):
        return True
    steps = run.view.session
    own = {entry.text.raw for step in steps if step.context for entry in step.context.new if entry.role == "system"}
    texts = {text.raw for step in steps for part in (step.news, step.made, step.error) for _, text in part.pieces}
    return untrusted.addresses_a_model([*(texts - own), *{step.name for step in steps}])


def _judged(gate: DecisionGate, run: Run, similar: Similar, ruled: Diagnosis, criteria: Sequence[str]) -> Diagnosis:
    """After the closed questions about the answer, whose failures join the run's detection."""
    detection = run.detection
    judged = judge_trace(gate, detection.view, criteria, detection.knowledge.settings)
    diagnosis = ruled
    if failed := [(one.finding, one.judgement.decided_by) for one in judged if one.finding]:
        findings = [finding for finding, _ in failed]
        signals = [*detection.signals, *(replace(finding.signal(), decided_by=who) for finding, who in failed)]
        run.detection = detection = replace(
            detection,
            findings=[*detection.findings, *findings],
            added=[*detection.added, *findings],
            signals=signals,
            health=health_of(signals),
        )
        proof = proven_cause(ruled)
        diagnosis = diagnose(detection, similar=similar, blame=proof.span_id if proof else None)
        if diagnosis.root_cause and diagnosis.root_cause.span_id != (ruled.root_cause and ruled.root_cause.span_id):
            diagnosis.root_cause.decided_by = failed[0][1]
    return replace(diagnosis, judgements=[one.judgement for one in judged])


def _notes(gate: DecisionGate, diagnosis: Diagnosis) -> list[str]:
    notes = list(dict.fromkeys(map(str, gate.failures)))
    unused = diagnosis.explained_by == "template" and all(j.decided_by == "rules" for j in diagnosis.judgements)
    if unused and (notes or gate.asked):
        return [f"{' '.join(notes) or 'No model was sure of its answers.'} {BY_RULES}"]
    return notes
