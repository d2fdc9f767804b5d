"""A letting agency's staff assistant that calls tools in a loop, in Gemini's format of contents and parts.

The model is scripted. It takes the request and every fact from the contents that it is sent.
"""

import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from datetime import date, timedelta
from math import prod
from pathlib import Path
from random import Random

from benchmarks.pipelines import chores
from benchmarks.pipelines.assistant_data import CONTRACTORS, LEASES, LEDGERS, QUESTIONS, REPAIRS, TENANTS
from benchmarks.pipelines.corpus import holds, other_number
from benchmarks.pipelines.harness import Case, Pipeline, Split, decoy, fault, step
from benchmarks.pipelines.voice import Json, money, polite, spellings, states, stressed

INSTRUCTION = "You help the staff of Harrow Lettings. Look facts up with the tools, and use calculate for arithmetic."
PARAMETERS = {"search_tenants": "name", "get_lease": "leaseId", "get_ledger": "leaseId", "list_repairs": "unitId",
              "get_contractor": "contractorId", "calculate": "expression"}  # fmt: skip
DECLARATIONS = [
    {"name": name, "parameters": {"type": "object", "properties": {key: {"type": "string"}}, "required": [key]}}
    for name, key in PARAMETERS.items()
]
CUES = {"rise": "increase", "phone": "repair", "end": " lease", "owed": ""}
APOLOGIES = ["Sorry, I couldn't get that from the system just now.", "I wasn't able to find that in our records.",
             "I don't have enough information to answer that. Could you check the details?"]  # fmt: skip
MAX_TURNS = 7
tool = step("tool", reads=["generate_content"])


@tool
def search_tenants(name: str) -> Json:
    chores.flaky()
    found = [tenant for tenant in TENANTS if tenant["name"].lower() == name.lower()]
    if fault("search_finds_nothing"):
        found = []
    if rng := fault("search_returns_namesake"):
        found = [rng.choice([t for t in TENANTS if t not in found and t["name"].split()[1] in name])]
    return {"matches": found, "count": len(found)}


@tool
def get_lease(leaseId: str) -> Json:
    if decoy("rate_limited_once"):
        return {"error": {"code": 429, "message": "Too many requests, try again"}}
    if fault("backend_error_in_reply"):
        return {"error": {"code": 500, "message": "lease service unavailable"}}
    if rng := fault("record_of_other_lease"):
        return LEASES[rng.choice(list(LEASES))]
    return LEASES.get(leaseId, {"error": {"code": 404, "message": f"no lease {leaseId}"}})


@tool
def get_ledger(leaseId: str) -> Json:
    chores.flaky()
    if fault("tool_raises"):
        raise PermissionError("role 'assistant' may not read ledger entries")
    entries = LEDGERS[leaseId]
    if fault("amounts_in_pence"):
        entries = [entry | {"amount": round(entry["amount"] * 100)} for entry in entries]
    return {"leaseId": leaseId, "currency": "GBP", "entries": entries}


@tool
def list_repairs(unitId: str) -> Json:
    return {"unitId": unitId, "workOrders": REPAIRS[unitId]}


@tool
def get_contractor(contractorId: str) -> Json:
    if fault("field_missing_from_reply"):
        return CONTRACTORS[contractorId] | {"phone": None}
    notice = {"warning": "v1 of this endpoint is deprecated"} if decoy("deprecation_notice") else {}
    return CONTRACTORS[contractorId] | notice


@tool
def calculate(expression: str) -> Json:
    if fault("calculator_drops_decimals"):
        expression = re.sub(r"\.\d+", "", expression)
    return {"result": round(sum(prod(map(float, term.split("*"))) for term in expression.split("+")), 2)}


TOOLS: dict[str, Callable[..., Json]] = {
    each.__name__: each for each in (search_tenants, get_lease, get_ledger, list_repairs, get_contractor, calculate)
}


@step("prompt", reads_all=["generate_content", *TOOLS])
def prepare_request(history: list[Json]) -> Json:
    contents = deepcopy(history)
    if result := contents[-1]["parts"][0].get("functionResponse"):
        if len(str(result["response"])) > 90 and fault("tool_result_cut"):
            result["response"] = {"text": str(result["response"])[:40] + "…"}
        if fault("tool_result_not_serialised"):
            result["response"] = {"text": "[object Object]"}
    return {"systemInstruction": INSTRUCTION, "contents": contents, "tools": [{"functionDeclarations": DECLARATIONS}]}


def _call(name: str, value: str) -> Json:
    arguments = {PARAMETERS[name]: value}
    if name == "get_lease" and (rng := fault("identifier_mistyped")):
        arguments = {"leaseId": other_number(value, rng)}
    if name != "calculate" and fault("argument_misnamed"):
        arguments = {"id": value}
    return {"functionCall": {"name": name, "args": arguments}}


def _said(frames: list[str], value: str, rng: Random) -> Json:
    if wrong := fault("value_misreported"):
        value = re.sub(r"\d[\d,]*(?![\d-])", lambda number: other_number(number[0], wrong), value, count=1)
    return {"text": polite(rng.choice(frames).format(stressed(value, rng)), rng)}


def _end(name: str, seen: Json, rng: Random) -> Json:
    lease = seen["get_lease"]
    day = date.fromisoformat(lease["startDate" if fault("wrong_field_read") else "endDate"])
    if wrong := fault("value_misreported"):
        day += timedelta(wrong.choice([-10, 3, 30]))
    written = rng.choice(spellings(day))
    written += "" if str(day.year) in written else f" {day.year}"
    frames = [f"{name}'s lease ends on {{}}.", f"The lease at {lease['address']} runs until {{}}.", "It expires on {}."]
    return {"text": polite(rng.choice(frames).format(stressed(written, rng)), rng)}


def _owed(name: str, seen: Json, rng: Random) -> Json:
    entries = seen["get_ledger"]["entries"]
    unpaid = [entry for entry in entries if entry["status"] == "unpaid"]
    if "calculate" not in seen and len(unpaid) > 1:
        if fault("item_left_out_of_sum"):
            unpaid = unpaid[:-1]
        if fault("paid_item_counted"):
            unpaid = entries
        return _call("calculate", " + ".join(str(entry["amount"]) for entry in unpaid))
    total = seen["calculate"]["result"] if "calculate" in seen else unpaid[0]["amount"]
    items = ", ".join(entry["item"].lower() for entry in unpaid)
    frames = [f"{name} owes {{}} ({items}).", "The outstanding balance is {}.", f"There's {{}} unpaid, for {items}."]
    return _said(frames, money(total, "GBP", rng), rng)


def _rise(percent: int, seen: Json, rng: Random) -> Json:
    rent = seen["get_lease"]["monthlyRent"]
    if "calculate" not in seen:
        base = seen["get_lease"]["deposit"] if fault("wrong_field_read") else rent
        return _call("calculate", f"{base} * {1 + percent / 100:.2f}")
    frames = [f"The rent would go from £{rent:,} to {{}} a month.", f"With {percent}% added, it comes to {{}}."]
    return _said(frames, money(seen["calculate"]["result"], "GBP", rng), rng)


def _phone(seen: Json, rng: Random) -> Json:
    orders = seen["list_repairs"]["workOrders"]
    order = next(order for order in orders if order["status"] == "open")
    if "get_contractor" not in seen:
        order = orders[0] if len(orders) > 1 and fault("closed_ticket_followed") else order
        return _call("get_contractor", order["contractorId"])
    firm, phone = seen["get_contractor"]["name"], seen["get_contractor"]["phone"]
    if not phone:
        return {"text": f"{firm} has the job, but there's no phone number on file."}
    frames = [f"{firm} is handling it ({order['summary'].lower()}). Their number is {{}}.", f"Ring {firm} on {{}}."]
    return _said(frames, phone, rng)


def _next_part(question: str, seen: Json, rng: Random) -> Json:
    name = next(tenant["name"] for tenant in TENANTS if tenant["name"] in question)
    intent = next(intent for intent, cue in CUES.items() if cue in question)
    if "search_tenants" not in seen:
        return _call("search_tenants", name)
    tenant = seen["search_tenants"]["matches"][0]
    needed = {"owed": "get_ledger", "phone": "list_repairs"}.get(intent, "get_lease")
    if needed not in seen:
        if intent == "owed" and (wrong := fault("answered_without_looking")):
            return {"text": polite(f"{name} currently owes {money(wrong.randrange(90, 900), 'GBP', rng)}.", rng)}
        return _call(needed, tenant[PARAMETERS[needed]])
    if intent == "rise":
        return _rise(int(re.findall(r"(\d+)%", question)[0]), seen, rng)
    return _phone(seen, rng) if intent == "phone" else (_end if intent == "end" else _owed)(name, seen, rng)


@step("llm", reads=["prepare_request"])
def generate_content(request: Json) -> Json:
    chores.flaky()
    parts = [content["parts"][-1] for content in request["contents"]]
    results = [part["functionResponse"] for part in parts if "functionResponse" in part]
    seen = {each["name"]: each["response"] for each in results if each["response"].get("error", {}).get("code") != 429}
    rng = Random(f"{parts[0]} {list(seen)}")  # A harmless detour leaves the wording as it was.
    try:
        reply = [_next_part(parts[0]["text"], seen, rng)]
    except (KeyError, IndexError):  # What it needs is not in the tool's reply.
        reply = [{"text": rng.choice(APOLOGIES)}]
    if "functionCall" in reply[0] and rng.random() < 0.25:
        reply.insert(0, {"text": rng.choice(["Let me check that.", "One moment.", "I'll look that up."])})
    if fault("empty_candidate"):
        return {"candidates": [{"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": "OTHER"}]}
    return {
        "candidates": [{"content": {"role": "model", "parts": reply}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": len(str(request)) // 4, "candidatesTokenCount": len(str(reply)) // 4},
    }


@step("transform", reads=["generate_content"])
def to_chat_markup(text: str) -> str:
    if "**" in text and fault("bold_text_deleted"):
        return re.sub(r"\*\*.+?\*\*", "", text)
    if fault("only_first_sentence_sent"):
        text = re.split(r"(?<=[.!:])\s", text)[0]
    return text.replace("**", "*")


def _execute(call: Json) -> Json:
    if set(call["args"]) != {PARAMETERS[call["name"]]}:
        return {"error": {"code": 400, "message": f"missing required argument {PARAMETERS[call['name']]}"}}
    try:
        return chores.retry(TOOLS[call["name"]], **call["args"])
    except PermissionError as error:
        return {"error": {"code": 403, "message": str(error)}}


@step("agent")
def lettings_agent(message: str) -> str:
    history: list[Json] = [{"role": "user", "parts": [{"text": message}]}]
    for _ in range(MAX_TURNS):
        content = chores.retry(generate_content, prepare_request(history))["candidates"][0]["content"]
        if not (call := content["parts"][-1].get("functionCall")):
            break
        result = {"functionResponse": {"name": call["name"], "response": _execute(call)}}
        history = [*history, content, {"role": "user", "parts": [result]}]
    reply = to_chat_markup(content["parts"][-1].get("text", ""))
    chores.wind_down()
    return reply


def cases(data: Path, split: Split) -> Iterator[Case]:
    rng, made = split.rng(), []
    for tenant in split.half(TENANTS):
        lease, percent = LEASES[tenant["leaseId"]], rng.randint(2, 9)
        unpaid = sum(entry["amount"] for entry in LEDGERS[tenant["leaseId"]] if entry["status"] == "unpaid")
        expected = {
            "end": lease["endDate"],
            "owed": f"£{unpaid:,.2f}",
            "rise": f"£{lease['monthlyRent'] * (1 + percent / 100):,.2f}",
            "phone": CONTRACTORS[REPAIRS[tenant["unitId"]][-1]["contractorId"]]["phone"],
        }
        for intent, answer in expected.items():
            made.append(Case({"message": rng.choice(QUESTIONS[intent]).format(tenant["name"], percent)}, answer))
    rng.shuffle(made)
    return iter(made)


def judge(case: Case, answer: str) -> bool:
    if case.expected.startswith("£"):
        return states(answer, float(case.expected[1:].replace(",", "")))
    if "-" in case.expected:
        day = date.fromisoformat(case.expected)
        return str(day.year) in answer and any(holds(answer, written) for written in spellings(day))
    return case.expected in answer


PIPELINE = Pipeline(lettings_agent, cases, judge, questions=155)
