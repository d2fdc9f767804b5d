"""Finds chat messages in the dialects of the providers, LangChain, LlamaIndex, Vercel AI and OpenTelemetry."""

from typing import Any

from msgspec import Struct

from ingest.adapters import jsontext
from ingest.content.media import without_media
from ingest.delivery import BadInput

Path = tuple[str | int, ...]

ROLES = {
    **dict.fromkeys(("system", "developer", "systemmessage"), "system"),
    **dict.fromkeys(("user", "human", "humanmessage"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "chatbot", "aimessage", "aimessagechunk"), "assistant"),
    **dict.fromkeys(("tool", "function", "toolmessage", "functionmessage"), "tool"),
}
# Keys under which a request, a response or a graph's state holds its messages, in order of preference.
CHAT_KEYS = ("messages", "choices", "generations", "candidates", "contents", "message", "output", "input", "prompt")
WRAPPER_KEYS = ("outputs", "steps", "inputs", "update", "new_message", "kwargs", "args")
SYSTEM_KEYS = ("system", "instructions", "system_instruction", "system_instructions", "systemInstruction")
BODY_KEYS = frozenset(("content", "parts", "blocks", "tool_calls", "toolCalls", "function_call", "text", "refusal"))
# OpenAI's Responses API lists these beside the messages.
CALL_ITEMS, REPLY_ITEMS = ("function_call", "custom_tool_call"), ("function_call_output", "custom_tool_call_output")
CALL_PARTS = (*CALL_ITEMS, "tool_call", "tool_use", "tool-call", "server_tool_use", "mcp_tool_use")
REPLY_PARTS = (*REPLY_ITEMS, "tool_call_response", "tool_result", "tool-result", "mcp_tool_result")
# Gemini and Bedrock give a part no type, but one key that says what it is.
CALL_KEYS = ("functionCall", "function_call", "toolUse")
REPLY_KEYS = ("functionResponse", "function_response", "toolResult")
PART_KEYS = frozenset(("type", "block_type", *REPLY_KEYS))
THOUGHT_PARTS = ("reasoning", "thinking", "redacted_thinking")
# Parts and items that say nothing to the reader, though they may have `content`.
UNSAID_PARTS = (*THOUGHT_PARTS, "thought", "blob", "compaction", "item_reference", "mcp_list_tools")
# Gemini's Interactions API gives a step a type in place of a role.
STEP_ROLES = {"user_input": "user", "model_output": "assistant"}
CALL_ID_KEYS = ("call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id")
NAME_KEYS = ("name", "toolName", "tool_name")
ARGUMENT_KEYS = ("arguments", "args", "input", "tool_kwargs")
RESULT_KEYS = ("response", "result", "output", "content")


class ToolCall(Struct, kw_only=True):
    id: str | None
    name: str
    arguments: Any  # Parsed; the raw string where it was not valid JSON.
    valid: bool = True


class Message(Struct, kw_only=True):
    role: str  # system, user, assistant, tool, or the sender's own word.
    text: str
    path: Path  # Of the message inside the value.
    name: str | None = None
    tool_calls: list[ToolCall] = []
    tool_call_id: str | None = None


def find_messages(value: Any, path: Path, wrappers: int) -> list[Message] | None:
    """`wrappers` bounds how deep the search goes."""
    if isinstance(value, list):
        return _read_list(value, path, wrappers) if value and wrappers else None
    if not isinstance(value, dict) or not wrappers:
        return None
    if found := _read_message(value, path) or _read_wrapped(value, ("content",), path):
        return found
    for key in value if len(value) == 1 else CHAT_KEYS + WRAPPER_KEYS:
        inner = value.get(key)
        if isinstance(inner, dict | list) and (found := find_messages(inner, (*path, key), wrappers - 1)):
            return _instructions(value, path) + found
    return _read_plain_request(value, path)


def _read_list(items: list[Any], path: Path, wrappers: int) -> list[Message] | None:
    found: list[Message] = []
    for index, item in enumerate(items):
        where = (*path, index)
        if isinstance(item, dict):
            if item.get("type") in UNSAID_PARTS:
                continue
            read = _read_message(item, where) or _read_choice(item, where, path)
        elif isinstance(item, list) and len(item) == 2 and isinstance(item[0], str) and item[0] in ROLES:
            read = _read_body(ROLES[item[0]], {"content": item[1]}, where)
        elif isinstance(item, str) and path[-1:] == ("messages",):
            read = [Message(role="user", text=without_media(item), path=where)]
        else:
            read = find_messages(item, where, wrappers - 1) if isinstance(item, list) else None
        if read:
            found += read
        elif not found and not (isinstance(item, dict) and str(item.get("type")).endswith("_call")):
            return None
    return found or None


def _read_plain_request(value: dict[str, Any], path: Path) -> list[Message] | None:
    """A request whose one user message is a bare string."""
    for key in ("input", "prompt", "contents"):
        if isinstance(value.get(key), str) and (system := _instructions(value, path)) and _is_request(value):
            return [*system, Message(role="user", text=without_media(value[key]), path=(*path, key))]
    return None


def _is_request(value: dict[str, Any]) -> bool:
    return "model" in value or len(value) == 2


def _instructions(value: dict[str, Any], path: Path) -> list[Message]:
    if isinstance(config := value.get("config"), dict) and "contents" in value:  # Where Gemini's client has them.
        value, path = config, (*path, "config")
    for key in SYSTEM_KEYS:
        if said := value.get(key):
            body = said if isinstance(said, dict) else {"content": said}
            return [message for message in _read_body("system", body, (*path, key)) if message.text]
    return []


def _read_choice(item: dict[str, Any], path: Path, above: Path) -> list[Message] | None:
    """One of a response's alternatives, which wraps its message or is bare text."""
    if found := _read_wrapped(item, ("message", "delta", "content"), path):
        return found
    if isinstance(item.get("text"), str) and ("choices" in above or "generations" in above):
        return [Message(role="assistant", text=item["text"], path=path)]
    return None


def _read_wrapped(item: dict[str, Any], keys: tuple[str, ...], path: Path) -> list[Message] | None:
    for key in keys:
        if isinstance(inner := item.get(key), dict) and (found := _read_message(inner, (*path, key))):
            return found
    return None


def _read_message(item: dict[str, Any], path: Path) -> list[Message] | None:
    role, kind = item.get("role"), item.get("type")
    if isinstance(role, str):
        known = ROLES.get(role.lower())
        if not BODY_KEYS.isdisjoint(item) or (known and len(item) == 1):
            return _read_body(known or role, item, path)
        return None
    if not isinstance(kind, str):
        return None
    if kind == "constructor":
        name, fields = item.get("id"), item.get("kwargs")
        if isinstance(name, list) and name and isinstance(fields, dict):
            role = ROLES.get(str(name[-1]).lower()) or fields.get("role")
            return _read_body(role, fields, path) if isinstance(role, str) else None
    elif kind in CALL_ITEMS or kind in REPLY_ITEMS:
        return _read_body("assistant", {"content": [item]}, path)
    elif role := ROLES.get(kind.lower()) or STEP_ROLES.get(kind):
        fields = item["data"] if isinstance(item.get("data"), dict) else item
        return _read_body(role, fields, path) if "content" in fields else None
    return None


def _read_body(role: str, fields: dict[str, Any], path: Path) -> list[Message]:
    """One message, or several where it carries tool results, each of which is a message of its own."""
    extra = fields.get("additional_kwargs")  # Where LangChain and LlamaIndex keep the provider's own fields.
    extra = extra if isinstance(extra, dict) else {}
    message = Message(role=role, text="", path=path, name=_word(fields, ("name",)))
    message.tool_call_id = _word(extra | fields, CALL_ID_KEYS[:-1])
    body = next(filter(None, map(fields.get, ("content", "parts", "blocks", "text", "refusal"))), None)
    if body is None and isinstance(spoken := fields.get("audio"), dict):
        body = spoken.get("transcript")
    replies: list[Message] = []
    if isinstance(body, list) and (role != "tool" or _are_parts(body)):
        message.text = "\n".join(filter(None, [_read_part(part, message, replies) for part in body]))
    else:
        message.text = _text(fields.get("content") if body is None else body)
    # One call can be in all three places.
    message.tool_calls = _listed_calls(fields) or message.tool_calls or _listed_calls(extra)
    return [*replies, message] if message.text or message.tool_calls or not replies else replies


def _listed_calls(fields: dict[str, Any]) -> list[ToolCall]:
    calls = []
    for key in ("tool_calls", "toolCalls", "invalid_tool_calls"):
        if isinstance(listed := fields.get(key), list):
            calls += [_read_call(call) for call in listed if isinstance(call, dict)]
    if not calls and isinstance(single := fields.get("function_call"), dict):
        calls.append(_read_call(single))
    return calls


def _are_parts(body: list[Any]) -> bool:
    return all(isinstance(part, dict) and not PART_KEYS.isdisjoint(part) for part in body)


def _read_part(part: Any, message: Message, replies: list[Message]) -> str:
    """The part's text. A tool call goes to `message`, and a tool result to `replies`."""
    if not isinstance(part, dict):
        return _text(part)
    kind = part.get("type") or part.get("block_type")
    call = part if kind in CALL_PARTS else _first(part, CALL_KEYS)
    reply = part if kind in REPLY_PARTS else _first(part, REPLY_KEYS)
    if isinstance(call, dict):
        message.tool_calls.append(_read_call(call))
    elif isinstance(reply, dict):
        text, name = _text(_unwrapped(_first(reply, RESULT_KEYS))), _word(reply, NAME_KEYS)
        replies.append(
            Message(role="tool", text=text, path=message.path, name=name, tool_call_id=_word(reply, CALL_ID_KEYS))
        )
    elif kind not in UNSAID_PARTS and not part.get("thought"):
        return without_media(_word(part, ("text", "content", "refusal")) or "")
    return ""


def _read_call(call: dict[str, Any]) -> ToolCall:
    named = call["function"] if isinstance(call.get("function"), dict) else call
    name, arguments = _word(named, NAME_KEYS) or "", _first(named, ARGUMENT_KEYS)
    read = ToolCall(id=_word(call, CALL_ID_KEYS), name=name, arguments=arguments)
    if isinstance(arguments, str) and call.get("type") != "custom_tool_call":  # Whose input is free text.
        try:
            read.arguments = jsontext.loads(arguments.strip().encode(errors="replace") or b"{}")
        except BadInput:
            read.valid = False
    return read


def _unwrapped(result: Any) -> Any:
    """A tool's result without the wrapping of Vercel AI or Bedrock."""
    match result:
        case {"type": "text" | "json" | "content" | "error-text" | "error-json", "value": value} if len(result) == 2:
            return value
        case [{"json": value} | {"text": value} as part] if len(part) == 1:
            return value
    return result


def _text(body: Any) -> str:
    if isinstance(body, list) and body and _are_parts(body) and any("text" in part for part in body):
        body = "\n".join(part["text"] for part in body if isinstance(part.get("text"), str))
    return without_media(jsontext.as_text(body) or "")


def _first(fields: dict[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if (value := fields.get(key)) is not None:
            return value
    return None


def _word(fields: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    value = _first(fields, keys)
    return value if isinstance(value, str) else None
