"""An invented energy supplier: its customers, tariffs and help articles, and what is said in English and Spanish."""

from collections.abc import Iterator
from random import Random
from typing import Any, NamedTuple

from benchmarks.pipelines.corpus import Index
from benchmarks.pipelines.scripting import say

Json = dict[str, Any]
MONTHS = {
    "2025-10": {"en": "October", "es": "octubre"}, "2025-11": {"en": "November", "es": "noviembre"},
    "2025-12": {"en": "December", "es": "diciembre"}, "2026-01": {"en": "January", "es": "enero"},
    "2026-02": {"en": "February", "es": "febrero"},
}  # fmt: skip
TARIFFS = {
    "Solar Flex": (0.212, 9.5),
    "Night Owl": (0.187, 12.0),
    "Steady Home": (0.239, 6.75),
    "Eco Plus": (0.254, 5.2),
}
TOWNS = [
    "Altea",
    "Benissa",
    "Calpe",
    "Denia",
    "Finestrat",
    "Jalón",
    "Orba",
    "Pego",
    "Polop",
    "Teulada",
    "Relleu",
    "Sella",
]
NAMES = ["Marta", "Colin", "Inés", "Derek", "Pau", "Astrid", "Joaquín", "Fiona", "Nuria", "Graham", "Lotte", "Sergio"]
# A title, the body, a question, the answer, and replies.
TOPICS = [
    ("Leaving {t} early", "You can switch at any time. Leaving {t} before the end of the term costs {n} euros. "
     "The fee is waived if you move house.", "what does it cost to leave {t} early?", "{n} euros",
     ["There is an exit fee of {n} euros on {t}.",
      "Leaving early would cost you {n} euros, unless you're moving house."]),
    ("Price guarantee on {t}", "Unit prices on {t} are frozen for {n} months from your start date. We write to you "
     "before they change.", "how long are prices frozen on {t}?", "{n} months",
     ["Your prices stay the same for {n} months.", "On {t} the price guarantee runs for {n} months from the start."]),
    ("Paying late on {t}",
     "If a direct debit fails on {t}, you have {n} days to pay before a reminder is sent. Call us "
     "if you are struggling.", "my direct debit bounced, how long do I get to pay on {t}?", "{n} days",
     ["Don't worry, you have {n} days to settle it.", "You get {n} days to pay before we send a reminder."]),
    ("Smart meters and {t}", "A smart meter is required for {t}. Installation is free and takes about an hour.",
     "do I need a smart meter for {t}?", "smart meter is required",
     ["Yes, a smart meter is required, and fitting is free.",
      "For {t} a smart meter is required. We install it for free."]),
]  # fmt: skip
ARTICLES: list[Json] = [
    {"slug": f"kb/{100 + 10 * i + j}", "title": topic[0].format(t=tariff), "topic": i, "tariff": tariff,
     "n": (n := Random(f"{tariff} {i}").randint(10, 60)), "body": topic[1].format(t=tariff, n=n)}
    for i, topic in enumerate(TOPICS)
    for j, tariff in enumerate(TARIFFS)
]  # fmt: skip
HELP_INDEX = Index(f"{article['title']} {article['body']}" for article in ARTICLES)
ASKED = {
    "billing": {"en": ["how much was my {m} bill?", "Can you tell me the total on the invoice for {m}?"],
                "es": ["¿Cuánto fue mi factura de {m}?", "necesito el importe de la factura de {m}"]},
    "outage": {"en": ["power's out in {p}, when will it be back?", "No electricity here in {p}!! Any idea how long?"],
               "es": ["No hay luz en {p}, ¿a qué hora vuelve?", "corte de luz en {p}, ¿hasta cuándo?"]},
    "quote": {"en": ["I use about {k} kWh a year. What would I pay per month on {t}?",
                     "monthly cost of {t} at {k} kWh/yr?"],
              "es": ["Gasto unos {k} kWh al año. ¿Cuánto pagaría al mes con {t}?"]},
    "handoff": {"en": ["I want to talk to a real person.",
                       "Put me through to someone, this is the third time I'm asking"],
                "es": ["Quiero hablar con una persona, por favor."]},
}  # fmt: skip
AROUND = {
    "en": ["{q}", "{q}", "Hi,\n{q}", "Good morning.\n{q}\nThanks", "Hello there\n{q}\n\nSent from my iPhone"],
    "es": ["{q}", "Hola,\n{q}", "Buenas tardes.\n{q}\nGracias"],
}
BILL_REPLIES = {
    "en": ["Your {month} bill came to €{amount}.", "The total for {month} was €{amount}, for {kwh} kWh.",
           "I've found it: €{amount} for {month}. It was collected by direct debit, so there's nothing to do."],
    "es": ["Tu factura de {month} fue de €{amount}.",
           "El importe de {month} es €{amount}, por un consumo de {kwh} kWh."],
}  # fmt: skip
QUOTE_REPLIES = {
    "en": ["On {tariff} you'd pay about €{amount} a month.",
           "That works out at €{amount} per month, standing charge included.",
           "Based on {kwh} kWh a year, {tariff} comes to €{amount} monthly. Shall I start the switch?"],
    "es": ["Con {tariff} pagarías unos €{amount} al mes.",
           "Te saldría por €{amount} al mes, con la cuota fija incluida."],
}  # fmt: skip
OUTAGE_NOTICE = {
    "en": "We know about the outage in {town}. Power should be back by {time}.",
    "es": "Tenemos constancia del corte en {town}. Prevemos restablecer el suministro a las {time}.",
}
NO_OUTAGE = {"en": "We have no outage on record in your area.", "es": "No consta ninguna avería en tu zona."}
HANDED_OFF = {"en": "I'm passing you to a colleague.", "es": "Te paso con un compañero."}
UNSURE = {
    "en": [
        "Sorry, I don't have that information to hand.",
        "I can't see that at the moment. Could you try again later?",
    ],
    "es": ["Lo siento, no dispongo de ese dato.", "Ahora mismo no puedo consultarlo."],
}
FALLBACK = "Sorry, I didn't understand. You can ask about bills, outages or tariffs."
BLOCKED = "I'm not able to help with that here. Please call customer care."


def profile(customer: str) -> Json:
    rng = Random(customer)
    return {"customer": customer, "first_name": rng.choice(NAMES), "account": f"AC-{rng.randint(20000, 89999)}"}


def invoice(account: str, period: str) -> Json:
    rng = Random(account + period)
    kwh = rng.randint(140, 620)
    return {
        "account": account, "period": period, "kwh": kwh, "total": round(kwh * 0.22 + rng.uniform(5, 12), 2),
        "previous_balance": round(rng.uniform(30, 140), 2), "currency": "EUR", "state": "paid",
    }  # fmt: skip


def incident(town: str) -> Json:
    rng = Random(town)
    start, end = (
        f"{hour:02}:{rng.choice(['00', '15', '30', '45'])}" for hour in (rng.randint(5, 8), rng.randint(13, 21))
    )
    return {"town": town, "since": start, "restore_by": end, "homes": rng.randint(40, 2200)}


def monthly(tariff: str, kwh: float) -> float:
    unit, standing = TARIFFS[tariff]
    return round(kwh / 12 * unit + standing, 2)


class Message(NamedTuple):
    """`question` is the line of `text` that asks, and `intent` and `slots` are what a model understands from it."""

    customer: str
    text: str
    question: str
    language: str
    intent: str
    slots: Json
    expected: str


def _message(intent: str, rng: Random) -> Message:
    customer, language = f"c_{rng.getrandbits(24):06x}", "es" if intent != "faq" and rng.random() < 0.3 else "en"
    period, town, tariff = rng.choice(list(MONTHS)), rng.choice(TOWNS), rng.choice(list(TARIFFS))
    kwh, article = rng.randrange(1500, 7000, 50), rng.choice(ARTICLES)
    usage = rng.choice([str(kwh), f"{kwh:,}".replace(",", "." if language == "es" else ",")])
    _, _, faq, answer, _ = TOPICS[article["topic"]]
    wordings = [faq.format(t=article["tariff"])] if intent == "faq" else ASKED[intent][language]
    question = say(customer, wordings, m=MONTHS[period][language], p=town, t=tariff, k=usage)
    slots, expected = {
        "billing": ({"period": period}, f"{invoice(profile(customer)['account'], period)['total']:.2f}"),
        "outage": ({"town": town}, incident(town)["restore_by"]),
        "quote": ({"tariff": tariff, "annual_kwh": usage}, f"{monthly(tariff, kwh):.2f}"),
        "faq": ({}, answer.format(n=article["n"])),
        "handoff": ({}, HANDED_OFF[language]),
    }[intent]
    return Message(customer, say(customer, AROUND[language], q=question), question, language, intent, slots, expected)


def _messages() -> Iterator[Message]:
    rng = Random(5)
    for intent in (["billing", "outage", "quote", "faq"] * 4 + ["handoff"]) * 24:
        yield _message(intent, rng)


MESSAGES = list(_messages())
