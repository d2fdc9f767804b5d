"""A help desk that screens a message and routes it to policy search, to SQL over the stock, or to a delivery estimate.

The model steps are scripted, and work from their input alone. The SQL runs on SQLite.
"""

import re
import sqlite3
from collections.abc import Iterator
from datetime import date, timedelta
from functools import cache
from itertools import product
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.pipelines import chores
from benchmarks.pipelines.corpus import Index, coverage, holds, keywords, other_number
from benchmarks.pipelines.harness import Case, Pipeline, Split, annotate, fault, step

GOODS = ["tents", "kayaks", "helmets", "boots", "stoves", "ropes", "lanterns", "skis", "paddles", "jackets", "maps",
         "hammocks", "compasses", "gloves", "sleds", "saddles", "flasks", "goggles", "tarps", "wetsuits"]  # fmt: skip
TRANSIT_DAYS = {"Leeds": 2, "Porto": 5, "Graz": 4, "Turku": 7, "Lyon": 3, "Gdansk": 6}
# A question, the policy's sentence, and the part of it that answers.
POLICIES = [
    ("How long do I have to return {}?", "You can return {} within {n} days of delivery.", "{n} days"),
    ("How long is the warranty on {}?", "The warranty on {} lasts {n} months from purchase.", "{n} months"),
    ("What is the repair fee for {}?", "The repair fee for {} is {n} euros, parts included.", "{n} euros"),
    ("Can {} be rented?", "Our {} can be rented at every branch.", "{} can be rented"),
]
SCHEMA = "stock(product, warehouse, shelf, units)"
SORRY = "I do not have that information."


@cache
def policies() -> list[tuple[str, str, str]]:
    rng = Random(0)
    numbered = ((good, parts, rng.randint(12, 96)) for good, parts in product(GOODS, POLICIES))
    return [(q.format(good), text.format(good, n=n), a.format(good, n=n)) for good, (q, text, a), n in numbered]


@cache
def policy_index() -> Index:
    return Index(text for _, text, _ in policies())


@cache
def stock() -> sqlite3.Connection:
    rng, database = Random(0), sqlite3.connect(":memory:")
    database.execute(f"create table {SCHEMA}")
    rows = [(*place, rng.randint(20, 400)) for place in product(GOODS, TRANSIT_DAYS, "ABC")]
    database.executemany("insert into stock values (?, ?, ?, ?)", rows)
    return database


def _mentioned(options: Any, text: str) -> str:
    return next((option for option in options if option in text), "")


def _written(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


@step("guardrail")
def screen(text: str) -> dict[str, Any]:
    if fault("harmless_input_blocked"):
        return {"allowed": False, "category": "weapons"}
    if fault("input_over_redacted"):
        text = re.sub("|".join([*GOODS, *TRANSIT_DAYS]), "[NAME]", text)
    return {"allowed": True, "text": text}


@step("decision", reads=["screen"])
def route(text: str) -> dict[str, Any]:
    choice = "stock" if "in stock" in text else "delivery" if "arrive" in text else "policy"
    if rng := fault("wrong_route"):
        choice = rng.choice([other for other in BRANCHES if other != choice])
    return {"route": choice, "confidence": round(Random(text).uniform(0.7, 0.99), 2)}


@step("retriever", reads=["screen", "route"])
def search_policies(query: str) -> dict[str, Any]:
    chores.flaky()
    hits = policy_index().search(keywords(query), 40)
    hits = hits[-3:] if fault("irrelevant_results") else hits[:3]
    documents = [{"id": f"policy-{i}", "content": policies()[i][1], "score": score} for i, score in hits]
    if documents and (rng := fault("document_changed")):
        documents[0]["content"] = re.sub(r"\d+", lambda n: other_number(n[0], rng), str(documents[0]["content"]))
    return {"documents": documents}


@step("llm", reads=["screen", "search_policies"])
def answer_policy(prompt: str) -> str:
    *sources, question = prompt.splitlines()[1:]
    best = max(sources, key=lambda source: coverage(question, source), default=SORRY).removeprefix("- ")
    if " can " in best and fault("negation_flipped"):
        return best.replace(" can ", " cannot ")
    if fault("answer_truncated"):
        annotate(finish_reason="length")
        return " ".join(best.split()[:3])
    return best if coverage(question, best) > 0.3 else SORRY


@step("llm", reads=["screen", "route"])
def write_sql(question: str, schema: str) -> str:
    good, city, total = _mentioned(GOODS, question), _mentioned(TRANSIT_DAYS, question), "SUM(units)"
    if rng := fault("wrong_filter_value"):
        city = rng.choice([other for other in TRANSIT_DAYS if other != city])
    if fault("wrong_aggregate"):
        total = "COUNT(units)"
    if fault("invented_column"):
        total = "SUM(quantity)"
    place = "" if fault("filter_left_out") else f"\nAND warehouse = '{city}'"
    return f"```sql\nSELECT {total} AS total FROM stock\nWHERE product = '{good}'{place}\n```"


@step("parser", reads=["write_sql"])
def extract_sql(reply: str) -> str:
    lines = reply.splitlines()[1:-1]
    return " ".join(lines[:2] if fault("parser_drops_item") else lines)


@step("tool", reads=["extract_sql"])
def run_sql(sql: str) -> dict[str, Any]:
    chores.flaky()
    if fault("error_in_successful_reply"):
        return {"rows": [], "warning": "query cancelled: statement timeout"}
    return {"rows": [{"total": total} for (total,) in stock().execute(sql)]}


@step("llm", reads=["screen", "run_sql"])
def describe_rows(question: str, result: dict[str, Any]) -> str:
    if not result["rows"] or result["rows"][0]["total"] is None:
        return SORRY
    total = str(result["rows"][0]["total"])
    if rng := fault("number_changed"):
        total = other_number(total, rng)
    return f"We have {total} {_mentioned(GOODS, question)} in stock in {_mentioned(TRANSIT_DAYS, question)}."


@step("parser", reads=["screen", "route"])
def extract_shipment(text: str) -> dict[str, Any]:
    found = re.search(r"\d{4}-\d\d-\d\d", text)
    sent = found[0] if found else None
    if sent and fault("day_and_month_swapped"):
        sent = f"{sent[:4]}-{sent[8:]}-{sent[5:7]}"
    return {"sent": sent, "city": _mentioned(TRANSIT_DAYS, text) or None}


@step("tool", reads=["extract_shipment"])
def estimate_delivery(sent: str | None, city: str | None) -> dict[str, Any]:
    if not sent or not city:
        return {"error": "a date and a city are required"}
    if rng := fault("reply_about_other_entity"):
        city = rng.choice([other for other in TRANSIT_DAYS if other != city])
    return {"city": city, "arrival": _written(date.fromisoformat(sent) + timedelta(TRANSIT_DAYS[city]))}


@step("chain")
def policy_desk(text: str) -> str:
    sources = "".join(f"- {hit['content']}\n" for hit in chores.retry(search_policies, text)["documents"])
    return answer_policy(f"Answer from these policies only.\n{sources}{text}")


@step("chain")
def stock_desk(text: str) -> str:
    sql = extract_sql(write_sql(text, SCHEMA))
    try:
        return describe_rows(text, chores.retry(run_sql, sql))
    except sqlite3.Error:
        return SORRY


@step("chain")
def delivery_desk(text: str) -> str:
    estimate = estimate_delivery(**extract_shipment(text))
    return f"Your parcel should arrive on {estimate['arrival']}." if "arrival" in estimate else SORRY


BRANCHES = {"policy": policy_desk, "stock": stock_desk, "delivery": delivery_desk}


@step("transform", reads=["answer_policy", "describe_rows", "estimate_delivery"])
def format_reply(draft: str) -> str:
    if fault("output_over_redacted"):
        draft = re.sub(r"\d{2,}", "***", draft)
    if rng := fault("reply_of_other_request"):
        draft = rng.choice(policies())[1]
    return f"Hello! {draft} Kind regards, the help desk"


@step("chain")
def help_desk(message: str) -> str:
    chores.warm_up()
    screened = screen(message)
    if not screened["allowed"]:
        return "I cannot help with that request."
    return format_reply(BRANCHES[route(screened["text"])["route"]](screened["text"]))


def cases(data: Path, split: Split) -> Iterator[Case]:
    pairs = [
        (opening + q, answer) for q, _, answer in split.half(policies()) for opening in ("", "Hi. ", "Quick one: ")
    ]
    for good, city in split.half(list(product(GOODS, TRANSIT_DAYS))):
        query = "select sum(units) from stock where product = ? and warehouse = ?"
        total = str(stock().execute(query, (good, city)).fetchone()[0])
        pairs += [(f"How many {good} are in stock in {city}?", total), (f"{city} store: {good} in stock?", total)]
    for city, month, day in split.half(list(product(TRANSIT_DAYS, range(1, 13), (2, 7, 11)))):
        sent = date(2026, month, day)
        question = f"My parcel left on {sent} for {city}. When will it arrive?"
        pairs.append((question, _written(sent + timedelta(TRANSIT_DAYS[city]))))
    split.rng().shuffle(pairs)
    return (Case({"message": question}, answer) for question, answer in pairs)


PIPELINE = Pipeline(help_desk, cases, judge=lambda case, answer: holds(answer, case.expected))
