"""What detection finds. These types are stored and served as they are."""

from typing import Literal

from msgspec import Struct

Health = Literal["healthy", "degraded", "failed"]
Severity = Literal["info", "warning", "error"]
Field = Literal["input", "output", "error", "attributes"]


class Excerpt(Struct, kw_only=True):
    """Exact characters of a span: `quote == text[start:end]`, where `text` is the string at `path` inside `field`."""

    span_id: str
    field: Field
    quote: str
    path: tuple[str | int, ...] = ()
    start: int = 0
    end: int = 0


class Signal(Struct, kw_only=True):
    span_id: str
    check: str
    severity: Severity
    score: float  # From 0 to 1: how sure the check is.
    message: str = ""  # One plain sentence.
    family: str | None = None
    excerpts: list[Excerpt] = []
    decided_by: str = "rules"  # Or "jev", or "llm".


class Judgement(Struct, kw_only=True):
    """One closed question about a span, and who answered it."""

    span_id: str
    check: str
    question: str
    verdict: str  # "pass" or "fail" from the judge; a span's health or a family from the DecisionGate.
    score: float  # From the judge, the probability of a pass; from the DecisionGate, its confidence.
    decided_by: str


class Edge(Struct, frozen=True):
    """Data flowed from the output of `source` into the input of `target`. `how` says how that is known.

    `declared`: by `inputs_from` or a link. `tool_call`: by a call's id or name. `history`: the target goes on with the
    source's conversation. `text`, `value`: its input holds the source's text, or a short value. `carried`: only its
    output does. `returned`, `error`: a parent passed on its child's result. `order`: it came next after a route, a
    vector, an empty result or an error, none of which shows in an input.
    """

    source: str
    target: str
    how: str


class CheckSetting(Struct, omit_defaults=True, kw_only=True):
    """A project's tuning of one check."""

    enabled: bool = True
    min_score: float | None = None  # Findings below it are dropped, and the others are at least warnings.
    severity: Severity | None = None
