"""Settings: arguments of `configure` first, then the environment, then the nearest `.env` file."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict
from urllib.parse import urlsplit

from msgspec import Struct

if TYPE_CHECKING:
    from tracelens_client.exporters.base import Exporter

PREFIX = "TRACELENS_"
DEFAULT_ENDPOINT = "http://127.0.0.1:8000"
_SWITCH = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off"), False)


class Options(TypedDict, total=False):
    tracing: bool
    endpoint: str
    api_key: str
    exporter: Literal["background", "sync", "langsmith"] | Exporter
    app: str
    pipeline_version: str
    environment: str
    sample_rate: float
    redact: Iterable[str]
    redact_patterns: Mapping[str, str]
    serializer: Callable[[Any], Any]


class Settings(Struct, kw_only=True, frozen=True):
    tracing: bool = False
    endpoint: str = DEFAULT_ENDPOINT
    api_key: str = ""
    exporter: Any = "background"
    app: str | None = None
    pipeline_version: str | None = None
    environment: str | None = None
    sample_rate: float = 1.0
    redact: tuple[str, ...] = ()
    redact_patterns: Mapping[str, str] = {}
    serializer: Callable[[Any], Any] | None = None


def read_settings(options: Options | None = None) -> Settings:
    variables = environment()
    names = [name for name in Settings.__struct_fields__ if name not in ("redact_patterns", "serializer")]
    given: dict[str, Any] = {
        name: variables[PREFIX + name.upper()] for name in names if PREFIX + name.upper() in variables
    }
    given |= {name: value for name, value in (options or {}).items() if value is not None}
    if unknown := given.keys() - set(Settings.__struct_fields__):
        raise ValueError(f"Unknown setting: {', '.join(sorted(unknown))}.")
    if given.get("exporter") == "langsmith" and "LANGSMITH_TRACING" in variables:
        given.setdefault("tracing", variables["LANGSMITH_TRACING"].lower() == "true")
    # Saying where spans go is asking for them to be sent.
    given.setdefault("tracing", bool(given.keys() & {"endpoint", "api_key", "exporter"}))
    return Settings(**{name: _PARSERS.get(name, lambda same: same)(value) for name, value in given.items()})


def environment() -> dict[str, str]:
    """The variables that have a value. The process's own environment is never changed."""
    variables = {**_env_file(), **os.environ}
    return {name: value.strip() for name, value in variables.items() if value and value.strip()}


def checked_url(url: str, variable: str = "TRACELENS_ENDPOINT") -> str:
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or not url.isascii() or any(character in url for character in " @?#"):
        raise ValueError(f"{variable} must be an address such as {DEFAULT_ENDPOINT}, with no login or query in it.")
    return url.rstrip("/")


def checked_key(key: str, variable: str = "TRACELENS_API_KEY") -> str:
    key = key.strip()
    if not key.isascii() or not key.isprintable():
        raise ValueError(f"{variable} holds characters that no key has. Copy it again.")
    return key


def _env_file() -> Mapping[str, str | None]:
    try:
        folder = Path.cwd()
        path = next(filter(Path.is_file, (parent / ".env" for parent in (folder, *folder.parents))), None)
        if path is None:
            return {}
        from dotenv import dotenv_values

        return dotenv_values(path, encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        from tracelens_client.log import logger

        logger.warning("TraceLens ignores the .env file, which it cannot read as UTF-8 text: %s", error)
        return {}


def _switch(value: bool | str) -> bool:
    if str(value).lower() not in _SWITCH:
        raise ValueError(f"TRACELENS_TRACING must be true or false, not {value!r}.")
    return _SWITCH[str(value).lower()]


def _rate(value: float | str) -> float:
    try:
        if 0 <= float(value) <= 1:
            return float(value)
    except ValueError:
        pass
    raise ValueError(f"TRACELENS_SAMPLE_RATE must be a number from 0 to 1, not {value!r}.")


def _names(value: Iterable[str]) -> tuple[str, ...]:
    return tuple(value.lower().replace(",", " ").split() if isinstance(value, str) else value)


_PARSERS: dict[str, Callable[[Any], Any]] = {
    "tracing": _switch,
    "endpoint": checked_url,
    "api_key": checked_key,
    "sample_rate": _rate,
    "redact": _names,
}
