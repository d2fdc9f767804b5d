"""Reads a model call back out of its span, whichever client recorded it."""

from typing import Any

import msgspec

from detection.llm.calls import Chat, ToolUse, Turn
from ingest.content.shapes import Message, main_text, messages
from tracelens_client.wire import Span

ANSWER_TOKENS = 2000


def prompt_of(span: Span) -> list[Turn]:
    """Empty where no input was recorded."""
    chat = messages(span.input)
    if not chat:
        text = "" if span.input is None else main_text(span.input, "input")
        return [Turn("user", text)] if text else []
    # Providers refuse a tool call without its result, and a result without its call; those become text.
    paired = {call.id for m in chat for call in m.tool_calls} & {m.tool_call_id for m in chat if m.tool_call_id}
    return [_turn(message, paired) for message in chat]


def answer_of(span: Span) -> str:
    if span.output is None:
        return ""
    chat = messages(span.output)
    return _with_calls(chat[-1], set()) if chat else main_text(span.output, "output")


def call_of(span: Span, model: str, turns: list[Turn]) -> Chat:
    settings = (span.attributes or {}) | (span.input if isinstance(span.input, dict) else {})
    heat, offered = settings.get("temperature"), settings.get("tools")
    return Chat(
        model=model,
        turns=turns,
        max_tokens=ANSWER_TOKENS,
        temperature=heat if isinstance(heat, int | float) and 0 <= heat <= 2 else None,
        tools=[tool for item in offered if (tool := _function(item))] if isinstance(offered, list) else [],
    )


def _turn(message: Message, paired: set[str | None]) -> Turn:
    if message.role == "system":
        return Turn("system", message.text)
    if message.role == "assistant":
        uses = [ToolUse(c.id, c.name, _json(c.arguments)) for c in message.tool_calls if c.id and c.id in paired]
        return Turn("assistant", _with_calls(message, paired), uses)
    if message.role == "tool" and message.tool_call_id in paired:
        return Turn("tool", message.text, tool_call_id=message.tool_call_id)
    return Turn("user", message.text if message.role == "user" else f"{message.name or message.role}: {message.text}")


def _with_calls(message: Message, left_out: set[str | None]) -> str:
    calls = [f"{call.name}({_json(call.arguments)})" for call in message.tool_calls if call.id not in left_out]
    return "\n".join(filter(None, [message.text, *calls]))


def _json(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()


def _function(tool: Any) -> dict[str, Any] | None:
    """Only a function's description. A provider would itself run the other kinds: web search, MCP servers."""
    described = tool.get("function", tool) if isinstance(tool, dict) else None
    if not isinstance(described, dict) or not isinstance(described.get("name"), str):
        return None
    parameters = described.get("parameters") or described.get("input_schema")
    if not isinstance(parameters, dict) and tool.get("type") != "function":
        return None
    function = {"name": described["name"], "description": str(described.get("description") or "")}
    return {"type": "function", "function": function | {"parameters": parameters or {"type": "object"}}}
