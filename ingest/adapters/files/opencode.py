"""opencode's sessions, from `opencode export` or its server, and what `opencode run --format json` prints."""

from typing import Any

from msgspec import Struct

from ingest.adapters.fields import convert, label, mapping
from ingest.adapters.files.times import moment
from ingest.adapters.files.turns import Session, Step
from ingest.adapters.jsontext import as_text
from ingest.delivery import Delivery
from tracelens_client.wire import Count, Error, Usage

APP = "opencode"
ABORTED = "MessageAbortedError"  # The user stopped the answer.


class Cache(Struct, frozen=True):
    read: Count = 0
    write: Count = 0


class Tokens(Struct):
    input: Count = 0
    output: Count = 0
    reasoning: Count = 0
    total: Count | None = None
    cache: Cache = Cache()


class Message(Struct):
    info: dict[str, Any]
    parts: list[dict[str, Any]]


class Export(Struct):
    info: dict[str, Any]
    messages: list[Message]


class Opencode:
    def __init__(self, done: list[Delivery]) -> None:
        self.done = done
        self.sessions: dict[str, Session] = {}
        self.replies: dict[str, Step] = {}  # The response that each session's parts now belong to.

    @staticmethod
    def recognises(line: dict[str, Any]) -> bool:
        if "sessionID" in line:
            return "part" in line or line.get("type") == "error"
        messages = line.get("messages")
        first = mapping(messages[0]) if "info" in line and isinstance(messages, list) and messages else line
        return "info" in first and "parts" in first

    def add(self, line: dict[str, Any]) -> None:
        if "messages" in line:
            export = convert(line, Export)
            for message in export.messages:
                self._read_message(message, label(export.info.get("id")))
        elif "parts" in line:
            self._read_message(convert(line, Message), None)
        elif session_id := label(line.get("sessionID")):
            self._read_event(session_id, line)

    def finish(self) -> None:
        for session in self.sessions.values():
            session.end_turn()

    def _session(self, session_id: str, *, whole: bool) -> Session:
        return self.sessions.setdefault(session_id, Session(self.done, APP, session_id, whole=whole))

    def _read_event(self, session_id: str, event: dict[str, Any]) -> None:
        session, part, time = self._session(session_id, whole=False), mapping(event.get("part")), event.get("timestamp")
        if part.get("type") == "step-start" or session_id not in self.replies or "error" in event:
            self.replies[session_id] = session.add(Step("assistant", start=moment(time)))
        reply = self.replies[session_id]
        reply.end, reply.error = moment(time), _error(event.get("error"))
        _read_part(session, reply, part)

    def _read_message(self, message: Message, session_id: str | None) -> None:
        info, times = message.info, mapping(message.info.get("time"))
        session = self._session(session_id or label(info.get("sessionID")) or APP, whole=True)
        start, end = moment(times.get("created")), moment(times.get("completed") or times.get("created"))
        if info.get("role") == "user":
            texts = [part for part in message.parts if part.get("type") == "text" and label(part.get("text"))]
            for role, is_added in (("system", True), ("user", False)):
                if said := [str(part["text"]) for part in texts if bool(part.get("synthetic")) == is_added]:
                    session.add(Step(role, "\n".join(said), start, end))
            return
        model = label(info.get("modelID"))
        replies = [session.add(Step("assistant", None, start, end, model=model))]
        for part in message.parts:
            if part.get("type") == "step-start" and (replies[-1].calls or replies[-1].content):
                replies.append(session.add(Step("assistant", None, session.latest, end, model=model)))
            _read_part(session, replies[-1], part)
        last = replies[-1]
        last.error, last.finish_reason = _error(info.get("error")), last.finish_reason or label(info.get("finish"))
        if not any(reply.usage for reply in replies):
            last.usage = _usage(info)


def _read_part(session: Session, reply: Step, part: dict[str, Any]) -> None:
    match part.get("type"):
        case "text":
            reply.say(label(part.get("text")) or "")
        case "step-finish":
            reply.usage, reply.finish_reason = _usage(part), label(part.get("reason"))
        case "tool":
            state, call_id = mapping(part.get("state")), label(part.get("callID"))
            reply.call(call_id, label(part.get("tool")), mapping(state.get("input")))
            start, end = (moment(mapping(state.get("time")).get(key)) for key in ("start", "end"))
            if state.get("status") == "error":
                error = Error(message=as_text(state.get("error")))
                session.add(Step("tool", error.message, start, end, call_id=call_id, error=error))
            elif "output" in state:
                session.add(Step("tool", state["output"], start, end, call_id=call_id))


def _error(sent: Any) -> Error | None:
    if not sent or mapping(sent).get("name") == ABORTED:
        return None
    fields = mapping(sent) | mapping(mapping(sent).get("data"))
    return Error(type=label(fields.get("name") or fields.get("type")), message=as_text(fields.get("message") or sent))


def _usage(counted: dict[str, Any]) -> Usage | None:
    """Cached tokens are beside the input, and reasoning is beside the output unless the total says otherwise."""
    sent, cost = convert(counted.get("tokens") or {}, Tokens), counted.get("cost")
    asked = sent.input + sent.cache.read + sent.cache.write
    if not (asked or sent.output):
        return None
    return convert(
        {
            "input_tokens": asked,
            "output_tokens": sent.output + (0 if sent.total == asked + sent.output else sent.reasoning),
            "cache_read_tokens": sent.cache.read,
            "cache_write_tokens": sent.cache.write,
            "reasoning_tokens": sent.reasoning,
            "cost": cost or None,  # 0 stands for a price that it does not know.
        },
        Usage,
    )
