"""What an app holds: a span, and the small types around it. This `Span` is the one given out when tracing is off."""

from __future__ import annotations

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from types import TracebackType
from typing import Any, Literal, NamedTuple, TypedDict, TypeVar

T = TypeVar("T")

SpanType = Literal[
    "llm", "retriever", "reranker", "embedding", "tool", "prompt", "parser", "transform", "guardrail", "decision",
    "agent", "chain",
]  # fmt: skip


class TraceFields(TypedDict, total=False):
    name: str | None
    app: str | None
    pipeline_version: str | None
    session_id: str | None
    thread_id: str | None  # Another name for `session_id`.
    user_id: str | None
    environment: str | None
    tags: Iterable[str] | None
    metadata: Mapping[str, Any] | None


class Flushed(NamedTuple):
    """Spans and flags still waiting, and those given up since the last flush. True if there are neither."""

    pending: int = 0
    dropped: int = 0

    def __bool__(self) -> bool:
        return not self.pending and not self.dropped


class Observer:
    """Told of each span, on the app's own thread. Override what you need; an exception here is logged, not raised."""

    def on_start(self, span: Span) -> None: ...

    def on_end(self, span: Span) -> None: ...

    def on_error(self, span: Span, error: BaseException | str) -> None:
        """Called in place of `on_end`."""


class Span:
    """One step of a run. Use it in a `with` block, or call `end` yourself. No method raises."""

    __slots__ = ()

    @property
    def trace_id(self) -> str:
        return ""

    @property
    def span_id(self) -> str:
        return ""

    @property
    def name(self) -> str:
        return ""

    @property
    def input(self) -> Any:
        """As recorded: plain JSON data, not yet masked."""
        return None

    @property
    def output(self) -> Any:
        return None

    def child(
        self,
        name: str,
        type: SpanType | str = "chain",
        input: Any = None,
        inputs_from: Iterable[Span | str] | None = None,
        component_key: str | None = None,
        model: str | None = None,
        attributes: Mapping[str, Any] | None = None,
    ) -> Span:
        """Starts a span under this one, whichever span is current."""
        return self

    def set_input(self, value: Any) -> None: ...

    def set_output(self, value: Any) -> None:
        """Records the value as it is now. Changing it afterwards changes nothing in the trace."""

    def set_attributes(self, attributes: Mapping[str, Any] | None = None, /, **more: Any) -> None: ...

    def set_model(self, model: str | None) -> None: ...

    def set_usage(
        self,
        *,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        cache_read_tokens: int | None = None,
        cache_write_tokens: int | None = None,
        cache_write_1h_tokens: int | None = None,
        reasoning_tokens: int | None = None,
        input_audio_tokens: int | None = None,
        output_audio_tokens: int | None = None,
        output_image_tokens: int | None = None,
        web_searches: int | None = None,
        cost: float | None = None,
    ) -> None:
        """`input_tokens` includes the cached ones, `output_tokens` the reasoning ones. `cost` is in US dollars."""

    def set_error(self, error: BaseException | str) -> None:
        """Marks the span as failed, without ending it."""

    def add_inputs_from(self, *sources: Span | str) -> None:
        """Names earlier spans whose output this one used."""

    def update_trace(self, **fields: Any) -> None:
        """As `tracelens_client.update_trace`, for this span's trace."""

    def end(self, output: Any = None, *, error: BaseException | str | None = None) -> None:
        """Only the first call counts."""

    def activate(self) -> AbstractContextManager[None]:
        """Makes this the current span for a block, without ending it afterwards."""
        return nullcontext()

    def stream(self, chunks: Iterable[T]) -> Iterator[T]:
        """Passes the chunks on, records them as the output, and ends the span with the stream."""
        return iter(chunks)

    def astream(self, chunks: AsyncIterable[T]) -> AsyncIterator[T]:
        return aiter(chunks)

    def __enter__(self) -> Span:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, stack: TracebackType | None
    ) -> None: ...


OFF = Span()
