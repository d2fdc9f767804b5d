"""LangSmith feedback, as scores."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ingest.adapters import jsontext
from ingest.adapters.fields import check_depth, convert
from ingest.adapters.scores import LONGEST_LABEL, checked, fitted
from ingest.content.shapes import main_text
from ingest.delivery import UNKNOWN_TRACE, BadInput, Delivery
from tracelens_client.wire import Id, Score, Span

STORED_FIELDS = frozenset(("score", "value", "comment", "correction"))


class Feedback(Struct):
    id: Id | None = None
    run_id: Id | None = None
    trace_id: Id | None = None
    key: str = "feedback"
    score: float | bool | None = None
    value: Any = None
    comment: str | None = None
    correction: Any = None
    created_at: datetime | None = None


def add_feedback(item: Any, delivery: Delivery) -> None:
    check_depth(item)
    delivery.scores.append(as_score(convert(item, Feedback)))


def as_score(feedback: Feedback) -> Score:
    run_id = feedback.run_id or feedback.trace_id
    if run_id is None:
        raise BadInput("run_id: feedback must name a run or a trace")
    said, comment = feedback.value, feedback.comment
    if feedback.score is not None:
        said, comment = feedback.score, ": ".join(filter(None, (jsontext.as_text(feedback.value), comment))) or None
    elif said in (None, ""):
        said = "correction" if feedback.correction else "comment"
    value, comment = fitted(said, comment)
    score = Score(
        trace_id=feedback.trace_id or UNKNOWN_TRACE,
        span_id=run_id,
        name=feedback.key[:LONGEST_LABEL],
        value=value,
        comment=comment,
        expected=main_text(feedback.correction, "output") or jsontext.as_text(feedback.correction)
        if feedback.correction
        else None,
        score_id=feedback.id,
        created_at=feedback.created_at,
    )
    return checked(score)


def kept_as_attributes(message: Span, at: datetime) -> Iterator[Score]:
    """Release 0.1 stored feedback in a span message of its own, and raised its flags then."""
    for name, said in (message.attributes or {}).items():
        if name.startswith("feedback.") and isinstance(said, dict) and said.keys() <= STORED_FIELDS:
            about = {"trace_id": message.trace_id, "run_id": message.span_id, "key": name.removeprefix("feedback.")}
            with suppress(BadInput):  # The app's own attribute, then.
                yield replace(as_score(convert(said | about, Feedback)), flag=False, created_at=at)


def updated(score: Score, body: bytes) -> Delivery:
    """`PATCH /feedback/{id}`: what the body leaves out stays as it is."""
    change = jsontext.loads(body)
    if not isinstance(change, dict):
        raise BadInput("a change of feedback must be a JSON object")
    check_depth(change)
    held = {
        "value" if isinstance(score.value, str) else "score": score.value,
        "comment": score.comment,
        "correction": score.expected,
    }
    about = {"id": score.score_id, "trace_id": score.trace_id, "run_id": score.span_id, "key": score.name}
    return Delivery(scores=[as_score(convert(held | change | about, Feedback))])
