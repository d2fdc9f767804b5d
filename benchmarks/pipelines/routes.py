"""An energy supplier's messaging assistant, in English and Spanish, with a flat trace of dotted span names.

A model classifies each message, and a table sends it to billing, outages, quotes, help articles or a person. Every
reply is then checked, localised and fitted to its channel. The model steps are scripted: they understand the message,
and take every fact from their own input.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from random import Random

from benchmarks.pipelines import chores
from benchmarks.pipelines import routes_data as supplier
from benchmarks.pipelines.corpus import holds, keywords, other_number
from benchmarks.pipelines.harness import Case, Pipeline, Split, annotate, decoy, fault, step
from benchmarks.pipelines.routes_data import Json
from benchmarks.pipelines.scripting import heard, meter, named, say

HANDLERS = {"billing": "billing", "outage": "grid", "quote": "sales", "faq": "help", "handoff": "human"}
CLASSIFY = f"Classify the message as one of {', '.join(HANDLERS)}. Return JSON: intent, confidence, language, slots."
COMPOSE = "You are Lumen Energy's assistant. Reply in {language}, in a sentence or two, using only these facts."
LANGUAGES = {"en": "English", "es": "Spanish"}
ROUTER = ["nlu.parse", "router.dispatch"]


def _understood(text: str) -> supplier.Message | None:
    return next((message for message in supplier.MESSAGES if message.question in text), None)


def _completion(text: str, finish_reason: str = "stop") -> str:
    meter("mistral-small-latest", text)
    annotate(**{"gen_ai.response.finish_reasons": [finish_reason]})
    return text


@step("preprocess", parallel=["ingress.clean", "crm.profile"])
@named("ingress.clean")
def clean(body: str) -> Json:
    lines = [line for line in body.splitlines() if line and not line.startswith("Sent from my")]
    if len(lines) > 1 and fault("only_first_line_kept"):
        lines = lines[:1]
    return {"text": " ".join(lines)}


@step("http")
@named("crm.profile")
def profile(customer: str) -> Json:
    chores.flaky()
    if rng := fault("profile_of_other_customer"):
        customer = rng.choice(supplier.MESSAGES).customer
    return supplier.profile(customer)


@step("llm", reads=["ingress.clean"])
@named("nlu.classify")
def classify(instructions: str, text: str) -> str:
    if not (message := _understood(text)):
        return _completion('{"intent": "other", "confidence": 0.31, "language": "en", "slots": {}}')
    intent, slots = message.intent, dict(message.slots)
    if rng := fault("wrong_intent"):
        intent, slots = rng.choice([other for other in HANDLERS if other != intent]), {}
    for slot, options in (("period", supplier.MONTHS), ("tariff", supplier.TARIFFS), ("town", supplier.TOWNS)):
        if slot in slots and (rng := fault("wrong_slot_value")):
            slots[slot] = rng.choice([option for option in options if option != slots[slot]])
    confidence = Random(text).choice([0.78, 0.85, 0.9, 0.92, 0.95, 0.98])
    reply = {"intent": intent, "confidence": confidence, "language": message.language, "slots": slots}
    written = json.dumps(reply, ensure_ascii=False, indent=Random(text).choice([None, 2]))
    return _completion(say(text, ["{j}", "{j}", "```json\n{j}\n```", "Here is the classification:\n{j}"], j=written))


@step("parser", reads=["nlu.classify"])
@named("nlu.parse")
def parse(completion: str) -> Json:
    if not completion.startswith("{") and fault("wrapped_json_not_parsed"):
        return {"intent": "other", "confidence": 0.0, "language": "en", "slots": {}}
    parsed: Json = json.loads(completion[completion.index("{") : completion.rindex("}") + 1])
    if usage := parsed["slots"].get("annual_kwh"):
        misread = not usage.isdigit() and fault("thousands_read_as_decimal")
        parsed["slots"]["annual_kwh"] = float(usage.replace(",", ".")) if misread else int(re.sub(r"\D", "", usage))
    return parsed


@step("router", reads=["nlu.parse"])
@named("router.dispatch")
def dispatch(intent: str, confidence: float) -> Json:
    handler = HANDLERS.get(intent, "fallback") if confidence >= 0.6 else "fallback"
    if rng := fault("routing_table_wrong"):
        handler = rng.choice([other for other in ("help", "human", "fallback") if other != handler])
    return {"handler": handler}


@step("http", reads=[*ROUTER, "crm.profile"])
@named("billing.get_invoice")
def get_invoice(account: str, period: str | None) -> Json:
    chores.flaky()
    latest = max(supplier.MONTHS)
    if fault("error_in_successful_reply"):
        return {"status": 200, "body": {"success": False, "message": "Ledger is closed for maintenance"}}
    if period != latest and fault("period_filter_ignored"):
        period = latest
    return {"status": 200, "body": supplier.invoice(account, period or latest)}


@step("http", reads=ROUTER)
@named("grid.get_incidents")
def get_incidents(town: str | None) -> Json:
    chores.flaky()
    if rng := fault("reply_about_other_town"):
        town = rng.choice([other for other in supplier.TOWNS if other != town])
    return {"status": 200, "body": [supplier.incident(town)] if town and not fault("empty_feed") else []}


@step("template", reads=["grid.get_incidents", "nlu.parse"])
@named("grid.render_notice")
def render_notice(incidents: list[Json], language: str) -> str:
    if not incidents:
        return supplier.NO_OUTAGE[language]
    time = incidents[0]["since" if fault("wrong_field_in_template") else "restore_by"]
    time = "{{restore_by}}" if fault("placeholder_unfilled") else time
    return supplier.OUTAGE_NOTICE[language].format(town=incidents[0]["town"], time=time)


@step("function", reads=ROUTER)
@named("sales.price")
def price(tariff: str | None = None, annual_kwh: float | None = None) -> Json:
    if not tariff or not annual_kwh:
        return {"missing": ["tariff", "annual_kwh"]}
    unit, standing = supplier.TARIFFS[tariff]
    total = supplier.monthly(tariff, annual_kwh) - (standing if fault("standing_charge_left_out") else 0)
    charges = {"per_kwh": unit, "standing_per_month": standing, "monthly_total": round(total, 2)}
    return {"tariff": tariff, "annual_kwh": annual_kwh, **charges}


@step("retriever", reads=["ingress.clean", "router.dispatch"])
@named("help.search")
def search(q: str) -> Json:
    chores.flaky()
    hits = [(supplier.ARTICLES[position], score) for position, score in supplier.HELP_INDEX.search(keywords(q), 4)]
    if fault("article_not_indexed"):
        hits = hits[1:]
    found = [
        {"slug": a["slug"], "title": a["title"], "snippet": a["body"], "relevance": score} for a, score in hits[:3]
    ]
    return {"hits": found}


@step("prompt", reads=["ingress.clean", "nlu.parse", "billing.get_invoice", "sales.price", "help.search"])
@named("reply.build_prompt")
def build_prompt(text: str, language: str, facts: Json) -> str:
    listed = [f"- {key}: {value}" for key, value in facts.items()]
    if fault("facts_left_out"):
        listed = []
    return "\n".join([COMPOSE.format(language=LANGUAGES[language]), "Facts:", *listed, f"Customer: {text}"])


def _amount(written: str) -> str:
    amount = f"{float(written):.2f}"
    return other_number(amount[:-3], rng) + amount[-3:] if (rng := fault("amount_changed")) else amount


def _from_articles(message: supplier.Message, facts: dict[str, str], prompt: str) -> str | None:
    for tariff in [tariff for tariff in supplier.TARIFFS if tariff in message.question]:
        for title, body, question, _, replies in supplier.TOPICS:
            found = heard([body], facts.get(title.format(t=tariff), ""))
            if found and question.format(t=tariff) == message.question:
                if "required" in body and fault("negation_flipped"):
                    return f"No, a smart meter is not required for {tariff}."
                if "n" in found and (rng := fault("figure_from_memory")):
                    found["n"] = rng.choice([n for n in ("12", "14", "24", "30") if n != found["n"]])
                return say(prompt, replies, **found)
    return None


@step("llm", reads=["reply.build_prompt"])
@named("reply.generate")
def generate(prompt: str) -> str:
    message, facts = _understood(prompt), dict(re.findall(r"^- (.+?): (.*)", prompt, re.MULTILINE))
    assert message, "only a message that was understood is routed here"
    language, text = message.language, None
    if "total" in facts:
        amount = _amount(facts["previous_balance" if fault("wrong_field_quoted") else "total"])
        month = supplier.MONTHS[facts["period"]][language]
        text = say(prompt, supplier.BILL_REPLIES[language], month=month, amount=amount, kwh=facts["kwh"])
    elif "monthly_total" in facts:
        values = {"tariff": facts["tariff"], "kwh": facts["annual_kwh"], "amount": _amount(facts["monthly_total"])}
        text = say(prompt, supplier.QUOTE_REPLIES[language], **values)
    else:
        text = _from_articles(message, facts, prompt)
    return _completion(text or say(prompt, supplier.UNSURE[language]))


@step("function", reads=ROUTER)
@named("reply.canned")
def canned(handler: str, language: str) -> str:
    return supplier.HANDED_OFF[language] if handler == "human" else supplier.FALLBACK


@step("guardrail", reads=["reply.generate", "grid.render_notice", "reply.canned"])
@named("post.compliance")
def check(draft: str) -> Json:
    if "€" in draft and fault("harmless_reply_blocked"):
        return {"verdict": "replace", "rule": "financial_advice", "text": supplier.BLOCKED}
    if re.search(r"\d\d[.:]\d\d", draft) and fault("figures_masked"):
        draft = re.sub(r"\d+[.:]\d\d", "[redacted]", draft)
    return {"verdict": "pass", "text": draft}


@step("postprocess", reads=["post.compliance", "nlu.parse"])
@named("post.localise")
def localise(text: str, language: str) -> Json:
    if re.search(r"\d:\d\d", text) and fault("time_zone_applied_twice"):
        text = re.sub(r"\d\d(?=:\d\d)", lambda hour: f"{int(hour[0]) + 1:02}", text)
    if re.search(r"€\d", text) and fault("decimal_point_lost"):
        text = re.sub(r"(€\d+)\.", r"\1", text)
    return {"text": re.sub(r"€(\d+)\.(\d\d)", r"\1,\2 €", text) if language == "es" else text}


@step("postprocess", reads=["post.localise", "crm.profile", "nlu.parse"])
@named("post.fit_channel")
def fit_channel(text: str, channel: str, first_name: str, language: str) -> Json:
    if channel != "sms":
        text = f"{'Hola' if language == 'es' else 'Hi'} {first_name}! {text}"
    if channel == "sms" and re.match(r"\D{28,}\d", text) and fault("cut_to_segment_length"):
        text = text[:28]
    return {"channel": channel, "body": text}


@step("http", reads=["nlu.parse", "router.dispatch"])
@named("analytics.track")
def track(intent: str, handler: str) -> Json:
    if decoy("analytics_down"):
        raise ConnectionError("Max retries exceeded with url: /v1/track")
    return {"status": 429, "body": "Too Many Requests"} if decoy("analytics_throttled") else {"status": 202}


@step("function", reads=["ingress.clean"])
@named("nlu.sentiment")
def sentiment(text: str) -> Json:
    """Recorded for the dashboards only."""
    if decoy("sentiment_failed"):
        raise ValueError("model 'sentiment-v3' is not loaded")
    return {"label": "negative" if "!!" in text or "third time" in text else "neutral"}


def draft_reply(handler: str, text: str, account: str, understood: Json) -> str:
    slots, language = understood["slots"], understood["language"]
    if handler == "grid":
        return render_notice(chores.retry(get_incidents, slots.get("town"))["body"], language)
    if handler == "billing":
        facts = chores.retry(get_invoice, account, slots.get("period"))["body"]
    elif handler == "sales":
        facts = price(**slots)
    elif handler == "help":
        facts = {hit["title"]: hit["snippet"] for hit in chores.retry(search, text)["hits"]}
    else:
        return canned(handler, language)
    return generate(build_prompt(text, language, facts))


@step("server")
@named("POST /webhooks/message")
def receive(body: str, customer: str, channel: str) -> str:
    text, known = clean(body)["text"], chores.retry(profile, customer)
    with suppress(ValueError):
        sentiment(text)
    understood = parse(classify(CLASSIFY, text))
    handler, language = dispatch(understood["intent"], understood["confidence"])["handler"], understood["language"]
    checked = check(draft_reply(handler, text, known["account"], understood))
    sent = fit_channel(localise(checked["text"], language)["text"], channel, known["first_name"], language)
    with suppress(ConnectionError):
        track(understood["intent"], handler)
    return str(sent["body"])


def cases(data: Path, split: Split) -> Iterator[Case]:
    for message in split.half(supplier.MESSAGES):
        channel = Random(message.customer).choice(["sms", "whatsapp", "web"])
        yield Case({"body": message.text, "customer": message.customer, "channel": channel}, message.expected)


PIPELINE = Pipeline(receive, cases, judge=lambda case, answer: holds(answer, case.expected), questions=160)
