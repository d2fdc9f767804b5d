"""What travels between a sender and TraceLens. The server imports these types, so they are defined once.

Every field but the ids is optional: several messages may describe one span, and `None` means "not said here".
"""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

Id = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.:-]{1,128}\Z")]
Count = Annotated[int, Meta(ge=0, le=2**40)]


class Usage(Struct, omit_defaults=True, kw_only=True):
    """Tokens of one model call. The input includes the cached ones, the output the reasoning ones, and both audio."""

    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    cache_write_1h_tokens: Count | None = None  # Of those written, the ones kept for an hour, which cost more.
    reasoning_tokens: Count | None = None
    input_audio_tokens: Count | None = None
    output_audio_tokens: Count | None = None
    output_image_tokens: Count | None = None
    web_searches: Count | None = None  # That the provider ran, and bills by the search.
    cost: float | None = None  # US dollars, when the sender knows better than the price table.


class Error(Struct, omit_defaults=True, kw_only=True):
    type: str | None = None
    message: str | None = None
    stack: str | None = None


class Span(Struct, omit_defaults=True, kw_only=True):
    """One step of a run."""

    trace_id: Id
    span_id: Id
    parent_span_id: Id | None = None
    name: str | None = None
    type: str | None = None
    component_key: str | None = None
    start_time: datetime | None = None
    end_time: datetime | None = None
    status: Literal["ok", "error"] | None = None
    error: Error | None = None
    input: Any = None
    output: Any = None
    inputs_from: list[Id] | None = None
    model: str | None = None
    usage: Usage | None = None
    attributes: dict[str, Any] | None = None


class Trace(Struct, omit_defaults=True, kw_only=True):
    """What is known of a run as a whole."""

    trace_id: Id
    name: str | None = None
    app: str | None = None
    pipeline_version: str | None = None
    session_id: str | None = None
    user_id: str | None = None
    environment: str | None = None
    tags: list[str] | None = None
    metadata: dict[str, Any] | None = None
    # For a field that was taken from a span below the root, when that span began, in ISO 8601 and UTC. The earliest
    # wins, and any value without a time wins over it: a sub-agent's session is not the run's.
    said_at: dict[str, str] | None = None


class Flag(Struct, omit_defaults=True, kw_only=True):
    """Somebody's word that a run's answer was bad. `expected` is the right answer, if they know it."""

    trace_id: Id
    reason: str = ""
    expected: str | None = None
    span_id: Id | None = None


class Score(Struct, omit_defaults=True, kw_only=True):
    """A number, a boolean or a label that somebody gave to a trace, to one of its spans, or to a session."""

    trace_id: Id | None = None
    span_id: Id | None = None
    session_id: str | None = None  # In place of a trace.
    name: Annotated[str, Meta(min_length=1, max_length=200)]
    value: bool | float | Annotated[str, Meta(min_length=1, max_length=200)]
    comment: str | None = None
    author: str | None = None
    expected: str | None = None  # The right answer, for the flag that a complaint raises.
    flag: bool | None = None  # Whether it is a complaint. By default, its name and value say.
    score_id: Id | None = None  # A later score with this id replaces it.
    created_at: datetime | None = None


class Batch(Struct, omit_defaults=True, kw_only=True):
    """The body of `POST /v1/ingest/batch`. `complete` names the traces that will get no more spans."""

    traces: list[Trace] = []
    spans: list[Span] = []
    flags: list[Flag] = []
    scores: list[Score] = []
    complete: list[Id] = []
