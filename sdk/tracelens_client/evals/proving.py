"""Replays a stored trace here, and lets the server decide what that proves."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal, TypeVar
from urllib.parse import quote

from msgspec import Struct

from tracelens_client import wire
from tracelens_client.evals.app_values import App, as_data, masked
from tracelens_client.evals.foreign_spans import diverted
from tracelens_client.evals.server import EvalError, Server
from tracelens_client.evals.trials import on_one_loop
from tracelens_client.evals.wire import Proof, ReplayAttempt, ReplayOutcome, ReplayReport
from tracelens_client.replay import RECORDED, RERUN, ReplayRefused, replay

P = TypeVar("P", bound=Proof)
# Each replay may call models, so only this many of the steps that fed the suspect are tried, the nearest first.
MOST_EARLIER_STEPS = 8
MOST_REPEATS = 10


class _Trace(Struct):
    spans: list[wire.Span]
    diagnosis_id: int | None


class _Cause(Struct):
    span_id: str


class _Edge(Struct):
    source: str
    target: str


class Diagnosed(Struct):
    """What replay reads of a diagnosis."""

    root_cause: _Cause | None
    roles: dict[str, str]
    edges: list[_Edge]


def prove_cause(
    app: App,
    trace_id: str,
    *,
    steps: Iterable[str] = (),
    patches: Mapping[str, Any] = MappingProxyType({}),
    expected: str | None = None,
    answer: str | None = None,
    allow_tools: Iterable[str] = (),
    repeats: int = 1,
) -> ReplayOutcome:
    """Tries each suspect alone, with its control: `patches` get a corrected output, and `steps` run their code again.

    Both take a span id, or a component key or name that one span has. By default the diagnosed cause is run again.
    """
    if not 1 <= repeats <= MOST_REPEATS:
        raise EvalError(f"repeats: give a number from 1 to {MOST_REPEATS}.")
    server, path, app = Server(), f"/v1/traces/{quote(trace_id, safe='')}", on_one_loop(app)

    def judge(attempts: list[ReplayAttempt]) -> ReplayOutcome:
        return server.post(f"{path}/replay", ReplayReport(attempts, expected, answer), ReplayOutcome)

    trace = server.get(path, _Trace)
    judge([])  # Before any model is called: does the server know the right answer?
    diagnosis = server.get(f"/v1/diagnoses/{trace.diagnosis_id}", Diagnosed)
    repairs = {_find(trace.spans, name): RERUN for name in steps} | {
        _find(trace.spans, n): v for n, v in patches.items()
    }
    if not repairs:
        if diagnosis.root_cause is None:
            raise EvalError("The diagnosis names no cause. Flag the trace, or name a step to try.")
        repairs = {diagnosis.root_cause.span_id: RERUN}
    return try_repairs(app, trace.spans, diagnosis, repairs, judge, allow_tools=allow_tools, repeats=repeats)


def try_repairs(
    app: App,
    spans: Sequence[wire.Span],
    diagnosis: Diagnosed,
    repairs: Mapping[str, Any],
    judge: Callable[[list[ReplayAttempt]], P],
    *,
    allow_tools: Iterable[str] = (),
    repeats: int = 1,
) -> P:
    """Replays each repair, its control and the steps that fed it. `judge` says what the attempts prove."""
    allowed, plan = list(allow_tools), [(span_id, RERUN) for span_id in _earlier(spans, diagnosis, repairs)]
    for span_id, repair in repairs.items():
        plan += [(span_id, RECORDED), (span_id, repair)] * repeats
    attempts = [_attempt(app, spans, span_id, repair, allowed) for span_id, repair in plan]
    proof = judge(attempts)
    # An earlier step turned out to fix the answer, so it needs a control of its own.
    if surprises := {t.span_id for t in proof.attempts if t.finding == "right" and t.span_id not in repairs}:
        attempts += [_attempt(app, spans, span_id, RECORDED, allowed) for span_id in sorted(surprises) * repeats]
        proof = judge(attempts)
    return proof


def _find(spans: Sequence[wire.Span], name: str) -> str:
    found = [s.span_id for s in spans if s.span_id == name] or [
        s.span_id for s in spans if name in (s.component_key, s.name)
    ]
    if not found:
        known = ", ".join(list(dict.fromkeys(span.component_key or span.span_id for span in spans))[:30])
        raise EvalError(f"The trace has no step {name!r}. It has: {known}.")
    if len(found) > 1:
        raise EvalError(f"{name} ran {len(found)} times. Give one of its span ids: {', '.join(found[:30])}.")
    return found[0]


def _earlier(spans: Sequence[wire.Span], diagnosis: Diagnosed, suspects: Iterable[str]) -> list[str]:
    """The steps whose data reached a suspect, without those that only hold other steps."""
    sources: dict[str, list[str]] = {}
    for edge in diagnosis.edges:
        sources.setdefault(edge.target, []).append(edge.source)
    reached = list(suspects)
    skipped = {*reached, *(span.parent_span_id for span in spans)}
    seen = set(reached)
    for span_id in reached:
        fresh = [source for source in dict.fromkeys(sources.get(span_id, ())) if source not in seen]
        seen.update(fresh)
        reached += fresh
    unhealthy = [span_id for span_id, role in diagnosis.roles.items() if role in ("root_cause", "propagated")]
    found = sorted((span_id for span_id in reached if span_id not in skipped), key=lambda one: one not in unhealthy)
    return found[:MOST_EARLIER_STEPS][::-1]


def _attempt(app: App, spans: Sequence[wire.Span], span_id: str, repair: Any, allowed: list[str]) -> ReplayAttempt:
    how: Literal["control", "rerun", "patch"] = (
        "control" if repair is RECORDED else "rerun" if repair is RERUN else "patch"
    )
    try:
        with diverted():
            replayed = replay(app, spans, {span_id: repair}, allow_tools=allowed)
    except ReplayRefused as refusal:
        return ReplayAttempt(span_id=span_id, how=how, refused=str(refusal))
    except ValueError as error:
        raise EvalError(f"This trace cannot be replayed. {error}") from error
    if replayed.error:
        return ReplayAttempt(
            span_id=span_id, how=how, error=str(masked(f"{type(replayed.error).__name__}: {replayed.error}"))
        )
    return ReplayAttempt(span_id=span_id, how=how, output=masked(as_data(replayed.answer)))
