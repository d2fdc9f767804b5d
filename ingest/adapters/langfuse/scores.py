"""Scores as Langfuse's clients send them."""

import hashlib
import uuid
from datetime import datetime
from typing import Any

from msgspec import Struct

from ingest.adapters import jsontext
from ingest.adapters.fields import check_depth, convert, each, label
from ingest.adapters.scores import LONGEST_LABEL, checked, fitted
from ingest.delivery import BadInput, Delivery
from tracelens_client.wire import Id, Score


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
