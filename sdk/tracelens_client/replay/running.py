"""Calls the app under a replay."""

import asyncio
import inspect
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import MappingProxyType
from typing import Any, NamedTuple

from tracelens_client import context, wire
from tracelens_client.exporters.memory import InMemoryExporter
from tracelens_client.propagation import bind
from tracelens_client.replay.recorded import Recorded
from tracelens_client.replay.session import ReplayedStep, ReplayRefused, Session
from tracelens_client.signatures import Signature
from tracelens_client.startup import private_scope
from tracelens_client.tracer import Scope
from tracelens_client.values import convert

_one_at_a_time = threading.RLock()


class Replayed(NamedTuple):
    answer: Any
    error: BaseException | None  # What the app raised in place of answering.
    batch: wire.Batch
    steps: list[ReplayedStep]


def replay(
    app: Callable[..., Any],
    spans: Iterable[wire.Span],
    patches: Mapping[str, Any] = MappingProxyType({}),
    *,
    allow_tools: Iterable[str] = (),
) -> Replayed:
    """Calls `app` with the recorded root's input. `patches` gives a span id a corrected output, RERUN or RECORDED.

    A tool runs only if its name or component key is in `allow_tools`; where it would have to, ReplayRefused is raised.
    Nothing is sent.
    """
    recorded = Recorded(spans)
    session = Session(recorded, patches, allow_tools)
    exporter = InMemoryExporter()
    scope = private_scope(exporter).nested({"metadata": {"replay_of": recorded.root.trace_id}})
    scope.replay = session
    answer, failure = None, None
    try:
        with _everywhere(scope):
            answer = call_with(app, recorded.root.input)
    except BaseException as error:
        if not session.refusal and not isinstance(error, Exception):
            raise
        failure = error
    if session.refusal:
        raise ReplayRefused(session.refusal)
    if unreached := session.unreached():
        ending = f" The app raised {failure!r}." if failure else ""
        raise ReplayRefused(f"The run never reached {unreached[0].name}, so nothing was changed.{ending}")
    return Replayed(answer, failure, exporter.batch, session.steps)


def call_with(app: Callable[..., Any], input: Any) -> Any:
    """Calls an app with a root span's input, and waits for all of its answer. Text chunks are joined."""
    args, kwargs = _arguments(app, convert(input, Any))
    result = app(*args, **kwargs)
    if inspect.isawaitable(result) or inspect.isasyncgen(result):
        result = _run(result)
    return _joined(list(result)) if inspect.isgenerator(result) else result


@contextmanager
def _everywhere(scope: Scope) -> Iterator[None]:
    """Also for threads that the app starts without passing the context on: their tools must not run unchecked."""
    with _one_at_a_time, context.under(scope):
        before, context.process_scope = context.process_scope, scope
        try:
            yield
        finally:
            context.process_scope = before


def _arguments(app: Callable[..., Any], input: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    signature = inspect.signature(app)
    if not signature.parameters:
        return (), {}
    try:
        signature.bind(**input)
    except TypeError:
        return (input,), {}
    types = Signature(app).parameter_types()
    return (), {name: _typed(value, types.get(name, Any)) for name, value in input.items()}


def _typed(value: Any, kind: Any) -> Any:
    try:
        return convert(value, kind)
    except Exception:  # An annotation is not binding on the caller that was recorded.
        return value


def _run(pending: Any) -> Any:
    async def finish() -> Any:
        result = await pending if inspect.isawaitable(pending) else pending
        return _joined([chunk async for chunk in result]) if inspect.isasyncgen(result) else result

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as pool:  # As in a notebook, whose own loop is busy with this call.
            return pool.submit(bind(lambda: asyncio.run(finish()))).result()
    return asyncio.run(finish())


def _joined(chunks: list[Any]) -> Any:
    return "".join(chunks) if chunks and all(isinstance(chunk, str) for chunk in chunks) else chunks
