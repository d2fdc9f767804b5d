"""Sorts and pages through the traces that match a filter, in time that does not grow with their number."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, NamedTuple

from django.db.models import F, OrderBy, Q
from django.db.models.functions import Least
from msgspec import Meta, Struct
from msgspec.structs import replace

from accounts.models import Project
from ingest.delivery import BadInput
from ingest.models import Trace
from ingest.query.filters import Plan, TraceFilter, plan

FIGURES = {"duration": "duration_ms", "tokens": "tokens", "cost": "cost", "suspicion": "suspicion"}
LOOKS = (600, 6000)  # How many of the nearest traces are tried before all of them are.
EPOCH, MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
# Ordered by the bare column, SQLite walks the whole project's index of starts to save a sort of a few rows.
START_SORTED = Least("started_at", "received_at")
Order = tuple[str | OrderBy, str]


class TraceQuery(TraceFilter, kw_only=True):
    sort: Annotated[
        Literal["newest", "oldest", "duration", "tokens", "cost", "suspicion"],
        Meta(description="By start, or by a figure: the largest first, and the traces without it last."),
    ] = "newest"
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50
    cursor: Annotated[str, Meta(description="The `next` of the previous page.")] = ""


class Page(Struct):
    traces: list[Trace]
    next: str | None


class Position(NamedTuple):
    pk: int
    value: datetime | float | None  # What the list is sorted by.


def list_traces(project: Project, query: TraceQuery) -> Page:
    column, position = FIGURES.get(query.sort), _read_cursor(query)
    planned = plan(project, query)
    found = _by_figure(planned, column, position, query.limit + 1) if column else _by_start(planned, query, position)
    if len(found) <= query.limit:
        return Page(found, None)
    last = found[query.limit - 1]
    return Page(
        found[:-1], f"{last.pk}_{getattr(last, column) if column else (last.started_at - EPOCH) // MICROSECOND}"
    )


def every_trace(project: Project, query: TraceQuery) -> Iterator[list[Trace]]:
    """All the pages of a query."""
    query = replace(query, limit=500, since=query.period[0])
    while True:
        page = list_traces(project, query)
        yield page.traces
        if page.next is None:
            return
        query.cursor = page.next


def beyond(column: str, position: Position, side: str = "lt") -> Q:
    """The rows that follow a position, in a form that lets an index start there."""
    return Q(
        Q(**{f"{column}__{side}": position.value}) | Q(**{f"pk__{side}": position.pk}),
        **{f"{column}__{side}e": position.value},
    )


def _by_start(planned: Plan, query: TraceQuery, position: Position | None) -> list[Trace]:
    newest = query.sort == "newest"
    following = beyond("started_at", position, "lt" if newest else "gt") if position else Q()
    by_sorting = (START_SORTED.desc(), "-pk") if newest else (START_SORTED.asc(), "pk")
    by_walking = ("-started_at", "-pk") if newest else ("started_at", "pk")
    return _first(planned, following, by_walking, by_sorting, query.limit + 1)


def _by_figure(planned: Plan, column: str, position: Position | None, wanted: int) -> list[Trace]:
    lacking = planned.traces.filter(**{f"{column}__isnull": True}).order_by("-pk")
    if position and position.value is None:
        return list(lacking.filter(pk__lt=position.pk)[:wanted])
    having = Q(**{f"{column}__isnull": False}) & (beyond(column, position) if position else Q())
    found = _first(planned, having, (f"-{column}", "-pk"), ((F(column) + 0).desc(), "-pk"), wanted)
    return found + list(lacking[: wanted - len(found)])


def _first(planned: Plan, among: Q, by_walking: Order, by_sorting: Order, wanted: int) -> list[Trace]:
    """The two orders are the same, but only the first lets the database walk an index."""
    # For a common word, scanning the next traces in order fills a page sooner than listing every match.
    if planned.words and not planned.few:
        nearest = planned.unsearched.filter(among).order_by(*by_walking).values_list("pk", flat=True)
        for size in LOOKS:
            if not (pks := list(nearest[: size + wanted])):
                return []
            found = planned.words.held_by(pks)[:wanted]
            if len(found) == wanted or len(pks) < size + wanted:
                return list(Trace.objects.filter(pk__in=found).order_by(*by_sorting))
    order = by_sorting if planned.few or planned.words else by_walking
    return list(planned.traces.filter(among).order_by(*order)[:wanted])


def _read_cursor(query: TraceQuery) -> Position | None:
    if not query.cursor:
        return None
    try:
        pk, value = query.cursor.split("_")
        if 0 <= int(pk) < 2**63:
            if query.sort not in FIGURES:
                return Position(int(pk), EPOCH + int(value) * MICROSECOND)
            if value == "None" or abs(float(value)) < 2**63:
                return Position(int(pk), None if value == "None" else float(value))
    except (ValueError, OverflowError):
        pass
    raise BadInput("cursor: not the `next` of an earlier page")
