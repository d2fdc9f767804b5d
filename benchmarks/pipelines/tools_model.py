"""The scripted model of the `tools` pipeline. It understands the request, and takes every fact from the messages."""

import json
import re
from collections.abc import Callable
from datetime import date, timedelta
from random import Random
from typing import Any

from benchmarks.pipelines.corpus import other_number
from benchmarks.pipelines.harness import fault
from benchmarks.pipelines.scripting import say
from benchmarks.pipelines.tools_data import REQUESTS, Json

REMEMBERED_DAY = "2024-06-03"  # What the model takes for today when nobody tells it.
LEAD_INS = ["", "", "", "Let me check.", "One moment, I'll look that up.", "I'll use {tool} for this."]
GIVING_UP = ["Sorry, I couldn't get that from our systems just now.",
             "I wasn't able to find that. People Ops can help.",
             "That lookup didn't give me what I need, so I can't say for sure."]  # fmt: skip


class Turn(Exception):
    """Ends the model's turn with a call, or with no tool to give up."""

    def __init__(self, tool: str | None = None, **arguments: Any) -> None:
        self.tool, self.arguments = tool, arguments


class Transcript:
    """A plan runs from its start on every turn, over the results so far, until it needs one that is not there."""

    def __init__(self, system: str, messages: list[Json]) -> None:
        self.request = REQUESTS[messages[0]["content"]]
        self.slots, self.seed = self.request.slots, self.request.text
        told = re.search(r"\d{4}-\d\d-\d\d", system)
        self.today = date.fromisoformat(told[0] if told else REMEMBERED_DAY)
        results = [message["content"][0]["content"] for message in messages[2::2]]
        self.results: list[str] = [result for result in results if "try again" not in result]

    def slip(self, kind: str) -> Random | None:
        """A mistake in the turn being written. In earlier ones it has been made, or not, already."""
        return None if self.results else fault(kind)

    def call(self, tool: str, **arguments: Any) -> Json:
        if not self.results:
            raise Turn(tool, **arguments)
        text = self.results.pop(0)
        if not text.startswith("{") or "error" in (result := json.loads(text)):
            raise Turn
        return dict(result)

    def employee(self) -> Json:
        if rng := self.slip("id_made_up"):
            raise Turn("get_person", employee_id=f"E{rng.randrange(5000, 9999)}")
        matches = self.call("search_people", query=self.slots["name"])["matches"]
        right, others = (
            [m for m in matches if (m["name"] == self.slots["name"]) is wanted] for wanted in (True, False)
        )
        if not right:
            raise Turn
        return dict(others[0] if others and self.slip("namesake_chosen") else right[0])

    def day(self) -> str:
        day = self.today + timedelta(self.slots["ahead"])
        if rng := self.slip("date_miscounted"):
            day += timedelta(rng.choice([1, 7]))
        return f"{day:%d/%m/%Y}" if self.slip("argument_in_wrong_format") else str(day)

    def figure(self, value: str) -> str:
        return other_number(value, rng) if (rng := self.slip("figure_misreported")) else value


def leave(seen: Transcript) -> str:
    if rng := seen.slip("answered_without_tools"):
        return f"{seen.slots['name']} has **{rng.randint(5, 24)} days** of leave left this year."
    days = seen.call("get_leave", employee_id=seen.employee()["id"], year=seen.today.year)["days"]
    left = seen.figure(str(days["entitled" if seen.slip("wrong_field_reported") else "remaining"]))
    wordings = ["{name} has **{left} days** of leave left this year.", "**{left} days** remaining for {name}.",
                "{name} can still take **{left} days** ({taken} taken and {booked} booked so far).",
                "I checked: **{left} days** are left. Want me to look at anyone else on the team?"]  # fmt: skip
    return say(seen.seed, wordings, name=seen.slots["name"], left=left, **days)


def expenses(seen: Transcript) -> str:
    asked = {"employee_id": seen.employee()["id"], "month": seen.slots["month"]}
    listing = seen.call("list_expenses", **asked)
    claims = listing["claims"]
    if listing.get("next_page") and not _page_skipped(seen):
        claims += seen.call("list_expenses", **asked, page=listing["next_page"])["claims"]
    if not claims:
        return f"{seen.slots['name']} has no expense claims for that month."
    currency = listing["currency"]
    rate = seen.call("get_rate", base=currency, quote="EUR")["rate"] if currency != "EUR" else None
    approved = [claim for claim in claims if claim["status"] == "approved"]
    counted = claims if approved != claims and seen.slip("rejected_claims_counted") else approved
    terms = " + ".join(str(claim["amount"]) for claim in counted)
    total = seen.call("calculate", expression=f"({terms}) * {rate}" if rate else terms)["result"]
    wordings = ["{name}'s approved expenses come to **€{total}**.", "That's **EUR {total}** in approved claims.",
                "Approved total for {name}: **€{total}**. Rejected claims are not included.",
                "The claims were filed in {currency}, and the approved ones add up to **{total} euros**."]  # fmt: skip
    return say(seen.seed, wordings, name=seen.slots["name"], total=seen.figure(f"{total:,.2f}"), currency=currency)


def _page_skipped(seen: Transcript) -> bool:
    """Once the model has moved on to another tool, it does not go back for the page."""
    if seen.results:
        return seen.results[0].startswith(('{"base"', '{"result"'))
    return bool(fault("next_page_ignored"))


def on_call(seen: Transcript) -> str:
    rota = seen.call("get_rota", team=seen.slots["team"], day=seen.day())
    person = seen.call("get_person", employee_id=rota["backup" if seen.slip("wrong_id_passed_on") else "primary"])
    wordings = ["**{name}** is on call for {squad}. You can reach them on extension {extension}.",
                "Primary for {squad} is **{name}** ({office} office, ext. {extension}).",
                "That'll be **{name}**, extension {extension}."]  # fmt: skip
    return say(seen.seed, wordings, squad=seen.slots["team"], **person)


def room(seen: Transcript) -> str:
    office, time = seen.slots["office"], seen.slots["time"]
    found = seen.call("find_rooms", office=office, day=seen.day(), time=time)
    free = sorted(found["free"], key=lambda room: room["seats"])
    if not (fitting := [room for room in free if room["seats"] >= seen.slots["size"]]):
        return f"Nothing big enough is free in {office} at {time}, I'm afraid. Shall I try another time?"
    chosen = free[0] if free[0] != fitting[0] and seen.slip("constraint_ignored") else fitting[0]
    booking = seen.call("book_room", office=office, room=chosen["room"], day=found["day"], time=time)
    wordings = ["Done! I booked **{room}** for {on:%A} {on.day} {on:%B} at {time}. Your reference is {reference}.",
                "You're in **{room}** at {time} on {day} (ref {reference}).",
                "Booked:\n- Room: **{room}**\n- When: {on:%a %d %b}, {time}\n- Reference: {reference}"]  # fmt: skip
    return say(seen.seed, wordings, on=date.fromisoformat(booking["day"]), **booking)


PLANS: dict[str, Callable[[Transcript], str]] = {plan.__name__: plan for plan in (leave, expenses, on_call, room)}


def _said(text: str, stop_reason: str = "end_turn") -> Json:
    return {"role": "assistant", "content": [{"type": "text", "text": text}], "stop_reason": stop_reason}


def respond(system: str, messages: list[Json]) -> Json:
    seen = Transcript(system, messages)
    try:
        text = PLANS[seen.request.kind](seen)
    except Turn as turn:
        if not turn.tool:
            return _said(say(seen.seed, GIVING_UP))
        seed = f"{seen.seed} {len(messages)}"
        lead_in = say(seed, LEAD_INS, tool=turn.tool)
        call = {"type": "tool_use", "id": f"toolu_{Random(seed).getrandbits(48):012x}", "name": turn.tool}
        blocks = [{"type": "text", "text": lead_in}] if lead_in else []
        return {"role": "assistant", "content": [*blocks, call | {"input": turn.arguments}], "stop_reason": "tool_use"}
    if text.find("**") > 12 and fault("answer_truncated"):
        return _said(text.partition(" **")[0], "max_tokens")
    return _said(text)
