"""Chat logs: each message becomes a span, whose id is its number."""

from typing import Any

from msgspec import Struct

from ingest.adapters import native
from ingest.adapters.failures import fail
from ingest.adapters.fields import check_depth, convert, each, label, mapping
from ingest.content import shapes as content
from ingest.content.chats import ROLES
from ingest.delivery import BadInput, Delivery
from ingest.record import TOOL_CALL_ID
from tracelens_client.wire import Error, Span

TYPES = {"system": "prompt", "user": "user", "assistant": "llm", "tool": "tool"}
OWN_FIELDS = ("messages", "flag")


class Turn(Struct):
    role: str | None = None
    name: str | None = None
    content: Any = None
    tool_calls: list[Any] | None = None
    tool_call_id: str | int | None = None


class Log(Struct):
    messages: list[Any]
    flag: dict[str, Any] | None = None


def translate(sent: dict[str, Any]) -> Delivery:
    log = convert(sent, Log)
    described = {key: value for key, value in sent.items() if key not in OWN_FIELDS}
    if type(sent.get("trace_id")) is int:
        described["trace_id"] = str(sent["trace_id"])
    trace = native.read_trace(described)
    trace.metadata = (trace.metadata or {}) | {"format": "chat"}
    delivery = Delivery(traces=[trace], complete=[trace.trace_id])
    calls = Calls()
    each(
        list(enumerate(log.messages)),
        lambda turn: delivery.spans.append(_span(trace.trace_id, *turn, calls)),
        delivery,
        "messages",
    )
    if log.flag is not None:
        flag = log.flag | {"trace_id": trace.trace_id, "span_id": label(log.flag.get("span_id"))}
        each([flag], lambda item: delivery.flags.append(native.read_flag(item)), delivery, "flag")
    return delivery


class Calls:
    """The tool calls that have been made so far, and the replies that no speaker has yet seen."""

    def __init__(self) -> None:
        self.by_id: dict[str, tuple[str, content.ToolCall]] = {}
        self.latest: list[tuple[str, content.ToolCall]] = []
        self.replies: list[str] = []

    def made(self, span_id: str, calls: list[content.ToolCall]) -> None:
        self.latest = [(span_id, call) for call in reversed(calls)]
        self.by_id |= {call.id: (span_id, call) for call in calls if call.id}

    def answered(self, call_id: str | None) -> tuple[str, content.ToolCall] | None:
        """A reply without an id answers the calls in their order."""
        return self.by_id.get(call_id) if call_id else self.latest.pop() if self.latest else None


def _span(trace_id: str, number: int, item: Any, calls: Calls) -> Span:
    check_depth(item)
    turn = convert(item, Turn)
    if not (turn.role or turn.name):
        raise BadInput("role: a message needs a role or a name")
    role = ROLES.get((turn.role or "").lower())
    results = _tool_results(turn) if role == "user" and not turn.name else []
    role = "tool" if results else role
    kind = TYPES[role] if role == "tool" or (role and not turn.name) else "agent"
    attributes = {key: value for key, value in item.items() if key not in ("name", "content", "tool_calls")}
    span = Span(trace_id=trace_id, span_id=str(number), type=kind, output=turn.content, attributes=attributes)
    span.name = turn.name
    message = {"role": "assistant", "content": turn.content, "tool_calls": turn.tool_calls}
    if results:
        _link_results(span, results, calls)
    elif kind == "tool":
        _link_reply(span, label(turn.tool_call_id), calls)
    else:
        span.inputs_from, calls.replies = calls.replies or None, []
    may_call = turn.tool_calls or not isinstance(turn.content, str)
    if made := [call for said in (may_call and content.messages(message)) or () for call in said.tool_calls]:
        calls.made(span.span_id, made)
    if made or turn.tool_calls:
        span.output = message
    span.name = span.component_key = span.name or turn.role
    return span


def _tool_results(turn: Turn) -> list[dict[str, Any]]:
    """Anthropic's logs give a tool's reply as parts of a message from the user."""
    parts = turn.content if isinstance(turn.content, list) else []
    return parts if all(mapping(part).get("type") == "tool_result" for part in parts) else []


def _link_results(span: Span, results: list[dict[str, Any]], calls: Calls) -> None:
    _link_reply(span, label(results[0].get("tool_use_id")), calls)
    if len(results) > 1:  # The span stands for several calls, so no one call's name or arguments are its own.
        span.name, span.input = "tools", None
    if failed := [result for result in results if result.get("is_error")]:
        fail(span, Error(message=content.main_text({"role": "user", "content": failed})))


def _link_reply(span: Span, call_id: str | None, calls: Calls) -> None:
    calls.replies.append(span.span_id)
    if found := calls.answered(call_id):
        caller, call = found
        span.inputs_from, span.input, span.name = [caller], call.arguments, span.name or call.name
        call_id = call.id
    if call_id:
        span.attributes = mapping(span.attributes) | {TOOL_CALL_ID: call_id}
