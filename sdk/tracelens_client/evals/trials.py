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
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any

from msgspec.structs import replace

from tracelens_client import wire
from tracelens_client.api import capture
from tracelens_client.evals.app_values import App, arguments, as_data, masked
from tracelens_client.evals.foreign_spans import diverted
from tracelens_client.evals.scorers import Scorer
from tracelens_client.evals.wire import Scored, Task, Trial
from tracelens_client.replay import call_with
from tracelens_client.spans import TraceFields

ALARM_REPEAT = 0.5


class TimedOut(BaseException):
    """Not an Exception, so that the app's retry loops let it pass."""


def run_trial(app: App, task: Task, seed: int, timeout: float, version: str, scorers: Sequence[Scorer] = ()) -> Trial:
    _seed_everything(seed)
    trial, input = Trial(seed=seed), arguments(app, task, seed)
    fields: TraceFields = {"pipeline_version": version} if version else {}
    with capture(**fields) as batch, diverted() as foreign:
        began = time.perf_counter()
        try:
            output = _within(timeout, lambda: call_with(app, input))
            trial.output = masked(as_data(output))
        except KeyboardInterrupt:
            raise
        except TimedOut:
            trial.error = wire.Error(type="Timeout", message=f"no answer within {timeout:g} s")
        except BaseException as error:  # SystemExit too: a case that exits with 0 must not end the gate with 0.
            stack = "".join(traceback.format_exception(error))
            message = "".join(traceback.format_exception_only(error)).partition(": ")[2].strip()
            trial.error = wire.Error(type=type(error).__name__, message=str(masked(message)), stack=str(masked(stack)))
        trial.duration_ms = (time.perf_counter() - began) * 1000
    trial.spans = list(batch.spans)
    first = trial.spans[0].trace_id if trial.spans else None
    trial.trace = next((sent for sent in reversed(batch.traces) if sent.trace_id == first), None)
    trial.otlp, trial.langsmith = foreign.bodies(otherwise_traced=bool(trial.spans))
    if not trial.error:
        trial.scores = [_score(scorer, task, output, timeout) for scorer in scorers if scorer.applies_to(task)]
    return trial


def _score(scorer: Scorer, task: Task, output: Any, timeout: float) -> Scored:
    """A scorer may call a traced model too. Its spans are neither the app's nor production's."""
    try:
        with capture(), diverted():
            scored: Scored = _within(timeout, lambda: scorer.score(task, output))
    except TimedOut:
        return scorer.said("error", f"It gave no score within {timeout:g} s.")
    return replace(scored, reason=str(masked(scored.reason))[:2000])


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
    thread = threading.Thread(target=copy_context().run, args=(work,), daemon=True)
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
            except SystemExit as exit:  # Left to propagate, it would stop the event loop.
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
