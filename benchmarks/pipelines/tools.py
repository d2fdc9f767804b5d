"""A workplace chat bot that calls tools in a loop: Anthropic's message format, and tools behind an MCP server.

The app's own code stands between the model and each tool, checking the arguments and compacting the result. Spans are
opened by hand, with no decorator. The model is scripted in `tools_model`.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from inspect import signature
from pathlib import Path
from typing import Any

import tracelens_client as tl
from benchmarks.pipelines import tools_model
from benchmarks.pipelines.corpus import holds
from benchmarks.pipelines.harness import Case, Pipeline, Split, decoy, fault
from benchmarks.pipelines.scripting import meter
from benchmarks.pipelines.tools_data import BY_ID, REQUESTS, TEAMS, TOOLS, Json

MAX_TURNS = 10
SYSTEM = (
    "You are Otto, the workplace assistant. Today is {{today}}. Use the tools for anything about people, leave, "
    "expenses, on-call rotas or rooms, and never guess. Book the smallest room that fits. Keep replies short."
)


def _declared(name: str) -> Json:
    parameters = signature(TOOLS[name]).parameters.values()
    properties: Json = {p.name: {"type": "integer" if p.annotation is int else "string"} for p in parameters}
    if "day" in properties:
        properties["day"] |= {"format": "date", "description": "YYYY-MM-DD"}
    required = [p.name for p in parameters if p.default is p.empty]
    return {"name": name, "input_schema": {"type": "object", "properties": properties, "required": required}}


DECLARED = [_declared(name) for name in TOOLS]


def system_prompt(sent: str, text: str) -> tuple[str, tl.Span]:
    with tl.span("render_system_prompt", "prompt", input={"template": SYSTEM, "sent_at": sent}) as span:
        today, needs_date = date.fromisoformat(sent[:10]), REQUESTS[text].kind != "expenses"
        if needs_date and (rng := fault("date_of_process_start")):
            today -= timedelta(7 * rng.randint(1, 6))
        prompt = SYSTEM if needs_date and fault("date_left_unfilled") else SYSTEM.replace("{{today}}", str(today))
        span.set_output(prompt)
    return prompt, span


def create_message(system: str, messages: list[Json], sources: list[tl.Span]) -> tuple[Json, tl.Span]:
    request = {"system": system, "messages": messages, "tools": DECLARED, "max_tokens": 512}
    with tl.span("anthropic.messages.create", "llm", input=request, inputs_from=sources) as span:
        if decoy("model_overloaded"):
            raise ConnectionError("Error code: 529 - overloaded_error")
        reply = tools_model.respond(system, messages)
        meter("claude-haiku-4-5", reply["content"])
        span.set_output(reply)
    return reply, span


def prepare(block: Json, source: tl.Span) -> tuple[Json, tl.Span]:
    with tl.span("prepare_call", "parser", input=block, inputs_from=[source]) as span:
        arguments = {key: value.strip() if isinstance(value, str) else value for key, value in block["input"].items()}
        if "base" in arguments and fault("arguments_swapped"):
            arguments = {"base": arguments["quote"], "quote": arguments["base"]}
        if "year" in arguments and fault("optional_argument_dropped"):
            del arguments["year"]
        span.set_output({"name": block["name"], "arguments": arguments})
    return arguments, span


def _served(name: str, arguments: Json) -> Json:
    if fault("error_in_successful_reply"):
        return {"error": {"code": "upstream_unauthorized", "message": "The service account's token has expired"}}
    if name in ("get_person", "get_leave", "list_expenses") and (rng := fault("reply_about_other_person")):
        arguments = arguments | {"employee_id": rng.choice(list(BY_ID))}
    if name == "get_rota" and (rng := fault("reply_about_other_team")):
        arguments = arguments | {"team": rng.choice([team for team in TEAMS if team != arguments["team"]])}
    result = TOOLS[name](**arguments)
    if name in ("search_people", "list_expenses", "find_rooms") and fault("empty_listing"):
        return {key: [] if isinstance(value, list) else value for key, value in result.items()}
    if name == "list_expenses" and fault("amounts_in_cents"):
        result["claims"] = [claim | {"amount": round(claim["amount"] * 100)} for claim in result["claims"]]
    return result


def call_tool(name: str, arguments: Json, source: tl.Span) -> tuple[Json, tl.Span]:
    attributes = {"mcp.method.name": "tools/call", "gen_ai.tool.name": name}
    with tl.span(f"tools/call {name}", "tool", input=arguments, inputs_from=[source], attributes=attributes) as span:
        failed = True
        try:
            if decoy("tool_busy"):
                text = "The service is busy, please try again."
            else:
                text, failed = json.dumps(_served(name, arguments), indent=1), False
        except KeyError as error:
            text = f"No record with the id {error}"
        except ValueError as error:
            text = f"Invalid arguments: {error}"
        reply = {"content": [{"type": "text", "text": text}], "isError": failed}
        span.set_output(reply)
    return reply, span


def compact(call_id: str, reply: Json, source: tl.Span) -> tuple[Json, tl.Span]:
    """Drops nulls and white space, to save tokens."""
    with tl.span("compact_result", "transform", input=reply, inputs_from=[source]) as span:
        text = reply["content"][0]["text"]
        if not reply["isError"]:
            result = {key: value for key, value in json.loads(text).items() if value is not None}
            if any(isinstance(value, list) and len(value) > 2 for value in result.values()) and fault("list_cut_short"):
                result = {key: value[:2] if isinstance(value, list) else value for key, value in result.items()}
            text = "[object Object]" if fault("result_not_serialised") else json.dumps(result, separators=(",", ":"))
        block = {"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": reply["isError"]}
        span.set_output(block)
    return block, span


def to_chat_markup(text: str, source: tl.Span) -> tuple[str, tl.Span]:
    with tl.span("to_mrkdwn", "transform", input=text, inputs_from=[source]) as span:
        marked = re.sub(r"\*\*(.+?)\*\*", "" if fault("bold_text_lost") else r"*\1*", text).replace("\n- ", "\n• ")
        span.set_output(marked)
    return marked, span


def chat_api(method: str, arguments: Json, *sources: tl.Span) -> None:
    with tl.span(f"slack.{method}", "http", input=arguments, inputs_from=sources) as span:
        reacting = method == "reactions.add"
        if reacting and decoy("reaction_failed"):
            raise ConnectionError("Connection reset by peer")
        refused = reacting and decoy("reaction_refused")
        span.set_output({"ok": False, "error": "already_reacted"} if refused else {"ok": True})


def converse(text: str, sent: str) -> tuple[str, tl.Span]:
    system, rendered = system_prompt(sent, text)
    messages: list[Json] = [{"role": "user", "content": text}]
    sources = [rendered]
    for _ in range(MAX_TURNS):
        try:
            reply, turn = create_message(system, messages, sources)
        except ConnectionError:
            reply, turn = create_message(system, messages, sources)
        block = reply["content"][-1]
        if reply["stop_reason"] != "tool_use":
            return block["text"], turn
        arguments, prepared = prepare(block, turn)
        result, compacted = compact(block["id"], *call_tool(block["name"], arguments, prepared))
        messages += [{"role": "assistant", "content": reply["content"]}, {"role": "user", "content": [result]}]
        sources += [turn, compacted]
    raise RuntimeError(f"no answer after {MAX_TURNS} turns")


def on_mention(text: str, sent: str) -> str:
    event: dict[str, Any] = {"text": text, "channel": "ask-otto", "sent_at": sent}
    with tl.span("app_mention", "agent", input=event) as span:
        with suppress(ConnectionError):
            chat_api("reactions.add", {"channel": event["channel"], "name": "eyes"})
        answer, marked = to_chat_markup(*converse(text, sent))
        chat_api("chat.postMessage", {"channel": event["channel"], "text": answer}, marked)
        span.set_output(answer)
    return answer


def cases(data: Path, split: Split) -> Iterator[Case]:
    rng = split.rng()
    for request in split.half(list(REQUESTS.values())):
        sent = f"{request.today}T08:{rng.randrange(60):02}:{rng.randrange(60):02}Z"
        yield Case({"text": request.text, "sent": sent}, request.expected)


def judge(case: Case, answer: str) -> bool | None:
    return holds(re.sub(r"(?<=\d),(?=\d)", "", answer), case.expected)


PIPELINE = Pipeline(on_mention, cases, judge, questions=155)
