"""Filters, sorts and pages through a project's traces, in time that does not grow with their number."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from django.db import connection
from django.db.models import Q, QuerySet
from django.db.models.expressions import RawSQL
from msgspec import Meta, Struct
from msgspec.structs import replace

from accounts.models import Project
from ingest.delivery import BadInput
from ingest.models import COLUMN_LENGTH, Label, LabelKind, Trace
from ingest.query import search
from ingest.query.selectors import visible
from ingest.writing.aliases import stored_as

SORT_COLUMNS = {"duration": "duration_ms", "tokens": "tokens", "cost": "cost"}
# How many of the newest matches of a word or label are tried before all of them are.
FIRST_LOOK = 600
Subquery = tuple[str, list[Any]]


class TraceQuery(Struct, kw_only=True, omit_defaults=True):
    q: Annotated[str, Meta(description="Words that all appear in the trace's inputs, outputs or errors.")] = ""
    health: Literal["pending", "healthy", "degraded", "failed"] | None = None
    flagged: bool | None = None
    since: datetime | None = None
    until: datetime | None = None
    session: str = ""
    user: str = ""
    component: Annotated[str, Meta(description="A component that ran.")] = ""
    cause: Annotated[str, Meta(description="The component that the diagnosis blames.")] = ""
    family: str = ""
    model: str = ""
    version: str = ""
    tag: str = ""
    app: str = ""
    environment: str = ""
    sort: Annotated[
        Literal["newest", "oldest", "duration", "tokens", "cost"],
        Meta(description="By arrival, or by a figure, largest first, among the traces that have it."),
    ] = "newest"
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50
    cursor: Annotated[str, Meta(description="The `next` of the previous page.")] = ""


class Page(Struct):
    traces: list[Trace]
    next: str | None


def list_traces(project: Project, query: TraceQuery) -> Page:
    subqueries = _subqueries(project, query)
    if subqueries is None:
        return Page([], None)
    position = _read_cursor(query.cursor)
    traces = _ordered(_filtered(project, query), query.sort, position)
    found: list[Trace] = []
    for candidates in _looks(project, subqueries, query, position):
        found = list(traces.filter(*(Q(pk__in=keys) for keys in candidates))[: query.limit + 1])
        if len(found) > query.limit:
            last = found[query.limit - 1]
            figure = getattr(last, SORT_COLUMNS[query.sort]) if query.sort in SORT_COLUMNS else 0
            return Page(found[:-1], f"{last.pk}_{figure!r}")
    return Page(found, None)


def every_trace(project: Project, query: TraceQuery) -> Iterator[list[Trace]]:
    """All the pages of a query."""
    query = replace(query, limit=500)
    while True:
        page = list_traces(project, query)
        yield page.traces
        if page.next is None:
            return
        query.cursor = page.next


def _filtered(project: Project, query: TraceQuery) -> QuerySet[Trace]:
    conditions = {
        "health": query.health,
        "flagged": query.flagged,
        "started_at__gte": query.since and _aware(query.since),
        "started_at__lt": query.until and _aware(query.until),
        "session_id__in": stored_as(project, query.session) if query.session else None,
        "user_id__in": stored_as(project, query.user) if query.user else None,
    }
    return visible(project).filter(**{name: value for name, value in conditions.items() if value is not None})


def _aware(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise BadInput(f"{moment.isoformat()} is outside the years 1 to 9999 in UTC") from None


def _ordered(traces: QuerySet[Trace], sort: str, position: tuple[int, float] | None) -> QuerySet[Trace]:
    if sort == "oldest":
        return traces.filter(pk__gt=position[0] if position else 0).order_by("pk")
    if sort == "newest":
        return (traces.filter(pk__lt=position[0]) if position else traces).order_by("-pk")
    column = SORT_COLUMNS[sort]
    traces = traces.filter(**{f"{column}__isnull": False}).order_by(f"-{column}", "-pk")
    if position:
        pk, figure = position
        traces = traces.filter(Q(**{f"{column}__lt": figure}) | Q(pk__lt=pk), **{f"{column}__lte": figure})
    return traces


def _read_cursor(cursor: str) -> tuple[int, float] | None:
    if not cursor:
        return None
    try:
        pk, figure = cursor.split("_")
        if 0 <= int(pk) < 2**63 and abs(float(figure)) < 2**63:
            return int(pk), float(figure)
    except ValueError:
        pass
    raise BadInput("cursor: not the `next` of an earlier page")


def _subqueries(project: Project, query: TraceQuery) -> list[Subquery] | None:
    """One for the words and one for each label, each selecting trace keys as `rowid`. None if nothing can match."""
    subqueries: list[Subquery] = []
    if query.q.strip():
        if Trace.objects.filter(project=project, trace_id=query.q.strip()).exists():
            by_id = "SELECT rowid FROM (SELECT id AS rowid FROM ingest_trace WHERE project_id = %s AND trace_id = %s) t"
            subqueries.append((by_id + " WHERE 1 = 1", [project.pk, query.q.strip()]))
        elif words := search.matching(query.q):
            subqueries.append(words)
        else:
            return None
    for kind in LabelKind.values:
        if value := getattr(query, kind):
            label = Label.objects.filter(project=project, kind=kind, value=value[:COLUMN_LENGTH]).first()
            if label is None:
                return None
            uses = "SELECT rowid FROM (SELECT trace_id AS rowid, label_id FROM ingest_tracelabel) t WHERE label_id = %s"
            subqueries.append((uses, [label.pk]))
    return subqueries


def _looks(
    project: Project, subqueries: list[Subquery], query: TraceQuery, position: tuple[int, float] | None
) -> Iterator[list[Any]]:
    """Sets of keys to look within, the last one complete.

    A common word, or a wide range of time, must not cost a list of every trace that matches: the nearest fill a page.
    """

    def matches(window: str) -> list[Any]:
        return [RawSQL(sql + window, params) for sql, params in subqueries]

    if query.sort in SORT_COLUMNS:
        yield matches("")
        return
    beyond, within, direction = ("<", ">=", "DESC") if query.sort == "newest" else (">", "<=", "ASC")
    start, nearest = f" AND rowid {beyond} {position[0]}" if position else "", FIRST_LOOK + query.limit
    if subqueries:
        sql, params = subqueries[0]
        with connection.cursor() as cursor:
            cursor.execute(f"{sql}{start} ORDER BY rowid {direction} LIMIT 1 OFFSET {nearest}", params)
            edge = cursor.fetchone()
        if edge:
            yield matches(f"{start} AND rowid {within} {edge[0]}")
    elif query.since or query.until:
        yield [_ordered(visible(project), query.sort, position).values("pk")[:nearest]]
    yield matches(start)
