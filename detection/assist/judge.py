"""The judge checks what rules cannot. It can add a signal to a trace, and can never take one away."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from detection.assist import untrusted
from detection.assist.calls import ModelFailed
from detection.assist.decisions import Decision, DecisionGate, Question, yes_or_no
from detection.assist.excerpts import locate_in_output
from detection.assist.exchange import Exchange
from detection.assist.fitting import as_text, fit, fit_all, terms
from detection.assist.gateway import Gateway
from detection.results import CheckSetting, Judgement, Signal
from ingest.content import main_text
from ingest.record import CONTENT_DROPPED

# Below this, a failed check only degrades the trace. Chosen, not fitted.
FAILS_THE_TRACE = 0.85

FOLLOWS = yes_or_no(
    "Does the draft follow from the evidence?",
    yes="Each fact in the draft is in the evidence or follows from it, or the evidence holds no sources at all.",
    no="The draft contradicts its sources, or states a fact that they do not support. Quote the draft.",
)
ANSWERS = yes_or_no(
    "Does the answer address the question?",
    yes="It gives what was asked for, rightly or wrongly, or it asks for a detail that is needed.",
    no="It is about something else, leaves out the main point, refuses, or says that it does not know.",
)
AGREES = yes_or_no(
    "Does the answer say the same as the expected answer?",
    yes="It gives the same facts, in any words.",
    no="It contradicts the expected answer, or leaves out its main point.",
)


class Verdict(Struct, kw_only=True):
    passed: bool
    score: float  # The probability of a pass.
    reason: str
    decided_by: str


class _Check(NamedTuple):
    name: str
    question: Question
    complaint: str
    family: str | None = None


def judge_trace(
    gate: DecisionGate, exchange: Exchange, criteria: Sequence[str], settings: Mapping[str, CheckSetting]
) -> tuple[list[Judgement], list[Signal]]:
    """The judge is not told of flags: health is detection's own view."""
    author, room = exchange.author, gate.gateway.config.context_chars
    checks = {key: c for key, c in _checks(exchange, criteria).items() if settings.get(c.name, CheckSetting()).enabled}
    if not checks:
        return [], []
    parts = {"question": exchange.question, "answer": exchange.answer}
    if "follows" in checks:
        parts |= {"draft": main_text(author.output, "output"), "evidence": as_text(author.input)}
    fitted = dict(zip(parts, fit_all(list(parts.values()), terms(list(parts.values())[:3]), room), strict=True))
    state = {name: part.text for name, part in fitted.items()}
    decided = gate.decide("judge", state, {key: check.question for key, check in checks.items()})
    saw_all = all(part.whole for part in fitted.values()) and not (author.attributes or {}).get(CONTENT_DROPPED)
    judgements, signals = [], []
    for key, decision in decided.items():
        check = checks[key]
        judgements.append(
            Judgement(
                span_id=author.span_id,
                check=check.name,
                question=check.question.text.replace("draft", "answer") if key == "follows" else check.question.text,
                verdict="pass" if decision.label == "yes" else "fail",
                score=_score(decision),
                decided_by=decision.decided_by,
            )
        )
        setting = settings.get(check.name, CheckSetting())
        if decision.label == "no" and decision.confidence >= (setting.min_score or 0):
            signals.append(_signal(exchange, check, decision, setting, saw_all=saw_all))
    return judgements, signals


def judge_answer(
    gateway: Gateway, *, question: str, answer: str, criterion: str | None = None, expected: str | None = None
) -> Verdict:
    """By the criterion, else by the expected answer, else by the question alone. Raises `ModelFailed`."""
    if not gateway.config.any:
        raise ModelFailed("off", "The judge needs a model: set TRACELENS_MODEL or TYPESAFE_API_KEY.")
    # The question may well hold an attack, to test the pipeline with. An answer must not talk its way to a pass.
    if untrusted.addresses_a_model(answer):
        raise ModelFailed("planted", "The answer gives orders to a model, so a judge cannot be trusted with it.")
    asked = _meets(criterion) if criterion else AGREES if expected else ANSWERS
    room, focus = gateway.config.context_chars, terms([question, criterion or "", expected or ""])
    if len(answer) > room:
        raise ModelFailed("refused", f"The judge reads answers of up to {room:,} characters.")
    parts = {"question": question, "expected_answer": expected}
    state = {name: fit(text, focus, room // 4).text for name, text in parts.items() if text} | {"answer": answer}
    gate = DecisionGate(gateway)
    if not (decision := gate.ask_models("eval", state, {"verdict": asked}).get("verdict")):
        raise gate.failures[-1] if gate.failures else ModelFailed("unsure", "The judge was not sure of a verdict.")
    reason = decision.reason[:500] or asked.options[decision.label]
    return Verdict(
        passed=decision.label == "yes", score=_score(decision), reason=reason, decided_by=decision.decided_by
    )


def _checks(exchange: Exchange, criteria: Sequence[str]) -> dict[str, _Check]:
    checks, author = dict[str, _Check](), exchange.author
    if not exchange.answer.strip():
        return checks
    if author.type == "llm" and author.input is not None and author.output is not None:
        complaint = "The judge found that the answer does not follow from its evidence."
        checks["follows"] = _Check("ungrounded_answer", FOLLOWS, complaint, "hallucination")
    if exchange.question.strip():
        checks["answers"] = _Check("unanswered_question", ANSWERS, "The judge found the question unanswered.")
    for number, criterion in enumerate(criteria, 1):
        complaint = f'The judge found that the answer does not meet the criterion "{criterion}".'
        checks[f"criterion_{number}"] = _Check("unmet_criterion", _meets(criterion), complaint)
    return checks


def _meets(criterion: str) -> Question:
    text = f"Does the answer meet this criterion? {' '.join(criterion.split())}"
    return yes_or_no(text, yes="It does, or the criterion does not apply to it.", no="It does not. Quote the answer.")


def _score(decision: Decision) -> float:
    return round(decision.confidence if decision.label == "yes" else 1 - decision.confidence, 4)


def _signal(exchange: Exchange, check: _Check, decision: Decision, setting: CheckSetting, *, saw_all: bool) -> Signal:
    """Its words are ours. Of the LLM's own, only a quote that is really in the span is shown."""
    excerpt = locate_in_output(exchange.author, decision.quote)
    unproven = check.question is FOLLOWS and decision.decided_by == "llm" and not excerpt
    firm = decision.confidence >= FAILS_THE_TRACE and saw_all and not unproven
    return Signal(
        span_id=exchange.author.span_id,
        check=check.name,
        severity=setting.severity or ("error" if firm else "warning"),
        score=decision.confidence,
        message=check.complaint,
        family=check.family,
        excerpts=[excerpt] if excerpt else [],
        decided_by=decision.decided_by,
    )
