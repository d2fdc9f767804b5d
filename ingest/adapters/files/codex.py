"""Codex's session logs ("rollouts"), and what `codex exec --json` prints."""

import re
from datetime import datetime
from typing import Any

from ingest.adapters import jsontext, tokens
from ingest.adapters.fields import label, mapping
from ingest.adapters.files.times import moment
from ingest.adapters.files.turns import Session, Step, fingerprint, text_of
from ingest.delivery import Delivery
from tracelens_client.wire import Error, Usage

APP = "Codex"
LINE_TYPES = ("session_meta", "turn_context", "response_item", "event_msg", "compacted")
# What the program tells the model under the role `user`.
_CONTEXT = re.compile(r"\s*(?:# AGENTS\.md instructions.*|<([a-z]+(?:[_ ][a-z]+)+|skill)>.*</\1>\s*)", re.DOTALL)
COUNTS = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cached_input_tokens": "cache_read_tokens",
    "cache_write_input_tokens": "cache_write_tokens",
    "reasoning_output_tokens": "reasoning_tokens",
}
# For each kind of tool that `codex exec` reports, the fields that hold its arguments and its result.
EXEC_TOOLS = {
    "command_execution": ("command", "aggregated_output"),
    "file_change": ("changes", "status"),
    "mcp_tool_call": ("arguments", "result"),
    "web_search": ("query", "results"),
}


class Rollout:
    def __init__(self, done: list[Delivery]) -> None:
        self.done = done
        self.session: Session | None = None
        self.model: str | None = None
        self.reply: Step | None = None  # The latest response.
        self.total: dict[str, Any] = {}
        self.early_usage: Usage | None = None

    @staticmethod
    def recognises(line: dict[str, Any]) -> bool:
        is_early_header = line.keys() >= {"id", "timestamp", "instructions"}
        return is_early_header or (line.get("type") in LINE_TYPES and isinstance(line.get("payload"), dict))

    def add(self, line: dict[str, Any]) -> None:
        kind, payload, time = line.get("type"), mapping(line.get("payload")), moment(line.get("timestamp"))
        if kind == "session_meta" or (kind is None and "instructions" in line):
            self._open(payload or line)
            return
        self.session = self.session or Session(self.done, APP, f"codex-{fingerprint(line)}")
        if kind == "turn_context":
            self.model = label(payload.get("model")) or self.model
        elif kind == "event_msg":
            self._read_event(self.session, payload, time)
        elif kind == "compacted" and payload.get("message"):
            self.session.add(Step("system", payload["message"], time, time))
        elif kind == "response_item" or not payload:  # The earliest versions wrote the items bare.
            self._read_item(self.session, payload or line, time)

    def finish(self) -> None:
        if self.session:
            self.session.end_turn()

    def _open(self, meta: dict[str, Any]) -> None:
        if self.session and not (self.session.turns or self.session.steps):
            return  # A forked session repeats its parent's header after its own.
        self.finish()
        self.session = Session(self.done, APP, label(meta.get("id")) or f"codex-{fingerprint(meta)}")
        self.reply, self.total, self.early_usage = None, {}, None

    def _read_event(self, session: Session, event: dict[str, Any], time: datetime | None) -> None:
        if event.get("type") == "token_count":
            self._count(mapping(event.get("info")))
        elif event.get("type") == "error":
            error = Error(message=jsontext.as_text(event.get("message")))
            session.add(Step("assistant", None, session.latest, time, model=self.model, error=error))

    def _count(self, info: dict[str, Any]) -> None:
        """A count may be repeated, and comes before its response's items in some versions and after them in others."""
        total = mapping(info.get("total_token_usage"))
        if not info or (total and total == self.total):
            return
        usage, self.total = _usage(mapping(info.get("last_token_usage")) or _added(total, self.total)), total
        if self.reply and self.reply.usage is None:
            self.reply.usage = usage
        else:
            self.early_usage = usage

    def _read_item(self, session: Session, item: dict[str, Any], time: datetime | None) -> None:
        kind, call_id = str(item.get("type")), label(item.get("call_id") or item.get("id"))
        if kind == "message" and item.get("role") != "assistant":
            is_context = item.get("role") != "user" or _is_context(item.get("content"))
            session.add(Step("system" if is_context else "user", text_of(item.get("content")), time, time))
            self.reply = self.reply if is_context else None
        elif kind == "message":
            self._response(session, time).say(jsontext.as_text(text_of(item.get("content"))) or "")
        elif kind.endswith("_call"):
            free_text = {"input": item["input"]} if "input" in item else None
            arguments = item.get("arguments") or item.get("action") or free_text or {}
            self._response(session, time).call(call_id, label(item.get("name")) or kind[: -len("_call")], arguments)
            if kind == "web_search_call":  # The provider runs it, and its results are not logged.
                session.add(Step("tool", None, time, time, call_id=call_id))
        elif kind.endswith("_output"):
            output = text_of(item.get("output"))
            output = jsontext.embedded(output) if isinstance(output, str) and output.startswith("{") else output
            session.add(Step("tool", output, self.reply.end if self.reply else time, time, call_id=call_id))

    def _response(self, session: Session, time: datetime | None) -> Step:
        if self.reply is None or not session.steps or session.steps[-1] is not self.reply:
            step = Step("assistant", start=session.latest or time, model=self.model, usage=self.early_usage)
            self.reply, self.early_usage = session.add(step), None
        self.reply.end = time
        return self.reply


class Exec:
    """It prints neither the prompt nor the model's name, and after each turn the tokens of its thread so far.

    A resumed thread therefore counts its earlier turns again, unless they are in the same file.
    """

    def __init__(self, done: list[Delivery]) -> None:
        self.done = done
        self.session = Session(done, APP, "codex", whole=False)
        self.totals: dict[str, dict[str, Any]] = {}

    @staticmethod
    def recognises(line: dict[str, Any]) -> bool:
        return line.get("type") in ("thread.started", "turn.started", "item.started", "item.completed")

    def add(self, line: dict[str, Any]) -> None:
        match line.get("type"):
            case "thread.started":
                self.finish()
                self.session = Session(self.done, APP, label(line.get("thread_id")) or "codex", whole=False)
            case "item.completed":
                self._read_item(mapping(line.get("item")))
            case "turn.completed":
                thread, total = self.session.facts["session_id"], mapping(line.get("usage"))
                if said := [step for step in self.session.steps if step.role == "assistant"]:
                    said[-1].usage = _usage(_added(total, self.totals.get(thread, {})))
                self.totals[thread] = total
                self.finish()
            case "turn.failed":
                self.session.add(Step("assistant", error=_error(line)))
                self.finish()

    def finish(self) -> None:
        self.session.end_turn()

    def _read_item(self, item: dict[str, Any]) -> None:
        kind, call_id = str(item.get("type")), label(item.get("id"))
        if kind == "agent_message":
            self.session.add(Step("assistant", item.get("text")))
        elif kind in EXEC_TOOLS:
            given, result = EXEC_TOOLS[kind]
            arguments = item.get(given) if given == "arguments" else {given: item.get(given)}
            self.session.add(Step("assistant")).call(call_id, label(item.get("tool")) or kind, arguments)
            error = _error(item) if item.get("status") == "failed" else None
            self.session.add(Step("tool", item.get(result), call_id=call_id, error=error))


def _is_context(parts: Any) -> bool:
    return isinstance(parts, list) and all(_CONTEXT.fullmatch(str(mapping(part).get("text"))) for part in parts)


def _error(failed: dict[str, Any]) -> Error:
    code = failed.get("exit_code")
    return Error(message=label(mapping(failed.get("error")).get("message")) or (f"exit code {code}" if code else None))


def _added(total: dict[str, Any], before: dict[str, Any]) -> dict[str, Any]:
    """The tokens used since `before`. If a count has fallen, the counters were reset."""
    added = {name: (tokens.count(total[name]) or 0) - (tokens.count(before.get(name)) or 0) for name in total}
    return added if min(added.values(), default=0) >= 0 else total


def _usage(counts: dict[str, Any]) -> Usage | None:
    """Cached tokens are within the input, and reasoning within the output."""
    usage = Usage(**{ours: tokens.count(counts.get(theirs)) for theirs, ours in COUNTS.items()})
    return usage if usage.input_tokens or usage.output_tokens else None
