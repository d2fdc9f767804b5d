"""Where a new span belongs: under the current span, else in the current scope, else in the process's."""

from __future__ import annotations

import os
import threading
from typing import TYPE_CHECKING, Any

from tracelens_client.current import current, under

if TYPE_CHECKING:
    from tracelens_client.current import Parent
    from tracelens_client.settings import Options
    from tracelens_client.tracer import Scope

__all__ = ["Parent", "active", "configure", "current", "under"]

UNREAD: Any = object()
process_scope: Scope | None = UNREAD  # None while tracing is off.
_lock = threading.RLock()


def active() -> Parent | None:
    """None when tracing is off. That path is all an untraced app pays for, so it stays this short."""
    parent = current.get() or process_scope
    return _load() if parent is UNREAD else parent


def configure(options: Options) -> None:
    """An exporter that is replaced goes on until it has delivered what it holds."""
    from tracelens_client.startup import start

    global process_scope
    with _lock:
        process_scope = start(options)


def _load() -> Scope | None:
    from tracelens_client.log import logger

    global process_scope
    with _lock:
        if process_scope is UNREAD:
            try:
                configure({})
            except Exception as error:
                logger.error("TraceLens is off. %s", error)
                process_scope = None
        return process_scope


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
