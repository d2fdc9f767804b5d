"""The list of checks, and the decorator that adds to it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache

from msgspec import Struct

from detection.findings import Finding, Observation
from detection.results import Severity
from detection.run.steps import Step
from detection.run.view import TraceView

Run = Callable[[Step, TraceView], Iterable[Finding | Observation] | None]
# A step is checked as what it does, whatever its sender called it.
TYPE_OF_KIND = {"model": "llm", "search": "retriever", "select": "reranker", "code": "transform", "wrapper": "chain"}


class Check(Struct, frozen=True):
    name: str
    description: str
    types: tuple[str, ...]  # Span types. Empty means all.
    family: str
    severity: Severity  # The highest that it gives.
    run: Run
    once: bool  # It looks at the whole trace, and is called with the step that holds the answer.
    compares: bool  # It needs a baseline.
    rules: Mapping[str, Severity]  # The features whose least severity is a matter of protocol, and not fitted.
    proofs: tuple[str, ...]  # The features that may fail a run, if they prove precise enough on real ones.
    excusable: bool  # What it sees may be how the app is meant to work, which a component's habits then show.


CHECKS: dict[str, Check] = {}


def check(
    name: str,
    description: str,
    *,
    types: Sequence[str] = (),
    family: str = "unknown",
    severity: Severity = "error",
    once: bool = False,
    compares: bool = False,
    rules: Mapping[str, Severity] = {},
    proofs: Sequence[str] = (),
    excusable: bool = False,
) -> Callable[[Run], Run]:
    """Register `function(step, view)`, which yields an `Observation`, or a `Finding` with a score of its own."""

    def register(run: Run) -> Run:
        if name in CHECKS and CHECKS[name].run.__module__ != run.__module__:
            raise ValueError(f"there is already a check named {name}")
        listed = (types,) if isinstance(types, str) else tuple(types)
        CHECKS[name] = Check(
            name, description, listed, family, severity, run, once, compares, rules, (*proofs,), excusable
        )
        _checks_for.cache_clear()
        return run

    return register


def unregister(name: str) -> None:
    del CHECKS[name]
    _checks_for.cache_clear()


def checks_for(step: Step, *, compares: bool) -> list[Check]:
    acts_as = TYPE_OF_KIND.get(step.kind, step.kind)
    only_wraps = step.kind == "wrapper" and step.type in ("llm", "retriever", "reranker", "tool", "transform")
    return _checks_for(acts_as, acts_as if only_wraps else step.type, step is step.view.last, compares)


@lru_cache(maxsize=512)
def _checks_for(acts_as: str, sent_as: str, last: bool, compares: bool) -> list[Check]:
    fitting = (
        c for c in CHECKS.values() if (last if c.once else not c.types or acts_as in c.types or sent_as in c.types)
    )
    return [c for c in fitting if c.compares == compares]
