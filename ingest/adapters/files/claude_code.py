"""Claude Code's session logs, and what it prints with `--output-format stream-json`."""

import re
from typing import Any

from msgspec import Struct, field

from ingest.adapters import tokens
from ingest.adapters.fields import convert, label, mapping
from ingest.adapters.files.times import moment
from ingest.adapters.files.turns import Session, Step, text_of
from ingest.adapters.jsontext import as_text
from ingest.content.shapes import leaves
from ingest.delivery import Delivery
from tracelens_client.wire import Error

APP = "Claude Code"
NO_MODEL = "<synthetic>"  # The program wrote the message itself.
INTERRUPTED = "[Request interrupted by user"
# The program's own words under the role `user`. The first are the output of a command that no model saw.
_COMMAND_OUTPUT = re.compile(r"\s*<(?:local-command|bash)-std(?:out|err)>")
_CONTEXT = re.compile(r"\s*<(system-reminder|ide_\w+|local-command-caveat)>(?:(?!</\1>).)*</\1>\s*", re.DOTALL)
# What the model was shown beside the messages. The other kinds are bookkeeping.
ATTACHMENTS = ("file", "directory", "edited_text_file", "nested_memory", "queued_command", "selected_lines_in_ide")
COMMANDS = ("<command-name>", "<command-message>", "<bash-input>")


class Message(Struct):
    id: str | None = None
    model: str | None = None
    content: str | list[dict[str, Any]] | None = None
    stop_reason: str | None = None
    usage: dict[str, Any] | None = None


class Line(Struct, rename="camel"):
    type: str
    message: Message
    timestamp: Any = None
    agent_id: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    caller: str | None = field(name="parent_tool_use_id", default=None)


class Thread(Session):
    """The main conversation, or a sub-agent's."""

    reply: tuple[str | None, Step] | None = None


class ClaudeCode:
    def __init__(self, done: list[Delivery]) -> None:
        self.done = done
        self.threads: dict[tuple[str, str | None], Thread] = {}
        self.whole: dict[str, bool] = {}
        self.side_roots: dict[str | None, str | None] = {}
        self.seen: set[tuple[str, str]] = set()

    @staticmethod
    def recognises(line: dict[str, Any]) -> bool:
        if "sessionId" in line or "session_id" in line:
            return ("message" in line and line.get("type") in ("user", "assistant")) or (
                "type" in line and not line.keys().isdisjoint(("parentUuid", "operation", "subtype", "permissionMode"))
            )
        return "type" in line and ("leafUuid" in line or "snapshot" in line)

    def add(self, line: dict[str, Any]) -> None:
        session_id = label(line.get("sessionId") or line.get("session_id"))
        uuid, parent = label(line.get("uuid")), label(line.get("parentUuid"))
        if not session_id or (session_id, uuid) in self.seen:  # A resumed session writes its lines again.
            return
        if uuid:
            self.seen.add((session_id, uuid))
        if line.get("isSidechain"):
            self.side_roots[uuid] = self.side_roots.get(parent, uuid)
        elif uuid or "message" in line:
            continued = parent or line.get("logicalParentUuid") or "sessionId" not in line
            self.whole.setdefault(session_id, not continued)
        if line.get("type") == "result":
            _count_the_rest(self._thread(session_id, None), mapping(line.get("usage")))
        attached = mapping(line.get("attachment"))
        if attached.get("type") in ATTACHMENTS:
            line = line | {"type": "user", "isMeta": True, "message": {"content": _as_lines(attached)}}
        if line.get("type") in ("user", "assistant"):
            said = convert(line, Line)
            agent = said.caller or ((said.agent_id or self.side_roots[uuid] or "agent") if said.is_sidechain else None)
            (_read_user if said.type == "user" else _read_assistant)(self._thread(session_id, agent), said)

    def _thread(self, session_id: str, agent: str | None) -> Thread:
        if (session_id, agent) not in self.threads:
            whole = not agent and self.whole.get(session_id, True)
            thread = self.threads[session_id, agent] = Thread(self.done, APP, session_id, whole=whole)
            if agent:
                thread.facts["name"] = f"{APP} sub-agent"
        return self.threads[session_id, agent]

    def finish(self) -> None:
        for thread in self.threads.values():
            thread.end_turn()


def _count_the_rest(thread: Thread, stated: dict[str, Any]) -> None:
    """A printed reply has the output count of its first token. Only the run's last line has the whole."""
    usages = [step.usage for step in thread.steps if step.usage]
    rest = (tokens.count(stated.get("output_tokens")) or 0) - sum(usage.output_tokens or 0 for usage in usages)
    if usages and rest > 0:
        usages[-1].output_tokens = (usages[-1].output_tokens or 0) + rest
    thread.end_turn()


def _as_lines(value: Any) -> str:
    return "\n".join(str(leaf) for _, leaf in leaves(value))


def _parts(message: Message) -> list[dict[str, Any]]:
    return [{"type": "text", "text": message.content}] if isinstance(message.content, str) else message.content or []


def _read_user(thread: Thread, line: Line) -> None:
    time, parts = moment(line.timestamp), _parts(line.message)
    results = [part for part in parts if part.get("type") == "tool_result"]
    for result in results:
        reply = Step("tool", text_of(result.get("content") or ""), end=time, call_id=label(result.get("tool_use_id")))
        reply.start = thread.reply[1].end if thread.reply else time
        reply.error = Error(message=as_text(reply.content)) if result.get("is_error") else None
        thread.add(reply)
    typed = []
    for part in parts:
        text = label(part.get("text")) or ""
        if part.get("type") == "tool_result" or text.startswith(INTERRUPTED):
            continue
        if _COMMAND_OUTPUT.match(text):
            if thread.steps and thread.steps[-1].role == "user" and str(thread.steps[-1].content).startswith(COMMANDS):
                thread.steps[-1].role = "system"
            thread.add(Step("system", text, time, time))
        elif text and (results or line.is_meta or line.is_compact_summary or _CONTEXT.fullmatch(text)):
            thread.add(Step("system", text, time, time))
        elif not (results or line.is_meta):
            typed.append(part)
    if typed:
        thread.add(Step("user", text_of(typed), time, time))


def _read_assistant(thread: Thread, line: Line) -> None:
    """Each part of a response has a line of its own, and each of those repeats the response's usage."""
    message, time = line.message, moment(line.timestamp)
    if message.model == NO_MODEL:
        if line.is_api_error_message:
            error = Error(message=as_text(text_of(message.content)))
            thread.add(Step("assistant", None, thread.latest, time, error=error))
        return
    if not (message.id and thread.reply and thread.reply[0] == message.id):
        thread.reply = message.id, thread.add(Step("assistant", start=thread.latest or time, model=message.model))
    step = thread.reply[1]
    step.end, step.finish_reason = time, message.stop_reason or step.finish_reason
    step.usage = tokens.read_usage(message.usage) or step.usage
    for part in _parts(message):
        if part.get("type") == "tool_use":
            step.call(label(part.get("id")), label(part.get("name")), mapping(part.get("input")))
        elif part.get("type") == "text":
            step.say(label(part.get("text")) or "")
