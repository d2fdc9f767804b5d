"""A tool-calling agent that answers questions about orders.

The "model" is a rule-based planner. Like a real one, it sees only the conversation, and replies with a tool call or
an answer.
"""

import json
import re
from collections.abc import Callable
from typing import Any

import tracelens_client as tl
from examples import shop
from examples.faults import Fault, with_another_number
from examples.voice import chatty
from tracelens_client.messages import Message, ToolCall

INSTRUCTIONS = "You help the customers of a bicycle shop with their orders. Use the tools, and do not guess."
TOOLS: dict[str, Callable[..., Any]] = {
    "get_order": shop.get_order,
    "track_parcel": shop.track_parcel,
    "send_receipt": shop.send_receipt,
}
MAX_TURNS = 6


@tl.traced("order_agent", type="agent", component_key="agent")
def answer(question: str) -> str:
    messages = [tl.system_message(INSTRUCTIONS), tl.human_message(question)]
    for _ in range(MAX_TURNS):
        reply = plan(messages)
        if "tool_calls" not in reply:
            return str(reply["content"])
        messages += [reply, *map(_run_tool, reply["tool_calls"])]
    raise RuntimeError(f"no answer after {MAX_TURNS} turns")


def _run_tool(call: ToolCall) -> Message:
    name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
    try:
        result = TOOLS[name](**arguments)
    except TimeoutError as error:
        result = {"error": str(error), "try_replica": "standby"}
    return tl.tool_message(result, call["id"], name)


@tl.traced(type="llm", component_key="agent.plan", model="rule-based-planner")
def plan(messages: list[Message]) -> Message:
    results = {message["name"]: json.loads(message["content"]) for message in messages if message["role"] == "tool"}
    step = _next_step(question := messages[1]["content"], results)
    if isinstance(step, str):
        reply = tl.ai_message(chatty(with_another_number(step) if Fault.INVENTED_NUMBER.is_on else step, question))
    else:
        reply = tl.ai_message(tool_calls=[tl.tool_call(f"call_{len(messages) // 2}", *step)])
    span = tl.current_span()
    span.set_attributes(finish_reason="stop" if isinstance(step, str) else "tool_calls")
    # This planner's tokens are words.
    span.set_usage(input_tokens=len(json.dumps(messages).split()), output_tokens=len(json.dumps(reply).split()), cost=0)
    return reply


def _next_step(question: str, results: dict[str, Any]) -> str | tuple[str, dict[str, Any]]:
    """The answer, or the name and arguments of the tool to call."""
    mentioned = re.search(r"A-\d{4}", question.upper())
    if not mentioned:
        return "Which order do you mean? Its number is in the confirmation email."
    order_id = shop.next_order(mentioned[0]) if Fault.WRONG_ARGUMENT.is_on else mentioned[0]
    order = results.get("get_order")
    if order is None:
        return "get_order", {"order_id": order_id}
    if "try_replica" in order:
        return "get_order", {"order_id": order_id, "replica": order["try_replica"]}
    if "error" in order:
        return str(order["error"])
    if "receipt" in question.lower():
        if "send_receipt" not in results:
            return "send_receipt", {"order_id": order["order_id"]}
        return f"I have sent the receipt for your {order['item']}, with a total of {order['total_euros']} euros."
    if re.search(r"where|when|arriv", question.lower()):
        if not (parcel := results.get("track_parcel")):
            return "track_parcel", {"parcel_id": order["parcel_id"]}
        return (
            f"Your {order['item']} is at the {parcel['depot']} depot and arrives in {parcel['days_to_arrival']} days."
        )
    return f"The total for your {order['item']} is {order['total_euros']} euros."
