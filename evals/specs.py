"""What a case says and what became of it. These types are stored and served as they are."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from forensics.results import Diagnosis
from ingest.record import Record

CheckKind = Literal["means", "exact", "contains", "pattern", "schema", "judge", "differs"]
Outcome = Literal["passed", "failed", "error"]
Label = Annotated[str, Meta(max_length=200)]


class AnswerCheck(Struct, omit_defaults=True, forbid_unknown_fields=True):
    kind: CheckKind
    value: Any = None  # Left out, `means`, `exact`, `contains` and `judge` use the case's expected answer.


class CaseSpec(Struct, kw_only=True):
    key: Label = ""  # Unique in its dataset.
    input: Any
    expected: str | None = None
    checks: list[AnswerCheck] = []
    component_key: str | None = None  # The component that was to blame.
    family: Label | None = None
    confirmed: bool = False  # If it fails, the run blocks.
    trace_id: Label | None = None  # Where it came from.
    metadata: dict[str, Any] = {}


class Diagnosed(Struct):
    record: Record
    diagnosis: Diagnosis | None = None


class CheckResult(Struct):
    kind: str  # A `CheckKind`, "scorer", "call" for a crash, "health" for the trace, or "cause" for a frozen one.
    outcome: Outcome
    reason: str


class GradedTrial(Struct, kw_only=True):
    seed: int
    outcome: Outcome
    reason: str = ""
    unproven: bool = False  # It passed, but nothing in the case could have shown its answer to be right.
    output: Any = None
    stack: str | None = None
    checks: list[CheckResult] = []
    duration_ms: float | None = None
    cost: float | None = None


class Graded(Struct):
    """A case's trials, with the trace of the one that decided it: the first that did not pass, else the first."""

    trials: list[GradedTrial]
    deciding: int
    trace: Diagnosed | None
