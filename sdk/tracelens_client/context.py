"""Where a new span belongs: under the current span, else in the current scope, else in the process's."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tracelens_client.recording import RecordedSpan
    from tracelens_client.tracer import Scope

    Parent = RecordedSpan | Scope

UNREAD: Any = object()
current: ContextVar[Parent | None] = ContextVar("tracelens", default=None)
process_scope: Scope | None = UNREAD  # None while tracing is off.


def active() -> Parent | None:
    """None when tracing is off. That path is all an untraced app pays for, so it stays this short."""
    parent = current.get() or process_scope
    if parent is UNREAD:
        from tracelens_client.startup import load

        return load()
    return parent


@contextmanager
def under(parent: Parent | None) -> Iterator[None]:
    previous = current.get()
    current.set(parent)
    try:
        yield
    finally:
        # Not `reset`: frameworks enter and leave a block in different contexts, where a token is refused.
        current.set(previous)
