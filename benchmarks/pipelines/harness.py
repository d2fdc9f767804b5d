"""Runs a pipeline under the SDK, with at most one fault and one decoy switched on.

A fault is a branch in a step's own code. It is tied to that step and its input, so it comes back whenever the step
gets that input again, as a real bug would. Nothing in the trace marks it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import StrEnum
from functools import wraps
from importlib import import_module
from pathlib import Path
from random import Random
from typing import Any, NamedTuple, ParamSpec, TypeVar

import tracelens_client as tl
from tracelens_client.wire import Span

P = ParamSpec("P")
T = TypeVar("T")


class Split(StrEnum):
    """The two halves share no question and no seed."""

    TUNING = "tuning"
    TEST = "test"

    def half(self, items: Sequence[T]) -> list[T]:
        return Random(0).sample(items, len(items))[self is Split.TEST :: 2]

    def rng(self) -> Random:
        return Random(self.value)


class Case(NamedTuple):
    arguments: dict[str, Any]
    expected: str
    sources: Sequence[str] = ()  # The passages that the data set gives for the answer.


class Pipeline(NamedTuple):
    entry: Callable[..., str]
    cases: Callable[[Path, Split], Iterable[Case]]
    judge: Callable[[Case, str], bool | None]  # None where an answer is neither clearly right nor clearly wrong.
    blame: Callable[[Case, Sequence[Span]], Iterator[Span]] = lambda case, spans: iter(())  # For natural failures.
    questions: int = 220


class Site(NamedTuple):
    kind: str
    step: str
    input: str


@dataclass
class Run:
    expected: str
    fault: Site | None = None
    decoy: Site | None = None
    fault_sites: list[Site] = field(default_factory=list)
    decoy_sites: list[Site] = field(default_factory=list)
    cause: str | None = None
    decoy_fired: bool = False
    answer: str = ""
    spans: list[Span] = field(default_factory=list)
    parallel: set[str] = field(default_factory=set)
    calls: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


_run: ContextVar[Run] = ContextVar("run")


def load(name: str) -> Pipeline:
    pipeline: Pipeline = import_module(f"benchmarks.pipelines.{name}").PIPELINE
    return pipeline


@contextmanager
def switched_on(state: Run) -> Iterator[None]:
    token = _run.set(state)
    try:
        yield
    finally:
        _run.reset(token)


def run(pipeline: Pipeline, case: Case, *, fault: Site | None = None, decoy: Site | None = None) -> Run:
    state = Run(case.expected, fault, decoy)
    # Only a fault may make a pipeline crash; any other crash is a mistake in the benchmark.
    with switched_on(state), tl.capture() as batch, suppress(*([Exception] if fault else [])):
        state.answer = pipeline.entry(**case.arguments)
    state.spans = sorted(batch.spans, key=lambda span: span.start_time or 0)
    return state


def step(
    type: str, *, reads: Sequence[str] = (), reads_all: Sequence[str] = (), parallel: Sequence[str] = ()
) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """`traced`, with the true edges: from the latest call of each step in `reads`, and every call of `reads_all`."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        @tl.traced(type=type)
        @wraps(function)
        def traced(*arguments: P.args, **named: P.kwargs) -> T:
            state, span = _run.get(), tl.current_span()
            span.add_inputs_from(*(call for name in reads for call in state.calls[name][-1:]))
            span.add_inputs_from(*(call for name in reads_all for call in state.calls[name]))
            state.parallel.update(parallel)
            state.calls[span.name].append(span.span_id)
            try:
                return function(*arguments, **named)
            except TimeoutError:
                state.calls[span.name].pop()  # It is retried, and nobody reads this attempt.
                raise

        return traced

    return decorate


def _site(kind: str) -> Site:
    span = tl.current_span()
    return Site(kind, span.name, repr(span.input))


def fault(kind: str) -> Random | None:
    """A source of randomness if this fault is on, here; else None."""
    state, site = _run.get(), _site(kind)
    state.fault_sites.append(site)
    if site != state.fault:
        return None
    state.cause = tl.current_span().span_id
    return Random(repr(site))


def decoy(kind: str) -> bool:
    """Whether this harmless trouble happens here. It happens once."""
    state, site = _run.get(), _site(kind)
    state.decoy_sites.append(site)
    if site != state.decoy or state.decoy_fired:
        return False
    state.decoy_fired = True
    return True


def truth() -> str:
    """The expected answer, for faults that must damage the passage that holds it."""
    return _run.get().expected


def annotate(**attributes: Any) -> None:
    tl.current_span().set_attributes(attributes)
