"""The gate's last check, by the DecisionGate: does each claim follow from what it cites?"""

from collections.abc import Callable
from typing import TypeVar

from detection.llm.config import configured
from detection.llm.decisions import DecisionGate, yes_or_no
from detection.llm.gateway import Gateway, MemoryLedger
from forensics.gate import Entails

T = TypeVar("T")
Pair = tuple[str, tuple[str, ...]]  # A claim, and the evidence that it cites.


def with_entailment(gate: DecisionGate, check: Callable[[Entails | None], T]) -> T:
    """Only with Jev: an LLM that is asked about its own claims is no second opinion.

    The gate asks about one claim at a time. A first pass collects its questions, so that one call answers all.
    """
    if not gate.gateway.config.jev:
        return check(None)
    asked: list[Pair] = []
    check(lambda claim, cited: asked.append((claim, tuple(cited))))
    answers = _entailed(gate, asked)
    return check(lambda claim, cited: answers.get((claim, tuple(cited))))


def entailment_for(model: str | None = None) -> Entails:
    """For measuring the gate with a model."""
    config, ledger = configured(model), MemoryLedger()

    def entails(claim: str, cited: list[str]) -> bool | None:
        pair = (claim, tuple(cited))
        return _entailed(DecisionGate(Gateway(config, ledger)), [pair]).get(pair)

    return entails


def _entailed(gate: DecisionGate, pairs: list[Pair]) -> dict[Pair, bool]:
    """A no can only drop a claim that has passed every other check, so planted text has nothing to win here."""
    named = {f"claim_{number}": pair for number, pair in enumerate(pairs, 1)}
    state = {name: {"evidence": cited, "claim": claim} for name, (claim, cited) in named.items()}
    questions = {
        name: yes_or_no(
            f"Does the evidence of {name} support its claim?",
            yes="All that the claim says is stated in its evidence, or follows from it.",
            no="The claim contradicts its evidence, or says more than it.",
        )
        for name in named
    }
    return {
        named[name]: decision.label == "yes" for name, decision in gate.ask_models("entail", state, questions).items()
    }
