"""What the readers of agents' logs share. A session becomes one chat log for each of the user's turns."""

import hashlib
from datetime import datetime
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from ingest.adapters import plain_messages
from ingest.adapters.failures import fail
from ingest.adapters.files import chat
from ingest.adapters.outputs import finish_reason
from ingest.delivery import Delivery
from ingest.record import FINISH_REASON
from tracelens_client.wire import Error, Usage


class Log(Protocol):
    """A reader of a format whose lines mean something only together. Finished traces are appended to `done`."""

    def __init__(self, done: list[Delivery]) -> None: ...

    @staticmethod
    def recognises(line: dict[str, Any]) -> bool: ...

    def add(self, line: dict[str, Any]) -> None: ...

    def finish(self) -> None: ...


class Step(Struct):
    """A message, with what an agent's log knows of it beyond a chat log."""

    role: str
    content: Any = None
    start: datetime | None = None
    end: datetime | None = None
    calls: list[dict[str, Any]] = []
    call_id: str | None = None  # Of the call that it answers.
    model: str | None = None
    usage: Usage | None = None
    finish_reason: str | None = None
    error: Error | None = None

    def say(self, text: str) -> None:
        self.content = "\n\n".join(filter(None, (self.content, text))) or self.content

    def call(self, call_id: str | None, name: str | None, arguments: Any) -> None:
        self.calls.append(plain_messages.call(call_id, name, arguments))

    def message(self) -> dict[str, Any]:
        optional = {
            "tool_calls": self.calls,
            "tool_call_id": self.call_id,
            FINISH_REASON: finish_reason(self.finish_reason),
        }
        return {"role": self.role, "content": self.content} | {key: value for key, value in optional.items() if value}


def translate(trace: dict[str, Any], steps: list[Step]) -> Delivery:
    delivery = chat.translate(trace | {"messages": [step.message() for step in steps]})
    latest = next((time for step in steps if (time := step.start or step.end)), None)
    for span in delivery.spans:
        step = steps[int(span.span_id)]
        # Spans are read in the order of their starts, which must be that of the messages.
        span.start_time = latest = max(filter(None, (latest, step.start)), default=None)
        span.end_time = step.end and max(step.end, latest or step.end)
        span.model, span.usage = step.model, step.usage
        if step.error:
            fail(span, step.error)
    return delivery


def fingerprint(value: Any) -> str:
    """Stands for an id that a file lacks, so that reading the file again gives the same trace."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:12]


class Session:
    """Its first turn has the session's id, and the later ones `ID:2`, `ID:3`.

    Where the log is not `whole`, but begins in mid-session or is a sub-agent's, a mark follows the session's id.
    """

    def __init__(self, done: list[Delivery], app: str, session_id: str, *, whole: bool = True) -> None:
        self.done, self.trace_id = done, session_id if whole else ""
        self.facts: dict[str, Any] = {"app": app, "name": app, "session_id": session_id}
        self.steps: list[Step] = []
        self.turns = 0
        self.answered = False
        self._context: list[Step] = []

    @property
    def latest(self) -> datetime | None:
        return self.steps[-1].end if self.steps else None

    def add(self, step: Step) -> Step:
        if step.role == "system":  # It belongs with what follows, which may be the next turn.
            self._context.append(step)
            return step
        if step.role == "user" and self.answered:
            self.end_turn()
        self.steps += [*self._context, step]
        self._context = []
        self.answered |= step.role == "assistant"
        return step

    def end_turn(self) -> None:
        steps, self.steps, self.answered = self.steps, [], False
        if all(step.role == "system" for step in steps):
            return
        self.turns += 1
        self.trace_id = self.trace_id or f"{self.facts['session_id']}:{fingerprint(steps[0])}"
        trace = self.facts | {"trace_id": self.trace_id + (f":{self.turns}" if self.turns > 1 else "")}
        asked = [step.content for step in steps if step.role == "user" and isinstance(step.content, str)]
        self.done.append(translate(trace | ({"question": asked[-1]} if asked else {}), steps))


def text_of(content: Any) -> Any:
    """Content that is only parts of text, as that text."""
    if isinstance(content, list) and all(isinstance(p, dict) and isinstance(p.get("text"), str) for p in content):
        return "\n".join(part["text"] for part in content)
    return content
