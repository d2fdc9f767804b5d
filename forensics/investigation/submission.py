"""A diagnosis that a model or an outside agent made becomes ours only as far as the trace carries it."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from detection.findings import family_of
from detection.results import Signal
from detection.run.steps import Step
from detection.run.view import writer_of
from forensics.diagnose import MOST_CANDIDATES, MOST_CONFIDENCE, rank, roles_of, verdict_of
from forensics.families import FAMILIES
from forensics.gate import Entails
from forensics.gate.advice import is_safe_advice
from forensics.investigation.citations import LONGEST_CLAIM, Citations, QuotedClaim
from forensics.investigation.tools import Run
from forensics.results import Cause, Claim, Diagnosis, Role
from ingest.delivery import BadInput

SETTLED = 0.75  # How sure the rules must be that a proven fault is the cause. Chosen, not fitted.
HOW_TO_CLAIM = """Code checks each claim against its own quotes alone, and drops it if it says more than they do.
- A claim is one short sentence with one fact. Start it with the name of the step that it is about.
- Each quote is up to 200 characters copied exactly from one step. Quote an empty output as "(empty)".
- The first claim only reports what the step did, such as: NAME wrote "some words of its quote".
- The next ones show why that matters: the rule that it broke, the source that it contradicts, the effect on the answer.
- What was left undone cannot be quoted. Quote the words that called for it, and what the step did in its place.
- Put the run's words in "double quotes". Use few words of your own, and no number or name that the quotes lack."""


class Submission(Struct, kw_only=True):
    span_id: str  # As the tools name the step.
    family: str
    claims: list[QuotedClaim]
    summary: str = ""
    fix: str = ""
    confidence: Annotated[float, Meta(ge=0, le=1)] = 0.7


class Refusal(Struct):
    reasons: list[str]


def submit(
    run: Run,
    ruled: Diagnosis,
    submission: Submission,
    *,
    author: str,
    decided_by: str = "agent",
    entails: Entails | None = None,
) -> Diagnosis | Refusal:
    """`ruled` is the rules' diagnosis of the run, whose health and signals stay. `author` is shown to people."""
    try:
        step = run.step(submission.span_id)
    except BadInput as error:
        return Refusal([str(error)])
    if submission.family not in FAMILIES:
        return Refusal([f"The family must be one of: {', '.join(FAMILIES)}."])
    if proof := overruled_proof(run, ruled, step):
        return Refusal([proof])
    name, citations = run.name_of(step), Citations(run)
    moved = blaming(run, ruled, step, submission.family, submission.confidence, decided_by)
    assert moved.root_cause
    cause = moved.root_cause
    known = replace(
        moved, root_cause=replace(cause, span_id=name), candidates=[], roles=moved.roles | {name: "root_cause"}
    )
    kept, dropped = citations.check(submission.claims, known, entails)
    about = [claim for claim in kept if name in citations.steps_of(claim) or not run.fields[name]]
    if not about:
        reasons = [f"“{claim.text[:80]}”: {claim.reason}" for claim in dropped]
        return Refusal([f"No claim that quotes step {name} passed the gate.", *reasons])
    cause.summary, evidence = about[0].text, citations.evidence(kept)
    if summary := " ".join(submission.summary.replace("\0", "").split())[: LONGEST_CLAIM + 1]:
        standing, refused = citations.gated(
            [Claim(text=summary, evidence_ids=[e.id for e in evidence])], known, entails
        )
        cause.summary, dropped = summary if standing else cause.summary, dropped + refused
    fix = " ".join(submission.fix.split())
    fetched = (text.raw for other in run.view.session if other.fetches for _, text in other.made.pieces)
    names = {name for other in run.view.session for name in (other.name, other.component)}
    return replace(
        moved,
        evidence=citations.evidence([*kept, *dropped]),
        claims=kept,
        dropped_claims=dropped,
        verdict=verdict_of(cause),
        explanation=" ".join(claim.text for claim in kept),
        explained_by=decided_by,
        author=author,
        suggested_fix=fix if is_safe_advice(fix, fetched, names) else moved.suggested_fix,
    )


def is_proof(signal: Signal) -> bool:
    return signal.severity == "error" and signal.decided_by == "rules"


def proven_cause(ruled: Diagnosis) -> Signal | None:
    """The proof against the step that the rules blame, if they are sure of it."""
    cause = ruled.root_cause
    if not cause or cause.trace_id != ruled.trace_id or cause.confidence < SETTLED:
        return None
    return next((signal for signal in ruled.signals if signal.span_id == cause.span_id and is_proof(signal)), None)


def overruled_proof(run: Run, ruled: Diagnosis, step: Step) -> str | None:
    """Blame may leave a proven fault only for another, or for whoever made the call that failed."""
    if not (proof := proven_cause(ruled)):
        return None
    faulty, proven = run.step(proof.span_id), {signal.span_id for signal in ruled.signals if is_proof(signal)}
    if run.name_of(step) in proven or (faulty.fetches and step is writer_of(faulty)):
        return None
    return f"The trace proves a fault in step {proof.span_id}, which nothing made up for: {proof.message}"


def blaming(run: Run, ruled: Diagnosis, step: Step, family: str, confidence: float, decided_by: str) -> Diagnosis:
    """With this step as the cause, not yet explained. The rules' other candidates share the confidence that is left."""
    cause = Cause(
        trace_id=step.view.record.trace.trace_id,
        span_id=step.id,
        component_key=step.component,
        family=family_of(step) if family == "unknown" else family,
        confidence=round(min(confidence, MOST_CONFIDENCE), 3),
        decided_by=decided_by,
    )
    others = [c for c in ruled.candidates if (c.trace_id, c.span_id) != (cause.trace_id, cause.span_id)]
    left = (1 - cause.confidence) / max(sum(other.confidence for other in others), 1 - cause.confidence)
    others = [replace(c, confidence=min(round(c.confidence * left, 3), cause.confidence)) for c in others]
    ranking = rank(run.detection)
    unwell = {signal.span_id for signal in ruled.signals if signal.severity != "info"}
    roles: dict[str, Role] = {span_id: "degraded" if span_id in unwell else "healthy" for span_id in run.view.by_id}
    return replace(
        ruled,
        root_cause=cause,
        candidates=[cause, *others][:MOST_CANDIDATES],
        roles=roles | roles_of(ranking.lineage.view.session[step.index], ranking),
        suggested_fix=FAMILIES[cause.family].fix,
    )
