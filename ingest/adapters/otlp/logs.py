"""OpenTelemetry log records that carry a model call's messages. `ingest.logged_messages` joins them to their span."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from msgspec import Struct

from ingest.adapters import jsontext, plain_messages
from ingest.adapters.fields import each, label, mapping
from ingest.adapters.otlp import ids
from ingest.adapters.otlp.otel import OtelSpan, Resource
from ingest.adapters.outputs import finish_reason
from ingest.delivery import BadInput, Delivery
from ingest.logged_messages import LOGGED_AT, SIDES
from ingest.record import CONTENT_DROPPED, FINISH_REASON

T = TypeVar("T")
Message = dict[str, Any]
CHOICE = "gen_ai.choice"
DETAILS = "gen_ai.client.inference.operation.details"
MESSAGE_EVENT = re.compile(r"gen_ai\.(system|developer|user|assistant|tool)\.message")
ROLE_OF_SIDE = {"input": "user", "output": "assistant"}
HIDDEN = "<elided>"  # Google's instrumentations send this with content capture off.


class LogRecord(Struct):
    trace_id: str
    span_id: str
    event_name: str
    time: int  # In nanoseconds.
    body: Any
    attributes: dict[str, Any]

    @property
    def name(self) -> str:
        return self.event_name or label(self.attributes.get("event.name")) or ""

    @property
    def is_genai(self) -> bool:
        """Whether it is about a model call. An app's other logs are of no use to a diagnosis."""
        return self.name in (CHOICE, DETAILS) or bool(MESSAGE_EVENT.fullmatch(self.name) or _gathered(self.body))


def read(records: Sequence[tuple[Resource, T]], parse: Callable[[T], LogRecord], delivery: Delivery) -> None:
    """A request's records, each with the process that logged it."""
    kept: defaultdict[Resource, list[LogRecord]] = defaultdict(list)

    def keep(sent: tuple[Resource, T]) -> None:
        record = parse(sent[1])
        if record.is_genai:
            if not record.span_id.strip("0"):
                raise BadInput(f"{record.name[:100]} was logged outside any span, so it belongs to no trace")
            ids.check(record.trace_id, record.span_id)
            kept[sent[0]].append(record)

    each(records, keep, delivery, "logRecords")
    for resource, logged in kept.items():
        add(resource, logged)


def add(resource: Resource, records: list[LogRecord]) -> None:
    """Each span's records become one message about it."""
    chats: defaultdict[tuple[str, str], list[LogRecord]] = defaultdict(list)
    for record in records:
        if record.name == DETAILS:
            _describe(resource, record, record.attributes | mapping(record.body), {})
        else:
            chats[record.trace_id, record.span_id].append(record)
    for chat in chats.values():
        _add_chat(resource, chat)


def _add_chat(resource: Resource, records: list[LogRecord]) -> None:
    attributes: dict[str, Any] = {}
    times: dict[str, list[int]] = {}
    for record in records:
        for side, message in _messages(record):
            if side == "output" and (reason := finish_reason(message.get("finish_reason"))):
                attributes.setdefault(FINISH_REASON, reason)
            if _has_content(message):
                attributes.setdefault(f"gen_ai.{side}.messages", []).append(message)
                times.setdefault(side, []).append(record.time)
    _describe(resource, records[0], attributes, times)


def _describe(resource: Resource, record: LogRecord, attributes: dict[str, Any], times: dict[str, list[int]]) -> None:
    attributes = {"gen_ai.operation.name": "chat"} | {k: v for k, v in attributes.items() if k != "event.name"}
    resource.add(OtelSpan(record.trace_id, record.span_id, "", "", 0, 0, 0, attributes, 0, None, [], []), "")
    span = resource.delivery.spans[-1]
    span.attributes = rest = span.attributes or {}
    span.name = span.component_key = None  # They are for the span itself to say.
    outline = rest.pop(CONTENT_DROPPED, False) and record.name == DETAILS
    rest[LOGGED_AT] = {}
    for side in SIDES:
        said = None if outline else getattr(span, side)
        if said is not None and not isinstance(said, list):
            said = [{"role": ROLE_OF_SIDE[side], "content": said}]
        setattr(span, side, said or None)
        if said:
            rest[LOGGED_AT][side] = times.get(side) or [record.time] * len(said)


def _fields(record: LogRecord) -> dict[str, Any]:
    """An event's fields are its body, which .NET sends as JSON text, or else are among its attributes."""
    body = record.body or record.attributes.get("gen_ai.event.content")
    if isinstance(body, str):
        parsed = jsontext.embedded(body)
        return parsed if isinstance(parsed, dict) else {"content": body}
    return mapping(body) or {key: value for key, value in record.attributes.items() if "." not in key}


def _messages(record: LogRecord) -> list[tuple[str, Message]]:
    if gathered := _gathered(record.body):
        return [(side, message) for side, item in gathered for message in _unpacked(mapping(item), side)]
    event = MESSAGE_EVENT.fullmatch(record.name)
    return [("input" if event else "output", _message(event[1] if event else "assistant", _fields(record)))]


def _message(role: str, fields: dict[str, Any]) -> Message:
    message = dict(fields)
    if isinstance(message.get("message"), dict):
        message |= message.pop("message")
    elif "message" in message:
        message["content"] = message.pop("message")
    if "parts" in mapping(message.get("content")):  # Gemini's own message, whole.
        message |= message.pop("content")
    message["role"] = message.get("role") or role
    if message["role"] == "tool" and "id" in message:
        message["tool_call_id"] = message.pop("id")
    return message


def _has_content(message: Message) -> bool:
    """With content capture off the events still come, holding only roles and the names of tools."""
    calls = message.get("tool_calls")
    with_arguments = isinstance(calls, list) and any(
        mapping(mapping(call).get("function") or call).get("arguments") is not None for call in calls
    )
    return with_arguments or bool(message.get("parts")) or message.get("content") not in (None, "", [], HIDDEN)


def _gathered(body: Any) -> list[tuple[str, Any]]:
    """AWS's distribution moves all of a span's messages into one record."""
    sides = {side: mapping(mapping(body).get(side)).get("messages") for side in SIDES}
    return [(side, item) for side, items in sides.items() if isinstance(items, list) for item in items]


def _unpacked(item: dict[str, Any], side: str) -> list[Message]:
    """There a message's content is a whole event, or JSON text that may hold a whole chat."""
    inner = item.get("content")
    message = _message(label(item.get("role")) or ROLE_OF_SIDE[side], inner if isinstance(inner, dict) else item)
    said = message.get("content")
    parsed = jsontext.embedded(said) if isinstance(said, str) and said[:1] in "[{" else said
    return plain_messages.messages(parsed) or [message | {"content": parsed}]
