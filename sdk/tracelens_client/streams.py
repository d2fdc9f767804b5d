"""Follows a generator or stream to its end. While it runs its span is current, and between chunks it is not."""

from __future__ import annotations

import weakref
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator, Iterable
from datetime import datetime, timezone
from typing import TYPE_CHECKING, Any

from msgspec import Raw

from tracelens_client.current import current
from tracelens_client.log import never_raises
from tracelens_client.values import to_json

if TYPE_CHECKING:
    from tracelens_client.current import Parent
    from tracelens_client.recording import RecordedSpan

MAX_BYTES = 8 * 2**20  # Kept of one stream, which may never end.
CHUNK_OVERHEAD = 64


class Chunks:
    """A stream's output: its text if every chunk is text, else the list of chunks."""

    def __init__(self, keep: bool = True) -> None:
        self._keep = keep
        self._chunks: list[Any] = []
        self._size = 0
        self._started = False
        self.inside: _Inside | None = None  # Set once the stream is first read.

    @never_raises
    def add(self, span: RecordedSpan, chunk: Any) -> None:
        if not self._started and span.data.start_time:
            self._started = True
            waited = datetime.now(timezone.utc) - span.data.start_time
            span.set_attributes(first_chunk_ms=round(waited.total_seconds() * 1000, 1))
        if self._keep:
            self.take(span, chunk)

    @never_raises
    def end(self, span: RecordedSpan, error: BaseException | None) -> None:
        try:
            if self._keep and span.data.end_time is None:
                self.record(span)
        finally:
            span.end(error=error)

    def take(self, span: RecordedSpan, chunk: Any) -> None:
        if self._size <= MAX_BYTES:
            kept = chunk if isinstance(chunk, str) else span.run.tracer.snapshot(chunk)
            self._chunks.append(kept)
            self._size += len(kept) + CHUNK_OVERHEAD

    def record(self, span: RecordedSpan) -> None:
        if self._size > MAX_BYTES:
            span.set_attributes(content_dropped=True)
        if span.data.output is not None:
            return
        if self._chunks and all(isinstance(chunk, str) for chunk in self._chunks):
            span.set_output("".join(self._chunks))
        else:
            snapshot = span.run.tracer.snapshot
            span.data.output = Raw(to_json([snapshot(c) if isinstance(c, str) else c for c in self._chunks]))


class _Inside:
    """Swaps in the span that was current when the stream last paused, and swaps it out again."""

    __slots__ = ("_inner", "_outer", "is_reading")

    def __init__(self, span: RecordedSpan) -> None:
        self._inner: Parent | None = span
        self.is_reading = False

    def __enter__(self) -> None:
        self._outer, self.is_reading = current.get(), True
        current.set(self._inner)

    def __exit__(self, *_: object) -> None:
        self._inner, self.is_reading = current.get(), False
        current.set(self._outer)


def attach(span: RecordedSpan, source: Any, chunks: Chunks, is_async: bool) -> Any:
    """Hands the ending of a span that has begun to a stream."""

    def end_if_unread() -> None:
        # A generator that never started runs no `finally`.
        if chunks.inside is None:
            chunks.end(span, GeneratorExit())

    span.streaming = True
    followed = (afollow if is_async else follow)(lambda: (span, source), chunks)
    weakref.finalize(followed, end_if_unread)
    return followed


def is_client_stream(value: Any) -> bool:
    kind = type(value)
    return kind.__name__ in ("Stream", "AsyncStream") and kind.__module__.split(".")[0] in ("openai", "anthropic")


@never_raises
def attach_in_place(span: RecordedSpan, stream: Any, chunks: Chunks) -> None:
    """For the streams of the OpenAI and Anthropic clients, which have to stay the objects that they are.

    Both are read through `_iterator`, and closed through their response.
    """
    source, response = stream._iterator, stream.response
    is_async = hasattr(source, "__anext__")
    close = response.aclose if is_async else response.close

    def close_and_end() -> Any:
        closing = close()
        # A stream that closes itself while it is read will yet say how it ended.
        if not (chunks.inside and chunks.inside.is_reading):
            chunks.end(span, GeneratorExit())
        return closing

    stream._iterator = attach(span, source, chunks, is_async)
    setattr(response, "aclose" if is_async else "close", close_and_end)


def follow(start: Callable[[], tuple[RecordedSpan, Iterable[Any]]], chunks: Chunks) -> Generator[Any, Any, Any]:
    """As `yield from`: what is sent or thrown in reaches the source, and its return value comes back."""
    span, iterable = start()
    inside = chunks.inside = _Inside(span)
    failure = None
    try:
        source: Any = iter(iterable)
        resume, argument = next, source
        while True:
            try:
                with inside:
                    chunk = resume(argument)
            except StopIteration as stop:
                return stop.value
            chunks.add(span, chunk)
            try:
                sent = yield chunk
                resume, argument = (next, source) if sent is None else (source.send, sent)
            except GeneratorExit:
                with inside:
                    getattr(source, "close", lambda: None)()
                raise
            except BaseException as thrown:
                if not hasattr(source, "throw"):
                    raise
                resume, argument = source.throw, thrown
    except BaseException as error:
        failure = error
        raise
    finally:
        chunks.end(span, failure)
        failure = argument = None


async def afollow(
    start: Callable[[], tuple[RecordedSpan, AsyncIterable[Any]]], chunks: Chunks
) -> AsyncGenerator[Any, Any]:
    span, iterable = start()
    inside = chunks.inside = _Inside(span)
    failure = interruption = None
    try:
        source: Any = aiter(iterable)
        resume, argument = anext, source
        while True:
            try:
                with inside:
                    chunk = await resume(argument)
            except StopAsyncIteration:
                return
            chunks.add(span, chunk)
            try:
                sent = yield chunk
                resume, argument = (anext, source) if sent is None else (source.asend, sent)
            except GeneratorExit:
                # At a loop's shutdown the source is being closed too, and cannot be closed twice at once.
                if hasattr(source, "aclose") and not getattr(source, "ag_running", False):
                    with inside:
                        await source.aclose()
                raise
            except BaseException as thrown:
                # After a `break`, a loop that is stopping cancels the task that was to close the stream.
                interruption = thrown if type(thrown).__name__ == "CancelledError" else None
                if not hasattr(source, "athrow"):
                    raise
                resume, argument = source.athrow, thrown
    except BaseException as error:
        failure = GeneratorExit() if error is interruption else error
        raise
    finally:
        chunks.end(span, failure)
        failure = argument = interruption = None
