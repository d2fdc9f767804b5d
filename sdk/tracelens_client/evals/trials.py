"""Calls the app once: seeded, traced, and within a time limit."""

import asyncio
import functools
import inspect
import random
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec.structs import replace

from tracelens_client import wire
from tracelens_client.api import capture
from tracelens_client.evals.wire import Trial
from tracelens_client.exporters.base import Exporter
from tracelens_client.propagation import bind
from tracelens_client.replay import call_with
from tracelens_client.startup import private_scope

App = Callable[..., Any]
ALARM_REPEAT = 0.5


class TimedOut(BaseException):
    """Not an Exception, so that the app's retry loops let it pass."""


def run_trial(app: App, input: Any, seed: int, timeout: float, version: str) -> Trial:
    _seed_everything(seed)
    trial, began = Trial(seed=seed), time.perf_counter()
    with capture(**{"pipeline_version": version} if version else {}) as batch:  # type: ignore[arg-type]
        try:
            output = _within(timeout, lambda: call_with(app, _with_seed(app, input, seed)))
            trial.output = masked(output)
        except KeyboardInterrupt:
            raise
        except TimedOut:
            trial.error = wire.Error(type="Timeout", message=f"no answer within {timeout:g} s")
        except BaseException as error:  # SystemExit too: a case that exits with 0 must not end the gate with 0.
            stack = "".join(traceback.format_exception(error))
            message = "".join(traceback.format_exception_only(error)).partition(": ")[2].strip()
            trial.error = wire.Error(type=type(error).__name__, message=str(masked(message)), stack=str(masked(stack)))
    trial.duration_ms = (time.perf_counter() - began) * 1000
    trial.trace, trial.spans = _one_trace(batch, input, trial)
    return trial


def masked(value: Any) -> Any:
    """As a span would record it."""
    tracer = private_scope(Exporter()).tracer
    return msgspec.json.decode(tracer.redactor.json(bytes(tracer.snapshot(value))))


def _with_seed(app: App, input: Any, seed: int) -> Any:
    parameters = inspect.signature(app).parameters
    if "seed" not in parameters:
        return input
    fits = isinstance(input, dict) and input.keys() <= parameters.keys()
    return (input if fits else {next(iter(parameters)): input}) | {"seed": seed}


def _seed_everything(seed: int) -> None:
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def _within(seconds: float, call: Callable[[], Any]) -> Any:
    """In this very thread where an alarm can stop it, because connections and test transactions belong to a thread."""
    began = time.monotonic()
    if hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread():
        with _alarm(seconds):
            output = call()
    else:
        output = _in_a_thread(seconds, call)
    if time.monotonic() - began > seconds:  # The app caught the alarm and answered all the same.
        raise TimedOut
    return output


@contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    def ring(*_: Any) -> None:
        raise TimedOut

    began, handler = time.monotonic(), signal.signal(signal.SIGALRM, ring)
    outer, interval = signal.setitimer(signal.ITIMER_REAL, seconds, ALARM_REPEAT)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
        if outer:  # Such as pytest-timeout's.
            signal.setitimer(signal.ITIMER_REAL, max(outer - (time.monotonic() - began), 0.001), interval)


def _in_a_thread(seconds: float, call: Callable[[], Any]) -> Any:
    ended: list[tuple[Any, BaseException | None]] = []

    def work() -> None:
        try:
            ended.append((call(), None))
        except BaseException as error:
            ended.append((None, error))

    # A thread cannot be stopped, so one that overruns is left behind, and must not keep the process alive.
    thread = threading.Thread(target=bind(work), daemon=True)
    thread.start()
    thread.join(seconds)
    output, error = ended[0] if ended else (None, TimedOut())
    if error:
        raise error
    return output


def on_one_loop(app: App, timeout: float | None = None) -> App:
    """An async app as a plain function. Its clients keep connections that belong to one event loop."""
    if not inspect.iscoroutinefunction(app):
        return app

    @functools.wraps(app)
    def call(*args: Any, **kwargs: Any) -> Any:
        async def outcome() -> tuple[Any, SystemExit | None]:
            try:
                return await app(*args, **kwargs), None
            except SystemExit as exit:  # It would stop the loop.
                return None, exit

        future = asyncio.run_coroutine_threadsafe(outcome(), _loop())
        try:
            if not wait([future], timeout).done:
                raise TimedOut
        finally:
            future.cancel()
        output, exit = future.result()
        if exit:
            raise exit
        return output

    _loop()
    return call


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _one_trace(batch: wire.Batch, input: Any, trial: Trial) -> tuple[wire.Trace | None, list[wire.Span]]:
    """If the function itself is not traced, each step began a trace. They get a common root."""
    spans = list(batch.spans)
    if not spans:
        return None, []
    trace_id = spans[0].trace_id
    trace = next((sent for sent in reversed(batch.traces) if sent.trace_id == trace_id), None)
    if sum(span.parent_span_id is None for span in spans) == 1 and all(span.trace_id == trace_id for span in spans):
        return trace, spans
    root = wire.Span(
        trace_id=trace_id,
        span_id="run",
        name="run",
        input=input,
        output=trial.output,
        error=trial.error,
        start_time=min((span.start_time for span in spans if span.start_time), default=None),
        end_time=max((span.end_time for span in spans if span.end_time), default=None),
    )
    return trace, [root, *(replace(s, trace_id=trace_id, parent_span_id=s.parent_span_id or "run") for s in spans)]
