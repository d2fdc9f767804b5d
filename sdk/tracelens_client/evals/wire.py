"""What travels between the runner and TraceLens. The server imports these types, so they are defined once."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from tracelens_client.wire import Error, Id, Span, Trace


class Trial(Struct, kw_only=True, omit_defaults=True):
    """One call of the app, with the spans that it made."""

    seed: int
    output: Any = None
    error: Error | None = None  # It crashed or timed out.
    duration_ms: Annotated[float, Meta(ge=0)] | None = None
    trace: Trace | None = None
    spans: list[Span] = []


class Answered(Struct):
    result_id: int
    trials: list[Trial]


class Answers(Struct):
    results: list[Answered]


class Task(Struct):
    """A case that still has to be run."""

    result_id: int
    key: str
    input: Any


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
