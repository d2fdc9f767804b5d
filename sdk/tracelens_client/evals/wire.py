"""What travels between the runner and TraceLens. The server imports these types, so they are defined once."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from tracelens_client.wire import Error, Id, Span, Trace


class Scored(Struct, kw_only=True, omit_defaults=True):
    """What one of the user's scorers made of an answer."""

    name: Annotated[str, Meta(max_length=200)]
    outcome: Literal["passed", "failed", "error"]
    reason: Annotated[str, Meta(max_length=2000)] = ""
    read_expected: bool = False  # It compared the answer with the expected one, in place of the default check.


class Trial(Struct, kw_only=True, omit_defaults=True):
    """One call of the app, with the spans that it made."""

    seed: int
    output: Any = None
    error: Error | None = None  # It crashed or timed out.
    duration_ms: Annotated[float, Meta(ge=0)] | None = None
    trace: Trace | None = None
    spans: list[Span] = []
    otlp: dict[str, Any] | None = None  # More spans, as the body of an OTLP JSON request.
    langsmith: dict[str, Any] | None = None  # More spans, as the body of LangSmith's `POST /runs/batch`.
    scores: Annotated[list[Scored], Meta(max_length=50)] = []


class Answered(Struct):
    result_id: Annotated[int, Meta(ge=1, le=2**62)]
    trials: list[Trial]


class Answers(Struct):
    results: list[Answered]


class Task(Struct):
    """A case that still has to be run."""

    result_id: int
    key: str
    input: Any
    question: str | None = None  # The input as text, where it is a chat or an object that only wraps text.
    expected: str | None = None
    metadata: dict[str, Any] = {}


class Tasks(Struct):
    results: list[Task]
    seeds: list[int]
    timeout: float
    pipeline_version: str


class ReplayAttempt(Struct, kw_only=True, omit_defaults=True):
    """One replay of a trace.

    `control` serves the step as it was recorded, `rerun` runs it again, and `patch` gives it a corrected output.
    In all three, what depends on the step is run.
    """

    span_id: Id
    how: Literal["control", "rerun", "patch"]
    output: Any = None  # The app's answer.
    error: str | None = None  # The app crashed.
    refused: str | None = None  # Why it could not be done safely.


class ReplayReport(Struct):
    attempts: Annotated[list[ReplayAttempt], Meta(max_length=500)]
    expected: str | None = None  # By default, the answer given in the trace's review or flag.
    answer_path: str | None = None  # Where the answer is in an output; by default, as the case's dataset says.


Finding = Literal["right", "wrong", "error", "refused"]


class Tried(Struct):
    span_id: str
    component_key: str
    how: str
    finding: Finding
    detail: str  # The answer, the error or the refusal.


class Proof(Struct, kw_only=True):
    span_id: str | None = None  # The step that is proven to be the cause.
    component_key: str | None = None
    reason: str
    attempts: list[Tried]


class ReplayOutcome(Proof, kw_only=True):
    verified: bool  # The proven cause is the one that the current diagnosis names.
    path: str = ""  # Of the trace's page.


class RunCase(Struct, kw_only=True):
    result_id: int
    case_id: int | None
    key: str
    question: str
    component_key: str | None
    confirmed: bool
    status: str  # waiting, answered, passed, failed, error, or skipped if the run ended first.
    change: str  # Against the baseline.
    reason: str
    diagnosis: str  # One sentence, for a case that did not pass.
    blamed: str | None
    passes: int  # Of the run's `repeats`.
    duration_ms: float | None
    cost: float | None
    unproven: bool = False  # It passed, but has no right answer to be held to.


class Delta(Struct):
    """Over the cases that both runs hold unchanged. `p_value` is an exact two-sided sign test on those pairs."""

    baseline: float
    current: float
    change: float
    pairs: int
    p_value: float
    significant: bool


class ComponentDelta(Struct):
    component_key: str | None
    cases: int
    passed: int
    pass_rate: Delta | None


class Deltas(Struct, kw_only=True):
    pass_rate: Delta | None
    latency_ms: Delta | None  # Medians.
    cost: Delta | None  # Means, in US dollars a case.
    components: list[ComponentDelta]
    fixed: int
    regressed: int
    still_failing: int
    new_failures: int


class RunProgress(Struct, kw_only=True):
    id: int
    path: str  # Of the run's page in the console.
    dataset: str
    kind: str
    pipeline_version: str
    baseline_id: int | None
    seed: int
    repeats: int
    created_at: datetime
    status: str  # queued, running, done or failed.
    total: int
    passed: int
    failed: int  # Errors included.
    errors: int
    recommendation: str | None  # ship, block or not_enough_evidence; none unless the run is done.
    reason: str


class RunFigures(Struct):
    """Over all the graded cases of a run."""

    pass_rate: float | None
    latency_ms: float | None  # The median.
    cost: float | None  # The mean, in US dollars a case.


class RunReport(RunProgress, kw_only=True):
    figures: RunFigures
    deltas: Deltas
    cases: list[RunCase]
