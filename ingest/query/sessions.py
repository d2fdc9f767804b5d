"""Sessions: the traces that share a session id, read as the turns of one conversation."""

from datetime import datetime
from typing import Annotated, Any

from django.db.models import Count, Exists, Max, Min, OuterRef, Q, Sum
from django.db.models.functions import Least
from msgspec import Meta, Struct

from accounts.models import Project
from ingest.content.summary import answer_of, question_of
from ingest.models import COLUMN_LENGTH, Trace
from ingest.query.selectors import load_records, visible
from ingest.writing.aliases import stored_as

TURNS_A_PAGE = 50
Position = Annotated[int, Meta(ge=0, le=2**62)]
TOTALS = {
    "turns": Count("pk"),
    "failed": Count("pk", filter=Q(health="failed") | Q(flagged=True)),
    "first_at": Min("started_at"),
    "last_at": Max("started_at"),
    "total_tokens": Sum("tokens"),
    "total_cost": Sum("cost"),
}


class SessionQuery(Struct):
    user: str = ""
    limit: Annotated[int, Meta(ge=1, le=200)] = 50
    cursor: Annotated[Position, Meta(description="The `next` of the previous page.")] = 0


class TurnQuery(Struct):
    cursor: Annotated[Position, Meta(description="The `next` of the previous page.")] = 0


class Session(Struct):
    session_id: str
    user_id: str | None
    last_question: str
    turns: int
    failed: int  # Failed or flagged turns.
    first_at: datetime
    last_at: datetime
    total_tokens: int | None
    total_cost: float | None


class SessionList(Struct):
    results: list[Session]
    next: int | None


class SessionTurn(Struct):
    trace_id: str
    started_at: datetime
    duration_ms: float | None
    health: str
    flagged: bool
    question: str
    answer: str


class Conversation(Struct):
    session: Session
    results: list[SessionTurn]
    next: int | None


def list_sessions(project: Project, query: SessionQuery) -> SessionList:
    """The most recently active first. It walks back over each session's last trace, so it never groups them all."""
    traces = visible(project).filter(session_id__isnull=False)
    if query.user:
        traces = traces.filter(user_id__in=stored_as(project, query.user))
    later = traces.filter(session_id=OuterRef("session_id"), pk__gt=OuterRef("pk"))
    lasts = traces.filter(~Exists(later), pk__lt=query.cursor or 2**62).only("session_id", "user_id", "question")
    found = list(lasts.order_by("-pk")[: query.limit + 1])
    page = found[: query.limit]
    return SessionList(_summed(project, page), page[-1].pk if len(found) > len(page) else None)


def read_session(project: Project, session_id: str, query: TurnQuery) -> Conversation:
    """Raises `Trace.DoesNotExist`."""
    traces = visible(project).filter(session_id=session_id[:COLUMN_LENGTH].replace("\0", "\ufffd"))
    [session] = _summed(project, [traces.latest("pk")])
    end = query.cursor + TURNS_A_PAGE
    # Ordered by the bare column, SQLite walks the whole project's index of starts to save a sort of a few rows.
    page = list(traces.order_by(Least("started_at", "received_at"), "pk")[query.cursor : end])
    turns = [
        SessionTurn(
            *(trace.trace_id, trace.started_at, trace.duration_ms, trace.health, trace.flagged),
            *(question_of(record), answer_of(record)),
        )
        for trace, record in zip(page, load_records(page), strict=True)
    ]
    return Conversation(session, turns, end if end < session.turns else None)


def _summed(project: Project, lasts: list[Trace]) -> list[Session]:
    traces = visible(project).filter(session_id__in=[trace.session_id for trace in lasts])
    rows = traces.values("session_id").annotate(**TOTALS)
    totals: dict[str | None, dict[str, Any]] = {row["session_id"]: dict(row) for row in rows}
    return [
        Session(user_id=trace.user_id, last_question=trace.question, **totals[trace.session_id])
        for trace in lasts
        if trace.session_id in totals
    ]
