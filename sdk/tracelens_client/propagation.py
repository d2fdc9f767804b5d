"""Carries the current span where Python does not: into threads, and to other services by W3C Trace Context."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from tracelens_client.context import active, current, under
from tracelens_client.spans import Span

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

P = ParamSpec("P")
R = TypeVar("R")

_TRACEPARENT = r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(?:-.*)?"


def bind(function: Callable[P, R]) -> Callable[P, R]:
    """A function that runs under the span that is current now, on whichever thread and however often it is called."""
    parent = current.get()

    @wraps(function)
    def bound(*args: P.args, **kwargs: P.kwargs) -> R:
        with under(parent):
            return function(*args, **kwargs)

    return bound


def thread_pool(max_workers: int | None = None, **options: Any) -> ThreadPoolExecutor:
    """A `ThreadPoolExecutor` whose tasks run under the span that submitted them."""
    from concurrent.futures import Future, ThreadPoolExecutor

    class TracedPool(ThreadPoolExecutor):
        def submit(self, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Future[R]:
            return super().submit(bind(function), *args, **kwargs)

    return TracedPool(max_workers, **options)


def trace_headers() -> dict[str, str]:
    """The headers that put another service's spans under the current one. Empty outside a span."""
    import re

    span = current.get()
    if not isinstance(span, Span):
        return {}
    header = f"00-{span.trace_id}-{span.span_id}-{int(span.run.tracer.sampler.is_sent(span.trace_id)):02}"
    return {"traceparent": header} if re.fullmatch(_TRACEPARENT, header) else {}


def continue_trace(headers: Mapping[str, str] | str | None) -> AbstractContextManager[None]:
    """In this block, spans join the trace that a request's headers, or a `traceparent` value, name.

    If there is no valid one, the block changes nothing.
    """
    parent = active()
    if parent is None or not headers:
        return nullcontext()
    import re

    if not isinstance(headers, str):
        headers = next((value for name, value in headers.items() if str(name).lower() == "traceparent"), "")
    match = re.fullmatch(_TRACEPARENT, str(headers).strip())
    if not match:
        return nullcontext()
    scope = parent.scope.nested({}, match[1])
    scope.remote_parent, scope.sampled = match[2], bool(int(match[3], 16) & 1)
    return under(scope)
