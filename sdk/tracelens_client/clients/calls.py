"""A call of a model client as a step. The app gets the client's own objects, never a proxy of a reply or a stream."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from tracelens_client import streams, wire
from tracelens_client.clients.dialects import DIALECTS, Dialect, Json
from tracelens_client.clients.tokens import read_usage, service_tier
from tracelens_client.decorator import StepOptions
from tracelens_client.log import never_raises
from tracelens_client.traced_function import OUTPUT_TYPE, Args, Kwargs, Step

if TYPE_CHECKING:
    from tracelens_client.context import Parent
    from tracelens_client.recording import RecordedSpan

_NOT_INPUT = frozenset(("extra_headers", "extra_query", "timeout"))
_LEFT_OUT = ("NotGiven", "Omit")


class ModelCall(Step):
    def __init__(self, method: Callable[..., Any], provider: str, dialect: str, component_key: str | None) -> None:
        self._dialect = DIALECTS[dialect]
        self._origin = provider, dialect, component_key
        name, attributes = f"{provider}.{dialect}", {"provider": provider}
        super().__init__(method, StepOptions(name, self._dialect.span_type, component_key, attributes=attributes))

    def call(self, parent: Parent, args: Args, kwargs: Kwargs) -> Any:
        if self.function.__name__ == "stream":
            return _StreamBlock(self.function(*args, **kwargs), self._origin, parent, kwargs)
        return super().call(parent, args, kwargs)

    def open(self, parent: Parent, args: Args, kwargs: Kwargs) -> RecordedSpan:
        span = super().open(parent, args, kwargs)
        span.set_model(model if isinstance(model := kwargs.get("model"), str) else None)
        return span

    def input_of(self, args: Args, kwargs: Kwargs) -> Any:
        return {k: v for k, v in kwargs.items() if k not in _NOT_INPUT and type(v).__name__ not in _LEFT_OUT}

    def finish(self, span: RecordedSpan, result: Any) -> Any:
        span.set_attributes({OUTPUT_TYPE: type(result).__name__})
        self._watch(span, result)
        return result

    def restore(self, value: Any, recorded: wire.Span) -> Any:
        """Text stands for the recorded reply with that text in it."""
        reply_class = self._dialect.reply_class
        if not reply_class or reply_class.rpartition(".")[2] != (recorded.attributes or {}).get(OUTPUT_TYPE):
            raise TypeError("only a whole, unparsed reply can be rebuilt")
        dialect = self._dialect(dict(recorded.output) if isinstance(value, str) else value)
        if isinstance(value, str):
            dialect.replace_text(value)
        return pkgutil.resolve_name(reply_class).construct(**dialect.reply)

    @never_raises
    def _watch(self, span: RecordedSpan, result: Any) -> None:
        if response := getattr(result, "http_response", None):  # From `with_raw_response`.
            if hasattr(response, "_content"):
                _describe(span, self._dialect(response.json()))
            elif type(result).__name__ == "LegacyAPIResponse":  # It keeps what it parses, and gives the app the same.
                self._watch(span, result.parse())
            else:
                span.set_attributes(content_dropped=True)
        elif hasattr(result, "model_dump"):
            _describe(span, self._dialect(_plain(result)))
            span.run.lineage.remember(result, span.span_id, span.position)
        else:
            streams.attach_in_place(span, getattr(result, "_raw_stream", result), _Events(self._dialect()))


class _Events(streams.Chunks):
    def __init__(self, dialect: Dialect) -> None:
        super().__init__()
        self._dialect = dialect

    def take(self, span: RecordedSpan, chunk: Any) -> None:
        self._dialect.add(_plain(chunk))

    def record(self, span: RecordedSpan) -> None:
        _describe(span, self._dialect)


class _StreamBlock:
    """Anthropic's `messages.stream(...)`, which makes its request when the block is entered."""

    def __init__(self, block: Any, origin: tuple[str, str, str | None], parent: Parent, kwargs: Kwargs) -> None:
        self._block, self._parent, self._kwargs = block, parent, kwargs
        enter = getattr(block, "__aenter__", None) or block.__enter__
        self._step = ModelCall(lambda **_: enter(), *origin)

    def __enter__(self) -> Any:
        return self._step.call(self._parent, (), self._kwargs)

    def __exit__(self, *failure: object) -> Any:
        return self._block.__exit__(*failure)

    async def __aenter__(self) -> Any:
        return await self._step.acall(self._parent, (), self._kwargs)

    async def __aexit__(self, *failure: object) -> Any:
        return await self._block.__aexit__(*failure)


def _describe(span: RecordedSpan, dialect: Dialect) -> None:
    span.set_output(dialect.output())
    span.set_model(dialect.reply.get("model"))
    if usage := read_usage(dialect.reply.get("usage"), model=span.data.model):
        span.set_usage(**asdict(usage))
    if tier := service_tier(dialect.reply):
        span.set_attributes(service_tier=tier)
    if error := dialect.error():
        span.set_error(error.message or "")
        span.data.error = error
    if reason := dialect.finish_reason():
        span.set_attributes(finish_reason=reason)


def _plain(model: Any) -> Json:
    return dict(model.model_dump(exclude_unset=True, warnings=False))
