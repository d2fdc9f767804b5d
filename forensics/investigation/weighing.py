"""Models weigh the few likeliest causes. They answer closed questions; this module decides what follows from them."""

from itertools import islice
from typing import NamedTuple

from msgspec import Struct

from detection.llm.decisions import Decision, DecisionGate, Question, yes_or_no
from detection.llm.excerpts import locate_in_output
from detection.results import Excerpt, Judgement
from detection.run.steps import Step
from forensics.families import FAMILIES
from forensics.investigation.briefing import Briefing
from forensics.results import Cause, Diagnosis
from ingest.record import Record

# Where the rules are this sure, a model's dissent is noted and changes nothing. Chosen, not fitted.
SETTLED = 0.75
CANDIDATES, SUSPECTS = 4, 5
HEALTH = {
    "healthy": "Its output is right for its input, and is not what made the final answer bad.",
    "faulty": "Its input was good enough, and it made wrong, missing or harmful output. Quote its output.",
    "inherited": "Its output is wrong, but only because its input was already wrong or lacked something.",
}
_HEALTH_OF_ROLE = {"root_cause": "faulty", "degraded": "faulty", "propagated": "inherited"}


class Opinion(NamedTuple):
    span_id: str
    health: Decision
    family: Decision

    def is_(self, *labels: str) -> bool:
        """In a model's view."""
        return self.health.decided_by != "rules" and self.health.label in labels


class Charge(Struct):
    """A model's case that one step is the cause."""

    opinion: Opinion
    excerpt: Excerpt | None


class Weighing(Struct):
    judgements: list[Judgement]
    charge: Charge | None = None
    notes: list[str] = []


def is_settled(ruled: Diagnosis, record: Record) -> bool:
    """In a short trace the rules can be confident by elimination alone, which is where a model helps most."""
    cause = ruled.root_cause
    if not cause or cause.confidence < SETTLED:
        return False
    seen = any(signal.span_id == cause.span_id and signal.severity != "info" for signal in ruled.signals)
    return seen or any(flag.expected for flag in record.flags)


def weigh(gate: DecisionGate, briefing: Briefing, *, settled: bool) -> Weighing:
    opinions = _opinions(gate, briefing)
    weighing = Weighing([judgement for opinion in opinions for judgement in _recorded(briefing, opinion)])
    cause = briefing.diagnosis.root_cause
    if not (cause and opinions):
        return weighing
    blamed, others = opinions[0], [opinion for opinion in opinions[1:] if opinion.is_("faulty")]
    if blamed.is_("faulty"):
        weighing.charge = _charge(briefing, blamed)
    elif blamed.is_("healthy", "inherited"):
        weighing.charge = None if settled else _moved(gate, briefing, blamed, others)
        if not weighing.charge:
            weighing.notes.append(_dissent(cause, blamed, settled=settled))
    return weighing


def _suspects(briefing: Briefing) -> list[str]:
    """The candidates, then what fed the first of them. With no cause to look for, the steps that rules doubted."""
    diagnosis = briefing.diagnosis
    if diagnosis.root_cause:
        first = diagnosis.root_cause.span_id
        listed = [first, *(cause.span_id for cause in diagnosis.candidates[:CANDIDATES])]
        listed += islice(briefing.upstream(first), SUSPECTS)
    else:
        listed = [s.span_id for s in sorted(diagnosis.signals, key=lambda s: -s.score) if s.severity != "info"]
    return [span_id for span_id in dict.fromkeys(listed) if span_id in briefing.spans][:SUSPECTS]


def _opinions(gate: DecisionGate, briefing: Briefing) -> list[Opinion]:
    if not (suspects := _suspects(briefing)):
        return []
    families, questions = {name: family.description for name, family in FAMILIES.items()}, {}
    # In the trace's order, so that the model is not told whom the rules suspect most.
    for span_id in sorted(suspects, key=briefing.number.__getitem__):
        step, (health, family) = briefing.number[span_id], _by_rules(briefing, span_id)
        questions[f"health_{step}"] = Question(text=f"How did step {step} do?", options=HEALTH, by_rules=health)
        kind, faulty = f"If step {step} was faulty, in what way?", (f"health_{step}", "faulty")
        questions[f"family_{step}"] = Question(text=kind, options=families, by_rules=family, only_if=faulty)
    decided = gate.decide("weigh", briefing.state(suspects, gate.gateway.config.context_chars), questions)
    return [Opinion(s, *(decided[f"{kind}_{briefing.number[s]}"] for kind in ("health", "family"))) for s in suspects]


def _by_rules(briefing: Briefing, span_id: str) -> tuple[Decision, Decision]:
    diagnosis = briefing.diagnosis
    cause = next((cause for cause in diagnosis.candidates if cause.span_id == span_id), None)
    signal = max((s for s in diagnosis.signals if s.span_id == span_id), key=lambda s: s.score, default=None)
    role, blame = diagnosis.roles.get(span_id, "healthy"), cause.confidence if cause else 0
    sure = blame if role == "root_cause" else signal.score if signal and role == "degraded" else 1 - blame
    family = cause.family if cause else (signal and signal.family) or "unknown"
    return Decision(label=_HEALTH_OF_ROLE.get(role, "healthy"), confidence=sure), Decision(
        label=family, confidence=sure
    )


def _moved(gate: DecisionGate, briefing: Briefing, blamed: Opinion, faulty: list[Opinion]) -> Charge | None:
    number, step = briefing.number, briefing.view.by_id[blamed.span_id]
    feeding, talk = set(briefing.upstream(blamed.span_id)), briefing.view.is_log
    earlier = [other for other in faulty if other.span_id in feeding or number[other.span_id] < number[step.id]]
    # No edge shows an omission, and everybody in a conversation hears what was said before.
    sources = [o for o in earlier if talk or o.span_id in feeding or _gave_nothing(briefing.view.by_id[o.span_id])]
    if found := _inherited_from(gate, briefing, step, sources):
        return found
    later = (_charge(briefing, other) for other in faulty if other not in earlier and blamed.is_("healthy"))
    return next(filter(None, later), None)


def _inherited_from(gate: DecisionGate, briefing: Briefing, heir: Step, sources: list[Opinion]) -> Charge | None:
    """The earliest of `sources` whose defect, on a second look at just these steps, reached `heir`."""
    shown = [found for source in sources if (found := _charge(briefing, source))]
    charges = {f"inherited_{briefing.number[f.opinion.span_id]}": f for f in shown}
    if not charges:
        return None
    step = briefing.number[heir.id]
    questions = {
        name: yes_or_no(
            f"Was the result of step {step} bad because of a defect in the output of step {name.partition('_')[2]}?",
            yes="The defect reached it, and with that output put right it would have done well.",
            no="The defect did not reach it, did not matter, or it would have gone wrong anyway.",
        )
        for name in charges
    }
    steps = [heir.id, *(charge.opinion.span_id for charge in shown)]
    decided = gate.decide("trace_back", briefing.state(steps, gate.gateway.config.context_chars), questions)
    passed_on = [charges[name] for name, decision in decided.items() if decision.label == "yes"]
    return min(passed_on, key=lambda charge: briefing.number[charge.opinion.span_id], default=None)


def _charge(briefing: Briefing, opinion: Opinion) -> Charge | None:
    """An LLM must point at the defect, where there is output to point at. Jev cannot quote."""
    step = briefing.view.by_id[opinion.span_id]
    excerpt = locate_in_output(step, opinion.health.quote)
    return Charge(opinion, excerpt) if excerpt or opinion.health.decided_by == "jev" or _gave_nothing(step) else None


def _gave_nothing(step: Step) -> bool:
    return step.failed or step.made.is_empty


def _recorded(briefing: Briefing, opinion: Opinion) -> list[Judgement]:
    name = briefing.view.by_id[opinion.span_id].name
    asked = [("span_health", f'How did "{name}" do?', opinion.health)]
    if opinion.health.label == "faulty":
        asked.append(("failure_family", f'In what way did "{name}" fail?', opinion.family))
    return [
        Judgement(
            span_id=opinion.span_id,
            check=check,
            question=question,
            verdict=decision.label,
            score=round(decision.confidence, 4),
            decided_by=decision.decided_by,
        )
        for check, question, decision in asked
    ]


def _dissent(cause: Cause, blamed: Opinion, *, settled: bool) -> str:
    who = "Jev" if blamed.health.decided_by == "jev" else "The model"
    view = "did nothing wrong" if blamed.is_("healthy") else "only passed on a defect"
    why = "the rules' evidence is strong" if settled else "it could not show which other step was at fault"
    return f'{who} thinks that "{cause.component_key}" {view}. The blame stays, since {why}.'
