"""A shop's support agent that calls tools in a loop, in the OpenAI chat format.

The model is scripted, and works from the messages alone.
"""

import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import cache
from inspect import signature
from itertools import product
from math import prod
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.pipelines import chores
from benchmarks.pipelines.corpus import other_number
from benchmarks.pipelines.harness import Case, Pipeline, Split, annotate, decoy, fault, step

Json = dict[str, Any]
SYSTEM = "You are the support assistant of a web shop. Look facts up with the tools, and never guess."
RATES = {"GBP": 0.8571, "USD": 1.0842, "CHF": 0.9613, "SEK": 11.274, "PLN": 4.3185}
GOODS = ["desk lamp", "kettle", "backpack", "keyboard", "rain jacket", "coffee grinder", "yoga mat", "toaster"]
QUESTIONS = {
    "cost": "I am {email}. What did my {item} order cost in {currency}, with shipping?",
    "arrival": "This is {email}. On which day does my {item} arrive?",
}
MAX_TURNS = 8


@cache
def shop() -> tuple[dict[str, Json], dict[str, Json]]:
    """Customers by address and orders by id."""
    rng, customers, orders = Random(0), {}, {}
    first, last = "ana ben chloe dan eva finn gia hugo ines jon kira leo", "moss reed vale nash ortiz park shaw wolfe"
    order_ids = iter(rng.sample(range(10000, 99999), 400))
    for number, (given, family) in enumerate(product(first.split(), last.split())):
        email, customer_id = f"{given}.{family}@example.com", f"C-{1009 + 37 * number}"
        customers[email] = {"customer_id": customer_id, "email": email, "name": f"{given} {family}".title()}
        for item in rng.sample(GOODS, 3):
            order_id = f"ORD-{next(order_ids)}"
            orders[order_id] = {
                "order_id": order_id,
                "customer_id": customer_id,
                "item": item,
                "price": rng.randint(1500, 19999) / 100,
                "shipping": rng.choice([3.95, 5.45, 7.25]),
                "currency": "EUR",
                "ordered": f"2026-02-{rng.randint(10, 28)}",
                "arrives": f"2026-03-{rng.randint(10, 28)}",
            }
    return customers, orders


@step("tool", reads=["assistant"])
def find_customer(email: str) -> Json:
    customers = shop()[0]
    if rng := fault("reply_about_other_entity"):
        return rng.choice(list(customers.values()))
    return customers.get(email) or {"error": "no such customer"}


@step("tool", reads=["assistant"])
def list_orders(customer_id: str) -> Json:
    chores.flaky()
    found = [order for order in shop()[1].values() if order["customer_id"] == customer_id]
    if fault("empty_results"):
        found = []
    if fault("list_cut_short"):
        found = found[:1]
    return {"orders": [{"order_id": order["order_id"], "item": order["item"]} for order in found]}


@step("tool", reads=["assistant"])
def get_order(order_id: str) -> Json:
    orders = shop()[1]
    if not isinstance(order_id, str):
        raise TypeError("order_id must be a string")
    if fault("error_in_successful_reply"):
        return {"status": "unavailable", "message": "The order service is down for maintenance."}
    if rng := fault("reply_about_other_entity"):
        return rng.choice(list(orders.values()))
    if order_id not in orders:
        return {"error": f"{order_id} not found"}
    order = orders[order_id]
    return order | {"price": round(order["price"] * 100)} if fault("wrong_unit") else order


@step("tool", reads=["assistant"])
def exchange_rate(base: str, quote: str) -> Json:
    if fault("tool_crash"):
        raise ConnectionError("502 Bad Gateway")
    rate = round(RATES.get(quote, 1) / RATES.get(base, 1), 4)
    if rng := fault("stale_value"):
        return {"base": base, "quote": quote, "rate": round(rate * rng.uniform(1.1, 1.3), 4), "as_of": "2021-06-30"}
    return {"base": base, "quote": quote, "rate": rate, "as_of": "2026-03-02"}


@step("tool", reads=["assistant"])
def calculator(expression: str) -> Json:
    factors = [[Decimal(term) for term in factor.strip("() ").split("+")] for factor in expression.split("*")]
    if fault("wrong_calculation"):
        return {"result": float(round(factors[0][0] + factors[0][-1] * factors[-1][0], 2))}
    return {"result": float(round(Decimal(prod(map(sum, factors))), 2))}


@step("tool", reads=["assistant"])
def loyalty_points(customer_id: str) -> Json:
    raise LookupError("the customer has no loyalty account")


TOOLS: dict[str, Callable[..., Json]] = {
    tool.__name__: tool for tool in (find_customer, list_orders, get_order, exchange_rate, calculator, loyalty_points)
}
PARAMETERS = {name: list(signature(tool).parameters) for name, tool in TOOLS.items()}
SCHEMAS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "parameters": {"type": "object", "properties": {p: {"type": "string"} for p in names}, "required": names},
        },
    }
    for name, names in PARAMETERS.items()
]


def _next_move(question: str, seen: dict[str, Json]) -> tuple[str, Json] | str:
    """A tool with its arguments, or the answer."""
    item = next(good for good in GOODS if good in question)
    if "find_customer" not in seen:
        return "find_customer", {"email": re.findall(r"\S+@example\.com", question)[0]}
    customer_id = seen["find_customer"]["customer_id"]
    if "list_orders" not in seen:
        if decoy("needless_failed_call"):
            return "loyalty_points", {"customer_id": customer_id}
        if rng := fault("invented_argument"):
            customer_id = other_number(customer_id, rng)
        return "list_orders", {"customer_id": customer_id}
    if "get_order" not in seen:
        return _choose_order(item, seen["list_orders"]["orders"])
    if currency := next((code for code in RATES if code in question), None):
        return _work_out_cost(item, currency, seen)
    day = seen["get_order"]["ordered" if fault("wrong_field_used") else "arrives"]
    return f"Your {item} arrives on {day}."


def _choose_order(item: str, orders: list[Json]) -> tuple[str, Json] | str:
    order_id = next((order["order_id"] for order in orders if order["item"] == item), None)
    if order_id is None:
        return f"I see no {item} order on your account."
    if fault("wrong_item_chosen"):
        order_id = next(order["order_id"] for order in orders if order["item"] != item)
    if rng := fault("invented_argument"):
        order_id = other_number(order_id, rng)
    if rng := fault("answer_without_lookup"):
        return f"Your {item} came to {rng.randint(20, 200)}.50 and arrives on 2026-04-{rng.randint(10, 28)}."
    return "get_order", {"order_id": int(order_id[4:]) if fault("argument_breaks_schema") else order_id}


def _work_out_cost(item: str, currency: str, seen: dict[str, Json]) -> tuple[str, Json] | str:
    order = seen["get_order"]
    price, base, quote = order["price"], order["currency"], currency
    if "exchange_rate" not in seen:
        if fault("arguments_swapped"):
            base, quote = quote, base
        return "exchange_rate", {"base": base, "quote": quote}
    if "calculator" not in seen:
        amount = price if fault("operand_left_out") else f"({price} + {order['shipping']})"
        return "calculator", {"expression": f"{amount} * {seen['exchange_rate']['rate']}"}
    total = f"{seen['calculator']['result']:.2f}"
    if rng := fault("number_changed"):
        total = other_number(total[:-3], rng) + total[-3:]
    return f"Your {item} order cost {total} {currency}, including shipping."


@step("llm", reads_all=list(TOOLS))
def assistant(messages: list[Json], tools: list[Json]) -> Json:
    seen = {message["name"]: json.loads(message["content"]) for message in messages if message["role"] == "tool"}
    try:
        move = _next_move(messages[1]["content"], seen)
    except KeyError:
        move = "Sorry, I could not get the details of that order. Please try again later."
    annotate(finish_reason="stop" if isinstance(move, str) else "tool_calls")
    if isinstance(move, str):
        return {"role": "assistant", "content": move}
    arguments = json.dumps(move[1])
    if fault("malformed_json"):
        arguments = arguments[:-2]
    call_id = f"call_{Random(str(messages)).getrandbits(40):010x}"
    call = {"id": call_id, "type": "function", "function": {"name": move[0], "arguments": arguments}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def _run_tool(call: Json) -> Json:
    name = call["function"]["name"]
    try:
        result = chores.retry(TOOLS[name], **json.loads(call["function"]["arguments"]))
    except (ValueError, TypeError, LookupError, ConnectionError) as error:
        result = {"error": str(error)}
    return {"role": "tool", "name": name, "tool_call_id": call["id"], "content": json.dumps(result)}


@step("agent")
def support(message: str) -> str:
    messages: list[Json] = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": message}]
    for _ in range(MAX_TURNS):
        reply = assistant(messages, SCHEMAS)
        if "tool_calls" not in reply:
            chores.wind_down()
            return str(reply["content"])
        messages = [*messages, reply, *map(_run_tool, reply["tool_calls"])]
    return "I ran out of steps."


def cases(data: Path, split: Split) -> Iterator[Case]:
    customers, orders = shop()
    emails = {customer["customer_id"]: email for email, customer in customers.items()}
    asked = list(product(split.half(list(orders.values())), [None, *list(RATES)[:3]]))
    split.rng().shuffle(asked)
    for order, currency in asked:
        template = QUESTIONS["cost" if currency else "arrival"]
        question = template.format(email=emails[order["customer_id"]], item=order["item"], currency=currency)
        total = (Decimal(str(order["price"])) + Decimal(str(order["shipping"]))) * Decimal(
            str(RATES[currency or "USD"])
        )
        yield Case({"message": question}, f"{total:.2f} {currency}" if currency else order["arrives"])


PIPELINE = Pipeline(support, cases, judge=lambda case, answer: f" {case.expected}" in answer)
