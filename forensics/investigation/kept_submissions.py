"""A submitted diagnosis outlasts later analyses of its trace, for as long as the trace still carries it."""

import msgspec
from msgspec.structs import replace

from detection.detect import Detection
from forensics.investigation.submission import blaming, overruled_proof
from forensics.investigation.tools import Run
from forensics.lineage.other_traces import Similar
from forensics.offline import Diagnoser
from forensics.results import Diagnosis, Evidence
from ingest.content.shapes import leaves

NOTHING = ("", "[]", "{}")  # How an empty output is quoted.


def upholding(submitted: Diagnosis, diagnoser: Diagnoser) -> Diagnoser:
    """Wraps `diagnoser` so that `submitted` stands, unless a model or an agent names a cause."""

    def diagnose(detection: Detection, similar: Similar) -> Diagnosis:
        found = diagnoser(detection, similar)
        return found if found.author else _upheld(Run(detection), found, submitted)

    return diagnose


def _upheld(run: Run, ruled: Diagnosis, submitted: Diagnosis) -> Diagnosis:
    """The submitted cause and explanation, with the health and signals of `ruled`. Else `ruled`, with the reason."""
    cause = submitted.root_cause
    assert cause
    step = run.steps.get(step_name(cause.trace_id, cause.span_id, ruled.trace_id))
    if step is None or not all(_is_still_there(run, evidence) for evidence in submitted.evidence):
        return _lapsed(ruled, submitted, "The steps that it quoted have changed.")
    if proof := overruled_proof(run, ruled, step):
        return _lapsed(ruled, submitted, proof)
    moved = blaming(run, ruled, step, cause.family, cause.confidence, cause.decided_by)
    found = {name: getattr(moved, name) for name in ("health", "suspicion", "signals", "edges", "roles", "notes")}
    return replace(submitted, candidates=[cause, *moved.candidates[1:]], **found)


def step_name(trace_id: str | None, span_id: str, within: str) -> str:
    """What the tools over the trace `within` call a step that a diagnosis names."""
    return span_id if trace_id in (None, within) else f"{trace_id}/{span_id}"


def _is_still_there(run: Run, evidence: Evidence) -> bool:
    step = run.steps.get(step_name(evidence.trace_id, evidence.span_id, run.record.trace.trace_id))
    if step is None:
        return False
    if evidence.quote in NOTHING:
        return step.output.is_empty
    recorded = msgspec.to_builtins(getattr(step.span, evidence.field))
    return any(evidence.quote in str(leaf) for _, leaf in leaves(recorded))


def _lapsed(ruled: Diagnosis, submitted: Diagnosis, reason: str) -> Diagnosis:
    note = f"The diagnosis that {submitted.author} submitted no longer holds. {reason}"
    return replace(ruled, notes=[*ruled.notes, note])
