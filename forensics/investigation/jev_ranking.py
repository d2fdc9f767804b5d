"""Where no LLM leads, Jev weighs the few likeliest causes. It cannot quote or write, so the template explains."""

from msgspec.structs import replace

from detection.llm.config import SMALL_CONTEXT_CHARS
from detection.llm.decisions import Decision, DecisionGate, Question
from detection.results import Judgement
from forensics.diagnose import diagnose, verdict_of
from forensics.families import FAMILIES
from forensics.investigation.submission import blaming, overruled_proof
from forensics.investigation.tools import Run
from forensics.lineage.other_traces import Similar
from forensics.results import Diagnosis

HEALTH = {
    "healthy": "Its output is right for its input, and is not what made the final answer bad.",
    "faulty": "Its input was good enough, and it made wrong, missing or harmful output.",
    "inherited": "Its output is wrong, but only because its input was already wrong or lacked something.",
}
_HEALTH_OF_ROLE = {"root_cause": "faulty", "degraded": "faulty", "propagated": "inherited"}


def weighed(gate: DecisionGate, run: Run, ruled: Diagnosis, similar: Similar) -> Diagnosis:
    """Blame moves to the first faulty suspect, if the blamed one is not faulty itself."""
    causes = {cause.span_id: cause for cause in ruled.candidates if cause.trace_id == ruled.trace_id}
    if not (ruled.root_cause and causes):
        return ruled
    # Numbered, since a sender's ids are traced text, and in the run's order, so as not to tell who is suspected most.
    suspects = dict(enumerate((name for name in run.steps if name in causes), 1))
    families, questions = {name: family.description for name, family in FAMILIES.items()}, {}
    for number, name in suspects.items():
        cause, role = causes[name], ruled.roles.get(name, "healthy")
        sure = cause.confidence if role == "root_cause" else 1 - cause.confidence
        by_rules = Decision(label=_HEALTH_OF_ROLE.get(role, "healthy"), confidence=sure)
        questions[f"health_{number}"] = Question(
            text=f"How did suspect {number} do?", options=HEALTH, by_rules=by_rules
        )
        questions[f"family_{number}"] = Question(
            text=f"If suspect {number} is faulty, in what way?",
            options=families,
            by_rules=Decision(label=cause.family, confidence=sure),
            only_if=(f"health_{number}", "faulty"),
        )
    room = min(gate.gateway.config.context_chars, SMALL_CONTEXT_CHARS)
    state = run.complaint(room // 10) | run.read(room, list(causes))[0]
    decided = gate.decide("weigh", state | {"suspects": {str(n): name for n, name in suspects.items()}}, questions)
    views = {name: (decided[f"health_{n}"], decided[f"family_{n}"]) for n, name in suspects.items()}
    judgements = [each for name, view in views.items() for each in _recorded(run, name, *view)]
    return replace(_moved(run, ruled, views, similar), judgements=[*ruled.judgements, *judgements])


def _moved(run: Run, ruled: Diagnosis, views: dict[str, tuple[Decision, Decision]], similar: Similar) -> Diagnosis:
    assert ruled.root_cause
    said = {name: health.label for name, (health, _) in views.items() if health.decided_by != "rules"}
    faulty = [name for name, label in said.items() if label == "faulty"]
    if not faulty or said.get(ruled.root_cause.span_id, "faulty") == "faulty":
        return ruled
    step, (health, family) = run.step(faulty[0]), views[faulty[0]]
    if proof := overruled_proof(run, ruled, step):
        return replace(ruled, notes=[*ruled.notes, f'Jev blames "{step.name}", and the blame stays. {proof}'])
    told = diagnose(run.detection, similar=similar, blame=step.id)
    moved = blaming(run, told, step, family.label, health.confidence * family.confidence, health.decided_by)
    assert moved.root_cause
    assert told.root_cause
    moved.root_cause.summary = told.root_cause.summary
    return replace(moved, verdict=verdict_of(moved.root_cause))


def _recorded(run: Run, span_id: str, health: Decision, family: Decision) -> list[Judgement]:
    name = run.step(span_id).name
    asked = [("span_health", f'How did "{name}" do?', health)]
    if health.label == "faulty":
        asked.append(("failure_family", f'In what way did "{name}" fail?', family))
    return [
        Judgement(
            span_id=span_id,
            check=check,
            question=question,
            verdict=decision.label,
            score=round(decision.confidence, 4),
            decided_by=decision.decided_by,
        )
        for check, question, decision in asked
    ]
