"""What a diagnosis says. These types are stored and served as they are."""

from typing import Literal

from msgspec import Struct

from detection.results import Edge, Excerpt, Health, Judgement, Signal

Role = Literal["root_cause", "propagated", "degraded", "healthy"]


class Cause(Struct, kw_only=True):
    trace_id: str = ""  # Another trace's if the cause lies in an earlier turn of the session.
    span_id: str
    component_key: str
    family: str
    confidence: float
    summary: str = ""  # What this span did wrong, in one sentence.
    decided_by: str = "rules"  # Or "jev", "llm", "agent" or "replay".


class Evidence(Excerpt, kw_only=True):
    id: str
    note: str = ""  # What the quote shows.
    trace_id: str | None = None  # Set where the quote is from an earlier turn.


class Claim(Struct, kw_only=True):
    text: str
    evidence_ids: list[str]


class DroppedClaim(Claim, kw_only=True):
    reason: str


class Diagnosis(Struct, kw_only=True):
    trace_id: str
    health: Health
    suspicion: float | None = None  # The chance that the run went wrong. Releases before 0.2 stored none.
    root_cause: Cause | None
    candidates: list[Cause] = []
    roles: dict[str, Role] = {}
    signals: list[Signal] = []
    judgements: list[Judgement] = []  # Empty unless a model was asked.
    edges: list[Edge] = []
    evidence: list[Evidence] = []
    claims: list[Claim] = []
    dropped_claims: list[DroppedClaim] = []
    verdict: str = ""  # One sentence.
    explanation: str = ""
    explained_by: str = "template"  # Or "llm", or "agent".
    author: str = ""  # The model or the outside agent that named the cause.
    suggested_fix: str = ""
    notes: list[str] = []  # Gaps in the trace, models that did not answer: what lowers trust in this result.

    def __post_init__(self) -> None:
        for cause in (*self.candidates, *filter(None, [self.root_cause])):
            cause.trace_id = cause.trace_id or self.trace_id
