"""A model drafts the explanation from the evidence, and only what passes the grounding gate is kept."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from detection.llm import untrusted
from detection.llm.calls import Chat, ModelFailed, Reply, Turn
from detection.llm.config import configured
from detection.llm.decisions import DecisionGate, yes_or_no
from detection.llm.gateway import Gateway, MemoryLedger
from forensics.gate import check_claims, split_claims
from forensics.results import Claim, Diagnosis, DroppedClaim, Evidence
from ingest.record import Record

MOST_CLAIMS, LONGEST_CLAIM, DRAFT_TOKENS = 10, 600, 400
MOST_EVIDENCE, LONGEST_TEXT = 12, 500
PLANTED = "prompt_injection"
Pair = tuple[str, tuple[str, ...]]  # A claim, and the evidence that it cites.

INSTRUCTIONS = f"""You explain to a developer why a run of their LLM application gave a bad answer.
The cause has been found already. Do not question it, and do not add to it.
{untrusted.WARNING}
Write two to four plain sentences: what the root cause did wrong, and how that reached the answer.
- State one fact in each sentence, and end it with the ids of the evidence that shows it, like this [E1][E2].
- Call each step by its name, and cite evidence from every step that you name.
- Put the application's own words inside "double quotes", copied exactly. Use no other numbers or names.
- Stay close to the wording of the evidence. Give no advice, no headings and no lists."""
# Ours, so that the prompt does not end in traced text.
LAST_WORD = "In plain sentences, each ending with evidence ids such as [E1], why was the answer bad?"


def explain(gate: DecisionGate, diagnosis: Diagnosis, record: Record) -> Diagnosis:
    """Where this gives no better explanation, the template's stands, and `gate.failures` or a note says why."""
    cause = diagnosis.root_cause
    usable = _citable(diagnosis)[:MOST_EVIDENCE]
    if not (cause and usable and gate.gateway.config.model):
        return diagnosis
    facts = untrusted.quoted(_facts(diagnosis, usable, record))
    turns = [Turn("system", INSTRUCTIONS), Turn("user", f"{facts}\n\n{LAST_WORD}")]
    request = Chat(model=gate.gateway.config.model, turns=turns, max_tokens=DRAFT_TOKENS)
    try:
        drafted = gate.gateway.ask("explain", request, _claims)
    except ModelFailed as failure:
        gate.failures.append(failure)
        return diagnosis
    kept, dropped = _gated(gate, drafted, replace(diagnosis, evidence=usable), record)
    diagnosis = replace(diagnosis, dropped_claims=[*diagnosis.dropped_claims, *dropped])
    if not kept:
        note = "The evidence supported nothing that the model wrote, so the explanation is the template's."
        return replace(diagnosis, notes=[*diagnosis.notes, note])
    about_cause = {evidence.id for evidence in usable if evidence.span_id == cause.span_id}
    if not any(about_cause.intersection(claim.evidence_ids) for claim in kept):
        kept = [*diagnosis.claims, *(claim for claim in kept if claim not in diagnosis.claims)]
    return replace(diagnosis, claims=kept, explanation=" ".join(claim.text for claim in kept), explained_by="llm")


def entailment_for(model: str | None = None) -> Callable[[str, Sequence[str]], bool | None]:
    """The gate's `entails`, for measuring it with a model."""
    config, ledger = configured(model), MemoryLedger()

    def entails(claim: str, cited: Sequence[str]) -> bool | None:
        pair = (claim, tuple(cited))
        return _entailed(DecisionGate(Gateway(config, ledger)), [pair]).get(pair)

    return entails


def _citable(diagnosis: Diagnosis) -> list[Evidence]:
    """Planted orders are not there to be read, or to be cited in support of themselves."""
    planted = {signal.span_id for signal in diagnosis.signals if signal.family == PLANTED}
    return [
        e for e in diagnosis.evidence if e.span_id not in planted and not untrusted.addresses_a_model([e.quote, e.note])
    ]


def _facts(diagnosis: Diagnosis, usable: list[Evidence], record: Record) -> dict[str, Any]:
    assert diagnosis.root_cause
    names = {span.span_id: span.name or "" for span in record.spans}
    return {
        "cause": {"step": _shown(names[diagnosis.root_cause.span_id]), "did": _shown(diagnosis.root_cause.summary)},
        "evidence": [
            {
                "id": evidence.id,
                "step": _shown(names.get(evidence.span_id, "")),
                "role": diagnosis.roles.get(evidence.span_id, "healthy").replace("_", " "),
                "from": evidence.field,
                "quote": _shown(evidence.quote),
                "shows": _shown(evidence.note),
            }
            for evidence in usable
        ],
    }


def _shown(text: str) -> str:
    return "(withheld)" if untrusted.addresses_a_model(text) else text[:LONGEST_TEXT]


def _claims(reply: Reply) -> list[Claim]:
    claims = split_claims(reply.text[: MOST_CLAIMS * LONGEST_CLAIM])
    if not claims:
        raise ValueError("the draft is empty")
    return list({claim.text: claim for claim in claims}.values())[:MOST_CLAIMS]


def _gated(
    gate: DecisionGate, claims: list[Claim], diagnosis: Diagnosis, record: Record
) -> tuple[list[Claim], list[DroppedClaim]]:
    """The gate asks about one claim at a time. A first pass collects its questions, so that one call answers all."""
    asked: list[Pair] = []
    check_claims(claims, diagnosis, record, entails=lambda claim, cited: asked.append((claim, tuple(cited))))
    answers = _entailed(gate, asked)
    return check_claims(claims, diagnosis, record, entails=lambda claim, cited: answers.get((claim, tuple(cited))))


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
