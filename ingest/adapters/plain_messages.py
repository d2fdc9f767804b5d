"""Chat messages in their plainest form, for readers that must put messages of any dialect into one list."""

from typing import Any

from ingest.content import shapes as content


def call(call_id: str | None, name: str | None, arguments: Any) -> dict[str, Any]:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def messages(value: Any) -> list[dict[str, Any]] | None:
    found = content.messages(value)
    return [_message(message) for message in found] if found else None


def _message(message: content.Message) -> dict[str, Any]:
    calls = [call(made.id, made.name, made.arguments) for made in message.tool_calls]
    optional = {"name": message.name, "tool_calls": calls, "tool_call_id": message.tool_call_id}
    return {"role": message.role, "content": message.text} | {key: value for key, value in optional.items() if value}
