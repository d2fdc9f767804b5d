"""The DecisionGate: closed questions go to Jev, then to the LLM, then to the rules, until one of them is sure."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from detection.llm import untrusted
from detection.llm.calls import Chat, ModelFailed, Poll, Reply, Turn
from detection.llm.gateway import Gateway

# Chosen, not fitted: the likeliest option has to be more than twice as likely as all others together.
SURE = 0.7
YES_NO = ("yes", "no")
TOKENS_AN_ANSWER = 150
Probability = Annotated[float, Meta(ge=0, le=1)]

INSTRUCTIONS = f"""You examine recorded runs of LLM applications, and answer closed questions about them.
{untrusted.WARNING}
Reply with one JSON object and nothing else. It has a key for each question, whose value is
{{"reason": one short sentence, "quote": the few words of the data that show it, copied exactly, or "",
"answer": one of that question's options, "confidence": the probability from 0 to 1 that your answer is right}}."""


class Decision(Struct, kw_only=True):
    label: str
    confidence: float
    decided_by: str = "rules"  # Or "jev", or "llm".
    quote: str = ""  # From the LLM, like `reason`, and not yet checked.
    reason: str = ""


class Question(Struct, kw_only=True):
    """Written by us or by a project's admin: traced text belongs in the state."""

    text: str
    options: Mapping[str, str]  # Label to meaning.
    by_rules: Decision | None = None
    # A question and an answer. If it gets another answer, this one is not asked.
    only_if: tuple[str, str] | None = None


Questions = Mapping[str, Question]


class _JevAnswer(Struct):
    noul: Probability | None = None
    probabilities: dict[str, Probability] = {}


class _LlmAnswer(Struct):
    answer: str | bool
    confidence: Probability
    quote: str | None = None
    reason: str | None = None


class DecisionGate:
    def __init__(self, gateway: Gateway, *, planted: bool = False) -> None:
        self.gateway = gateway
        self.planted = planted  # The trace is known to give orders to a model.
        self.failures: list[ModelFailed] = []
        self.asked = False

    def decide(self, purpose: str, state: Any, questions: Questions) -> dict[str, Decision]:
        """Never raises: it adds to `failures`. A question that nobody can answer, the rules included, is left out."""
        self.asked = True
        self.planted = self.planted or untrusted.addresses_a_model(state)
        if self.planted:
            message = "The traced text gives orders to a model, so no model's decision about that text was used."
            self.failures.append(ModelFailed("planted", message))
            decided = {}
        else:
            decided = self.ask_models(purpose, state, questions)
        return {name: found for name, asked in questions.items() if (found := decided.get(name) or asked.by_rules)}

    def ask_models(self, purpose: str, state: Any, questions: Questions) -> dict[str, Decision]:
        """The answers that a model is sure of, whatever the state says."""
        config, decided = self.gateway.config, dict[str, Decision]()
        deciders: list[tuple[object, Callable[[str, Any, Questions], dict[str, Decision]]]]
        deciders = [(config.jev, self._ask_jev), (config.model, self._ask_llm)]
        for present, ask in deciders:
            if present and (left := _still_open(questions, decided)):
                try:
                    decided |= {name: d for name, d in ask(purpose, state, left).items() if d.confidence >= SURE}
                except ModelFailed as failure:
                    self.failures.append(failure)
        return decided

    def _ask_jev(self, purpose: str, state: Any, questions: Questions) -> dict[str, Decision]:
        asked = {name: _for_jev(question) for name, question in questions.items()}
        request = Poll(model=self.gateway.config.jev_model, state=msgspec.to_builtins(state), questions=asked)
        return self.gateway.ask(purpose, request, partial(_from_jev, questions))

    def _ask_llm(self, purpose: str, state: Any, questions: Questions) -> dict[str, Decision]:
        request = Chat(
            model=self.gateway.config.model,
            turns=[Turn("system", INSTRUCTIONS), Turn("user", f"{untrusted.quoted(state)}\n\n{_listed(questions)}")],
            max_tokens=TOKENS_AN_ANSWER * (len(questions) + 1),
            schema=all_of({name: _answer_schema(question) for name, question in questions.items()}),
        )
        return self.gateway.ask(purpose, request, partial(_from_llm, questions))


def yes_or_no(text: str, *, yes: str, no: str) -> Question:
    return Question(text=text, options={"yes": yes, "no": no})


def _still_open(questions: Questions, decided: dict[str, Decision]) -> Questions:
    def matters(question: Question) -> bool:
        other, label = question.only_if or ("", "")
        return other not in decided or decided[other].label == label

    return {name: question for name, question in questions.items() if name not in decided and matters(question)}


def _for_jev(question: Question) -> dict[str, Any]:
    options = dict(question.options)
    if tuple(options) != YES_NO:
        return {"type": "choice", "instructions": question.text, "criteria": options}
    return {"type": "noul", "instructions": question.text, "criteria": {"true": options["yes"], "false": options["no"]}}


def _from_jev(questions: Questions, reply: Reply) -> dict[str, Decision]:
    decided = {}
    for name, answer in msgspec.json.decode(reply.text, type=dict[str, _JevAnswer]).items():
        # Servers define `confidence` in different ways; the probabilities mean the same on all.
        odds = answer.probabilities if answer.noul is None else {"yes": answer.noul, "no": 1 - answer.noul}
        if name in questions and odds and odds.keys() <= questions[name].options.keys():
            label = max(odds, key=odds.__getitem__)
            decided[name] = Decision(label=label, confidence=odds[label] / max(sum(odds.values()), 1), decided_by="jev")
    return _some(decided)


def _listed(questions: Questions) -> str:
    """Options that several questions share are spelled out once."""
    lines, first_with = ["Questions:"], dict[tuple[tuple[str, str], ...], str]()
    for name, question in questions.items():
        lines.append(f'"{name}": {question.text}')
        if (first := first_with.setdefault(tuple(question.options.items()), name)) != name:
            lines.append(f'  The same options as for "{first}".')
        else:
            lines += [f"  - {label}: {meaning}" for label, meaning in question.options.items()]
    return "\n".join(lines)


def _answer_schema(question: Question) -> dict[str, Any]:
    text, answer = {"type": "string"}, {"type": "string", "enum": list(question.options)}
    return all_of({"reason": text, "quote": text, "answer": answer, "confidence": {"type": "number"}})


def all_of(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def json_in(reply: Reply) -> dict[str, Any]:
    """Models wrap JSON in fences and pleasantries."""
    return msgspec.json.decode(reply.text[reply.text.index("{") : reply.text.rindex("}") + 1], type=dict[str, Any])


def _from_llm(questions: Questions, reply: Reply) -> dict[str, Decision]:
    answers, decided = json_in(reply), {}
    for name, question in questions.items():
        try:
            said = msgspec.convert(answers.get(name), _LlmAnswer, strict=False)
        except msgspec.ValidationError:
            continue
        label = YES_NO[not said.answer] if isinstance(said.answer, bool) else said.answer.strip().lower()
        if label in question.options:
            quote, reason = said.quote or "", said.reason or ""
            decided[name] = Decision(
                label=label, confidence=said.confidence, decided_by="llm", quote=quote, reason=reason
            )
    return _some(decided)


def _some(decided: dict[str, Decision]) -> dict[str, Decision]:
    if not decided:
        raise ValueError("no question was answered with one of its options")
    return decided
