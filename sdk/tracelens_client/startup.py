"""Builds the process's tracer from its settings, at the first traced call or in `configure`."""

from functools import cache

from msgspec.structs import replace

from tracelens_client.exporters.base import Exporter
from tracelens_client.settings import Options, Settings, read_settings
from tracelens_client.tracer import Scope, Tracer

_settings: Settings | None = None


def start(options: Options) -> Scope | None:
    """Puts these settings in force. None if they leave tracing off."""
    global _settings
    settings = read_settings(options)
    scope = Scope(Tracer(settings, _exporter(settings))) if settings.tracing else None
    _settings = settings
    return scope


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
