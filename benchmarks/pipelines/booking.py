"""A scheduling assistant: it reads calendars and rooms in parallel tool calls, books the first free hour, and confirms.

It records Anthropic's messages, with text, tool_use and tool_result blocks. The scripted model works from them alone.
"""

import json
import re
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from itertools import combinations, product
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.pipelines import chores
from benchmarks.pipelines.harness import Case, Pipeline, Split, decoy, fault, step
from benchmarks.pipelines.voice import Json, spellings, stressed, token

PEOPLE = ["Priya", "Tomas", "Amara", "Kenji", "Lucia", "Oskar", "Noor", "Felix"]
ROOMS = {"Juniper": 4, "Basalt": 6, "Meridian": 10, "Lantern": 16, "Atrium": 30}
WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]
HOURS = range(9, 17)
SYSTEM = (
    "You are the office scheduling assistant. Today is {today}. Meetings last one hour, between 09:00 and 17:00. "
    "Check every attendee's calendar, take the earliest common slot and the smallest free room that fits, then confirm "
    "with the booking reference. Never double-book."
)
TOOLS = [
    {"name": name, "input_schema": {"type": "object", "required": fields.split()}}
    for name, fields in [("get_calendar", "person day"), ("list_rooms", "day min_seats"),
                         ("create_event", "start room attendees")]
]  # fmt: skip
NO_SLOT = "no common slot"


def _busy(person: str, day: str) -> list[int]:
    rng = Random(person + day)
    return sorted(rng.sample(HOURS, rng.randint(2, 5)))


def _rooms(day: str, seats: int) -> list[str]:
    return [
        room for room, size in ROOMS.items() if size >= seats and (size == 30 or Random(room + day).random() < 0.75)
    ]


def _wanted(request: str, today: date) -> tuple[list[str], date, int, int]:
    """The people, the day, the seats and the earliest hour."""
    days = (today + timedelta(ahead) for ahead in range(1, 8))
    day = next(day for day in days if "tomorrow" in request or f"{day:%A}" in request)
    seats = int(re.findall(r"\d+", request)[0])
    return re.findall("|".join(PEOPLE), request), day, seats, 13 if "afternoon" in request else 9


def _clock(hour: int) -> list[str]:
    return [f"{hour:02}:00", f"{(hour - 1) % 12 + 1} {'AM' if hour < 12 else 'PM'}"]


@step("prompt")
def build_request(user_text: str, now: str) -> Json:
    today = date.fromisoformat(now[:10]) - timedelta(7 if fault("stale_date_in_prompt") else 0)
    if "afternoon" in user_text and fault("message_cut_short"):
        user_text = user_text[: user_text.rindex(". ") + 1]
    return {"system": SYSTEM.format(today=f"{today:%A} {today}"), "messages": [{"role": "user", "content": user_text}]}


def _use(name: str, **arguments: Any) -> Json:
    return {"type": "tool_use", "id": token("toolu_", (name, arguments)), "name": name, "input": arguments}


def _look(people: list[str], day: date, seats: int, rng: Random) -> tuple[str, list[Json]]:
    if fault("relative_date_misread"):
        day += timedelta(1)
    if fault("attendee_not_checked"):
        people = people[:-1]
    seats = 2 if fault("constraint_left_out_of_call") else seats
    calls = [_use("get_calendar", person=person, day=str(day)) for person in people]
    text = rng.choice(["", "Let me check everyone's availability.", f"I'll look at {day:%A}'s calendars and rooms."])
    return text, [*calls, _use("list_rooms", day=str(day), min_seats=seats)]


def _book(people: list[str], earliest: int, asked: list[Json], got: list[Json], rng: Random) -> tuple[str, list[Json]]:
    if not all("busy" in result for result in got[:-1]) or not got[-1].get("rooms"):
        return "I couldn't get the availability I need, so nothing has been booked.", []
    busy = {int(slot["from"][:2]) for result in got[:-1] for slot in result["busy"]}
    earliest = 9 if earliest > 9 and fault("preference_ignored") else earliest
    free = [hour for hour in HOURS if hour >= earliest and hour not in busy]
    if not free:
        return rng.choice(
            [f"Unfortunately there's {NO_SLOT} then.", f"I found {NO_SLOT}. Shall I try another day?"]
        ), []
    hour = wrong.choice(sorted(busy)) if busy and (wrong := fault("busy_slot_chosen")) else free[0]
    day, room = asked[0]["input"]["day"], got[-1]["rooms"][0]["name"]
    if fault("confirmed_without_booking"):
        return f"Done! You're booked with {' and '.join(people)} in {room} on {day} at {hour:02}:00.", []
    if fault("room_invented"):
        room = "Conference Room B"
    text = rng.choice(["", f"Everyone is free at {rng.choice(_clock(hour))}, so I'll book that.", "Found a slot."])
    return text, [_use("create_event", start=f"{day}T{hour:02}:00", room=room, attendees=people)]


def _confirm(event: Json, rng: Random) -> str:
    if "ref" not in event:
        return "Sorry, the booking didn't go through. Please try again in a moment."
    hour = int(event["start"][11:13]) + (1 if fault("confirmation_misstates_time") else 0)
    day, time = rng.choice(spellings(date.fromisoformat(event["start"][:10]))), rng.choice(_clock(hour))
    people, room = " and ".join(event["attendees"]), stressed(event["room"], rng)
    return rng.choice([
        f"You're all set: {day} at {time} in {room}, with {people}. Your reference is {event['ref']}.",
        f"Booked! ✅\n\n- When: {day}, {time}\n- Where: {room}\n- Who: {people}\n- Ref: `{event['ref']}`",
        f"I've reserved {room} for {time} on {day} ({event['ref']}). {people} should get an invite shortly.",
    ])  # fmt: skip


@step("llm", reads=["build_request"], reads_all=["messages_create", "pack_results"])
def messages_create(system: str, messages: list[Json], tools: list[Json]) -> Json:
    chores.flaky()
    request, rng = messages[0]["content"], Random(messages[0]["content"] + str(len(messages)))
    people, day, seats, earliest = _wanted(request, date.fromisoformat(re.findall(r"\d{4}-\d\d-\d\d", system)[0]))
    if len(messages) == 1:
        text, calls = _look(people, day, seats, rng)
    else:
        asked = [block for block in messages[-2]["content"] if block["type"] == "tool_use"]
        got = [json.loads(block["content"] or "{}") for block in messages[-1]["content"]]
        text, calls = _book(people, earliest, asked, got, rng) if len(messages) == 3 else (_confirm(got[0], rng), [])
    blocks = [*([{"type": "text", "text": text}] if text else []), *calls]
    return {
        "id": token("msg_", messages), "type": "message", "role": "assistant", "content": blocks,
        "stop_reason": "tool_use" if calls else "end_turn",
        "usage": {"input_tokens": len(system + str(messages)) // 4, "output_tokens": len(str(blocks)) // 4},
    }  # fmt: skip


@step("tool", reads=["messages_create"], parallel=["get_calendar"])
def get_calendar(person: str, day: str) -> Json:
    chores.flaky()
    if rng := fault("calendar_of_other_person"):
        person = rng.choice([other for other in PEOPLE if other != person])
    if fault("permission_error_as_free"):
        return {"person": person, "day": day, "busy": [], "errors": [{"domain": "calendar", "reason": "forbidden"}]}
    slots = [{"from": f"{hour:02}:00", "to": f"{hour + 1:02}:00"} for hour in _busy(person, day)]
    return {"person": person, "day": day, "busy": slots}


@step("tool", reads=["messages_create"], parallel=["list_rooms"])
def list_rooms(day: str, min_seats: int) -> Json:
    names = [] if fault("empty_results") else _rooms(day, 0 if fault("filter_ignored") else min_seats)
    return {"rooms": [{"name": name, "seats": ROOMS[name]} for name in names]}


@step("tool", reads=["messages_create"])
def create_event(start: str, room: str, attendees: list[str]) -> Json:
    if room not in ROOMS:
        return {"status": "rejected", "detail": f"unknown room {room!r}"}
    if fault("write_not_committed"):
        return {"status": "rolled_back"}
    if fault("time_zone_shift"):
        start = f"{start[:11]}{int(start[11:13]) - 1:02}:00"
    attendees = attendees[:-1] if fault("write_drops_attendee") else attendees
    reference = "EVT-" + token("", (start, room))[:6].upper()
    event: Json = {"status": "confirmed", "ref": reference, "start": start, "room": room, "attendees": attendees}
    return event | {"warning": "video link could not be created"} if decoy("warning_in_reply") else event


HANDLERS: dict[str, Callable[..., Json]] = {tool.__name__: tool for tool in (get_calendar, list_rooms, create_event)}


def pack_results(results: dict[str, Json]) -> Json:
    bodies = [json.dumps(result) for result in results.values()]
    if len(bodies) > 2 and fault("parallel_result_overwritten"):
        bodies[0] = bodies[1]
    if fault("tool_result_blanked"):
        bodies[-1] = ""
    blocks = zip(results, bodies, strict=True)
    return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": i, "content": b} for i, b in blocks]}


pack_reads = step("chain", reads_all=["get_calendar", "list_rooms"])(pack_results)
pack_write = step("chain", reads=["create_event"])(pack_results)


@step("chain", reads=["messages_create"])
def to_slack(blocks: list[Json]) -> str:
    text = "\n".join(block["text"] for block in blocks).replace("**", "*")
    return text[:24] + "…" if "EVT" in text and fault("preview_sent_as_reply") else text


@step("agent")
def assistant_turn(now: str, user_text: str) -> str:
    chores.warm_up()
    request = build_request(user_text, now)
    messages = request["messages"]
    while (reply := chores.retry(messages_create, request["system"], messages, TOOLS))["stop_reason"] == "tool_use":
        calls = [block for block in reply["content"] if block["type"] == "tool_use"]
        results = {call["id"]: chores.retry(HANDLERS[call["name"]], **call["input"]) for call in calls}
        pack = pack_write if calls[0]["name"] == "create_event" else pack_reads
        messages = [*messages, {"role": "assistant", "content": reply["content"]}, pack(results)]
    return to_slack(reply["content"])


def cases(data: Path, split: Split) -> Iterator[Case]:
    rng = split.rng()
    for group, week in split.half(list(product([*combinations(PEOPLE, 2), *combinations(PEOPLE[:5], 3)], range(12)))):
        today, who = date(2026, 3, 2) + timedelta(7 * week + rng.randrange(4)), " and ".join(group)
        when, size = rng.choice(["tomorrow", *(f"on {name}" for name in WEEKDAYS)]), rng.randint(3, 14)
        text = rng.choice([
            f"Book an hour with {who} {when}, in a room for {size}.",
            f"hey, can you find time for {who} {when}? We'll need {size} seats.",
            f"Set up a review {when} with {who}, {size} people in all.",
        ]) + rng.choice(["", "", " It has to be in the afternoon."])  # fmt: skip
        people, day, seats, earliest = _wanted(text, today)
        free = [h for h in HOURS if h >= earliest and all(h not in _busy(person, str(day)) for person in people)]
        expected = f"{day} at {free[0]:02}:00 in {_rooms(str(day), seats)[0]} with {who}" if free else NO_SLOT
        yield Case({"now": f"{today}T08:{rng.randrange(60):02}:00+01:00", "user_text": text}, expected)


def judge(case: Case, answer: str) -> bool:
    """A booking counts only with its reference, which shows that it was written."""
    if case.expected == NO_SLOT:
        return NO_SLOT in answer
    day, _, time, _, room, _, *people = case.expected.split()
    wanted = [spellings(date.fromisoformat(day)), _clock(int(time[:2])), [room], ["EVT"], *([p] for p in people)]
    return all(any(re.search(rf"\b{form}\b", answer) for form in forms) for forms in wanted)


PIPELINE = Pipeline(assistant_turn, cases, judge, questions=160)
