"""Tells the formats of trace files apart, value by value. To read another, add a module, and a line here."""

from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from ingest.adapters import jsontext, native
from ingest.adapters.fields import check_depth, each, mapping
from ingest.adapters.files import chat, claude_code, codex, jaeger, messages, opencode, span_dumps, swe_agent
from ingest.adapters.files.jsonstream import Piece, pieces
from ingest.adapters.files.turns import Log
from ingest.adapters.langfuse import exports as langfuse
from ingest.adapters.langsmith import bodies as langsmith
from ingest.adapters.langsmith.runs import Runs
from ingest.adapters.otlp import otlp_json
from ingest.delivery import BadInput, Delivery, Rejection

Value = dict[str, Any]
UNKNOWN_FORM = (
    'expected a batch ("spans"), OTLP JSON, an export of LangSmith, Langfuse, Phoenix, Jaeger or Tempo, '
    "the log of a coding agent, or chat messages"
)
MOST_UNKNOWN = 100  # Values at the start of a file, before it is taken to be no trace file.
LINE_KEYS, SPAN_KEYS = ("type", "record_type", "content"), ("span_id", "traceId", "run_type")
ENVELOPES = ("data", "trace", "result", "traces", "spans")  # What APIs and scripts wrap their values in.


class NoTraces(BadInput):
    """The file is JSON of some other kind."""


def _has(*keys: str) -> Callable[[Value], bool]:
    return lambda value: not value.keys().isdisjoint(keys)


def _read_runs(items: list[Any]) -> Delivery:
    """An exported run may hold its children."""
    for item in items:
        if isinstance(item, dict) and isinstance(item.get("child_runs"), list):
            inherited = {"parent_run_id": item.get("id"), "trace_id": item.get("trace_id")}
            items += [inherited | child if isinstance(child, dict) else child for child in item.pop("child_runs")]
    runs = Runs()
    each(items, runs.post, runs.delivery, "runs")
    return runs.delivery


LOGS: tuple[type[Log], ...] = (
    claude_code.ClaudeCode,
    codex.Rollout,
    codex.Exec,
    opencode.Opencode,
    messages.MessageList,
)
# The first that recognises a value reads it.
FORMATS: tuple[tuple[Callable[[Value], bool], Callable[[Value], Delivery]], ...] = (
    (_has("resourceSpans", "resource_spans"), otlp_json.translate),
    (_has("resourceLogs"), otlp_json.translate_logs),
    (_has("batches"), lambda tempo: otlp_json.translate({"resourceSpans": tempo["batches"]})),
    (span_dumps.recognises, span_dumps.translate),
    (_has("span_id"), lambda span: native.translate({"spans": [span]})),
    (_has("run_type", "dotted_order", "parent_run_id"), lambda run: _read_runs([run])),
    (swe_agent.recognises, swe_agent.translate),
    (_has("messages"), lambda log: chat.translate(log) if "trace_id" in log else messages.translate(log)),
    (jaeger.recognises, jaeger.translate),
    (langfuse.recognises, langfuse.translate),
    (_has("post", "patch"), langsmith.translate_batch),
    (lambda value: isinstance(value.get("runs"), list), lambda value: _read_runs(value["runs"])),
)


def read(stream: BinaryIO) -> Iterator[Delivery]:
    """What cannot be read is a rejection that names its line, and costs the rest of the file nothing."""
    reader = Reader()
    try:
        for piece in pieces(stream):
            yield from reader.read(piece)
    except BadInput:  # A log that is still being written may end in mid-line.
        yield from reader.finish()
        raise
    yield from reader.finish()
    if reader.unknown and not reader.has_known:
        raise NoTraces(reader.unknown[0].reason)


class Reader:
    def __init__(self) -> None:
        self.done: list[Delivery] = []
        self.log: Log | None = None
        self.last = Piece(1)
        self.has_known = False
        self.unknown: list[Rejection] = []  # Held back until the file proves to be a trace file.

    def read(self, piece: Piece) -> Iterator[Delivery]:
        if piece.array != self.last.array:
            yield from self.finish()
        self.last = piece
        yield from self._step(lambda: self._read_value(_parse(piece)))
        if len(self.unknown) >= MOST_UNKNOWN:
            raise NoTraces(self.unknown[0].reason)

    def finish(self) -> Iterator[Delivery]:
        return self._step(self._close_log)

    def _step(self, action: Callable[[], None]) -> Iterator[Delivery]:
        place = f"line {self.last.line}: "
        try:
            action()
        except NoTraces as error:
            self.unknown.append(Rejection(0, f"{place}{error}"))
        except BadInput as error:
            self.done.append(Delivery(rejected=[Rejection(0, str(error))]))
        if self.has_known and self.unknown:
            yield Delivery(rejected=self.unknown)
            self.unknown = []
        for delivery in self.done:
            for rejection in delivery.rejected:
                rejection.reason = place + rejection.reason
        yield from self.done
        self.done.clear()

    def _read_value(self, value: Any) -> None:
        if isinstance(value, list) and value:
            self._close_log()
            self._read_items(value, "items")
        elif not isinstance(value, dict):
            raise NoTraces(UNKNOWN_FORM)
        elif kind := self._log_of(value):
            self._add_line(kind, value)
        elif translate := _translator(value):
            self._add_whole(translate, value)
        else:
            self._read_envelope(value)

    def _log_of(self, value: Value) -> type[Log] | None:
        if not value.keys().isdisjoint(SPAN_KEYS):
            return None
        # Agents' logs gain new kinds of line with every version, so an open log takes any that looks like a line.
        current = type(self.log) if self.log and not value.keys().isdisjoint(LINE_KEYS) else None
        kind = next((kind for kind in LOGS if kind.recognises(value)), current)
        return current or kind if kind is messages.MessageList else kind

    def _read_envelope(self, value: Value) -> None:
        is_batch = len(value.keys() & native.Lists.__struct_fields__) > 1
        for key in () if is_batch else ENVELOPES:
            inner = value.get(key)
            first = mapping(inner[0] if isinstance(inner, list) and inner else inner)
            if _is_export(first, key):
                self._read_items(inner if isinstance(inner, list) else [inner], key)
                return
        if value.keys().isdisjoint(native.Lists.__struct_fields__):
            raise NoTraces(UNKNOWN_FORM)
        self._add_whole(native.translate, value)

    def _add_whole(self, translate: Callable[[Value], Delivery], value: Value) -> None:
        self.has_known = True
        self._close_log()
        self.done.append(translate(value))

    def _read_items(self, items: list[Any], name: str) -> None:
        left_out = Delivery()
        check_depth(items)
        each(items, self._read_value, left_out, name)
        self._close_log()
        if not self.has_known:
            raise NoTraces(UNKNOWN_FORM)
        self.done.append(left_out)

    def _add_line(self, kind: type[Log], line: Value) -> None:
        self.has_known = True
        check_depth(line)
        if not isinstance(self.log, kind):
            self._close_log()
            self.log = kind(self.done)
            if kind is not messages.MessageList:
                self.unknown.clear()  # They were this log's first lines.
        self.log.add(line)

    def _close_log(self) -> None:
        log, self.log = self.log, None
        if log:
            log.finish()


def _translator(value: Value) -> Callable[[Value], Delivery] | None:
    return next((translate for recognises, translate in FORMATS if recognises(value)), None)


def _is_export(item: Value, key: str) -> bool:
    """Our own batches have `traces` and `spans` too."""
    if key == "spans":
        return span_dumps.recognises(item)
    is_ours = key == "traces" and "trace_id" in item
    return isinstance(item.get("spans"), list) or (not is_ours and _translator(item) is not None)


def _parse(piece: Piece) -> Any:
    if piece.problem:
        raise BadInput(piece.problem)
    try:
        return jsontext.parse(piece.text.encode())
    except UnicodeEncodeError:
        raise BadInput("the text is not UTF-8; save the file as UTF-8") from None
