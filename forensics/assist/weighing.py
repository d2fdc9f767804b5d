"""Models weigh the few likeliest causes. They answer closed questions; this module decides what follows from them."""

from itertools import islice
from typing import NamedTuple

from msgspec import Struct

from detection.assist.decisions import Decision, DecisionGate, Question, yes_or_no
from detection.assist.excerpts import locate_in_output
from detection.assist.fitting import terms
from detection.results import Excerpt, Judgement
from forensics.assist.briefing import Briefing
from forensics.conversation import is_conversation
from forensics.families import FAMILIES
from forensics.results import Cause
from ingest.content import leaves
from tracelens_client.wire import Span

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


class Finding(Struct):
    """A model's case that one step is the cause."""

    opinion: Opinion
    excerpt: Excerpt | None


class Weighing(Struct):
    judgements: list[Judgement]
    finding: Finding | None = None
    notes: list[str] = []


def weigh(gate: DecisionGate, briefing: Briefing, *, settled: bool) -> Weighing:
    opinions = _opinions(gate, briefing)
    weighing = Weighing([judgement for opinion in opinions for judgement in _recorded(briefing, opinion)])
    cause = briefing.diagnosis.root_cause
    if not (cause and opinions):
        return weighing
    blamed, others = opinions[0], [opinion for opinion in opinions[1:] if opinion.is_("faulty")]
    if blamed.is_("faulty"):
        weighing.finding = _finding(briefing, blamed)
    elif blamed.is_("healthy", "inherited"):
        weighing.finding = None if settled else _moved(gate, briefing, blamed, others)
        if not weighing.finding:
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


def _moved(gate: DecisionGate, briefing: Briefing, blamed: Opinion, faulty: list[Opinion]) -> Finding | None:
    number, span = briefing.number, briefing.spans[blamed.span_id]
    feeding, talk = set(briefing.upstream(blamed.span_id)), is_conversation(briefing.record)
    earlier = [other for other in faulty if other.span_id in feeding or number[other.span_id] < number[span.span_id]]
    # No edge shows an omission, and everybody in a conversation hears what was said before.
    sources = [o for o in earlier if talk or o.span_id in feeding or _gave_nothing(briefing.spans[o.span_id])]
    if found := _inherited_from(gate, briefing, span, sources):
        return found
    later = (_finding(briefing, other) for other in faulty if other not in earlier and blamed.is_("healthy"))
    return next(filter(None, later), None)


def _inherited_from(gate: DecisionGate, briefing: Briefing, heir: Span, sources: list[Opinion]) -> Finding | None:
    """The earliest of `sources` whose defect, on a second look at just these steps, reached `heir`."""
    shown = [found for source in sources if (found := _finding(briefing, source))]
    findings = {f"inherited_{briefing.number[f.opinion.span_id]}": f for f in shown}
    if not findings:
        return None
    step = briefing.number[heir.span_id]
    questions = {
        name: yes_or_no(
            f"Was the result of step {step} bad because of a defect in the output of step {name.partition('_')[2]}?",
            yes="The defect reached it, and with that output put right it would have done well.",
            no="The defect did not reach it, did not matter, or it would have gone wrong anyway.",
        )
        for name in findings
    }
    steps = [heir.span_id, *(finding.opinion.span_id for finding in shown)]
    decided = gate.decide("trace_back", briefing.state(steps, gate.gateway.config.context_chars), questions)
    passed_on = [findings[name] for name, decision in decided.items() if decision.label == "yes"]
    return min(passed_on, key=lambda finding: briefing.number[finding.opinion.span_id], default=None)


def _finding(briefing: Briefing, opinion: Opinion) -> Finding | None:
    """An LLM must point at the defect, where there is output to point at. Jev cannot quote."""
    span = briefing.spans[opinion.span_id]
    excerpt = locate_in_output(span, opinion.health.quote)
    return Finding(opinion, excerpt) if excerpt or opinion.health.decided_by == "jev" or _gave_nothing(span) else None


def _gave_nothing(span: Span) -> bool:
    empty = span.output is not None and not terms(str(leaf) for _, leaf in leaves(span.output))
    return empty or span.status == "error"


def _recorded(briefing: Briefing, opinion: Opinion) -> list[Judgement]:
    name = briefing.spans[opinion.span_id].name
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
