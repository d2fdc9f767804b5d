"""Scores as TraceLens's own clients and Langfuse's send them."""

import hashlib
import math
import uuid
from datetime import datetime
from typing import Any

from msgspec import Struct

from ingest.adapters import jsontext
from ingest.adapters.fields import check_depth, convert, each, in_utc, label
from ingest.delivery import BadInput, Delivery
from tracelens_client.redact.markers import MARKER
from tracelens_client.wire import Id, Score

LONGEST_LABEL = 200
LARGEST_NUMBER = 1e100  # Sums of larger ones would overflow.


def read_score(item: Any) -> Score:
    check_depth(item)
    if isinstance(item, dict) and "expected" in item:
        item = item | {"expected": jsontext.as_text(item["expected"])}
    return checked(convert(item, Score))


def checked(score: Score) -> Score:
    score.name, score.created_at = score.name.strip(), in_utc(score.created_at)
    if isinstance(score.value, str):
        score.value = score.value.strip()
    elif not (math.isfinite(score.value) and abs(score.value) <= LARGEST_NUMBER):
        raise BadInput(f"value: a number must be between -{LARGEST_NUMBER} and {LARGEST_NUMBER}")
    if not score.name or score.value == "":
        raise BadInput("a score needs a name and a value")
    if score.trace_id is not None:
        score.session_id = None
    elif score.span_id or not score.session_id or MARKER.fullmatch(score.session_id):
        raise BadInput("trace_id: a score must name a trace, or a session and no span")
    return score


def fitted(value: Any, comment: str | None) -> tuple[bool | float | str, str | None]:
    """A value that other tools allow to be any JSON. One too long for a label is kept whole in the comment."""
    if isinstance(value, bool | int | float):
        return value, comment
    text = jsontext.as_text(value) or ""
    if len(text) <= LONGEST_LABEL:
        return text, comment
    return text[: LONGEST_LABEL - 1] + "…", "\n".join(filter(None, (comment, text)))


class LangfuseScore(Struct, rename="camel"):
    name: str
    value: bool | float | str
    id: str | None = None
    trace_id: Id | None = None
    observation_id: Id | None = None
    session_id: Any = None
    data_type: str | None = None
    comment: str | None = None
    timestamp: datetime | None = None


class Events(Struct):
    batch: list[dict[str, Any]]


class EventDelivery(Delivery, kw_only=True):
    event_ids: list[Any]


def read_langfuse(body: bytes) -> Delivery:
    """One score, or a list of them."""
    sent, delivery = jsontext.parse(body), Delivery()
    each(sent if isinstance(sent, list) else [sent], lambda item: add_langfuse(item, delivery), delivery, "scores")
    return delivery


def read_langfuse_events(body: bytes) -> EventDelivery:
    """The batches of older clients, whose traces come over OTLP."""
    events = convert(jsontext.parse(body), Events).batch
    delivery = EventDelivery(event_ids=[event.get("id") for event in events])

    def add(event: dict[str, Any]) -> None:
        if event.get("type") != "score-create":
            raise BadInput("only scores are read here; send traces over OTLP, as Langfuse's clients do from version 3")
        add_langfuse(event.get("body"), delivery)

    each(events, add, delivery, "batch")
    return delivery


def add_langfuse(item: Any, delivery: Delivery) -> None:
    check_depth(item)
    sent = convert(item, LangfuseScore)
    value, comment = fitted(sent.value, sent.comment)
    score = Score(
        trace_id=sent.trace_id,
        span_id=sent.observation_id,
        session_id=label(sent.session_id),
        name=sent.name[:LONGEST_LABEL],
        value=bool(value) if sent.data_type == "BOOLEAN" and value in (0, 1) else value,
        comment=comment,
        expected=str(sent.value) if sent.data_type == "CORRECTION" else None,
        score_id=id_from(sent.id) if sent.id else uuid.uuid4().hex,
        created_at=sent.timestamp,
    )
    delivery.scores.append(checked(score))


def id_from(text: str) -> str:
    """Any text can stand for a score, as its digest if it is not fit to be an id."""
    try:
        return convert(text, Id)
    except BadInput:
        return hashlib.sha256(text.encode()).hexdigest()[:32]
