"""An invented company's back office: its records, the tools over them, and what staff ask."""

import re
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from itertools import product
from random import Random
from typing import Any, NamedTuple

from benchmarks.pipelines.scripting import say

Json = dict[str, Any]
PAGE = 4
TEAMS = ["payments", "search", "platform", "mobile", "data", "security"]
OFFICES = {"London": "GBP", "Warsaw": "PLN", "Zurich": "CHF", "Dublin": "EUR"}
PER_EURO = {"EUR": 1.0, "GBP": 0.8571, "PLN": 4.3125, "CHF": 0.9462}
ROOMS = {"Juniper": 2, "Larch": 4, "Rowan": 6, "Alder": 8, "Sequoia": 12, "Redwood": 20}
MERCHANTS = ["Rail ticket", "Hotel", "Client lunch", "Taxi", "Conference fee", "Books", "Team dinner", "Parking"]
_FIRST = ["Amara", "Jonas", "Priya", "Mateusz", "Chloe", "Diego", "Hana", "Oisin", "Leila", "Victor"]
_LAST = ["Novak", "Byrne", "Keller", "Adeyemi", "Shah", "Fischer", "Wozniak", "Reid"]


def _person(first: str, last: str, number: int) -> Json:
    rng = Random(first + last)
    return {
        "id": f"E{1000 + 37 * number}", "name": f"{first} {last}", "team": rng.choice(TEAMS),
        "office": rng.choice(list(OFFICES)), "extension": str(rng.randint(4100, 8999)), "photo_url": None,
    }  # fmt: skip


PEOPLE = [_person(first, last, n) for n, (first, last) in enumerate(product(_FIRST, _LAST))]
BY_ID = {person["id"]: person for person in PEOPLE}


def search_people(query: str) -> Json:
    """Matches on the surname, so namesakes come back too."""
    same = [person for person in PEOPLE if person["name"].split()[-1] == query.split()[-1]]
    rng = Random(query)
    found = [p for p in same if p["name"] == query or rng.random() < 0.15]
    return {"matches": [{key: person[key] for key in ("id", "name", "team", "office")} for person in found]}


def get_person(employee_id: str) -> Json:
    return dict(BY_ID[employee_id])


def get_leave(employee_id: str, year: int = 2025) -> Json:
    rng = Random(f"{BY_ID[employee_id]['id']} {year}")
    entitled, taken, booked = rng.randint(25, 32), rng.randint(1, 9), rng.randint(0, 7)
    days = {"entitled": entitled, "taken": taken, "booked": booked, "remaining": entitled - taken - booked}
    return {"employee_id": employee_id, "year": year, "days": days}


def claims(employee_id: str, month: str) -> list[Json]:
    rng = Random(employee_id + month)
    return [
        {"date": f"{month}-{day:02}", "item": rng.choice(MERCHANTS), "amount": rng.randint(600, 24000) / 100,
         "status": "rejected" if n and rng.random() < 0.25 else "approved"}
        for n, day in enumerate(sorted(rng.sample(range(1, 29), rng.randint(2, 7))))
    ]  # fmt: skip


def list_expenses(employee_id: str, month: str, page: int = 1) -> Json:
    date.fromisoformat(f"{month}-01")
    every = claims(employee_id, month)
    return {
        "employee_id": employee_id, "currency": OFFICES[BY_ID[employee_id]["office"]],
        "claims": every[(page - 1) * PAGE : page * PAGE], "next_page": page + 1 if len(every) > page * PAGE else None,
    }  # fmt: skip


def get_rate(base: str, quote: str) -> Json:
    return {"base": base, "quote": quote, "rate": round(PER_EURO[quote] / PER_EURO[base], 4)}


def calculate(expression: str) -> Json:
    terms, _, factor = expression.partition("*")
    return {"result": round(sum(map(float, re.findall(r"[\d.]+", terms))) * float(factor or 1), 2)}


def get_rota(team: str, day: str) -> Json:
    members = [person["id"] for person in PEOPLE if person["team"] == team]
    primary, backup = Random(f"{team} {date.fromisoformat(day)}").sample(members, 2)
    return {"team": team, "day": day, "primary": primary, "backup": backup}


def find_rooms(office: str, day: str, time: str) -> Json:
    rng = Random(f"{office} {date.fromisoformat(day)} {time}")
    free = [{"room": room, "seats": seats} for room, seats in ROOMS.items() if seats == 20 or rng.random() < 0.6]
    return {"office": office, "day": day, "free": rng.sample(free, len(free))}


def book_room(office: str, room: str, day: str, time: str) -> Json:
    reference = f"BK-{Random(office + room + day + time).randint(10000, 99999)}"
    return {"status": "confirmed", "reference": reference, "room": room, "day": day, "time": time}


TOOLS: dict[str, Callable[..., Json]] = {
    tool.__name__: tool
    for tool in (
        search_people,
        get_person,
        get_leave,
        list_expenses,
        get_rate,
        calculate,
        get_rota,
        find_rooms,
        book_room,
    )
}


class Request(NamedTuple):
    """`slots` is what a model would understand from `text`; days are counted from today."""

    kind: str
    text: str
    today: date
    slots: Json
    expected: str


def _leave(rng: Random, today: date) -> Request:
    person = rng.choice(PEOPLE)
    wordings = ["How many days of leave does {n} have left this year?", "pto balance for {n} pls",
                "I'm planning Q3 cover. How much holiday can {n} still take this year?"]  # fmt: skip
    days = get_leave(person["id"], today.year)["days"]["remaining"]
    return Request("leave", say(rng.random(), wordings, n=person["name"]), today, person, f"{days} days")


def _expenses(rng: Random, today: date) -> Request:
    person, month = rng.choice(PEOPLE), date(2026, rng.randint(1, 2), 1)
    wordings = ["What do {n}'s approved expenses for {m:%B} come to in euros?",
                "total approved claims, {n}, {m:%b %Y}, in EUR",
                "Finance wants the euro total of what we approved for {n} in {m:%B}. Can you get it?"]  # fmt: skip
    total = sum(claim["amount"] for claim in claims(person["id"], f"{month:%Y-%m}") if claim["status"] == "approved")
    euros = total * get_rate(OFFICES[person["office"]], "EUR")["rate"]
    text = say(rng.random(), wordings, n=person["name"], m=month)
    return Request("expenses", text, today, person | {"month": f"{month:%Y-%m}"}, f"{euros:.2f}")


def _when(rng: Random, today: date) -> tuple[int, date, str]:
    ahead = rng.randint(0, 4)
    day = today + timedelta(ahead)
    return ahead, day, ["today", "tomorrow"][ahead] if ahead < 2 else f"on {day:%A}"


def _on_call(rng: Random, today: date) -> Request:
    team, (ahead, day, when) = rng.choice(TEAMS), _when(rng, today)
    wordings = ["Who's on call for {t} {w}?", "who do I page for {t} {w}, and what's their extension",
                "We have a release going out. Who is primary for the {t} team {w}?"]  # fmt: skip
    name = BY_ID[get_rota(team, str(day))["primary"]]["name"]
    return Request("on_call", say(rng.random(), wordings, t=team, w=when), today, {"team": team, "ahead": ahead}, name)


def _room(rng: Random, today: date) -> Request:
    office, size, time = rng.choice(list(OFFICES)), rng.randint(3, 10), f"{rng.randint(9, 16):02}:{rng.choice('03')}0"
    ahead, day, when = _when(rng, today)
    wordings = [
        "Book the smallest room that fits {s} in {o} {w} at {t}.",
        "need a room for {s} people, {o} office, {w} {t}",
    ]
    fitting = [room for room in find_rooms(office, str(day), time)["free"] if room["seats"] >= size]
    slots = {"office": office, "size": size, "time": time, "ahead": ahead}
    text = say(rng.random(), wordings, s=size, o=office, w=when, t=time)
    return Request("room", text, today, slots, min(fitting, key=lambda room: room["seats"])["room"])


def _requests() -> Iterator[Request]:
    rng = Random(3)
    for make in [_leave, _expenses, _on_call, _room] * 130:
        yield make(rng, date(2026, 3, 2))


REQUESTS = {request.text: request for request in _requests()}
