"""The functions that an app calls."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from tracelens_client import context
from tracelens_client.context import active
from tracelens_client.current import current, under
from tracelens_client.spans import OFF, Flushed, Observer, Span, SpanType, TraceFields

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tracelens_client.settings import Options
    from tracelens_client.wire import Batch


def configure(**options: Unpack[Options]) -> None:
    """Replaces the settings. What is not given comes from the environment, then from a `.env` file.

    A bad setting raises ValueError. This is the only place where tracing raises.
    """
    context.configure(options)


def span(
    name: str,
    type: SpanType | str = "chain",
    *,
    input: Any = None,
    inputs_from: Iterable[Span | str] | None = None,
    component_key: str | None = None,
    model: str | None = None,
    attributes: Mapping[str, Any] | None = None,
) -> Span:
    """Starts a span under the current one, or a new trace. In a `with` block it is current, and ends with the block."""
    parent = active()
    if parent is None:
        return OFF
    return parent.child(name, type, input, inputs_from, component_key, model, attributes)


start_span = span  # Reads better in callback-style code, which calls `child` and `end` itself.


def current_span() -> Span:
    """Outside any span, one that records nothing."""
    parent = current.get()
    return parent if isinstance(parent, Span) else OFF


def new_trace(*, trace_id: str | None = None, **fields: Unpack[TraceFields]) -> AbstractContextManager[None]:
    """In this block, each outermost span starts a trace of its own with these fields, even inside another span."""
    parent = active()
    return under(parent.scope.nested(fields, trace_id)) if parent else nullcontext()


def update_trace(**fields: Unpack[TraceFields]) -> None:
    """Describes the current trace. Tags and metadata add to those already set."""
    current_span().update_trace(**fields)


def flag(
    trace: Span | str | None = None, reason: str = "", *, expected: str | None = None, span_id: str | None = None
) -> None:
    """Reports that an answer was bad. `trace` is a trace id or any of its spans; by default the current trace."""
    if parent := active():
        parent.scope.tracer.flag(_trace_id(trace), reason, expected, span_id)


def score(
    name: str,
    value: bool | float | str,
    *,
    trace: Span | str | None = None,
    span: Span | str | None = None,
    session_id: str | None = None,
    comment: str | None = None,
    author: str | None = None,
    score_id: str | None = None,
) -> None:
    """Gives a number, a boolean or a label to a trace, by default the current one, to a span, or to a session.

    A later score with the same `score_id` replaces this one.
    """
    if parent := active():
        own = span if trace is None and isinstance(span, Span) else trace
        parent.scope.tracer.score(
            value,
            trace_id=None if session_id and own is None else _trace_id(own),
            span_id=span.span_id if isinstance(span, Span) else span,
            session_id=session_id,
            name=name,
            comment=comment,
            author=author,
            score_id=score_id,
        )


def trace_url(trace: Span | str | None = None) -> str | None:
    """The address of a trace's page; by default the current trace's. None if there is no such page."""
    parent, trace_id = active(), _trace_id(trace)
    return parent.scope.tracer.url(trace_id) if parent and trace_id else None


def flush(timeout: float = 10.0) -> Flushed:
    """Waits until all that was recorded so far is delivered, or for `timeout` seconds, and says what is left."""
    parent = active()
    return parent.scope.tracer.exporter.flush(timeout) if parent else Flushed()


def add_observer(observer: Observer) -> Callable[[], None]:
    """Shows every recorded span to `observer`, until the function returned is called."""
    from tracelens_client.recording import OBSERVERS

    OBSERVERS.append(observer)
    return lambda: OBSERVERS.remove(observer)


@contextmanager
def capture(**fields: Unpack[TraceFields]) -> Iterator[Batch]:
    """Collects the block's traces, masked, and sends nothing. It works with tracing off, and ignores sampling."""
    from tracelens_client.exporters.memory import InMemoryExporter
    from tracelens_client.startup import private_scope

    exporter = InMemoryExporter()
    scope = private_scope(exporter).nested(fields)
    if parent := current.get():
        scope.replay = parent.scope.replay  # So that a replay still keeps tools from running.
    with under(scope):
        yield exporter.batch


def _trace_id(trace: Span | str | None) -> str:
    trace = current_span() if trace is None else trace
    return trace.trace_id if isinstance(trace, Span) else str(trace)
