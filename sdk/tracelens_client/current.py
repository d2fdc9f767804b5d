"""The span, or the scope, that the running code is under."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tracelens_client.recording import RecordedSpan
    from tracelens_client.tracer import Scope

    Parent = RecordedSpan | Scope

current: ContextVar[Parent | None] = ContextVar("tracelens", default=None)


@contextmanager
def under(parent: Parent | None) -> Iterator[None]:
    previous = current.get()
    current.set(parent)
    try:
        yield
    finally:
        # Not `reset`: frameworks enter and leave a block in different contexts, where a token is refused.
        current.set(previous)
