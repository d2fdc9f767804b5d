"""Puts a span's input and output together from the attributes and events that instrumentations spread them over."""

from typing import Any

from ingest.adapters import jsontext
from ingest.adapters.fields import mapping
from ingest.adapters.otlp.attributes import Attributes
from ingest.adapters.outputs import with_documents
from ingest.content import shapes as content
from ingest.content.chats import CALL_KEYS, CALL_PARTS, REPLY_KEYS, REPLY_PARTS, THOUGHT_PARTS
from tracelens_client.wire import Span

Event = dict[str, Any]  # name, time, attributes
MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
CONTENT_EVENTS = ("gen_ai.content.prompt", "gen_ai.content.completion", "gen_ai.client.inference.operation.details")
RESULT_FIELDS = {"db.query.result.id": "id", "db.query.result.score": "score", "db.query.result.document": "content"}
TOOL_RESULT = "gen_ai.tool.call.result"
PART_TYPES = ("text", "input_text", "output_text", "image", "image_url", *CALL_PARTS, *REPLY_PARTS, *THOUGHT_PARTS)
PART_KEYS = ("text", "json", "image", "document", "reasoningContent", "cachePoint", *CALL_KEYS, *REPLY_KEYS)
MESSAGE_KEYS = frozenset(("gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.request.messages"))
RARE_FIELDS = frozenset(("system", "tool_calls", "documents"))


def listed_events(values: dict[str, Any]) -> list[Event]:
    """Logfire and Pydantic AI may list a call's message events in one attribute, which this takes out."""
    if "events" not in values:
        return []
    listed = jsontext.embedded(values["events"]) if isinstance(values["events"], str) else values["events"]
    names = (*MESSAGE_EVENTS, "gen_ai.choice")
    if not isinstance(listed, list) or not all(mapping(fields).get("event.name") in names for fields in listed):
        return []
    del values["events"]
    return [{"name": fields.pop("event.name"), "time": None, "attributes": fields} for fields in listed]


def absorb_events(values: dict[str, Any], events: list[Event]) -> list[Event]:
    """Rewrite the events that carry content as the attributes that mean the same. Returns the other events."""
    others, asked, answered, results = [], [], [], []
    for event in events:
        name, fields = event["name"], event["attributes"]
        if name in CONTENT_EVENTS and fields.keys().isdisjoint(values):
            values |= fields
        elif name in MESSAGE_EVENTS and "gen_ai.input.messages" not in values:
            asked.append(_event_message(MESSAGE_EVENTS[name], fields))
        elif name == "gen_ai.choice" and "gen_ai.output.messages" not in values:
            answered.append(_event_message("assistant", fields))
        elif name == "tool.output" and fields.keys() & {"output", "content"} and TOOL_RESULT not in values:
            values[TOOL_RESULT] = fields["output"] if fields.keys() == {"output"} else fields
        elif name == "db.query.result" and "db.query.result.document" in fields:
            results.append({RESULT_FIELDS.get(key, key): value for key, value in fields.items()})
        else:
            others.append(event)
    if values.get("gen_ai.operation.name") == "execute_tool":
        # Strands tells a tool's arguments as a message, and its result as a choice.
        for key, said in (("gen_ai.tool.call.arguments", asked), (TOOL_RESULT, answered)):
            if len(said) == 1 and "content" in said[0]:
                values.setdefault(key, said.pop()["content"])
        for side, key in (("input", "gen_ai.tool.call.arguments"), ("output", TOOL_RESULT)):
            if key in values:
                values.pop(f"gen_ai.{side}.messages", None)
    for key, found in (("input.messages", asked), ("output.messages", answered), ("retrieval.documents", results)):
        if found:
            values[f"gen_ai.{key}"] = found
    return others


def _event_message(role: str, fields: dict[str, Any]) -> dict[str, Any]:
    message: dict[str, Any] = {"role": role} | fields
    for key in ("gen_ai.event.content", "message", "tool_calls"):
        if isinstance(message.get(key), str):
            message[key] = jsontext.embedded(message[key])
        if isinstance(message.get(key), dict):
            message |= message.pop(key)
    if "message" in message and "content" not in message:
        message["content"] = message.pop("message")
    _open_parts(message)
    if role == "tool" and "id" in message:
        message.setdefault("tool_call_id", message.pop("id"))
    return message


def _open_parts(message: dict[str, Any]) -> None:
    """An attribute can hold no list of objects, so a message's parts may come as JSON text."""
    said = message.get("content")
    if isinstance(said, str) and said.startswith("[{") and _are_parts(parts := jsontext.embedded(said)):
        message["content"] = parts


def _messages(sent: Any, found: Attributes) -> Any:
    """With the JSON text in them parsed. Text that does not parse was cut at the sender's limit for an attribute."""
    if isinstance(sent, str):
        found.hidden = found.hidden or sent.startswith("[{")
    if not isinstance(sent, list):
        return sent
    messages = [jsontext.embedded(one) if isinstance(one, str) and one.startswith("{") else one for one in sent]
    for message in messages:
        if isinstance(message, dict) and message.get("role") != "tool":
            _open_parts(message)
    return messages


def _side(side: str, found: Attributes) -> Any:
    value = found.payload(side)
    return _messages(value, found) if value and found.sources[side].key in MESSAGE_KEYS else value


def _are_parts(value: Any) -> bool:
    return isinstance(value, list) and all(_is_part(mapping(part)) for part in value)


def _is_part(part: dict[str, Any]) -> bool:
    """As distinct from a row of JSON that someone typed or a tool returned."""
    return part.get("type") in PART_TYPES or (len(part) == 1 and not part.keys().isdisjoint(PART_KEYS))


def fill(span: Span, found: Attributes) -> None:
    span.input, span.output = _side("input", found), _side("output", found)
    if found.listed or not RARE_FIELDS.isdisjoint(found.sources):
        _fill_chat(span, found)
        _fill_documents(span, found)
    if span.type in ("retriever", "reranker") and span.output is not None and not _is_tidy(span.output):
        span.output = with_documents(span.output)
    if span.type == "tool":
        span.input, span.output = _arguments(span.input, found), _result(span.output)
    if span.type == "agent" and span.input is None:
        span.input = _opening(found.rest.get("pydantic_ai.all_messages"))


def _arguments(given: Any, found: Attributes) -> Any:
    """OpenLLMetry sends all that LangChain's callback got, of which a tool's arguments are one part."""
    if "input_str" in mapping(given) and isinstance(given.get("inputs"), dict):
        found.rest["traceloop.entity.input"] = given
        return given["inputs"]
    return given


def _result(output: Any) -> Any:
    """A tool's result, out of the one message or block that it was wrapped in."""
    match output:
        case [{"role": "tool", "parts": [{"type": "tool_call_response", "response": response}]}]:
            return _result(response)
        case [{"json": value} as block] if len(block) == 1:
            return value
        case [{"text": str(text), **others}] if others in ({}, {"type": "text"}):
            return jsontext.embedded(text) if text[:1] in "{[" else text
    return output


def _fill_chat(span: Span, found: Attributes) -> None:
    if asked := _messages(found.spread("input"), found):
        span.input = _one_copy(span.input, asked, found, "input")
    if answered := _messages(found.spread("output"), found):
        answered = [{"role": "assistant"} | m if "function_call" in mapping(m) else m for m in answered]
        span.output = _one_copy(span.output, answered, found, "output")
    if (tools := found.spread("tools")) and "tools" not in mapping(span.input):
        found.rest["tools"] = [mapping(tool).get("json_schema", tool) for tool in tools]
    if system := found.payload("system"):
        instructions = {"role": "system", "parts" if isinstance(system, list) else "content": system}
        if span.input is None:
            found.rest["gen_ai.system_instructions"] = system
        else:
            said = span.input if isinstance(span.input, list) else [{"role": "user", "content": span.input}]
            span.input = [instructions, *said]
    if calls := found.payload("tool_calls"):
        span.output = {"role": "assistant", "content": span.output, "tool_calls": calls}


def _one_copy(value: Any, messages: list[Any], found: Attributes, side: str) -> Any:
    """OpenInference sends a chat twice: as the client's own JSON, and message by message, which may be only a part."""
    if value is None:
        return {"messages": messages}
    said, own = _said(messages), [(value, 0)] if isinstance(value, str) else _said(value)
    if said == own or (said and own and set(said) <= {("", 0), *own}):
        return value
    found.rest[found.sources[side].key] = value
    return {"messages": messages}


def _said(value: Any) -> list[tuple[str, int]] | None:
    chat = content.messages(value)
    return [(message.text, len(message.tool_calls)) for message in chat] if chat else None


def _fill_documents(span: Span, found: Attributes) -> None:
    if given := found.spread("input_documents"):
        query = found.rest.pop("reranker.query", None)
        span.input = _beside(given, span.input, found, "input") | ({"query": query} if query else {})
    documents = found.spread("documents") or found.payload("documents")
    if documents is not None:
        span.type = span.type or "retriever"
        span.output = _beside(documents, span.output, found, "output")


def _beside(documents: Any, value: Any, found: Attributes, side: str) -> dict[str, Any]:
    """The documents, with the span's other input or output unless that only repeats them."""
    if value is None:
        return {"documents": documents}
    repeated = None if isinstance(value, str) else content.documents(value)
    if repeated is None or not isinstance(documents, list) or len(repeated) != len(documents):
        return {"documents": documents, "query" if side == "input" else "value": value}
    known = {leaf for _, leaf in content.leaves(documents)} | {"Document"}
    if any(leaf not in known for _, leaf in content.leaves(value)):
        found.rest[found.sources[side].key] = value
    return {"documents": documents}


def _is_tidy(output: Any) -> bool:
    documents = mapping(output).get("documents")
    return isinstance(documents, list) and all("content" in mapping(document) for document in documents)


def _opening(conversation: Any) -> Any:
    """Pydantic AI gives an agent no input, only its whole conversation: the last that the user said."""
    chat = jsontext.embedded(conversation) if isinstance(conversation, str) else conversation
    if not isinstance(chat, list):
        return None
    asked = [n for n, message in enumerate(chat) if mapping(message).get("role") == "user" and _has_text(message)]
    return [chat[asked[-1]]] if asked else None


def _has_text(message: dict[str, Any]) -> bool:
    return any(part.get("type") == "text" for part in _parts(message))


def _parts(message: Any) -> list[dict[str, Any]]:
    parts = mapping(message).get("parts")
    return [mapping(part) for part in parts] if isinstance(parts, list) else []


def lacks_content(value: Any) -> bool:
    """With content capture off, some senders still send the outline of the messages or documents."""
    if type(value) is str:
        return False
    if isinstance(value, list):
        parts = (part for message in value for part in _parts(message))
        return any(part.get("type") == "text" and "content" not in part and "text" not in part for part in parts)
    documents = value.get("documents") if isinstance(value, dict) else None
    return isinstance(documents, list) and any(isinstance(d, dict) and d.keys() <= {"id", "score"} for d in documents)
