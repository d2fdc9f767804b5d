"""Builds the process's tracer from its settings, at the first traced call or in `configure`."""

import os
import threading
from functools import cache

from msgspec.structs import replace

from tracelens_client import context
from tracelens_client.exporters.base import Exporter
from tracelens_client.log import logger
from tracelens_client.settings import Options, Settings, read_settings
from tracelens_client.tracer import Scope, Tracer

_lock = threading.RLock()
_settings: Settings | None = None


def configure(options: Options) -> None:
    global _settings
    settings = read_settings(options)
    scope = Scope(Tracer(settings, _exporter(settings))) if settings.tracing else None
    with _lock:
        # An exporter that is replaced goes on until it has delivered what it holds.
        _settings, context.process_scope = settings, scope


def load() -> Scope | None:
    with _lock:
        if context.process_scope is context.UNREAD:
            try:
                configure({})
            except Exception as error:
                logger.error("TraceLens is off. %s", error)
                context.process_scope = None
        return context.process_scope


def current_settings() -> Settings:
    """Those in force, without starting to trace. Raises ValueError if the environment holds a bad one."""
    return _settings or read_settings()


def private_scope(exporter: Exporter) -> Scope:
    """A scope that masks and serialises as the process does, and gives every span to `exporter` alone."""
    return Scope(Tracer(replace(current_settings(), sample_rate=1.0, exporter=exporter), exporter))


@cache
def unsent_scope() -> Scope:
    """For spans that exist only to be observed."""
    return Scope(Tracer(Settings(), Exporter()))


def _exporter(settings: Settings) -> Exporter:
    if isinstance(settings.exporter, Exporter):
        return settings.exporter
    from tracelens_client.exporters.background import BackgroundExporter, SyncExporter
    from tracelens_client.exporters.server import TraceLens

    if settings.exporter == "background":
        return BackgroundExporter(TraceLens(settings.endpoint, settings.api_key))
    if settings.exporter == "sync":
        return SyncExporter(TraceLens(settings.endpoint, settings.api_key))
    if settings.exporter == "langsmith":
        from tracelens_client.exporters.langsmith import langsmith_exporter

        return langsmith_exporter()
    raise ValueError(f"TRACELENS_EXPORTER must be background, sync or langsmith, not {settings.exporter!r}.")


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
