"""Which models the operator has switched on. Addresses and keys come from the environment, never from a user."""

import os
from urllib.parse import urlsplit

from msgspec import Struct

from ingest.delivery import BadInput

JEV_SECONDS = 5.0
SMALL_CONTEXT_CHARS = 24_000  # For Jev, and for a server that refuses a longer prompt.


class Config(Struct, frozen=True, kw_only=True):
    model: str = ""
    api_base: str = ""
    api_key: str = ""
    other_models: tuple[str, ...] = ()  # What a call may be re-run with, beside `model`.
    jev_key: str = ""
    jev_base: str = ""
    jev_model: str = "jev-latest"
    timeout: float = 120.0  # Seconds for one call.
    context_chars: int = 300_000  # Traced text in one call; about four characters make a token.

    def __repr__(self) -> str:
        return f"Config(model={self.model!r}, jev={self.jev})"

    @property
    def jev(self) -> bool:
        return bool(self.jev_key or self.jev_base)

    @property
    def any(self) -> bool:
        return bool(self.model or self.jev)

    @property
    def api_host(self) -> str:
        return _host(self.api_base)

    @property
    def jev_host(self) -> str:
        return _host(self.jev_base)

    @property
    def chat_models(self) -> list[str]:
        return [name for name in dict.fromkeys((self.model, *self.other_models)) if name]


def configured(model: str | None = None) -> Config:
    """`model` stands in for TRACELENS_MODEL. Raises `BadInput` for a setting that makes no sense."""
    usual = Config()
    return Config(
        model=model or _text("TRACELENS_MODEL"),
        api_base=_address("TRACELENS_MODEL_API_BASE"),
        api_key=_text("TRACELENS_MODEL_API_KEY"),
        other_models=tuple(name.strip() for name in _text("TRACELENS_RERUN_MODELS").split(",") if name.strip()),
        jev_key=_text("TYPESAFE_API_KEY"),
        jev_base=_address("TYPESAFE_BASE_URL"),
        jev_model=_text("TYPESAFE_DEFAULT_MODEL") or usual.jev_model,
        timeout=_number("TRACELENS_MODEL_TIMEOUT", usual.timeout, 0.1, 3600),
        context_chars=int(_number("TRACELENS_MODEL_CONTEXT_CHARS", usual.context_chars, 2000, 4_000_000)),
    )


def _text(name: str) -> str:
    return os.environ.get(name, "").strip()


def _address(name: str) -> str:
    if (address := _text(name)) and not (address.startswith(("http://", "https://")) and _host(address)):
        raise BadInput(f"{name} must start with http:// or https:// and name a host")
    return address.rstrip("/")


def _host(address: str) -> str:
    """Fit to show: the rest of an address may hold a password."""
    return urlsplit(address).netloc.rpartition("@")[2]


def _number(name: str, usual: float, least: float, most: float) -> float:
    try:
        if least <= (value := float(_text(name) or usual)) <= most:
            return value
    except ValueError:
        pass
    raise BadInput(f"{name} must be a number from {least:,} to {most:,}, not {_text(name)!r}")
