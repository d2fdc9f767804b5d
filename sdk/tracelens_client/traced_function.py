"""One traced function: runs a call inside a span, or lets a replay answer in its place."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import TYPE_CHECKING, Any

from msgspec import Raw

from tracelens_client import streams, wire
from tracelens_client.signatures import Signature, foreign_type
from tracelens_client.values import convert, to_json

if TYPE_CHECKING:
    from tracelens_client.current import Parent
    from tracelens_client.decorator import StepOptions
    from tracelens_client.recording import RecordedSpan

OUTPUT_TYPE = "output_type"  # The attribute that tells a replay that the result was more than plain JSON.
CHANGES_INPUT = "changes_input"  # The attribute that tells a replay that the step changed its arguments.
_IMMUTABLE = (str, int, float, bytes, tuple, type(None))
_EAGER = (str, dict, list)
_LAZY = (GeneratorType, AsyncGeneratorType, CoroutineType)
Args = tuple[Any, ...]
Kwargs = dict[str, Any]


class Step:
    def __init__(self, function: Callable[..., Any], options: StepOptions) -> None:
        self.function, self.options = function, options
        self.name = options.name or _name_of(function)
        self.signature = Signature(function)
        self.attributes = dict(options.attributes or {})
        if options.type == "tool" and options.capture_input:
            self.attributes.setdefault("tool_schema", Raw(to_json(self.signature.schema())))
        if not options.capture_input or not options.capture_output:
            self.attributes["content_dropped"] = True
        self.yields = inspect.isgeneratorfunction(function)
        self.yields_async = inspect.isasyncgenfunction(function)

    def call(self, parent: Parent, args: Args, kwargs: Kwargs) -> Any:
        if self.yields or self.yields_async:
            return self._generate(parent, args, kwargs)
        span = self.open(parent, args, kwargs).begin(skippable=True)
        with span:
            replay = span.run.scope.replay
            stand_in = replay and replay.enter_step(span, self)
            size = _size(args, kwargs)
            result = stand_in() if stand_in else self.function(*args, **kwargs)
            _note_changed_input(span, size, args, kwargs, result)
            return self.finish(span, result)

    async def acall(self, parent: Parent, args: Args, kwargs: Kwargs) -> Any:
        span = self.open(parent, args, kwargs).begin(skippable=True)
        with span:
            replay = span.run.scope.replay
            stand_in = replay and replay.enter_step(span, self)
            size = _size(args, kwargs)
            result = stand_in() if stand_in else await self.function(*args, **kwargs)
            _note_changed_input(span, size, args, kwargs, result)
            return self.finish(span, result)

    def input_of(self, args: Args, kwargs: Kwargs) -> Any:
        return self.signature.arguments(args, kwargs)

    def finish(self, span: RecordedSpan, result: Any) -> Any:
        """Records the result, and gives what the caller gets. A lazy result keeps the span open until it is used."""
        kind = type(result)
        if kind not in _EAGER and (kind in _LAZY or hasattr(kind, "__next__") or hasattr(kind, "__anext__")):
            # If it is streaming, the function has called `stream` itself.
            return result if span.streaming else self._follow(span, result)
        if result is not None and self.options.capture_output:
            self._record(span, result)
        return result

    def _follow(self, span: RecordedSpan, result: Any) -> Any:
        kind, chunks = type(result), streams.Chunks(self.options.capture_output)
        span.set_attributes({OUTPUT_TYPE: kind.__name__})
        if kind is CoroutineType:
            span.streaming = True
            return self._await(span, result)
        if kind in _LAZY:
            return streams.attach(span, result, chunks, is_async=kind is AsyncGeneratorType)
        if streams.is_client_stream(result):
            streams.attach_in_place(span, result, chunks)
        else:
            span.set_attributes(content_dropped=True)  # Reading it would use it up, and a proxy would change its type.
        return result

    def restore(self, value: Any, recorded: wire.Span) -> Any:
        """A JSON value as the type that the function returns. Raises if it does not fit."""
        return convert(value, self.signature.returns())

    def _record(self, span: RecordedSpan, result: Any) -> None:
        if span.data.output is None:
            span.set_output(result)
            kind = foreign_type(result)
        else:
            kind = type(result)  # The function has set an output of its own, which need not be its result.
        if kind:
            span.set_attributes({OUTPUT_TYPE: kind.__name__})

    async def _await(self, span: RecordedSpan, result: Awaitable[Any]) -> Any:
        span.streaming = False
        with span:
            return self.finish(span, await result)

    def open(self, parent: Parent, args: Args, kwargs: Kwargs) -> RecordedSpan:
        options = self.options
        input = self.input_of(args, kwargs) if options.capture_input else None
        span = parent.open(self.name, options.type, input, None, options.component_key, options.model, self.attributes)
        span.observers = options.observers
        return span

    def _generate(self, parent: Parent, args: Args, kwargs: Kwargs) -> Any:
        """The parent and the input are those of the call. A generator that is never started leaves no span."""
        source = self.function(*args, **kwargs)
        span = self.open(parent, args, kwargs)

        def start() -> tuple[RecordedSpan, Any]:
            replay = span.begin(skippable=True).run.scope.replay
            stand_in = replay and replay.enter_step(span, self)
            return span, stand_in() if stand_in else source

        follow = streams.follow if self.yields else streams.afollow
        return follow(start, streams.Chunks(self.options.capture_output))


def _size(args: Args, kwargs: Kwargs) -> int:
    size = 0
    for value in (*args, *kwargs.values()) if kwargs else args:
        if type(value) is list or type(value) is dict:
            size += len(value)
    return size


def _note_changed_input(span: RecordedSpan, size: int, args: Args, kwargs: Kwargs, result: Any) -> None:
    """The cheap signs that a step works on its argument in place: it grew or shrank, or it is handed back."""
    is_handed_back = not issubclass(type(result), _IMMUTABLE) and id(result) in map(id, (*args, *kwargs.values()))
    if is_handed_back or (_size(args, kwargs) != size):
        span.set_attributes({CHANGES_INPUT: True})


def _name_of(function: Callable[..., Any]) -> str:
    """`Class.method` for a method, so that two classes' `run` are not taken for one component."""
    while isinstance(function, partial):
        function = function.func
    name: str = getattr(function, "__qualname__", type(function).__name__)
    return name.rpartition("<locals>.")[2]
