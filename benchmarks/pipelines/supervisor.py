"""A travel desk: a supervisor hands work to nested flight, hotel and currency agents, then a writer quotes the trip.

It records a shared list of named messages, as LangGraph does, and OpenAI tool calls with their arguments as JSON text.
The scripted models work from their input alone.
"""

import json
import re
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from itertools import product
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.pipelines import chores
from benchmarks.pipelines.corpus import other_number
from benchmarks.pipelines.harness import Case, Pipeline, Split, decoy, fault, step
from benchmarks.pipelines.voice import Json, chat, figures, money, polite, spellings, states, stressed, token

AIRPORTS = {"Lisbon": "LIS", "Vienna": "VIE", "Dublin": "DUB", "Athens": "ATH", "Madrid": "MAD", "Helsinki": "HEL"}
RATES = {"USD": 1.0842, "GBP": 0.8531, "CHF": 0.9417}
HOTELS = ["Hotel Aurora", "The Linden", "Casa Mirador", "Parkside Inn", "Old Mill Suites", "Harbour House"]
SUPERVISOR = (
    "You manage three workers: flights, hotels and currency. Given the conversation, name the next worker and its "
    "task, or FINISH. Workers see only their task. All suppliers quote in EUR."
)
WORKER = "You are the {} specialist. Call your tool, then report back in a sentence or two."
WRITER = "Write the customer's quote from the team's reports. Always state the total."
AMOUNT = re.compile(r"(?:[€$£]|CHF )([\d,]+(?:\.\d+)?)|([\d,]+(?:\.\d+)?) (?:EUR|USD|GBP|CHF)")
DAYS = [date(2026, 5, 1) + timedelta(i) for i in range(0, 120, 3)]


def _amounts(text: str) -> list[float]:
    return [figures(before or after)[0] for before, after in AMOUNT.findall(text)]


def _cities(text: str) -> list[str]:
    return re.findall("|".join(AIRPORTS), text)


def _reports(messages: list[Json]) -> dict[str, str]:
    return {message["name"]: message["content"] for message in messages if "name" in message}


def _fares(*route: str) -> list[Json]:
    rng = Random(repr(route))
    return [
        {"flight": f"{rng.choice(['TP', 'OS', 'EI', 'AY'])}{rng.randint(100, 999)}", "stops": rng.choice([0, 0, 1]),
         "price": {"amount": cents / 100, "currency": "EUR"}}
        for cents in rng.sample(range(7900, 42000, 110), rng.randint(2, 4))
    ]  # fmt: skip


def _rooms(city: str, check_in: str) -> list[Json]:
    rng = Random(city + check_in)
    offers = zip(
        rng.sample(HOTELS, 4), [4, *rng.choices([2, 3, 4, 5], k=3)], rng.sample(range(60, 240), 4), strict=True
    )
    return sorted(({"name": n, "stars": s, "nightly_eur": p} for n, s, p in offers), key=lambda room: str(room["name"]))


@step("llm", reads_all=["hand_back"])
def supervisor(messages: list[Json]) -> Json:
    request, reports = messages[1]["content"], _reports(messages)
    (origin, city), rng = _cities(request), Random(request + str(len(reports)))
    day = next(day for day in DAYS if any(re.search(rf"\b{form}\b", request) for form in spellings(day)))
    if "flights" not in reports:
        if fault("hand_off_reverses_route"):
            origin, city = city, origin
        verb = rng.choice(["Find the cheapest flight", "Please get the lowest fare"])
        return {"next": "flights", "task": f"{verb} from {origin} to {city} on {day}."}
    if (nights := re.search(r"(\d) nights", request)) and "hotels" not in reports:
        if fault("worker_skipped"):
            return {"next": "FINISH", "task": None}
        stars = ", 4 stars or better" if "4-star" in request and not fault("hand_off_drops_constraint") else ""
        return {"next": "hotels", "task": f"Cheapest hotel in {city} for {nights[0]} from {day}{stars}."}
    currency, costs = re.search("|".join(RATES), request), [_amounts(report) for report in reports.values()]
    if currency and "currency" not in reports and all(costs):
        parts = [found[0] if len(found) > 1 and fault("nightly_rate_as_total") else found[-1] for found in costs]
        return {"next": "currency", "task": f"Convert {sum(parts):.2f} EUR to {currency[0]}."}
    return {"next": "FINISH", "task": None}


def _call(name: str, **arguments: Any) -> Json:
    function = {"name": name, "arguments": json.dumps(arguments)}
    calls = [{"id": token("call_", function), "type": "function", "function": function}]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def _say(text: str) -> Json:
    return {"role": "assistant", "content": text}


@step("llm", reads=["supervisor", "flights_model", "search_flights"])
def flights_model(messages: list[Json]) -> Json:
    task, rng = messages[1]["content"], Random(messages[1]["content"])
    if len(messages) == 2:
        origin, destination = (AIRPORTS[city] for city in _cities(task))
        day = date.fromisoformat(task[-11:-1]) + timedelta(1 if fault("wrong_date_argument") else 0)
        return _call("search_flights", origin=origin, destination=destination, departure_date=day.isoformat())
    offers = sorted(json.loads(messages[-1]["content"]).get("data", []), key=lambda offer: offer["price"]["amount"])
    if not offers:
        return _say("I wasn't able to find any flights for that day.")
    best = offers[-1] if fault("dearer_option_chosen") else offers[0]
    price, stops = money(best["price"]["amount"], "EUR", rng), "one stop" if best["stops"] else "non-stop"
    forms = [f"The cheapest is {best['flight']} ({stops}) at {price}.", f"Best fare: **{price}** on {best['flight']}."]
    return _say(rng.choice(["", f"I compared {len(offers)} options. "]) + rng.choice(forms))


@step("llm", reads=["supervisor", "hotels_model", "search_hotels"])
def hotels_model(messages: list[Json]) -> Json:
    task, rng = messages[1]["content"], Random(messages[1]["content"])
    if len(messages) == 2:
        return _call("search_hotels", city=_cities(task)[0], check_in=re.findall(r"2026-\d\d-\d\d", task)[0])
    if "hotels" not in (result := json.loads(messages[-1]["content"])):
        return _say("The hotel search isn't working right now, so I have no price.")
    suitable = [room for room in result["hotels"] if room["stars"] >= 4 or "4 stars" not in task]
    best, nights = min(suitable, key=lambda room: room["nightly_eur"]), int(figures(task)[0])
    total = best["nightly_eur"] * (nights - 1 if fault("stay_miscalculated") else nights)
    rate, stay = money(best["nightly_eur"], "EUR", rng), money(total, "EUR", rng)
    return _say(rng.choice([
        f"{best['name']} ({best['stars']}★) is {rate} a night, so {stay} for {nights} nights.",
        f"I'd go with {best['name']}.\n- Per night: {rate}\n- Whole stay ({nights} nights): {stay}",
    ]))  # fmt: skip


@step("llm", reads=["supervisor", "currency_model", "get_rate"])
def currency_model(messages: list[Json]) -> Json:
    task, rng = messages[1]["content"], Random(messages[1]["content"])
    if len(messages) == 2:
        pair = [task[-4:-1], "EUR"] if fault("currency_pair_swapped") else ["EUR", task[-4:-1]]
        return _call("get_rate", base=pair[0], symbol=pair[1])
    rate = next(iter(json.loads(messages[-1]["content"])["rates"].values()))
    if wrong := fault("rate_from_memory"):
        rate = round(rate + wrong.choice([-0.06, 0.04, 0.09]), 2)
    total = money(round(figures(task)[0] * rate, 2), task[-4:-1], rng)
    return _say(rng.choice([f"At {rate}, that comes to {total}.", f"Using today's rate of {rate}: {total}."]))


@step("tool", reads=["flights_model"])
def search_flights(origin: str, destination: str, departure_date: str) -> Json:
    chores.flaky()
    if rng := fault("cached_reply_for_other_route"):
        destination = rng.choice([code for code in AIRPORTS.values() if code not in (origin, destination)])
    offers = [] if fault("empty_results") else _fares(origin, destination, departure_date)
    reply = {"meta": {"route": f"{origin}-{destination}", "date": departure_date}, "data": offers}
    return reply | {"warnings": ["one supplier failed to respond"]} if decoy("supplier_warning") else reply


@step("tool", reads=["hotels_model"])
def search_hotels(city: str, check_in: str) -> Json:
    chores.flaky()
    if fault("error_in_successful_reply"):
        return {"code": 38191, "title": "Invalid access token"}
    return {"city": city, "hotels": _rooms(city, check_in)}


@step("tool", reads=["currency_model"])
def get_rate(base: str, symbol: str) -> Json:
    rate = RATES.get(symbol, 1) / RATES.get(base, 1)
    if fault("stale_rate"):
        return {"base": base, "date": "2021-01-04", "rates": {symbol: round(rate * 1.13, 4)}}
    return {"base": base, "date": "2026-03-02", "rates": {symbol: round(rate, 4)}}


def _worker(name: str, model: Callable[[list[Json]], Json], tool: Callable[..., Json]) -> Callable[[str], Json]:
    def hand_back(report: str) -> Json:
        if fault("report_lost_in_hand_back"):
            report = "Transferring back to supervisor"
        return {"role": "user", "name": name, "content": report}

    def work(task: str) -> Json:
        messages = chat(WORKER.format(name), task)
        call = (asked := model(messages))["tool_calls"][0]
        result = chores.retry(tool, **json.loads(call["function"]["arguments"]))
        reply = {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)}
        return report_back(model([*messages, asked, reply])["content"])

    hand_back.__qualname__ = "hand_back"
    report_back = step("chain", reads=[model.__name__])(hand_back)
    work.__name__ = work.__qualname__ = f"{name}_agent"
    return step("agent", reads=["supervisor"])(work)


WORKERS = {
    "flights": _worker("flights", flights_model, search_flights),
    "hotels": _worker("hotels", hotels_model, search_hotels),
    "currency": _worker("currency", currency_model, get_rate),
}


@step("llm", reads_all=["hand_back"])
def write_quote(messages: list[Json]) -> Json:
    request, reports = messages[1]["content"], _reports(messages)
    rng, costs = Random(request), {name: _amounts(report) for name, report in reports.items()}
    if not all(costs.values()):
        return _say("I'm sorry, I couldn't price the whole trip just now. Please try again later.")
    total, currency = sum(found[-1] for found in costs.values()), "EUR"
    if "currency" in costs:
        currency = re.findall("|".join(RATES), request)[0]
        total = total - costs["currency"][-1] if fault("conversion_ignored") else costs["currency"][-1]
    if wrong := fault("total_changed"):
        total = float(other_number(str(int(total)), wrong)) + total % 1
    shown = stressed(money(round(total, 2), currency, rng), rng)
    items = "".join(f"- {name.title()}: {money(costs[name][-1], 'EUR', rng)}\n" for name in costs if name != "currency")
    items = rng.choice([items, ""]) if len(costs) > 1 else ""
    forms = [f"Your trip to {_cities(request)[1]} comes to {shown}.", f"All in, you're looking at {shown}."]
    return _say(polite(items + rng.choice(forms) + rng.choice(["", " Fares can change until you book."]), rng))


@step("agent")
def travel_desk(request: str) -> str:
    chores.warm_up()
    messages: list[Json] = [{"role": "user", "content": request}]
    while (order := supervisor([*chat(SUPERVISOR), *messages]))["next"] != "FINISH":
        messages.append(WORKERS[order["next"]](order["task"]))
    return str(write_quote([*chat(WRITER), *messages])["content"])


def cases(data: Path, split: Split) -> Iterator[Case]:
    rng = split.rng()
    for origin, city, day in split.half([trip for trip in product(AIRPORTS, AIRPORTS, DAYS) if trip[0] != trip[1]]):
        nights, fancy, currency = rng.choice([0, 2, 3, 4, 5]), rng.random() < 0.5, rng.choice(["EUR", "EUR", *RATES])
        request = rng.choice(["I need to fly", "Price me a trip", "Hi! One way"])
        request += f" from {origin} to {city} on {rng.choice(spellings(day))}"
        request += f", plus {nights} nights in a {'4-star ' * fancy}hotel" if nights else ""
        request += f". What's the cheapest total in {'euros' if currency == 'EUR' else currency}?"
        fare = min(offer["price"]["amount"] for offer in _fares(AIRPORTS[origin], AIRPORTS[city], str(day)))
        rate = min(room["nightly_eur"] for room in _rooms(city, str(day)) if room["stars"] >= 4 or not fancy)
        yield Case({"request": request}, f"{(fare + nights * rate) * RATES.get(currency, 1):.2f} {currency}")


PIPELINE = Pipeline(
    travel_desk, cases, lambda case, answer: states(answer, figures(case.expected)[0], 0.011), questions=155
)
