"""Chat messages, in the shape that TraceLens shows as a conversation and that OpenAI-style APIs accept."""

from collections.abc import Iterable
from typing import Any, Literal, TypedDict


class Function(TypedDict):
    name: str
    arguments: str


class ToolCall(TypedDict):
    id: str
    type: Literal["function"]
    function: Function


class Message(TypedDict, total=False):
    role: Literal["system", "user", "assistant", "tool"]
    content: Any
    name: str
    tool_calls: list[ToolCall]
    tool_call_id: str


def system_message(content: Any) -> Message:
    return {"role": "system", "content": content}


def human_message(content: Any) -> Message:
    return {"role": "user", "content": content}


def ai_message(content: Any = None, tool_calls: Iterable[ToolCall] = ()) -> Message:
    message: Message = {"role": "assistant", "content": content}
    if calls := list(tool_calls):
        message["tool_calls"] = calls
    return message


def tool_message(content: Any, tool_call_id: str, name: str | None = None) -> Message:
    message: Message = {"role": "tool", "content": _as_text(content), "tool_call_id": tool_call_id}
    if name:
        message["name"] = name
    return message


def tool_call(id: str, name: str, arguments: Any) -> ToolCall:
    return {"id": id, "type": "function", "function": {"name": name, "arguments": _as_text(arguments)}}


def _as_text(value: Any) -> str:
    from tracelens_client.values import to_json

    return value if isinstance(value, str) else to_json(value).decode()
