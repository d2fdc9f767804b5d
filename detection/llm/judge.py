"""Closed questions about a run's answer, for the DecisionGate. A failed one adds a signal to the trace."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from detection.findings import Finding, quoted
from detection.llm import untrusted
from detection.llm.calls import ModelFailed
from detection.llm.config import SMALL_CONTEXT_CHARS, Config
from detection.llm.decisions import Decision, DecisionGate, Question, yes_or_no
from detection.llm.excerpts import locate_in_output
from detection.llm.gateway import Gateway
from detection.llm.shortening import as_text, fit, fit_all, terms
from detection.results import CheckSetting, Judgement
from detection.run.steps import Step
from detection.run.view import TraceView
from detection.scoring.scorer import NO_SETTING

# Below this, a failed check only degrades the trace. Chosen, not fitted.
FAILS_THE_TRACE = 0.85
SLIP = "reasoning_error"

FOLLOWS = yes_or_no(
    "Does the draft follow from the evidence?",
    yes="Each fact in the draft is in the evidence or follows from it, or the evidence holds no sources at all.",
    no="The draft contradicts its sources, or states a fact that they do not support. Quote the draft.",
)
ANSWERS = yes_or_no(
    "Does the answer address the question?",
    yes="It answers, rightly or wrongly, asks for a detail that is needed, or declines an improper request.",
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
    complaint: str  # To follow the step's name.
    family: str
    tuned_as: str  # The rules' check whose project settings apply.


class Judged(NamedTuple):
    judgement: Judgement
    finding: Finding | None  # If the check failed.


def judge_trace(
    gate: DecisionGate, view: TraceView, criteria: Sequence[str], settings: Mapping[str, CheckSetting]
) -> list[Judged]:
    """The judge is not told of flags: health is detection's own view."""
    if not (view.answer.raw.strip() and (author := view.author or view.answerer)):
        return []
    config = gate.gateway.config
    # An LLM weighs these two when it reads the whole run.
    offered = (_usual_checks(view, author) if config.jev else {}) | _criteria(criteria)
    checks = {key: check for key, check in offered.items() if settings.get(check.tuned_as, NO_SETTING).enabled}
    if not checks:
        return []
    parts = {"question": view.question.raw, "answer": view.answer.raw}
    if "follows" in checks:
        given = [p for p in author.given if p is author.input or not p.terms <= author.input.terms]
        parts |= {"draft": author.output.main.raw, "evidence": "\n".join(as_text(p.value) for p in given)}
    texts = list(parts.values())
    fitted = fit_all(texts, terms(texts[:3]), _room(config))
    state = {name: part.text for name, part in zip(parts, fitted, strict=True)}
    decided = gate.decide("judge", state, {key: check.question for key, check in checks.items()})
    saw_all = all(part.whole for part in fitted) and not author.partial
    return [
        Judged(_judgement(author, check, decision), _finding(author, check, decision, settings, saw_all=saw_all))
        for key, check in checks.items()
        if (decision := decided.get(key))
    ]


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
    room, focus = _room(gateway.config), terms([question, criterion or "", expected or ""])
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


def _room(config: Config) -> int:
    return min(config.context_chars, SMALL_CONTEXT_CHARS) if config.jev else config.context_chars


def _usual_checks(view: TraceView, author: Step) -> dict[str, _Check]:
    checks = {}
    if author.kind == "model" and author.input.recorded and author.output.main.words:
        complaint = "gave an answer that does not follow from its input"
        checks["follows"] = _Check("ungrounded_answer", FOLLOWS, complaint, "hallucination", "ungrounded_answer")
    if view.question.words:
        checks["answers"] = _Check("unanswered_question", ANSWERS, "left the question open", SLIP, "refusal")
    return checks


def _criteria(criteria: Sequence[str]) -> dict[str, _Check]:
    checks = {}
    for number, criterion in enumerate(criteria, 1):
        complaint = f"gave an answer that does not meet the criterion {quoted(criterion)}"
        checks[f"criterion_{number}"] = _Check("unmet_criterion", _meets(criterion), complaint, SLIP, "")
    return checks


def _meets(criterion: str) -> Question:
    text = f"Does the answer meet this criterion? {' '.join(criterion.split())}"
    return yes_or_no(text, yes="It does, or the criterion does not apply to it.", no="It does not. Quote the answer.")


def _score(decision: Decision) -> float:
    return round(decision.confidence if decision.label == "yes" else 1 - decision.confidence, 4)


def _judgement(author: Step, check: _Check, decision: Decision) -> Judgement:
    return Judgement(
        span_id=author.id,
        check=check.name,
        question="Does the answer follow from the evidence?" if check.question is FOLLOWS else check.question.text,
        verdict="pass" if decision.label == "yes" else "fail",
        score=_score(decision),
        decided_by=decision.decided_by,
    )


def _finding(
    author: Step, check: _Check, decision: Decision, settings: Mapping[str, CheckSetting], *, saw_all: bool
) -> Finding | None:
    """Its words are ours. Of the LLM's own, only a quote that is really in the span is shown."""
    setting = settings.get(check.tuned_as, NO_SETTING)
    if decision.label == "yes" or decision.confidence < (setting.min_score or 0):
        return None
    excerpt = locate_in_output(author, decision.quote)
    unproven = check.question is FOLLOWS and decision.decided_by == "llm" and not excerpt
    firm = decision.confidence >= FAILS_THE_TRACE and saw_all and not unproven
    return Finding(
        decision.confidence,
        f"{check.complaint}, in the judge's view",
        [excerpt or (author.output, None)],
        author,
        check.family,
        setting.severity or ("error" if firm else "warning"),
        check=check.name,
    )
