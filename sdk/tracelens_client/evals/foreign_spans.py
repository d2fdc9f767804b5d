"""Keeps the spans that an app records with OpenTelemetry or LangSmith during a call, and stops them being sent.

An app makes its own providers and clients, and neither library lists them, so the hooks are on their classes. They stay
in place, and do nothing outside a call.
"""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import msgspec

from tracelens_client.evals import otlp

RUN_FIELDS = (
    *("id", "trace_id", "parent_run_id", "dotted_order", "name", "run_type", "start_time", "end_time"),
    *("session_name", "inputs", "outputs", "error", "tags", "events", "extra"),
)


@dataclass(eq=False)
class Diverted:
    spans: list[Any] = field(default_factory=list)  # OpenTelemetry's, as they ended.
    runs: dict[str, list[Any]] = field(default_factory=lambda: {"post": [], "patch": []})  # LangSmith's.
    switched_on: bool = False  # The app's own LangSmith tracing was off.

    def bodies(self, *, otherwise_traced: bool) -> tuple[dict[str, Any] | None, dict[str, Any] | None]:
        """For OTLP and for LangSmith. Runs that nobody asked for would only repeat what another tracer saw."""
        wanted = self.runs["post"] and not (self.switched_on and (self.spans or otherwise_traced))
        runs = {verb: list(items) for verb, items in self.runs.items()}
        return otlp.request(list(self.spans)) if self.spans else None, runs if wanted else None


_current: ContextVar[Diverted | None] = ContextVar("tracelens_diverted", default=None)
_under_way: list[Diverted] = []
_owners: dict[object, Diverted] = {}  # Of the spans and runs that have begun and not ended, by id.
_hooking = threading.Lock()


@contextmanager
def diverted() -> Iterator[Diverted]:
    call = Diverted()
    with _hooking:
        _hook_opentelemetry()
        has_langsmith = _hook_langsmith()
    token = _current.set(call)
    _under_way.append(call)
    try:
        with _langsmith_on(call) if has_langsmith else nullcontext():
            yield call
    finally:
        _under_way.remove(call)
        _current.reset(token)


def _claim(own_id: object, parent_id: object) -> Diverted | None:
    """The call that a new span belongs to. If several calls are running and it could be any's, it is discarded."""
    owner = _current.get() or _owners.get(parent_id)
    if owner is None and (calls := list(_under_way)):
        owner = calls[0] if len(calls) == 1 else Diverted()
    if owner:
        _owners[own_id] = owner
    return owner


def _hook(kind: type, name: str, takes: Callable[..., bool]) -> None:
    """The method runs only if `takes`, given the same arguments, is false."""
    original = getattr(kind, name)

    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        return None if takes(*args, **kwargs) else original(*args, **kwargs)

    setattr(kind, name, method)


@functools.cache
def _hook_opentelemetry() -> None:
    try:
        from opentelemetry.sdk import trace
        from opentelemetry.sdk.trace.sampling import ALWAYS_ON
    except ImportError:
        return

    def started(_: Any, span: Any, parent_context: Any = None) -> bool:
        return _claim(span.context.span_id, span.parent and span.parent.span_id) is not None

    def ended(_: Any, span: Any) -> bool:
        if owner := _owners.pop(span.context.span_id, None):
            owner.spans.append(span)
        return owner is not None

    for processors in (trace.SynchronousMultiSpanProcessor, trace.ConcurrentMultiSpanProcessor):
        _hook(processors, "on_start", started)
        _hook(processors, "on_end", ended)
    # An app that samples a tenth of its traffic still has every case traced.
    trace.Tracer.sampler = property(  # type: ignore[assignment]
        lambda tracer: ALWAYS_ON if _under_way else vars(tracer)["sampler"],
        lambda tracer, sampler: vars(tracer).update(sampler=sampler),
    )


@functools.cache
def _hook_langsmith() -> bool:
    try:
        from langsmith import Client
        from langsmith._internal._serde import dumps_json
    except ImportError:
        return False

    def keep(owner: Diverted | None, verb: str, client: Any, run: dict[str, Any]) -> bool:
        if owner is None:
            return False
        run = {name: run[name] for name in RUN_FIELDS if run.get(name) is not None}
        for side in run.keys() & {"inputs", "outputs"}:
            run[side] = getattr(client, f"_hide_run_{side}")(run[side])
        owner.runs[verb].append(msgspec.json.decode(dumps_json(run)))
        return True

    def created(client: Any, name: str, inputs: Any, run_type: str, **run: Any) -> bool:
        owner = _claim(str(run.get("id")), str(run.get("parent_run_id")))
        return keep(owner, "post", client, run | {"name": name, "inputs": inputs, "run_type": run_type})

    def updated(client: Any, run_id: Any, **run: Any) -> bool:
        owner = _owners.pop(str(run_id), None) or _current.get()
        return keep(owner, "patch", client, run | {"id": run_id})

    _hook(Client, "create_run", created)
    _hook(Client, "update_run", updated)
    return True


def _langsmith_on(call: Diverted) -> AbstractContextManager[Any]:
    """CI seldom has LANGSMITH_TRACING set, and LangChain records nothing without it."""
    from langsmith import tracing_context, utils

    call.switched_on = utils.tracing_is_enabled() is not True
    return tracing_context(enabled=True, client=_silent_client()) if call.switched_on else nullcontext()


@functools.cache
def _silent_client() -> Any:
    """A client that makes no requests: `info` stops it from asking the service, and it has no sending thread."""
    from langsmith import Client

    return Client(api_url="http://127.0.0.1:9", api_key="unused", auto_batch_tracing=False, info={})
