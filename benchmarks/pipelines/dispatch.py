"""An airline's passenger messaging: an intent router, four branches, then a rewrite, a filter and a channel's format.

The model steps are scripted, work from their input alone, and are recorded in the manner of Bedrock's Converse API.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from random import Random

from benchmarks.pipelines import chores
from benchmarks.pipelines import dispatch_data as airline
from benchmarks.pipelines.corpus import coverage, holds, keywords, other_number
from benchmarks.pipelines.harness import Case, Pipeline, Split, decoy, fault, step
from benchmarks.pipelines.voice import Json, money, states

CUES = {"flight_status": r"VQ\d", "baggage_fee": r"\d ?kg", "compensation": "compensation|claim", "travel_rules": ""}
HANDOVER = "I can't sort that out here, so I'm passing you to a colleague."
LEADS = ["", "", "Thanks for getting in touch. ", "Hi there! ", "Happy to help. ", "Thanks for your message! "]
TAILS = ["", "", " Have a good trip!", " Just reply here if you need anything else.", " Thanks for flying with us."]


def _user(text: str) -> list[Json]:
    return [{"role": "user", "content": [{"text": text}]}]


def _converse(text: str, stop: str = "end_turn") -> Json:
    return {"output": {"message": {"role": "assistant", "content": [{"text": text}]}}, "stopReason": stop}


def _text(reply: Json) -> str:
    return str(reply["output"]["message"]["content"][0]["text"])


def _garbled(text: str, rng: Random) -> str:
    """The text with its most prominent figure changed."""
    found = re.search(r"\d\d:\d\d|(?<=€)\d+|\d+(?=(\.00)? EUR)", text) or re.search(r"\b\d+", text)
    if not found:
        return text
    changed = other_number(found[0][:2], rng) + found[0][2:] if ":" not in found[0] else found[0][:4] + "2"
    return text.replace(found[0], changed)


@step("guardrail")
def mask_inbound(body: str) -> Json:
    text = re.sub(r"\S+@\S+", "{EMAIL}", body)
    if fault("reference_masked_as_personal_data"):
        text = re.sub(r"\b[A-Z]{5}\d\b|VQ\d+", "{ID_NUMBER}", text)
    return {"action": "NONE" if text == body else "ANONYMIZED", "text": text}


@step("llm", reads=["mask_inbound"])
def understand(system: str, messages: list[Json]) -> Json:
    chores.flaky()
    text = messages[0]["content"][0]["text"]
    rng, intent = Random(text), next(intent for intent, cue in CUES.items() if re.search(cue, text))
    patterns = {"flight": r"VQ\d+", "reference": r"\b[A-Z]{5}\d\b", "weightKg": r"\d+(?= ?kg)"}
    slots = {name: found[0] for name, pattern in patterns.items() if (found := re.search(pattern, text))}
    if wrong := fault("intent_misread"):
        intent = wrong.choice([other for other in CUES if other != intent])
    if slots and (wrong := fault("slot_miscopied")):
        name = list(slots)[-1]
        slots[name] = other_number(slots[name], wrong)
    reply = json.dumps(
        {"intent": intent, "confidence": rng.randint(72, 99) / 100, "slots": slots}, indent=rng.choice([None, 2])
    )
    if fault("invalid_json"):
        reply = reply.replace('"', "'")
    return _converse(rng.choice(["{}", "{}", "```json\n{}\n```", "Here is the classification:\n{}"]).format(reply))


@step("decision", reads=["understand"])
def select_branch(completion: str) -> Json:
    try:
        parsed = json.loads(completion[completion.index("{") : completion.rindex("}") + 1])
    except ValueError:
        return {"branch": "human", "slots": {}}
    if parsed["intent"] != "travel_rules" and fault("falls_through_to_default"):
        parsed["intent"] = "travel_rules"
    if parsed["slots"] and fault("slots_not_passed_on"):
        parsed["slots"] = {}
    return {"branch": parsed["intent"], "slots": parsed["slots"]}


@step("tool", reads=["select_branch"])
def get_flight(flight: str) -> Json:
    chores.flaky()
    if rng := fault("cached_reply_for_other_flight"):
        flight = rng.choice(list(airline.FLIGHTS))
    if fault("gateway_error_as_body"):
        return {"statusCode": 502, "body": {"message": "Bad Gateway"}}
    found = airline.FLIGHTS.get(flight)
    return {"statusCode": 200, "body": found} if found else {"statusCode": 404, "body": {"message": "No such flight"}}


@step("tool", reads=["select_branch"])
def get_booking(reference: str) -> Json:
    chores.flaky()
    if rng := fault("booking_of_other_passenger"):
        reference = rng.choice(list(airline.BOOKINGS))
    found = airline.BOOKINGS.get(reference)
    return {"statusCode": 200, "body": found} if found else {"statusCode": 404, "body": {"message": "No such booking"}}


@step("transform", reads=["select_branch", "get_booking"])
def price_excess(weight_kg: int, fare: Json) -> Json:
    excess = weight_kg if fault("allowance_not_deducted") else max(0, weight_kg - fare["AllowanceKg"])
    return {"AllowanceKg": fare["AllowanceKg"], "ExcessKg": excess, "FeeEur": excess * fare["ExcessEurPerKg"]}


@step("decision", reads=["get_booking"])
def assess_claim(flown: Json, passengers: int) -> Json:
    if fault("eligible_claim_refused"):
        return {"Eligible": False, "Reason": "arrival delay under 180 minutes"}
    each = airline.entitlement(flown["DistanceKm"])
    return {"Eligible": True, "Passengers": passengers, "EachEur": each, "TotalEur": each * passengers}


@step("retriever", reads=["mask_inbound", "select_branch"])
def retrieve_rules(text: str) -> Json:
    hits = airline.INDEX.search(keywords(text), 4)
    if fault("best_article_filtered_out"):
        hits = hits[1:]
    results = [{"content": {"text": airline.ARTICLES[i]}, "uri": f"kb/rule-{i}.md", "score": s} for i, s in hits[:3]]
    if hits and (rng := fault("outdated_article")):
        results[0]["content"] = {"text": _garbled(airline.ARTICLES[hits[0][0]], rng)}
    return {"retrievalResults": results}


@step("prompt", reads=["mask_inbound", "get_flight", "price_excess", "assess_claim", "retrieve_rules"])
def render_prompt(message: str, facts: Json) -> str:
    shown = "{{facts}}" if fault("facts_left_unfilled") else json.dumps(facts)
    return f"<facts>\n{shown}\n</facts>\n<message>\n{message}\n</message>"


def _wordings(facts: Json, message: str, rng: Random) -> list[str]:
    if "Gate" in facts:
        flight, city, time = facts["FlightNumber"], facts["Destination"], facts["EstimatedDeparture"]
        late = facts["Status"] == "DELAYED"
        if late and fault("scheduled_time_given"):
            time = facts["ScheduledDeparture"]
        state = rng.choice(["delayed", "running late"] if late else ["on time", "on schedule"])
        return [f"{flight} to {city} is {state} and should leave at {time} from gate {facts['Gate']}.",
                f"Flight {flight} is {state}. Departure is expected at {time}."]  # fmt: skip
    if "FeeEur" in facts:
        fee, over = money(facts["FeeEur"], "EUR", rng), facts["ExcessKg"]
        return [f"Your fare includes {facts['AllowanceKg']} kg, so the extra {over} kg will cost {fee}.",
                f"That bag is {over} kg over your allowance. The fee is {fee}."]  # fmt: skip
    if "Eligible" in facts:
        if not facts["Eligible"] or fault("decision_reversed"):
            return ["I'm sorry, but this flight does not qualify for compensation.", "Sadly you're not eligible."]
        total = money(facts["TotalEur"], "EUR", rng)
        return [f"I'm sorry about the delay. You're entitled to {total} in total.",
                f"Your booking qualifies for {total}, at €{facts['EachEur']} per passenger."]  # fmt: skip
    fitting = [text for text in facts.get("Articles", []) if coverage(text.split("\n")[0], message) >= 0.5]
    if not fitting:
        return ["I'm afraid I don't have that information.", "Sorry, I couldn't find the details for that."]
    rule = fitting[0].split("\n")[1].split(". ")[0]
    lowered = rule[0].lower() + rule[1:]
    return [f"{rule}.", f"Under our current rules, {lowered}.", f"I've checked, and {lowered}."]


@step("llm", reads=["render_prompt"])
def draft_reply(system: str, messages: list[Json]) -> Json:
    chores.flaky()
    _, shown, _, _, message, _ = messages[0]["content"][0]["text"].split("\n")
    rng = Random(shown + message)
    text = rng.choice(_wordings({} if shown.startswith("{{") else json.loads(shown), message, rng))
    if wrong := fault("figure_invented"):
        text = _garbled(text, wrong)
    if fault("token_limit_reached"):
        return _converse(" ".join(text.split()[:5]), "max_tokens")
    return _converse(text)


@step("llm", reads=["draft_reply"])
def apply_brand_voice(system: str, messages: list[Json]) -> Json:
    text = messages[0]["content"][0]["text"]
    rng = Random(text)
    if wrong := fault("rewrite_changes_figure"):
        text = _garbled(text, wrong)
    if fault("rewrite_loses_substance"):
        text = "You'll find all the details in the app, under My Trips."
    for plain, warm in (("will cost", "comes to"), ("should leave", "is due to depart"), ("You may", "You can")):
        text = text.replace(plain, rng.choice([plain, warm]))
    return _converse(rng.choice(LEADS) + text + rng.choice(TAILS))


@step("guardrail", reads=["apply_brand_voice"])
def screen_outbound(text: str) -> Json:
    if fault("harmless_reply_blocked"):
        return {"action": "GUARDRAIL_INTERVENED", "text": "Sorry, I can't discuss that topic."}
    return {"action": "NONE", "text": text}


@step("transform", reads=["screen_outbound"])
def fit_to_channel(text: str, channel: str) -> list[str]:
    if fault("later_segments_lost"):
        return [text[:48]]
    return re.findall(r"\S.{0,152}(?=\s|$)", text) if channel == "sms" else [text]


@step("tool", reads=["select_branch"])
def tag_conversation(topic: str) -> Json:
    if decoy("crm_unreachable"):
        raise ConnectionError("could not connect to the CRM")
    if decoy("crm_throttled"):
        return {"statusCode": 429, "body": {"message": "ThrottlingException: Rate exceeded"}}
    return {"statusCode": 204}


def _facts(branch: str, slots: Json, text: str) -> Json | None:
    if branch == "travel_rules":
        return {"Articles": [hit["content"]["text"] for hit in retrieve_rules(text)["retrievalResults"]]}
    if branch == "flight_status" and "flight" in slots:
        return dict(chores.retry(get_flight, slots["flight"])["body"])
    needed = {"baggage_fee": {"reference", "weightKg"}, "compensation": {"reference"}}.get(branch)
    if not needed or not needed <= set(slots):
        return None
    booking = chores.retry(get_booking, slots["reference"])["body"]
    if "Fare" not in booking:
        return None
    if branch == "baggage_fee":
        return price_excess(int(slots["weightKg"]), booking["Fare"])
    return assess_claim(booking["LastFlown"], booking["Passengers"])


@step("chain")
def handle_message(body: str, channel: str) -> str:
    text = mask_inbound(body)["text"]
    system = f"Reply in JSON with intent ({', '.join(CUES)}), confidence and slots (flight, reference, weightKg)."
    chosen = select_branch(_text(chores.retry(understand, system, _user(text))))
    with suppress(ConnectionError):
        tag_conversation(chosen["branch"])
    if (facts := _facts(chosen["branch"], chosen["slots"], text)) is None:
        return HANDOVER
    draft = chores.retry(draft_reply, "Answer the passenger from the facts only.", _user(render_prompt(text, facts)))
    warm = apply_brand_voice("Rewrite in Vela Air's friendly voice. Keep every fact.", _user(_text(draft)))
    return " ".join(fit_to_channel(screen_outbound(_text(warm))["text"], channel))


def cases(data: Path, split: Split) -> Iterator[Case]:
    rng = split.rng()
    asked = [(rule[1 + (split is Split.TEST)], rule[4]) for rule in airline.RULES] * 4
    for flight in split.half(list(airline.FLIGHTS)):
        question = rng.choice(airline.MESSAGES["flight_status"]).format(flight=flight)
        asked.append((question, airline.FLIGHTS[flight]["EstimatedDeparture"]))
    for reference in split.half(list(airline.BOOKINGS)):
        booking, kg = airline.BOOKINGS[reference], rng.randint(28, 32)
        fee = (kg - booking["Fare"]["AllowanceKg"]) * booking["Fare"]["ExcessEurPerKg"]
        owed = airline.entitlement(booking["LastFlown"]["DistanceKm"]) * booking["Passengers"]
        for intent, amount in (("baggage_fee", fee), ("compensation", owed)):
            asked.append((rng.choice(airline.MESSAGES[intent]).format(pnr=reference, kg=kg), f"€{amount}"))
    rng.shuffle(asked)
    bodies = {rng.choice(airline.OPENERS) + question + rng.choice(airline.ENDINGS): a for question, a in asked}
    return (Case({"body": body, "channel": rng.choice(["sms", "web", "app"])}, a) for body, a in bodies.items())


def judge(case: Case, answer: str) -> bool:
    return states(answer, float(case.expected[1:])) if case.expected[0] == "€" else holds(answer, case.expected)


PIPELINE = Pipeline(handle_message, cases, judge, questions=155)
