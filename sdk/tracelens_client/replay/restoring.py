"""Turns recorded JSON back into what a step gave its caller: a typed value, a stream or an exception."""

from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, get_args

import msgspec

from tracelens_client import wire
from tracelens_client.traced_function import CHANGES_INPUT, OUTPUT_TYPE, Step
from tracelens_client.values import convert, to_json


class RecordedError(Exception):
    """Stands for a recorded exception whose class this process does not have."""


def as_recorded(step: Step, span: wire.Span) -> Callable[[], Any] | None:
    """Does what the step did. None if the recording cannot say what that was."""
    attributes = span.attributes or {}
    if span.error and span.error.type and span.output in (None, []):
        return _raiser(span.error)
    if span.end_time is None or any(map(attributes.get, ("content_dropped", "ended_by", CHANGES_INPUT))):
        return None
    try:
        value = _restored(step, span.output, span)
    except Exception:
        return None
    return None if span.error and span.error.type else lambda: value


def as_corrected(step: Step, span: wire.Span, output: Any) -> Callable[[], Any]:
    """A correction is JSON when it comes from a file or a page, and may be the real type when it comes from code."""
    is_json = msgspec.json.decode(to_json(output)) == output
    value = _restored(step, output, span) if is_json else output
    return lambda: value


def _restored(step: Step, value: Any, span: wire.Span) -> Any:
    output_type = (span.attributes or {}).get(OUTPUT_TYPE)
    is_async = step.yields_async or output_type == "async_generator"
    if is_async or step.yields or output_type == "generator":
        kind = next(iter(get_args(step.signature.returns())), Any)
        chunks = [convert(chunk, kind) for chunk in (value if isinstance(value, list) else [value])]
        return _yield_async(chunks) if is_async else _yield(chunks)
    if output_type is None:
        return convert(value, Any)  # A copy: the app may change it.
    restored = step.restore(value, span)
    if output_type == "tuple" and type(restored) is list and all(not isinstance(v, dict | list) for v in restored):
        return tuple(restored)
    if restored == value and type(restored) is type(value) and value not in (None, []):
        raise TypeError(f"it returned a {output_type}, and no return annotation says how to make one from JSON")
    return restored


def _raiser(error: wire.Error) -> Callable[[], Any]:
    def fail() -> Any:
        named = [kind for kind in _exception_classes() if kind.__name__ == error.type] or [RecordedError]
        # Many libraries have a ConnectionError of their own. The stack ends with the full name of the right one.
        kind = max(named, key=lambda kind: (error.stack or "").rfind(f"\n{kind.__module__}.{kind.__qualname__}"))
        # Without `__init__`, whose arguments were not recorded: the app's `except` needs only the class.
        exception = kind.__new__(kind)
        exception.args = (error.message or "",)
        raise exception

    return fail


def _exception_classes() -> Iterator[type[Exception]]:
    """Nearest to Exception first. Only classes that are already loaded: a trace must not choose what is imported."""
    kinds: list[type[Exception]] = [Exception]
    for kind in kinds:
        yield kind
        kinds += kind.__subclasses__()


def _yield(chunks: list[Any]) -> Iterator[Any]:
    yield from chunks


async def _yield_async(chunks: list[Any]) -> AsyncIterator[Any]:
    for chunk in chunks:
        yield chunk
