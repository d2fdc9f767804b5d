"""Traces the calls of an OpenAI or Anthropic client. Neither library is imported here."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar

from tracelens_client.context import active

C = TypeVar("C")

# The method's path on the client, and the name of its dialect in `clients.dialects`.
_OPENAI = {
    "chat.completions.create": "chat",
    "chat.completions.parse": "chat",
    "responses.create": "responses",
    "responses.parse": "responses",
    "embeddings.create": "embeddings",
}
_ANTHROPIC = {
    f"{prefix}messages.{method}": "messages" for prefix in ("", "beta.") for method in ("create", "parse", "stream")
}


def wrap_openai(client: C, *, component_key: str | None = None) -> C:
    """Traces chat completions, responses and embeddings of this client, sync or async, and returns it."""
    return _wrap_client(client, "openai", _OPENAI, component_key)


def wrap_anthropic(client: C, *, component_key: str | None = None) -> C:
    """Traces the messages of this client, sync or async, and returns it."""
    return _wrap_client(client, "anthropic", _ANTHROPIC, component_key)


def _wrap_client(client: C, provider: str, methods: dict[str, str], component_key: str | None) -> C:
    if getattr(client, "_tracelens", False):
        return client
    for path, dialect in methods.items():
        *owners, method = path.split(".")
        resource: Any = client
        for name in owners:
            resource = getattr(resource, name, None)
        if original := getattr(resource, method, None):
            setattr(resource, method, _wrap_method(original, provider, dialect, component_key))
    # A copy is a new client, and `client.with_options(timeout=5).chat...` is a common way to call.
    for method in ("copy", "with_options"):
        if original := getattr(client, method, None):
            setattr(client, method, _wrap_copy(original, lambda c: _wrap_client(c, provider, methods, component_key)))
    vars(client)["_tracelens"] = True
    return client


def _wrap_copy(copy: Callable[..., Any], wrap: Callable[[Any], Any]) -> Callable[..., Any]:
    return wraps(copy)(lambda *args, **kwargs: wrap(copy(*args, **kwargs)))


def _wrap_method(method: Callable[..., Any], provider: str, dialect: str, component_key: str | None) -> Any:
    import inspect

    @cache
    def step() -> Any:
        from tracelens_client.clients.calls import ModelCall

        return ModelCall(method, provider, dialect, component_key)

    def call(*args: Any, **kwargs: Any) -> Any:
        parent = active()
        return method(*args, **kwargs) if parent is None else step().call(parent, args, kwargs)

    async def acall(*args: Any, **kwargs: Any) -> Any:
        parent = active()
        return await (method(*args, **kwargs) if parent is None else step().acall(parent, args, kwargs))

    return wraps(method)(acall if inspect.iscoroutinefunction(inspect.unwrap(method)) else call)
