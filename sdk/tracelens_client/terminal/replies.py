"""The parts of the API's replies that the terminal shows."""

from datetime import datetime

from msgspec import Struct

from tracelens_client import wire


class Example(Struct):
    trace_id: str
    question: str
    verdict: str


class Group(Struct):
    id: int
    app: str
    component_key: str
    family: str
    traces: int
    flagged: int
    last_seen: datetime
    examples: list[Example]


class Groups(Struct):
    results: list[Group]
    next: int | None


class Blame(Struct):
    component_key: str
    family: str
    span_id: str | None
    earlier_turn: str | None


class Row(Struct):
    trace_id: str
    name: str | None
    status: str
    flagged: bool
    cause: Blame | None
    verdict: str
    question: str
    answer: str
    started_at: datetime
    duration_ms: float | None
    tokens: int | None


class Rows(Struct):
    results: list[Row]
    next: str | None


class Trace(Row):
    spans: list[wire.Span]
    flags: list[wire.Flag]
    diagnosis_id: int | None
    analysis_error: str | None


class Evidence(Struct):
    id: str
    span_id: str
    quote: str


class Claim(Struct):
    text: str
    evidence_ids: list[str]


class Diagnosis(Struct):
    roles: dict[str, str] = {}
    claims: list[Claim] = []
    evidence: list[Evidence] = []
    suggested_fix: str = ""
    notes: list[str] = []
    author: str = ""
