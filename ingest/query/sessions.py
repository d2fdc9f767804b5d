"""Sessions: the traces that share a session id, read as the turns of one conversation."""

from datetime import datetime
from typing import Annotated, Any

from django.db.models import Count, Exists, Max, Min, OuterRef, Q, QuerySet, Sum
from msgspec import Meta, Struct

from accounts.models import Project
from ingest.content.summary import answer_of, question_of
from ingest.delivery import BadInput
from ingest.models import COLUMN_LENGTH, Status, Trace
from ingest.query import scores
from ingest.query.filters import TraceFilter, plan
from ingest.query.listing import START_SORTED, Position, beyond
from ingest.query.selectors import load_records, visible

TURNS_A_PAGE = 50
Cursor = Annotated[int, Meta(ge=0, le=2**62)]
TOTALS = {
    "turns": Count("pk"),
    "failed": Count("pk", filter=Q(status=Status.FAILED)),
    "first_at": Min("started_at"),
    "last_at": Max("started_at"),
    "total_tokens": Sum("tokens"),
    "total_cost": Sum("cost"),
}


class SessionQuery(TraceFilter, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=200)] = 50
    cursor: Annotated[Cursor, Meta(description="The `next` of the previous page.")] = 0


class TurnQuery(Struct):
    cursor: Annotated[Cursor, Meta(description="The `next` of the previous page.")] = 0


class Session(Struct):
    session_id: str
    user_id: str | None
    last_question: str
    turns: int
    failed: int
    first_at: datetime
    last_at: datetime
    total_tokens: int | None
    total_cost: float | None
    scores: list[scores.StoredScore]  # Those of the session as a whole.


class SessionList(Struct):
    results: list[Session]
    next: int | None


class SessionTurn(Struct):
    trace_id: str
    started_at: datetime
    duration_ms: float | None
    status: str
    basis: str
    health: str
    flagged: bool
    question: str
    answer: str


class Conversation(Struct):
    session: Session
    results: list[SessionTurn]
    next: int | None


def list_sessions(project: Project, query: SessionQuery) -> SessionList:
    """Those with a turn that matches, the most recently active first. Their figures cover the turns that match.

    It walks back over each session's last turn, so it never groups them all.
    """
    planned = plan(project, query)
    traces = planned.traces.filter(session_id__isnull=False)
    own = traces.filter(session_id=OuterRef("session_id"), started_at__gte=OuterRef("started_at"))
    later = own.filter(Q(started_at__gt=OuterRef("started_at")) | Q(pk__gt=OuterRef("pk")))
    lasts = traces.filter(~Exists(later)).only("session_id", "user_id", "question")
    if query.cursor:
        started_at = project.traces.filter(pk=query.cursor).values_list("started_at", flat=True).first()
        if started_at is None:
            raise BadInput("cursor: the trace that ended the previous page is gone; start from the first page")
        lasts = lasts.filter(beyond("started_at", Position(query.cursor, started_at)))
    if query.sources and not planned.few:  # The index of sessions cannot skip what came after an old version.
        latest = planned.traces.order_by("-started_at").values_list("started_at", flat=True).first()
        lasts = lasts.filter(started_at__lte=latest) if latest else lasts.none()
    order = START_SORTED.desc() if planned.few else "-started_at"
    found = list(lasts.order_by(order, "-pk")[: query.limit + 1])
    page = found[: query.limit]
    return SessionList(_summed(project, traces, page), page[-1].pk if len(found) > len(page) else None)


def read_session(project: Project, session_id: str, query: TurnQuery) -> Conversation:
    """Raises `Trace.DoesNotExist`."""
    traces = visible(project).filter(session_id=session_id[:COLUMN_LENGTH].replace("\0", "\ufffd"))
    [session] = _summed(project, traces, [traces.latest("started_at", "pk")])
    end = query.cursor + TURNS_A_PAGE
    page = list(traces.order_by("started_at", "pk")[query.cursor : end])
    turns = [
        SessionTurn(
            *(trace.trace_id, trace.started_at, trace.duration_ms, trace.status, trace.basis),
            *(trace.health, trace.flagged, question_of(record), answer_of(record)),
        )
        for trace, record in zip(page, load_records(page), strict=True)
    ]
    return Conversation(session, turns, end if end < session.turns else None)


def _summed(project: Project, turns: QuerySet[Trace], lasts: list[Trace]) -> list[Session]:
    ids = [trace.session_id or "" for trace in lasts]
    rows, scored = (
        turns.filter(session_id__in=ids).values("session_id").annotate(**TOTALS),
        scores.of_sessions(project.pk, ids),
    )
    totals: dict[str | None, dict[str, Any]] = {row["session_id"]: dict(row) for row in rows}
    return [
        Session(
            user_id=trace.user_id,
            last_question=trace.question,
            scores=scored[trace.session_id or ""],
            **totals[trace.session_id],
        )
        for trace in lasts
        if trace.session_id in totals
    ]
