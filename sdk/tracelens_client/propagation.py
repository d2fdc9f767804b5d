"""Carries the current span where Python does not: into threads, and to other services by W3C Trace Context."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from tracelens_client.context import active
from tracelens_client.current import current, under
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
    sampled = int(span.run.tracer.sampler.is_sent(span.trace_id))
    if re.fullmatch(_TRACEPARENT, header := f"00-{span.trace_id}-{span.span_id}-{sampled:02}"):
        return {"traceparent": header}
    # An id of the app's own does not fit the header, so it travels beside it.
    header = f"00-{_as_hex(span.trace_id)}-{span.span_id}-{sampled:02}"
    return {"traceparent": header, "tracestate": f"tracelens={span.trace_id}"}


def _as_hex(trace_id: str) -> str:
    from hashlib import sha256

    return sha256(trace_id.encode(errors="replace")).hexdigest()[:32]


def continue_trace(headers: Mapping[str, str] | str | None) -> AbstractContextManager[None]:
    """In this block, spans join the trace that a request's headers, or a `traceparent` value, name.

    If there is no valid one, the block changes nothing.
    """
    parent = active()
    if parent is None or not headers:
        return nullcontext()
    import re

    given = {"traceparent": headers} if isinstance(headers, str) else headers
    values = {str(name).lower(): str(value).strip() for name, value in given.items()}
    match = re.fullmatch(_TRACEPARENT, values.get("traceparent", ""))
    if not match:
        return nullcontext()
    own = re.search(r"(?:^|,) *tracelens=([^, ]+)", values.get("tracestate", ""))
    scope = parent.scope.nested({}, own[1] if own and _as_hex(own[1]) == match[1] else match[1])
    scope.remote_parent, scope.sampled = match[2], bool(int(match[3], 16) & 1)
    return under(scope)
