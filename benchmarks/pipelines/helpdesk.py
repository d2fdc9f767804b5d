"""A shop's help desk in five languages. It translates to English, routes, looks things up, and translates back.

It has a memory of each customer and a semantic cache of FAQ answers, and records its model calls as Gemini's parts.
The scripted models work from their input alone.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path
from random import Random

from benchmarks.pipelines import chores
from benchmarks.pipelines.corpus import Index, keywords, other_number
from benchmarks.pipelines.harness import Case, Pipeline, Split, decoy, fault, step
from benchmarks.pipelines.helpdesk_phrases import LANGUAGES, SERVICES, Meaning, say, understand
from benchmarks.pipelines.voice import Json

PLANS = ["Basic", "Plus", "Business"]
FEES = {
    key: f"{cents / 100:.2f}"
    for key, cents in zip(
        product([names[0] for names in SERVICES], PLANS), Random(0).sample(range(190, 4900, 10), 18), strict=True
    )
}
ARTICLES = [
    f"{service.capitalize()} on the {plan} plan: the fee is {fee} EUR per order, VAT included. Choose it at checkout."
    for (service, plan), fee in FEES.items()
]
INTENTS = {"ask_fee": "faq", "ask_balance": "billing", "ask_delivery": "tracking", "ask_latest": "tracking",
           "ask_refund": "returns"}  # fmt: skip
CUSTOMERS = range(50_100, 50_420)
PERSONA = "You are Mika, a friendly shop assistant. Answer in English, in one or two sentences, from the facts given."


@cache
def faq_index() -> Index:
    return Index(ARTICLES)


def _account(customer: int) -> Json:
    rng = Random(customer)
    return {"plan": rng.choice(PLANS), "cents": rng.randint(100, 30_000), "order": f"B{rng.randint(10_000, 99_999)}"}


def _order(order: str) -> Json:
    rng = Random(order)
    placed, final_sale = rng.randint(1, 9), rng.random() < 0.4
    eta = f"2026-03-{placed + rng.randint(3, 18):02}"
    return {"id": order, "placed": f"2026-03-{placed:02}", "eta": eta, "refundable": not final_sale}


def _candidate(text: str, finish: str = "STOP") -> Json:
    return {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": finish}]}


def _text(reply: Json) -> str:
    return str(reply["candidates"][0]["content"]["parts"][0]["text"])


@step("classifier")
def detect_language(utterance: str) -> Json:
    meaning = understand(utterance)
    language = meaning.language if meaning else "en"
    if rng := fault("wrong_language"):
        language = rng.choice([other for other in LANGUAGES[1:] if other != language])
    return {"lang": language, "prob": round(Random(utterance).uniform(0.72, 0.99), 2)}


@step("llm", reads=["detect_language"])
def translate_inbound(contents: str, source_lang: str) -> Json:
    chores.flaky()
    meaning = understand(contents) or Meaning("unknown", {})
    slots = dict(meaning.slots)
    if "service" in slots and (rng := fault("term_mistranslated")):
        slots["service"] = rng.choice([names[0] for names in SERVICES if names[0] != slots["service"]])
    if "order" in slots and (rng := fault("identifier_changed")):
        slots["order"] = other_number(slots["order"], rng)
    return _candidate(say(Meaning(meaning.kind, slots), Random(contents)))


@step("memory")
def recall(customer_id: int) -> list[Json]:
    if rng := fault("memory_of_other_customer"):
        customer_id = rng.choice(CUSTOMERS)
    account = _account(customer_id)
    notes = [f"Is on the {account['plan']} plan", f"Last asked about order {account['order']}", "Prefers short replies"]
    notes = [] if fault("memory_empty") else notes[: 2 + customer_id % 2]
    return [{"memory": note, "user_id": customer_id} for note in notes]


@step("decision", reads=["translate_inbound", "recall"])
def classify_intent(utterance: str, memories: list[str]) -> Json:
    meaning, known = understand(utterance) or Meaning("ask_fee", {}), " ".join(memories)
    intent, entities = INTENTS[meaning.kind], dict(meaning.slots)
    remembered = re.findall(r"B\d+", known)
    if remembered and (meaning.kind == "ask_latest" or ("order" in entities and fault("memory_overrides_message"))):
        entities["order"] = remembered[0]
    if intent == "faq" and (plan := re.search("|".join(PLANS), known)):
        entities["plan"] = plan[0]
    if rng := fault("wrong_intent"):
        intent = rng.choice(sorted(set(INTENTS.values()) - {intent}))
    return {"intent": intent, "entities": entities}


@step("cache", reads=["classify_intent"])
def semantic_cache(key: str) -> Json:
    if decoy("cache_unreachable"):
        raise ConnectionError("Error 111 connecting to the cache. Connection refused.")
    stored, rng = {f"{service} fee, {plan} plan": (service, plan) for service, plan in FEES}, Random(key)
    similarity = round(rng.uniform(0.95, 1), 3)
    if key in stored and (wrong := fault("false_cache_hit")):
        key, similarity = wrong.choice([k for k in stored if k != key and k[:6] == key[:6]]), similarity - 0.08
    elif key not in stored or rng.random() < 0.65:
        return {"hit": False}
    answer = say(Meaning("fee", {"service": stored[key][0], "amount": FEES[stored[key]]}))
    return {"hit": True, "matched": key, "similarity": round(similarity, 3), "response": answer}


@step("retriever", reads=["classify_intent"])
def search_faq(q: str) -> Json:
    hits = faq_index().search(keywords(q), 18)
    hits = hits[-3:] if fault("irrelevant_results") else hits[:3]
    found = [{"_id": f"faq-{i}", "_score": score, "_source": {"body": ARTICLES[i]}} for i, score in hits]
    return {"hits": {"total": len(found), "hits": found}}


@step("tool", reads=["classify_intent"])
def get_wallet(customer_id: int) -> Json:
    if fault("error_in_successful_reply"):
        return {"ok": False, "reason": "ledger_locked"}
    return {"ok": True, "customer_id": customer_id, "credit_cents": _account(customer_id)["cents"], "currency": "eur"}


@step("tool", reads=["classify_intent"])
def get_order(order_id: str) -> Json:
    chores.flaky()
    return _order(other_number(order_id, rng) if (rng := fault("reply_about_other_order")) else order_id)


def _conclude(asked: Meaning, facts: Json, memories: list[str]) -> Meaning:
    if asked.kind == "ask_balance" and "credit_cents" in facts:
        euros = facts["credit_cents"] / (1 if fault("cents_taken_for_euros") else 100)
        return Meaning("balance", {"amount": f"{euros:.2f}"})
    if asked.kind == "ask_refund" and "refundable" in facts:
        refundable = facts["refundable"] != bool(fault("eligibility_flipped"))
        return Meaning("refundable" if refundable else "final", {"order": facts["id"]})
    if INTENTS.get(asked.kind) == "tracking" and "eta" in facts:
        day = facts["placed" if fault("wrong_field_read") else "eta"]
        return Meaning("delivery", {"order": facts["id"], "day": str(int(day[-2:]))})
    bodies = [hit["_source"]["body"] for hit in facts.get("hits", {}).get("hits", [])]
    plans = re.findall("|".join(PLANS), " ".join(memories))
    for body in bodies if plans and "service" in asked.slots else []:
        if body.lower().startswith(asked.slots["service"]) and plans[0] in body:
            return Meaning("fee", asked.slots | {"amount": re.findall(r"\d+\.\d\d", body)[0]})
    return Meaning("unknown", {})


@step("llm", reads=["translate_inbound", "recall", "search_faq", "get_wallet", "get_order"])
def draft_reply(system_instruction: str, contents: str, facts: Json, memories: list[str]) -> Json:
    meaning = _conclude(understand(contents) or Meaning("unknown", {}), facts, memories)
    if fault("blocked_by_safety_filter"):
        return _candidate("", "SAFETY")
    return _candidate(say(meaning, Random(contents + str(facts))))


def translate_outbound(contents: str, target_lang: str) -> Json:
    if not (meaning := understand(contents)) or fault("left_untranslated"):
        return _candidate(contents)
    kind, slots = meaning.kind, dict(meaning.slots)
    if kind == "final" and fault("negation_lost_in_translation"):
        kind = "refundable"
    for name in sorted({"amount", "day"} & set(slots)):
        if rng := fault("number_changed_in_translation"):
            slots[name] = other_number(slots[name], rng)
    return _candidate(say(Meaning(kind, slots, target_lang), Random(contents)))


translate_draft = step("llm", reads=["detect_language", "draft_reply"])(translate_outbound)
translate_cached = step("llm", reads=["detect_language", "semantic_cache"])(translate_outbound)


def _resolve(customer_id: int, utterance: str, memories: list[str]) -> tuple[str, bool]:
    """The reply in English, and whether it came from the cache."""
    routed, facts = classify_intent(utterance, memories), {}
    entities = routed["entities"]
    if routed["intent"] == "faq":
        key = f"{entities.get('service', utterance)} fee, {entities.get('plan', 'any')} plan"
        with suppress(ConnectionError):
            if (cached := semantic_cache(key))["hit"]:
                return cached["response"], True
        facts = search_faq(key)
    elif routed["intent"] == "billing":
        facts = get_wallet(customer_id)
    elif "order" in entities:
        facts = chores.retry(get_order, entities["order"])
    return _text(draft_reply(PERSONA, utterance, facts, memories)), False


@step("chain")
def handle_ticket(customer_id: int, body: str) -> str:
    language = detect_language(body)["lang"]
    english = body if language == "en" else _text(chores.retry(translate_inbound, body, language))
    reply, cached = _resolve(customer_id, english, [note["memory"] for note in recall(customer_id)])
    if reply and language != "en":
        reply = _text((translate_cached if cached else translate_draft)(reply, language))
    chores.wind_down()
    return reply


def cases(data: Path, split: Split) -> Iterator[Case]:
    rng = split.rng()
    for customer in split.half(CUSTOMERS):
        kind, language = rng.choice([*INTENTS, "ask_fee", "ask_refund"]), rng.choice([*LANGUAGES, *LANGUAGES[1:]])
        account, service = _account(customer), rng.choice(SERVICES)[0]
        order = _order(account["order"] if kind == "ask_latest" else f"B{rng.randint(10_000, 99_999)}")
        amount = FEES[service, account["plan"]] if kind == "ask_fee" else f"{account['cents'] / 100:.2f}"
        slots = {"service": service, "order": order["id"], "amount": amount, "day": str(int(order["eta"][-2:]))}
        refund = "refundable" if order["refundable"] else "final"
        answer = {"ask_fee": "fee", "ask_balance": "balance", "ask_refund": refund}.get(kind, "delivery")
        body = say(Meaning(kind, slots, language), rng)
        yield Case({"customer_id": customer, "body": body}, say(Meaning(answer, slots, language)))


PIPELINE = Pipeline(
    handle_ticket, cases, lambda case, answer: understand(answer) == understand(case.expected), questions=160
)
