"""The span that records, and what the spans of one trace share."""

from __future__ import annotations

import os
import random
import re
import traceback
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime, timezone
from itertools import count
from types import TracebackType
from typing import TYPE_CHECKING, Any, TypeVar, cast

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from tracelens_client import streams, wire
from tracelens_client.current import current, under
from tracelens_client.exporters.base import Packet
from tracelens_client.lineage import Lineage
from tracelens_client.log import never_raises, report_once
from tracelens_client.sizes import is_data, written_size
from tracelens_client.spans import Observer, Span
from tracelens_client.values import to_json

if TYPE_CHECKING:
    from tracelens_client.current import Parent
    from tracelens_client.tracer import Scope

T = TypeVar("T")
ID = re.compile(r"[A-Za-z0-9_.:-]{1,128}")
OBSERVERS: list[Observer] = []
# Raised to steer a program, not because a step failed. All but the first two are LangGraph's.
CONTROL_FLOW = frozenset(("GeneratorExit", "StopIteration", "GraphBubbleUp", "GraphInterrupt", "ParentCommand"))

_random = random.Random()  # Our own: an app that seeds `random` must get neither other numbers nor repeated ids.
_positions = count()
_pid = os.getpid()


class Run:
    """One trace, as far as this process takes part in it."""

    __slots__ = ("exporter", "fields", "lineage", "scope", "trace_id", "tracer")

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.tracer = tracer = scope.tracer
        self.trace_id = scope.trace_id or _random.randbytes(16).hex()
        self.fields = replace(scope.fields or tracer.common, trace_id=self.trace_id)
        self.exporter = tracer.sampler.exporter_for(self.trace_id, scope.sampled)
        self.lineage = Lineage()

    def packet(self) -> Packet:
        size = sum(map(len, self.fields.metadata.values())) if self.fields.metadata else 0
        return Packet("traces", replace(self.fields), size, self.tracer.redactor)


class RecordedSpan(Span):
    __slots__ = ("_failure", "_pid", "_previous", "data", "is_outermost", "observers", "position", "run", "streaming")

    def __init__(
        self,
        run: Run,
        parent: RecordedSpan | None,
        name: str,
        type: str,
        input: Any = None,
        inputs_from: Iterable[Span | str] | None = None,
        component_key: str | None = None,
        model: str | None = None,
        attributes: Mapping[str, Any] | None = None,
    ) -> None:
        self.run = run
        self.is_outermost = parent is None
        self.position = next(_positions)
        self.observers: Sequence[Observer] = ()
        self.streaming = False
        self._pid = _pid
        self._previous: Parent | None = None
        self._failure: BaseException | str | None = None
        data = wire.Span(
            trace_id=run.trace_id,
            span_id=_random.getrandbits(64).to_bytes(8, "big").hex(),
            parent_span_id=parent.data.span_id if parent else run.scope.remote_parent,
            name=name if isinstance(name, str) else str(name),
            type=type if isinstance(type, str) else str(type),
            component_key=None if component_key is None else str(component_key),
            model=None if model is None else str(model),
            start_time=datetime.now(timezone.utc),
        )
        self.data: wire.Span = data
        if data.parent_span_id is None and run.fields.name is None:
            run.fields.name = data.name
        if inputs_from is not None:
            self._add_sources(inputs_from)
        if input is not None:
            self.set_input(input)
        if attributes:
            self.set_attributes(attributes)

    def begin(self, skippable: bool = False) -> RecordedSpan:
        """Tells the exporter and the observers. Only a replay can raise here, to keep a tool from running."""
        if not skippable and (replay := self.run.scope.replay):
            replay.enter_block(self)
        try:
            self.run.exporter.started(self)
        except Exception as error:
            report_once("A TraceLens exporter raised:", error, stack=True)
        if OBSERVERS or self.observers:
            self._notify("on_start")
        return self

    @property
    def scope(self) -> Scope:
        return self.run.scope

    @property
    def trace_id(self) -> str:
        return self.data.trace_id

    @property
    def span_id(self) -> str:
        return self.data.span_id

    @property
    def name(self) -> str:
        return self.data.name or ""

    @property
    def input(self) -> Any:
        return msgspec.json.decode(self.data.input or b"null")

    @property
    def output(self) -> Any:
        return msgspec.json.decode(self.data.output or b"null")

    def open(self, name: str, type: str, *details: Any) -> RecordedSpan:
        """A child that has not begun."""
        return RecordedSpan(self.run, self, name, type, *details)

    def child(
        self,
        name: str,
        type: str = "chain",
        input: Any = None,
        inputs_from: Iterable[Span | str] | None = None,
        component_key: str | None = None,
        model: str | None = None,
        attributes: Mapping[str, Any] | None = None,
    ) -> RecordedSpan:
        return RecordedSpan(self.run, self, name, type, input, inputs_from, component_key, model, attributes).begin()

    def set_input(self, value: Any) -> None:
        self.data.input = self.run.tracer.snapshot(value)
        if sources := self.run.lineage.sources(value):
            self._link(sources)

    def set_output(self, value: Any) -> None:
        self.data.output = self.run.tracer.snapshot(value)
        if not self.is_outermost:
            self.run.lineage.remember(value, self.data.span_id, self.position)

    @never_raises
    def set_attributes(self, attributes: Mapping[str, Any] | None = None, /, **more: Any) -> None:
        # A new dict each time: the exporter's thread may be reading the old one.
        self.data.attributes = (self.data.attributes or {}) | _snapshots({**(attributes or {}), **more})

    def set_model(self, model: str | None) -> None:
        self.data.model = str(model) if model else self.data.model

    @never_raises
    def set_usage(self, **usage: Any) -> None:
        given = {name: (float if name == "cost" else int)(value) for name, value in usage.items() if value is not None}
        # Checked here, because the server would refuse the whole span for one bad count.
        checked = msgspec.convert(given, wire.Usage)
        self.data.usage = replace(self.data.usage or checked, **given)

    @never_raises
    def set_error(self, error: BaseException | str) -> None:
        if not isinstance(error, BaseException):
            self.data.error = wire.Error(message=str(error))
        elif _is_control_flow(error):
            self.set_attributes(ended_by=type(error).__name__)
            return
        else:
            self.data.error = wire.Error(type=type(error).__name__)
        self._failure = error
        self.run.exporter.keep()
        if isinstance(error, BaseException) and written_size(error.args, is_data) is None:
            self.data.error.stack = "".join(traceback.format_tb(error.__traceback__))
            self.data.error.message = to_json(error.args).decode()
        elif isinstance(error, BaseException):
            self.data.error.stack = "".join(traceback.format_exception(error))
            self.data.error.message = str(error)

    def add_inputs_from(self, *sources: Span | str) -> None:
        self._add_sources(sources)

    @never_raises
    def _add_sources(self, sources: Iterable[Span | str]) -> None:
        listed = (sources,) if isinstance(sources, Span | str) else sources
        ids = [span_id for source in listed for span_id in self._ids_of(source)]
        self._link(ids)

    def _ids_of(self, source: Any) -> list[str]:
        """Of a span, an id or a span's result. Anything else is left out: the server would refuse the whole span."""
        if isinstance(source, Span):
            return [source.span_id]
        return self.run.lineage.sources(source) or (
            [source] if isinstance(source, str) and ID.fullmatch(source) else []
        )

    def _link(self, ids: list[str]) -> None:
        known = dict.fromkeys((*(self.data.inputs_from or ()), *ids))
        self.data.inputs_from = [source for source in known if source and source != self.data.span_id] or None

    @never_raises
    def update_trace(self, **fields: Any) -> None:
        describe(self.run.fields, fields)
        if self.data.end_time is not None:
            self.run.exporter.export([self.run.packet()])

    def end(self, output: Any = None, *, error: BaseException | str | None = None) -> None:
        data = self.data
        # A span that a forked child inherits is its parent's to send.
        if data.end_time is not None or self._pid != _pid:
            return
        if output is not None:
            self.set_output(output)
        if error is not None:
            self.set_error(error)
        data.status = "error" if data.error else "ok"
        data.end_time = datetime.now(timezone.utc)
        if OBSERVERS or self.observers:
            self._notify("on_end") if self._failure is None else self._notify("on_error", self._failure)
        self._failure = None  # It holds the app's frames.
        try:
            self.run.exporter.ended(self)
        except Exception as failure:
            report_once("A TraceLens exporter raised:", failure, stack=True)
        if self.is_outermost:
            self.run.lineage.clear()

    def packets(self) -> list[Packet]:
        """What there is to say of this span so far."""
        data, redactor = replace(self.data), self.run.tracer.redactor
        size = len(data.input or b"") + len(data.output or b"")
        if data.attributes:
            size += sum(map(len, data.attributes.values()))
        if data.error:
            size += len(data.error.message or "") + len(data.error.stack or "")
        packet = Packet("spans", data, size, redactor)
        if not self.is_outermost:
            return [packet]
        if data.end_time is None or data.parent_span_id is not None:
            return [self.run.packet(), packet]
        return [self.run.packet(), packet, Packet("complete", data.trace_id, 0, redactor)]

    def activate(self) -> AbstractContextManager[None]:
        return under(self)

    def stream(self, chunks: Iterable[T]) -> Iterator[T]:
        return cast("Iterator[T]", streams.attach(self, chunks, streams.Chunks(), is_async=False))

    def astream(self, chunks: AsyncIterable[T]) -> AsyncIterator[T]:
        return cast("AsyncIterator[T]", streams.attach(self, chunks, streams.Chunks(), is_async=True))

    def __enter__(self) -> RecordedSpan:
        self._previous = current.get()
        current.set(self)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, stack: TracebackType | None
    ) -> None:
        # An untraced generator may have left a span of its own current, or be closed far from where it ran.
        inner = current.get()
        while inner is not self and isinstance(inner, RecordedSpan):
            inner = inner._previous
        if inner is self:
            current.set(self._previous)
        if error is not None or not self.streaming:
            self.end(error=error)

    def _notify(self, event: str, *details: Any) -> None:
        for observer in (*OBSERVERS, *self.observers):
            try:
                if method := getattr(observer, event, None):
                    method(self, *details)
            except Exception as error:
                report_once(f"The observer {type(observer).__name__} raised in {event}:", error, stack=True)


@never_raises
def describe(trace: wire.Trace, fields: Mapping[str, Any]) -> None:
    """Sets a trace's fields from an app's values, which are often numbers or UUIDs where text is needed."""
    for name, value in fields.items():
        if value is None:
            continue
        if name == "metadata":
            trace.metadata = (trace.metadata or {}) | _snapshots(value)
        elif name == "tags":
            tags = [value] if isinstance(value, str) else map(str, value)
            trace.tags = list(dict.fromkeys((*(trace.tags or ()), *tags)))
        else:
            setattr(trace, "session_id" if name == "thread_id" else name, str(value))


def _snapshots(values: Mapping[str, Any]) -> dict[str, Any]:
    return {str(key): value if type(value) is Raw else Raw(to_json(value)) for key, value in values.items()}


def _is_control_flow(error: BaseException) -> bool:
    if isinstance(error, SystemExit):
        return not error.code
    return any(kind.__name__ in CONTROL_FLOW for kind in type(error).__mro__)


def _after_fork() -> None:
    global _pid
    _pid = os.getpid()
    _random.seed()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
